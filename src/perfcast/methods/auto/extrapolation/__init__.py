"""Trends that continue a prediction beyond the measured ranges."""
