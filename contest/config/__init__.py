"""contest.toml as a frozen, checked object."""

import glob
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from contest.config.document import BadSetting, Document, Key
from contest.config.functions import Functions
from contest.config.tables import (
    CandidatesTable,
    Embeddings,
    FactTable,
    HoldoutTable,
    InputTable,
    InteractionsTable,
    Names,
    Objective,
    RequestColumns,
    RequestsTable,
    Scoring,
    Section,
    Submission,
    TargetsTable,
    as_labels,
    listed,
)
from contest.config.unused import refuse_unused
from contest.errors import ContestError
from submissions.evaluation.metrics import MAE, Metric

_MAX_BYTES = 1_000_000

NEEDS_PAIRS = '"rows" needs the pairs to score. Give each user\'s items in [candidates]'


class Config(Section):
    """A contest's description. Make one with `load_config`."""

    metric: str
    repeats: bool | tuple[str, ...] = False
    removals: Annotated[Names, AfterValidator(as_labels)] = ()
    liked: Annotated[float, Field(allow_inf_nan=False, strict=True)] | None = None
    allow_leaks: Names = ()  # columns, sources and `scores` that only look like leaks
    interactions: Annotated[tuple[InteractionsTable, ...], BeforeValidator(listed)] = ()
    requests: RequestsTable | None = None
    targets: TargetsTable | None = None
    items: Annotated[tuple[FactTable, ...], BeforeValidator(listed)] = ()
    users: Annotated[tuple[FactTable, ...], BeforeValidator(listed)] = ()
    embeddings: Embeddings | None = None
    candidates: CandidatesTable | None = None
    holdout: HoldoutTable = Field(default_factory=HoldoutTable)
    objectives: Annotated[tuple[Objective, ...], BeforeValidator(listed)] = ()
    scoring: Scoring = Field(default_factory=Scoring)
    submission: Submission
    groups: dict[str, Any] = Field(default_factory=dict)
    sources: dict[str, dict[str, Any]] = Field(default_factory=dict)
    blend: dict[str, Any] = Field(default_factory=dict)

    _document: Document = PrivateAttr(Document(Path("contest.toml"), ""))
    _functions: Mapping[str, Functions] = PrivateAttr({})

    @property
    def functions(self) -> Mapping[str, Functions]:
        """The plug-ins that have no file, by name."""
        return self._functions

    @property
    def path(self) -> Path:
        """The file that this was read from."""
        return self._document.path

    @property
    def text(self) -> str:
        """What that file holds."""
        return self._document.text

    @property
    def folder(self) -> Path:
        """The folder that input paths are relative to."""
        return self.path.parent

    @property
    def is_rating(self) -> bool:
        """Whether the contest asks for ratings instead of lists."""
        return Metric.parse(self.metric).is_rating

    @property
    def measure(self) -> Metric:
        """The metric with the `[scoring]` conventions."""
        return Metric.parse(self.metric, **dict(self.scoring))

    @property
    def has_row_ids(self) -> bool:
        """Whether a submission's rows are named by something other than their users."""
        return bool(self.submission.row_id or self.objectives or (self.targets and self.targets.id))

    @property
    def objective_weights(self) -> dict[str, float]:
        """Each objective's share of the score, by its name."""
        total = sum(each.weight for each in self.objectives)
        return {each.name: each.weight / total for each in self.objectives}

    @property
    def own_source_paths(self) -> list[Path]:
        """The files that `[sources]` names: plug-ins, what they read, and lists made elsewhere."""
        paths = []
        for name, own in self.sources.items():
            named = [own.get("plugin"), *listed(own.get("reads"))]
            paths += [self.folder / each for each in named if isinstance(each, str)]
            if isinstance(own.get("lists"), str):
                paths += (self.folder / own["lists"]).glob(f"*/{glob.escape(name)}.*")
        return [path for path in paths if path.is_file()]

    def tables(self) -> Iterator[tuple[tuple[Key, ...], InputTable]]:
        """Yield every table that has files, with its place in the config."""
        for name in ("interactions", "items", "users"):
            for position, table in enumerate(getattr(self, name)):
                yield (name, position), table
        for name in ("requests", "targets", "candidates", "holdout"):
            if (table := getattr(self, name)) and table.path:
                yield (name,), table
        if self.submission.item_map:
            yield ("submission", "item_map"), self.submission.item_map

    def section[Model: BaseModel](self, model: type[Model], *keys: str) -> Model:
        """Validate the table under `keys`, such as `sources`, `item_knn`; absent is empty."""
        values = getattr(self, keys[0])
        for key in keys[1:]:
            values = values.get(key, {}) if isinstance(values, dict) else values
        return self._document.validate(model, values, *keys)

    def error(self, message: str, *keys: Key) -> ContestError:
        """Return an error that starts with the file and the line of the key."""
        return self._document.error(message, *keys)

    @model_validator(mode="before")
    @classmethod
    def _name_the_submission(cls, values: Any) -> Any:
        if not isinstance(values, dict) or not isinstance(
            own := values.get("submission", {}), dict
        ):
            return values
        if str(values.get("metric")).strip().lower() == "rmse":
            name = "predictions.csv"
        elif "requests" in values:
            name = "predictions.txt" if own.get("format") == "ranks" else "submission.csv"
        else:
            is_table = "like" in own or own.get("format") in ("kaggle", "csv", "long", "rows")
            name = "submission.csv" if is_table else "results.txt"
        return values | {"submission": {"file": name} | own}

    @field_validator("metric")
    @classmethod
    def _known_metric(cls, text: str) -> str:
        if (metric := Metric.parse(text)) == MAE:
            raise ValueError("ratings are learned for rmse. Use that; `score` reports mae too")
        if metric.name == "clicks":
            raise ValueError("lists are learned for ndcg. Use that; `score --metric` gives clicks")
        return str(metric)

    @field_validator("repeats", mode="before")
    @classmethod
    def _flag_or_names(cls, value: Any) -> Any:
        if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
            return as_labels(tuple(value)) or False
        if not isinstance(value, bool):
            raise ValueError(f"must be true, false or a list of event types, got {value!r}")
        return value

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        tables = self.interactions
        if not (tables or self.requests):
            raise BadSetting("is missing. Add it, or [requests]", "interactions")
        if tables and not any(table.fit for table in tables):
            raise BadSetting("has no table to learn from. Add one", "interactions")
        if tables and all(table.auxiliary or not table.fit for table in tables):
            message = "leaves no rows of users like the targets. Remove it from their table"
            raise BadSetting(message, "interactions", "auxiliary")
        if self.embeddings and not any(table.text for table in (*self.items, *self.users)):
            raise BadSetting("needs `text` in [[items]] or [[users]]. Name it", "embeddings")
        present = {
            "time": [bool(table.time) for table in tables],
            "rating": [bool(table.rating) for table in tables],
            "event": [bool(table.event or table.event_name) for table in tables],
        }
        for column, has in present.items():
            if any(has) and not all(has):
                message = f"has no `{column}`, though another table has. Give it to all or none"
                raise BadSetting(message, "interactions", has.index(False))
        kind = self.holdout.kind
        if self.holdout.baskets and not all(table.basket or table.time for table in tables):
            message = "needs `basket`, or `time`, in [interactions]. Name that column"
            raise BadSetting(message, "holdout", "baskets")
        needs: list[tuple[object, str, tuple[str, ...]]] = [
            (self.is_rating, "rating", ("metric",)),
            (self.liked is not None, "rating", ("liked",)),
            (isinstance(self.repeats, tuple), "event", ("repeats",)),
            (self.holdout.answers, "event", ("holdout", "answers")),
            (self.removals, "event", ("removals",)),
            (self.objectives, "event", ("objectives",)),
            (kind == "window", "time", ("holdout", "kind")),
            (
                self.candidates and self.candidates.active_days,
                "time",
                ("candidates", "active_days"),
            ),
        ]
        for wanted, column, keys in needs:
            if wanted and not all(present[column]):
                raise BadSetting(f"needs `{column}` in [interactions]. Name that column", *keys)
        is_ordered = all(table.time or table.ordered for table in tables)
        if self.removals and not is_ordered:
            message = "needs `time`, or `ordered = true`, in [interactions]. Add one"
            raise BadSetting(message, "removals")
        if kind in ("last", "cut") and not is_ordered:
            message = f'"{kind}" needs `time`, or `ordered = true`, in [interactions]. Add one'
            raise BadSetting(message, "holdout", "kind")
        return self

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        targets, row_id = self.targets, self.submission.row_id or ""
        if targets and not (self.requests or targets.user or targets.is_lists):
            message = 'is missing, and a table needs the name of that column (or format = "lists")'
            raise BadSetting(f"{message}. Add it", "targets", "user")
        if self.requests:
            self._check_requests(self.requests)
        elif not (self.measure.k or self.is_rating):
            raise BadSetting("needs [requests]. For lists, give a cut-off, as in ndcg@10", "metric")
        elif self.is_rating:
            if not targets or not (targets.item or targets.is_lists):
                raise BadSetting("rmse needs the pairs to rate. Give `user` and `item`", "targets")
            self.forbid("a rating contest does not use it", "candidates", "scoring")
        elif targets and targets.item and not targets.is_lists:
            message = "names pairs to rate, which needs rmse. To rank them, use [candidates]"
            raise BadSetting(message, "targets", "item")
        elif "{item}" in row_id:
            raise BadSetting("can use {item} only with rmse. Remove it", "submission", "row_id")
        if "{id}" in row_id and not (targets and targets.id):
            raise BadSetting("uses {id}. Name that column in [targets]", "submission", "row_id")
        for place, table in enumerate(self.users):
            if table.format.startswith("github"):
                raise BadSetting("is for [[items]]. Move the table", "users", place, "format")
        has_pairs = self.candidates and self.candidates.path and not self.candidates.exclude
        if self.gives_rows and not (self.requests or has_pairs):
            raise BadSetting(NEEDS_PAIRS, "submission", "format")
        refuse_unused(self)
        if self.objectives:
            self._check_objectives()
        return self

    def _check_objectives(self) -> None:
        if self.measure.is_count:
            raise BadSetting("is a count, and [[objectives]] need a mean. Use recall@k", "metric")
        if self.gives_rows:
            raise BadSetting("has no lists for [[objectives]]. Use another", "submission", "format")
        if self.holdout.kind == "given":
            raise BadSetting("cannot tell the objectives apart. Use another", "holdout", "kind")
        field = "{id}" if self.targets and self.targets.id else "{user}"
        for at, own in enumerate(self.objectives):
            if field not in own.row_id:
                raise BadSetting(
                    f"must use {field}, which names a target", "objectives", at, "row_id"
                )
            for key in ("answers", "row_id"):
                if any(getattr(each, key) == getattr(own, key) for each in self.objectives[:at]):
                    raise BadSetting(
                        "is an earlier objective's too. Change it", "objectives", at, key
                    )

    def _check_requests(self, requests: RequestsTable) -> None:
        if self.is_rating:
            raise BadSetting("is for ratings. For requests, use auc, logloss or ndcg", "metric")
        if not self.targets or self.targets.is_lists:
            raise BadSetting("needs the requests to answer, as a table. Give its `path`", "targets")
        for key in ("user", "item", "time", "numbers", "tags", "text", "vectors"):
            own, logged = getattr(self.targets, key), getattr(requests, key)
            if own and (not logged or (isinstance(own, tuple) and len(own) != len(logged))):
                raise BadSetting("must name as many columns as in [requests]", "targets", key)
        for table, keys in (
            ("interactions", ("user", "item")),
            ("items", ("item",)),
            ("users", ("user",)),
        ):
            for key in keys if getattr(self, table) else ():
                if not getattr(requests, key):
                    raise BadSetting(f"is missing, and [{table}] needs it. Add it", "requests", key)
        own = self.submission
        if own.format not in (None, "ranks", "rows"):
            raise BadSetting(
                'cannot rank the shown rows. Use "rows" or "ranks"', "submission", "format"
            )
        if self.metric == "logloss" and "rank" in (own.value, (own.format or "")[:4]):
            raise BadSetting('logloss needs chances. Use format = "rows"', "submission")

    @property
    def gives_rows(self) -> bool:
        """Whether a submission has a value for every shown row or candidate, and no lists."""
        return bool(self.requests) or self.submission.format == "rows"

    @property
    def asked_requests(self) -> RequestColumns:
        """`[targets]`, with the columns and the spelling of `[requests]` where it names none."""
        assert self.requests and self.targets
        shared = set(RequestColumns.model_fields) - {"path", "query", "columns"}
        own = {key: getattr(self.targets, key) for key in self.targets.model_fields_set}
        return self.targets.model_copy(update=self.requests.model_dump(include=shared) | own)


def load_config(path: Path | str, functions: Mapping[str, Functions] | None = None) -> Config:
    """Read and check a config, without opening the files that it names."""
    path = Path(path)
    if not path.is_file():
        raise ContestError(
            f"{path}: there is no such file. Give --config, or write one with `contest init`."
        )
    if path.stat().st_size > _MAX_BYTES:
        raise ContestError(f"{path}: is too large to be a config. Give --config a contest.toml.")
    try:
        document = Document(path, path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise ContestError(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
    values = document.parse()
    for name, own in (functions or {}).items():
        values.setdefault("sources", {})[name] = {**own.settings, "plugin": f"<{name}>"}
    config = document.validate(Config, values)
    config._document, config._functions = document, functions or {}
    return config
