"""The polynomial surrogates of Bogale et al. and Johnston et al."""
