"""Keep the cache small: the hold-outs' fits are most of it, and many are quick to make again."""

from algos.sources import SOURCES
from blending.experiment import Experiment
from blending.features.items import CATALOGUE
from blending.selection import select_sources
from contest.storage.cache import Cache

MOST_BYTES = 500_000_000


def trim_holdout_fits(cache: Cache, experiment: Experiment) -> None:
    """Where they take much room, keep only the user's own, and the slow ones in use."""
    sizes = cache.sizes("*holdout-*/*")
    if sum(sizes.values()) <= MOST_BYTES:
        return
    slow = [n for n in select_sources(experiment).sources if experiment.sources[n].source.is_slow]
    for slot in sizes:
        fold, _, name = slot.partition("/")
        is_needed = name in slow and not fold.endswith("-again")  # the bias is measured by now
        if name in (CATALOGUE, *SOURCES) and not is_needed:
            cache.remove(slot)
