"""Learning a new machine from a few runs and other machines' models."""
