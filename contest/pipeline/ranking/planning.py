"""Which sources a top-N contest's data and config allow, each with its settings."""

from collections.abc import Collection
from functools import partial

from algos.sources import SOURCES, ConfiguredSource
from contest.loading import Contest
from contest.pipeline.planning import choose
from contest.plugins.sources import own_source


def plan_sources(
    contest: Contest, repeats: bool
) -> tuple[dict[str, ConfiguredSource], dict[str, str]]:
    """Return the sources that can run, and why each of the others cannot."""
    config, dataset = contest.config, contest.dataset

    def obstacle(configured: ConfiguredSource, earlier: Collection[str]) -> str | None:
        source = configured.source
        if configured.settings.days and dataset.events.time is None:
            message = "`days` needs `time` in [interactions]. Name that column, or remove `days`."
            raise config.error(message, "sources", source.name, "days")
        if lacking := source.missing(dataset, repeats):
            return f"it needs {lacking}"
        missing = [base for base in source.depends_on if base not in earlier]
        return f"it builds on {missing[0]}" if missing else None

    sources, skipped = choose(
        config,
        {name: source.settings for name, source in SOURCES.items()},
        "source",
        built_in=lambda name, settings: ConfiguredSource(SOURCES[name], settings),
        own=partial(own_source, contest),
        obstacle=obstacle,
    )
    if not any(each.source.has_list for each in sources.values()):
        raise config.error("only features are left, which list no items. Add a source.", "sources")
    return sources, skipped
