"""Which method suits a table of runs: the five studies of Malakar et al. (PMBS 2018)."""
