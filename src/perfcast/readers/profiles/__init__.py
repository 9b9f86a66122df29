"""Profiles: Caliper, Cube and Thicket."""
