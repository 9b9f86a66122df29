"""Run times and time limits from the past jobs of a batch queue."""
