"""How a fetch tells a front end what it is doing. Importing this loads no library."""

__lazy_modules__ = ["extra_data.limits", "extra_data.plan"]

from extra_data.limits import Quota
from extra_data.plan import RequestBudget


class Observer:
    """Hears how a fetch is going. This one ignores it all."""

    def planned(self, estimate: RequestBudget, has_token: bool) -> None:
        """Nothing has been sent yet."""

    def stage(self, label: str, total: int) -> None:
        """One kind of fact is about to be fetched for `total` repos."""

    def advance(self, quota: Quota | None) -> None:
        """One more repo of this stage is dealt with."""

    def waiting(self, seconds: float, reason: str) -> None:
        """The next request is held back."""
