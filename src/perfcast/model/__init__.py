"""Fitting a model to runs, judging it, and keeping it in a file."""
