"""Targets in a single pass: anything that stands on the seabed and gives a highlight and a shadow."""
