"""The `[sources.NAME]` table of a source of the user's own."""

import json
import re
from collections.abc import Collection
from typing import Self

from pydantic import ConfigDict, StrictBool, model_validator

from algos.sources.base import Settings
from contest.config import Config
from contest.config.document import BadSetting
from contest.config.tables import Names, Text

# Features, fitted arrays, weights and the files of a split start with these.
_RESERVED = (
    *("catalogue", "fusion", "filter", "item", "user", "tags", "repeat", "intercept"),
    *("against_history", "against_last", "train", "users", "history", "candidates", "pairs"),
    "common",
)


class OwnSourceSettings(Settings):
    """Any other key is a plug-in's own setting."""

    model_config = ConfigDict(extra="allow")

    plugin: Text | None = None
    reads: Names = ()  # files that the plug-in opens
    once: StrictBool = False  # fit only on the rows that every hold-out sees
    lists: Text | None = None  # the folder that `contest split` wrote

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.lists:
            for key in sorted(self.model_fields_set - {"lists", "enabled"}):
                raise BadSetting("does not go with `lists`. Remove one of them", key)
        for key, value in (self.model_extra or {}).items():
            try:
                json.dumps(value, allow_nan=False)
            except (TypeError, ValueError):
                raise BadSetting("holds a date, inf or nan. Put it in quotes", key) from None
        return self


def own_sources(config: Config, built_in: Collection[str]) -> dict[str, OwnSourceSettings]:
    """Return the settings of each source that has `plugin` or `lists`, by name."""
    declared: dict[str, OwnSourceSettings] = {}
    for name in sorted(config.sources):
        if not {"plugin", "lists"} & set(config.sources[name]):
            continue
        # Each name is a file's too, and some disks do not tell letter cases apart.
        if name.lower() in (*built_in, *_RESERVED, *map(str.lower, declared)):
            message = f"the name `{name}` is taken. Give yours another, such as `my_{name}`."
            raise config.error(message, "sources", name)
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,59}", name):
            message = f"{name!r} cannot name a source. Use a letter, then letters, digits, _ or -."
            raise config.error(message, "sources", name)
        declared[name] = config.section(OwnSourceSettings, "sources", name)
    return declared
