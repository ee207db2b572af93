"""The files that a dive leaves."""
