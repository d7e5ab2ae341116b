"""From a config to arrays, through a cache that is keyed by the content of the input files."""

__lazy_modules__ = ["contest.loading.cached", "contest.loading.contest"]

# Lazy, so that `score` can use the readers in this package without loading SciPy.
from contest.loading.cached import load_contest
from contest.loading.contest import Contest, Targets

__all__ = ["Contest", "Targets", "load_contest"]
