"""Which polynomial degree, from how many samples? The study of Bogale et al. (2025)."""

from perfcast.studies.surrogate.protocol import surrogate
from perfcast.studies.surrogate.result import Surrogate

__all__ = ["Surrogate", "surrogate"]
