"""Which sources, or rating models, a config and its data allow: the user's own and ours."""

from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel

from contest.config import Config
from contest.plugins.settings import OwnSourceSettings, own_sources


def unknown_source(name: str, known: Collection[str], noun: str = "source") -> str:
    """Say that there is no such source, and which there are."""
    close = get_close_matches(name, known, 1)
    hint = f" Did you mean `{close[0]}`?" if close else ""
    return f"there is no {noun} `{name}`.{hint} The {noun}s are: {', '.join(known)}."


def choose[Chosen](
    config: Config,
    registry: Mapping[str, type[BaseModel]],
    noun: str,
    *,
    built_in: Callable[[str, Any], Chosen],
    own: Callable[[str, OwnSourceSettings], Chosen],
    obstacle: Callable[[Chosen, Collection[str]], str | None],
) -> tuple[dict[str, Chosen], dict[str, str]]:
    """Return those that can run, and why each of the others cannot.

    `registry` gives the settings of each built-in one. `built_in` and `own` make one from its name
    and settings, and `obstacle` says why it cannot run after those chosen so far.
    """
    declared = own_sources(config, registry)
    for name in config.sources:
        if name not in registry and name not in declared:
            message = unknown_source(name, [*registry, *declared], noun)
            raise config.error(f"{message} For your own, add `plugin` or `lists`.", "sources", name)
    # The user's own come first, so that a broken one fails before the others are fitted.
    settings: dict[str, Any] = declared | {
        name: config.section(model, "sources", name) for name, model in registry.items()
    }
    chosen: dict[str, Chosen] = {}
    skipped = {}
    for name, values in settings.items():
        if values.enabled is False:
            skipped[name] = "it is switched off"
            continue
        made = (own if name in declared else built_in)(name, values)
        if not (reason := obstacle(made, chosen)):
            chosen[name] = made
        elif values.enabled:
            message = f"`{name}` cannot run: {reason}. Provide that, or remove `enabled`."
            raise config.error(message, "sources", name, "enabled")
        else:
            skipped[name] = reason
    if not chosen:
        raise config.error(f"no {noun} is left to run. Switch one on.", "sources")
    return chosen, skipped
