"""Fitted models as plain arrays. They predict with NumPy alone, and they are what a model file stores.

Class and field names are part of the file format: add fields with defaults, and never rename one.
"""
