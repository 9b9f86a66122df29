"""Which method suits a table of runs: the five studies of Malakar et al. (PMBS 2018)."""

from perfcast.studies.compare.results import Comparison
from perfcast.studies.compare.study import compare

__all__ = ["Comparison", "compare"]
