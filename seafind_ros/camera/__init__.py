"""Artificial objects as anomalies in seafloor images."""
