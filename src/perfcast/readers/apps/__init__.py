"""What applications and benchmark suites print."""
