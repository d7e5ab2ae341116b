"""What a config means for a contest of requests."""

from algos.data.arrays import array_digest, digest
from algos.sources import SOURCES, with_dependencies
from blending.groups import Groups
from blending.rankers.settings import RequestSettings
from blending.requests.experiment import RequestExperiment
from blending.selection import costly
from contest.loading import Contest
from contest.loading.files import input_paths
from contest.pipeline.executor import CachingExecutor
from contest.pipeline.ranking.setup import usable_sources
from contest.progress import Progress
from contest.run_options import RunOptions
from contest.storage.cache import Cache
from contest.storage.records import to_arrays

_QUICK_ROWS = 150_000


def set_up(
    contest: Contest, cache: Cache, progress: Progress, options: RunOptions
) -> tuple[RequestExperiment, CachingExecutor]:
    """Check the config's optional tables against the data."""
    config, dataset = contest.config, contest.dataset
    assert config.requests and contest.requests
    settings = config.section(RequestSettings, "blend")
    if options.quick:
        settings = settings.model_copy(update={"rows": min(settings.rows, _QUICK_ROWS)})
    sources, skipped = usable_sources(contest, repeats=True)
    if not len(dataset.events):
        for name in filter(config.sources.__contains__, sources):
            message = f"`{name}` needs `user` and `item` in [requests]. Name them, or remove it."
            raise config.error(message, "sources", name)
        sources, skipped = {}, {}
    for name in sources:
        if "lists" in config.sources.get(name, {}):
            message = "lists cannot score a request's rows. Use a plug-in, or `blend --scores`."
            raise config.error(message, "sources", name, "lists")
    idle, reason = costly(sources), "it is slow, and seldom helps beside the log's own features"
    if sources and not (config.interactions or config.items or contest.requests.shows_items_again):
        idle = [name for name in sources if name in SOURCES and not sources[name].settings.enabled]
        reason = "items are hardly ever shown twice"
    sources = with_dependencies(sources, set(sources) - set(idle))
    skipped |= {n: f"{reason}; `enabled = true` keeps it" for n in idle if n not in sources}
    # Other targets may reuse a blend, so their file is no part of its key.
    learned_from = config.model_copy(update={"targets": None})
    only_asked = set(input_paths(config)) - set(input_paths(learned_from))
    key = digest(
        learned_from.model_dump(mode="json", exclude={"submission"}),
        [own for path, own in contest.contents.items() if path not in only_asked],
        [each.source.fingerprint for each in sources.values()],
        [*contest.requests.row_numbers, *contest.requests.request_numbers],
        [*contest.requests.row_tags, *contest.requests.request_tags],
        [options.seed, options.quick],
    )
    data_key = array_digest(to_arrays({"dataset": dataset}))
    executor = CachingExecutor(data_key, key, cache, progress, options)
    experiment = RequestExperiment(
        requests=contest.requests,
        dataset=dataset,
        look_ahead=config.requests.look_ahead,
        metric=config.measure,
        groups=config.section(Groups, "groups"),
        settings=settings,
        sources=sources,
        skipped=skipped,
        executor=executor,
        seed=options.seed,
    )
    return experiment, executor
