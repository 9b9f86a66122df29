"""The protocols of the two papers, as tools for any table of runs."""
