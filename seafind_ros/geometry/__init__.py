"""Transforms, boxes and coverage."""
