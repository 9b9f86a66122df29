"""What tuners and benchmark harnesses record."""
