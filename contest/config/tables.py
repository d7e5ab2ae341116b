"""The sections of contest.toml, each with the checks that need no other section."""

import io
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    field_validator,
    model_validator,
)

from contest.config.document import BadSetting
from submissions.tables.arrow import folded, texts


def listed(value: Any) -> Any:
    """Let one value stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def _separator(value: Any) -> Any:
    if isinstance(value, str) and re.search(r'["\r\n\0]', value):
        raise ValueError("cannot hold a quote or a line break")
    return "\t" if value in ("tab", "\\t") else value


def _known_encoding(value: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), value)
    except LookupError:
        raise ValueError(f'{value!r} is not an encoding. Try "utf-8" or "cp1252"') from None
    return value


def as_labels(names: tuple[str, ...]) -> tuple[str, ...]:
    """Spell event types as the data's are spelt once read."""
    return tuple(folded(texts(names)).to_pylist())


Text = Annotated[str, Field(min_length=1)]
Names = Annotated[tuple[Text, ...], BeforeValidator(listed)]
Separator = Annotated[Text, BeforeValidator(_separator)]
Encoding = Annotated[str, AfterValidator(_known_encoding)]
Days = Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)]


class Section(BaseModel):
    """Frozen, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def forbid(self, reason: str, *keys: str) -> None:
        """Refuse any of these keys that is set."""
        for key in keys:
            if key in self.model_fields_set:
                raise BadSetting(f"{reason}. Remove it", key)

    def require(self, reason: str, *keys: str) -> None:
        """Refuse to go without these keys."""
        for key in keys:
            if not getattr(self, key):
                raise BadSetting(f"is missing, and {reason}. Add it", key)


class InputTable(Section):
    """Where a table is and how to read it."""

    path: Names = ()
    format: Literal[
        "table", "lists", "parquet", "jsonl", "svmlight", "github-repos", "github-languages"
    ] = "table"
    separator: Separator | None = None
    columns: Names = ()
    encoding: Encoding = "utf-8"
    decimal: Literal[".", ","] | None = None
    time_format: Text | None = None
    query: Text | None = None

    @field_validator("format", mode="before")
    @classmethod
    def _format_by_any_name(cls, value: Any) -> Any:
        value = value.strip().lower() if isinstance(value, str) else value
        return "table" if value in ("csv", "tsv", "recbole", "excel") else value


class PairTable(InputTable):
    """A table that names users and items."""

    user: Text | None = None
    item: Text | None = None

    @property
    def is_lists(self) -> bool:
        """Whether the columns are a user and an item, whatever the config calls them."""
        return self.format == "lists" and not self.query

    def require_table(self, *columns: str) -> None:
        """Insist on a path and, unless the file is lists, on the names of these columns."""
        self.require("it names the file to read", "path")
        if self.format.startswith("github"):
            raise BadSetting("this format is for [[items]]. Use another", "format")
        if self.is_lists:
            others = ("time", "weight", "rating", "basket", "numbers", "event", "id", "columns")
            self.forbid("lists hold only users and items", *others)
        else:
            self.require('a table needs the name of that column (or format = "lists")', *columns)


class InteractionsTable(PairTable):
    """What users did."""

    time: Text | None = None
    weight: Text | None = None
    rating: Text | None = None
    basket: Text | None = None
    numbers: Names = ()
    event: Text | None = None
    event_name: Text | None = None
    ordered: StrictBool = False
    fit: StrictBool = True
    auxiliary: StrictBool = False
    keep_outliers: StrictBool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.require_table("user", "item")
        if not (self.time or self.rating):
            self.forbid("there is no `time` or `rating` for it to act on", "keep_outliers")
        if self.auxiliary and not self.fit:
            raise BadSetting("is for rows to learn from. Remove it, or `fit`", "auxiliary")
        if self.event:
            self.forbid("`event` already gives each row's type", "event_name")
        if self.user and self.user == self.item:
            raise BadSetting("is the same column as `user`. Name another", "item")
        return self


class RequestColumns(PairTable):
    """What a table says about requests. `numbers` and the like may be by request or by row."""

    id: Text | None = None
    time: Text | None = None
    numbers: Names = ()
    tags: Names = ()
    text: Names = ()
    vectors: Names = ()


class RequestsTable(RequestColumns):
    """Past requests, with what each showed and what was chosen."""

    label: Text | None = None
    chosen: Text | None = None
    look_ahead: StrictBool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.require_table("id")
        if self.is_lists:
            raise BadSetting("lists cannot say what was chosen. Use a table", "format")
        if self.chosen:
            self.forbid("`chosen` already gives the answers", "label")
            self.require("`chosen` names some of the shown items", "item")
        else:
            self.require("it, or `chosen`, gives the answers", "label")
        if not self.time:
            self.forbid("without `time`, no request is later than another", "look_ahead")
        return self


class TargetsTable(RequestColumns):
    """The users, the pairs or the requests to answer for."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.require_table()
        return self


class FactTable(InputTable):
    """Facts about items or users."""

    id: Text | None = None
    tags: Annotated[tuple[Names, ...], BeforeValidator(listed)] = ()
    tag_separator: Text | None = None
    tag_weight: Text | None = None
    text: Names = ()
    numbers: Names = ()
    vectors: Names = ()  # each is a list column, a pattern of columns, or a .npy file
    created: Text | None = None
    links: Names = ()
    true_count: Text | None = None
    public_ratings: Names = ()
    keep: Names = ()  # read only by plug-ins

    @property
    def vector_files(self) -> list[str]:
        """The `vectors` that are files of their own."""
        return [name for name in self.vectors if name.lower().endswith(".npy")]

    @property
    def checked_columns(self) -> list[str]:
        """The columns that are dropped if they were computed from the interactions."""
        single = filter(None, (self.created, self.true_count))
        return [
            *map("+".join, self.tags),
            *self.numbers,
            *self.public_ratings,
            *self.vectors,
            *single,
        ]

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.require("it names the file to read", "path")
        if self.format.startswith("github"):
            own = set(type(self).model_fields) - {"path", "format", "encoding", "time_format"}
            self.forbid(f"{self.format} has fixed columns", *sorted(own))
        else:
            self.require("it names the column of ids", "id")
        if not all(self.tags):
            raise BadSetting("holds an empty list. Remove it", "tags")
        if not self.tags:
            self.forbid("there are no `tags` for it to act on", "tag_separator", "tag_weight")
        return self


class Embeddings(Section):
    """The sentence-transformers model, by name or folder, that turns `text` into vectors."""

    model: Text


class CandidatesTable(PairTable):
    """The items that lists may, or may not, hold."""

    exclude: StrictBool = False
    active_days: Days | None = None
    new_answers: StrictBool | None = None  # whether listed items with no interaction can be answers

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.model_fields_set != {"active_days"}:
            self.require_table("item")
        if self.exclude or not self.path:
            self.forbid("is for lists of candidates", "new_answers")
        return self


class HoldoutTable(PairTable):
    """How the organiser made the test. `items` is None only where it does not apply."""

    kind: Literal["random", "last", "window", "cut", "given", "new_items"] = "random"
    items: Annotated[int, Field(ge=1, strict=True)] | None = None
    baskets: Annotated[int, Field(ge=1, strict=True)] | None = None
    share: Annotated[float, Field(gt=0, lt=1)] | None = None
    days: Days | None = None
    shown: Annotated[
        tuple[Annotated[int, Field(ge=0, strict=True)], ...], BeforeValidator(listed)
    ] = ()
    users: Literal["same", "others"] = "same"
    answers: Annotated[Names, AfterValidator(as_labels)] = ()

    @property
    def sized(self) -> bool:
        """Whether the config says how much is hidden."""
        return bool({"items", "share", "baskets"} & self.model_fields_set)

    @model_validator(mode="wrap")
    @classmethod
    def _one_item_by_default(cls, values: Any, validate: Callable[[Any], Self]) -> Self:
        others = ("window", "given", "new_items")
        counts_items = isinstance(values, dict) and values.get("kind") not in others
        if not counts_items or {"items", "share", "baskets"} & set(values):
            return validate(values)
        holdout = validate({"items": 1, **values})
        holdout.model_fields_set.discard("items")
        return holdout

    @model_validator(mode="after")
    def _check(self) -> Self:
        sizes: dict[str, tuple[str, ...]]
        sizes = {"random": ("items", "share"), "last": ("items", "baskets")}
        sizes |= {
            "cut": ("items", "shown"),
            "window": ("days",),
            "given": (),
            "new_items": ("share",),
        }
        unused = {"items", "share", "baskets", "days", "shown"} - set(sizes[self.kind])
        if self.kind == "given":
            self.require_table("user", "item")
        else:
            unused |= set(PairTable.model_fields)
        self.forbid(f'kind = "{self.kind}" does not use it', *sorted(unused))
        for size in {"share", "baskets"} & self.model_fields_set:
            self.forbid(f"`{size}` already says how much is hidden", "items")
        if self.kind == "window":
            self.require("a window needs its length", "days")
        return self


class Objective(Section):
    """One of several answers that each target gets."""

    answers: Annotated[Names, AfterValidator(as_labels), Field(min_length=1)]
    weight: Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)] = 1.0
    items: Annotated[int, Field(ge=1, strict=True)] | None = None  # None: all that are hidden
    row_id: Text

    @property
    def name(self) -> str:
        """What it is called in results and options."""
        return "+".join(self.answers)

    @field_validator("row_id")
    @classmethod
    def _names_the_target(cls, template: str) -> str:
        if re.findall(r"\{(\w+)\}", template) not in (["user"], ["id"]):
            raise ValueError('must use {user} or {id} once, as in "{user}_clicks"')
        return template


class Scoring(Section):
    """The metric's conventions; None takes the metric's default."""

    denominator: Literal["capped", "all"] | None = None
    average: Literal["users", "pooled"] | None = None
    empty_users: Literal["skip", "zero", "one"] | None = None
    gain: Literal["linear", "exponential"] | None = None
    shortest_list: Annotated[int, Field(ge=1, strict=True)] | None = None


class ItemMap(InputTable):
    """A table from the data's item ids to the ones that a submission holds."""

    id: Text = "id"
    to: Text = "to"

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, values: Any) -> Any:
        return {"path": values, "columns": ["id", "to"]} if isinstance(values, str) else values

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.require("it names the file to read", "path")
        return self


class Submission(Section):
    """The file to write."""

    file: Text
    format: Literal["lists", "kaggle", "long", "trec", "ranks", "rows"] | None = None
    value: Literal["score", "rank"] = "score"  # what `rows` hold
    like: Text | None = None
    encoding: Encoding = "utf-8"  # of the sample
    header: Names = ()
    first_line: Annotated[str, Field(pattern=r"^[^\r\n]+$")] | None = None
    separator: Separator | None = None
    item_separator: Separator | None = None
    row_id: Text | None = None
    user_column: StrictBool = True
    item_map: ItemMap | None = None

    @field_validator("format", mode="before")
    @classmethod
    def _format_by_any_name(cls, value: Any) -> Any:
        return "kaggle" if value == "csv" else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.like:
            own = ("format", "header", "first_line", "separator", "user_column")
            self.forbid("`like` already gives the layout", *own)
        else:
            self.forbid("it is the sample's, and there is no `like`", "encoding")
        if self.first_line:
            self.forbid("`first_line` already gives the first line", "header")
        if self.format in ("long", "trec"):
            self.forbid(f"{self.format} has one item a row", "item_separator")
            if not self.user_column:
                self.forbid(f"{self.format} needs its user column", "user_column")
        if self.format != "rows" and not self.like:
            self.forbid('it is for format = "rows"', "value")
        if self.format in ("trec", "ranks"):
            self.forbid(f"{self.format} has one fixed layout", "first_line", "header", "separator")
        if self.row_id is not None:
            fields = set(re.findall(r"\{(\w+)\}", self.row_id))
            if not fields or fields - {"user", "item", "id"}:
                raise BadSetting("must use {user}, {item} or {id}, and no other field", "row_id")
        return self
