"""Measuring: a sweep file says what to run, a launcher runs it, and a journal keeps the results."""
