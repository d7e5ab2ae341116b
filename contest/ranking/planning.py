"""Which sources a top-N contest's data and config allow, each with its settings."""

from collections.abc import Collection
from difflib import get_close_matches

from algos.sources import SOURCES, Planned
from contest.loading import Contest


def unknown_source(name: str, known: Collection[str]) -> str:
    """Say that there is no such source, and which there are."""
    close = get_close_matches(name, known, 1)
    hint = f" Did you mean `{close[0]}`?" if close else ""
    return f"there is no source `{name}`.{hint} The sources are: {', '.join(known)}."


def plan_sources(contest: Contest, repeats: bool) -> tuple[dict[str, Planned], dict[str, str]]:
    """Return the sources that can run, and why each of the others cannot."""
    config, dataset = contest.config, contest.dataset
    for name in config.sources:
        if name not in SOURCES:
            raise config.error(unknown_source(name, SOURCES), "sources", name)
    sources, skipped = {}, {}
    for name, source in SOURCES.items():
        settings = config.section(source.settings, "sources", name)
        if settings.days and dataset.events.time is None:
            message = "`days` needs `time` in [interactions]. Name that column, or remove `days`."
            raise config.error(message, "sources", name, "days")
        missing = [base for base in source.builds_on if base not in sources]
        if settings.enabled is False:
            skipped[name] = "it is switched off"
        elif lacking := source.lacks(dataset, repeats):
            skipped[name] = f"it needs {lacking}"
        elif missing:
            skipped[name] = f"it builds on {missing[0]}"
        else:
            sources[name] = Planned(source, settings)
        if settings.enabled and name in skipped:
            message = f"`{name}` cannot run: {skipped[name]}. Provide that, or remove `enabled`."
            raise config.error(message, "sources", name, "enabled")
    if not sources:
        raise config.error("no source is left to run. Switch one on.", "sources")
    return sources, skipped
