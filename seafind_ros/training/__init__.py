"""Fitting and exporting models. The only package that imports torch."""
