"""The default method for a peak of memory."""
