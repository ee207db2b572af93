"""Checks of a vehicle or a recording, before anything is searched."""
