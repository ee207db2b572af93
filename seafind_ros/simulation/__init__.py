"""Synthetic seabed, objects and dives, for the demo, the tests and training."""
