"""From a config to arrays, through a cache that is keyed by the content of the input files."""

# Lazy, so that `score` can use the readers in this package without loading SciPy.
lazy from contest.loading.cached import load_contest
lazy from contest.loading.contest import Contest, Targets

__all__ = ["Contest", "Targets", "load_contest"]
