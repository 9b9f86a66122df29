"""Which polynomial degree, from how many samples? The study of Bogale et al. (2025)."""
