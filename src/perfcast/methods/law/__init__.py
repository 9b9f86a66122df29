"""A short formula that perfcast finds for the runs."""
