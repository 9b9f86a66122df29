"""A package for each prediction method: its fitting, and its form, which predicts with NumPy alone."""
