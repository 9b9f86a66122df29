"""What tuners, harnesses and schedulers record."""
