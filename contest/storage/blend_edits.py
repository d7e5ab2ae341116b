"""Find the changes that were made by hand in a stored blend, and make them again in a new one."""

from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from algos.data.arrays import digest
from contest.storage.history import Entry

Groups = dict[str, dict[str, Any]]  # the `groups` of `blend.json`

_NUMBERS = ("weights", "strengths")


@dataclass(frozen=True)
class Edits:
    """A blend's groups as they stand, and as they were learned."""

    current: Groups
    learned: Groups

    def _changed(self, group: str, part: str) -> dict[str, float | None]:
        """Return the values that differ; None for one that was deleted."""
        now, before = (each.get(group, {}).get(part, {}) for each in (self.current, self.learned))
        return {name: now.get(name) for name in now | before if now.get(name) != before.get(name)}

    def _is_reweighted(self, group: str) -> bool:
        method = self.learned.get(group, {}).get("method")
        return bool(self._changed(group, "weights")) or self.current[group]["method"] != method

    @property
    def methods(self) -> set[str]:
        """The methods that the groups were learned by."""
        return {each["method"] for each in self.learned.values()}

    @property
    def groups(self) -> list[str]:
        """The groups that have an edit."""
        return [g for g in self.current if self._is_reweighted(g) or self._changed(g, "strengths")]

    def applied(self, new: Groups, known: Mapping[str, Collection[str]]) -> tuple[Groups, set[str]]:
        """Return the new groups with the edits, and the edited names that are no longer `known`."""
        groups, gone = deepcopy(new), set()
        for group in filter(groups.__contains__, self.groups):
            old, own = self.current[group], groups[group]
            changes = {part: self._changed(group, part) for part in _NUMBERS if part in own}
            if self._is_reweighted(group) and old["method"] != own["method"]:
                # Weights mean nothing under another method, so the group keeps all of its own.
                own |= {"method": old["method"], "weights": {}}
                own |= {"model": None} if "model" in own else {}
                changes["weights"] = old["weights"]
            for part, values in changes.items():
                for name, value in values.items():
                    if value is None:
                        own[part].pop(name, None)
                    elif name in known[part]:
                        own[part][name] = value
                    else:
                        gone.add(name)
        return groups, gone


def learned_in_format_1(groups: Groups, entries: Sequence[Entry]) -> Groups:
    """Recover what a blend learned from its first submission; format 1 kept no record of it.

    Without a submission, everything counts as an edit. Strengths are not in the history, so they
    count as edits wherever something was changed.
    """

    def is_alike(entry: Entry) -> bool:
        last = entries[-1]
        return (entry.holdout, entry.seed, entry.config) == (last.holdout, last.seed, last.config)

    own = list(takewhile(is_alike, reversed(entries)))
    first, learned = own[-1].settings if own else {}, {}
    for group, now in groups.items():
        judged = digest(*map(now.get, ("method", "model", *_NUMBERS)))
        untouched = len(own) == 1 and now.get("judged_as") in (judged, None)
        learned[group] = {"method": now["method"], "strengths": now.get("strengths", {})}
        if not untouched:
            learned[group]["strengths"] = {}
        if group in first.get("methods", {}):
            weights = first.get("weights", {}).get(group, {})
            learned[group] |= {"method": first["methods"][group], "weights": weights}
        elif own:  # it has no targets, so nothing in it ever counted
            learned[group] = now
    return learned
