"""The inputs of Extra-P."""
