"""The eleven methods of Malakar et al."""
