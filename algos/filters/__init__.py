"""The registry of filters. Each takes scored candidate lists and returns them rescored."""

from algos.data.dataset import Dataset
from algos.filters import date_window, exhausted, popularity_ceiling
from algos.filters.base import Filter

FILTERS: dict[str, Filter] = {
    module.FILTER.name: module.FILTER for module in (popularity_ceiling, date_window, exhausted)
}


def usable_filters(dataset: Dataset) -> dict[str, Filter]:
    """Return the filters that the data supports."""
    return {name: rule for name, rule in FILTERS.items() if rule.missing(dataset) is None}
