"""Tuned settings and trials on disk, and how the settings join those of contest.toml."""

__lazy_modules__ = ["algos.data.arrays", "algos.ratings", "algos.sources", "algos.sources.base"]

from collections.abc import Collection, Mapping
from math import inf
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from algos.data.arrays import digest
from algos.ratings import MODELS
from algos.sources import SOURCES
from algos.sources.base import Settings
from contest.config import Config
from contest.progress import Progress
from contest.storage.versioned import VersionedFile
from contest.storage.workspace import Workspace

Values = dict[str, Any]  # one source's settings, by name


class _TuningFile(BaseModel):
    """A JSON file under `.contest/`. It is users' data, so one that cannot be read stays."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    file_name: ClassVar[str]

    @classmethod
    def path(cls, workspace: Workspace) -> Path:
        """Return where it is kept."""
        return workspace.state / cls.file_name

    @classmethod
    def _file(cls, workspace: Workspace) -> VersionedFile:
        noun = "written by `contest tune`"
        return VersionedFile(cls.path(workspace), noun, "Mend it, or delete it.")

    @classmethod
    def load(cls, workspace: Workspace) -> Self:
        """Return what is stored, which may be nothing."""
        with (file := cls._file(workspace)).checking():
            return cls.model_validate(file.read()[1] if file.path.exists() else {})

    def save(self, workspace: Workspace) -> None:
        """Replace the file."""
        self._file(workspace).write(self.model_dump(mode="json"))


class Tuned(_TuningFile):
    """The settings that won: by task, then by source."""

    file_name = "tuned.json"

    tasks: dict[str, dict[str, Values]] = {}


class Trial(BaseModel):
    """One source's settings, as they did on the users of the search."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    values: Values
    gain: float | None  # the share of the loss saved against the first trial; None: failed
    seconds: float
    judged: bool = False

    @property
    def merit(self) -> float:
        """The gain, by which a failure comes last."""
        return -inf if self.gain is None else self.gain


class Trials(_TuningFile):
    """Every trial on the inputs that `key` stands for, by source."""

    file_name = "trials.json"

    key: str = ""
    sources: dict[str, list[Trial]] = {}

    @classmethod
    def path(cls, workspace: Workspace) -> Path:
        """Return where it is kept: each config has its own."""
        return workspace.config_state / cls.file_name


def task_of(config: Config) -> str:
    """Name what is predicted from which tables, since several contests may share one `--out`.

    More rows, facts or sources leave the name, and so the tuned settings, as they are.
    """
    parts = {"repeats", "liked", "interactions", "holdout", "requests"}
    described = config.model_dump(mode="json", include=parts, exclude_defaults=True)
    return f"{config.metric} {digest(described)[:8]}"


def _settings_models(config: Config) -> Mapping[str, type[BaseModel]]:
    if config.is_rating:
        return MODELS
    # A plug-in has the settings that every source has.
    plugins = {name: Settings for name, table in config.sources.items() if "plugin" in table}
    return plugins | {name: source.settings for name, source in SOURCES.items()}


def tuned_settings(config: Config, workspace: Workspace, progress: Progress) -> dict[str, Values]:
    """Return the tuned settings that apply: those that the config itself does not set."""
    tasks = Tuned.load(workspace).tasks
    if not tasks:
        return {}
    if (task := task_of(config)) not in tasks:
        progress.note(
            f"{Tuned.path(workspace)} is not used: it was tuned for another metric, "
            "[interactions] or [holdout]."
        )
        return {}
    models, applying = _settings_models(config), {}
    for name, values in tasks[task].items():
        written = config.sources.get(name, {})
        free = {key: value for key, value in values.items() if key not in written}
        if free and name in models:
            try:
                models[name].model_validate(free)
                applying[name] = free
            except ValidationError:
                progress.note(f"The tuned settings of {name} no longer suit it, and are not used.")
    return applying


def with_tuned_settings(config: Config, workspace: Workspace, progress: Progress) -> Config:
    """Return the config with the tuned settings added. What the user wrote wins."""
    tuned = tuned_settings(config, workspace, progress)
    if not tuned:
        return config
    progress.note(
        f"Using tuned settings for {', '.join(tuned)}. `contest tune --show` lists them, and "
        "`--forget` drops them."
    )
    joined = {name: values | config.sources.get(name, {}) for name, values in tuned.items()}
    return config.model_copy(update={"sources": config.sources | joined})


def forget(config: Config, workspace: Workspace, names: Collection[str] = ()) -> list[str]:
    """Drop the named sources' tuned settings and trials, or all; return those that were tuned."""
    with workspace.locked():
        workspace = workspace.for_config(config.path, config.metric)
        tuned, trials, task = Tuned.load(workspace), Trials.load(workspace), task_of(config)
        own = tuned.tasks.pop(task, {})
        dropped = [name for name in own if name in names or not names]
        if rest := {name: values for name, values in own.items() if name not in dropped}:
            tuned.tasks[task] = rest
        for name in names or list(trials.sources):
            trials.sources.pop(name, None)
        trials.save(workspace)
        tuned.save(workspace)
    return dropped
