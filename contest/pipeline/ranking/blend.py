"""A learned top-N blend, and its form in the store."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from algos.data.arrays import Arrays
from blending.features.items import section
from blending.features.pairs import SHARE_SUFFIX
from blending.groups import GROUPS
from blending.rankers.group_ranker import GroupRanker
from blending.rankers.model import Model
from blending.validation.estimate import Correction, ValidationQueries
from contest.storage.blend_store import BlendStore
from contest.storage.cache import array_digest, digest

PER_QUERY = ("numerators", "corrected", "ceilings", "fused")


@dataclass(frozen=True, kw_only=True)
class Validation:
    """How a group's ranker did on the judged users, query by query."""

    judged: ValidationQueries
    numerators: np.ndarray
    corrected: np.ndarray  # the same without the organiser's hidden items among the candidates
    ceilings: np.ndarray
    fused: np.ndarray  # the numerators of plain rank fusion
    singles: dict[str, np.ndarray]
    ranker_key: str  # of the ranker that it speaks for; another key shows an edit by hand


@dataclass(frozen=True, kw_only=True)
class Blend:
    """One record for every group, and a validation for each group that had users to judge."""

    key: str  # of the inputs and settings that it was learned from
    method: str  # the one that was asked for
    sources: tuple[str, ...]
    retrievers: dict[str, float]
    features: tuple[str, ...]
    rankers: dict[str, GroupRanker]
    validations: dict[str, Validation]
    # "judged" and "final": the model for all, before and after it saw the judged users. A group
    # with its own model has the judged form of that under its name.
    models: dict[str, Model]
    correction: Correction

    def as_judged(self, group: str) -> GroupRanker:
        """A final model has seen the judged users, so its earlier self stands in for it."""
        ranker = self.rankers[group]
        if ranker.model is None:
            return ranker
        return replace(ranker, model=self.models[group if group in self.models else "judged"])


def ranker_key(ranker: GroupRanker) -> str:
    """Hash everything about a ranker that can change a list."""
    model = None if ranker.model is None else array_digest(ranker.model.arrays())
    return digest(ranker.method, model, dict(ranker.weights), dict(ranker.strengths))


class _StoredRanker(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    method: Literal["lightgbm", "anneal", "fusion"]
    weights: dict[str, Annotated[float, Field(ge=0, le=1e6)]]
    strengths: dict[str, Annotated[float, Field(ge=0, le=1)]]
    model: str | None
    judged_as: str | None


class _StoredBlend(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    groups: dict[str, _StoredRanker]
    key: str
    method: str
    sources: tuple[str, ...]
    retrievers: dict[str, float]
    features: tuple[str, ...]
    models: dict[str, str]
    correction: Correction


def _prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": values for name, values in arrays.items()}


def stored_form(blend: Blend) -> tuple[dict[str, Any], Arrays]:
    """Return a blend's document and arrays. Groups that share a model share its arrays."""
    arrays: Arrays = {}

    def keep(model: Model | None) -> str | None:
        if model is None:
            return None
        name = array_digest(model.arrays())
        arrays.update(_prefixed(name, model.arrays()))
        return name

    groups: dict[str, Any] = {
        group: {
            "method": ranker.method,
            "weights": dict(ranker.weights),
            "strengths": dict(ranker.strengths),
            "model": keep(ranker.model),
            "judged_as": blend.validations[group].ranker_key
            if group in blend.validations
            else None,
        }
        for group, ranker in blend.rankers.items()
    }
    for group, validation in blend.validations.items():
        own = {name: getattr(validation, name) for name in PER_QUERY}
        arrays |= _prefixed(
            group, own | asdict(validation.judged) | _prefixed("single", validation.singles)
        )
    plain = {name: getattr(blend, name) for name in _StoredBlend.model_fields if name != "groups"}
    models = {name: keep(model) for name, model in blend.models.items()}
    return {
        "groups": groups,
        **plain,
        "models": models,
        "correction": asdict(blend.correction),
    }, arrays


def load_blend(store: BlendStore, key: str) -> Blend | None:
    """Return the stored blend, if there is one and it was learned from these inputs."""
    loaded = store.load()
    if loaded is None or not loaded.suits(key):
        return None
    document, arrays = loaded.document, loaded.arrays
    try:
        stored = _StoredBlend.model_validate(document)
        for name in (*stored.sources, *stored.retrievers) if stored.features else ():
            if name + SHARE_SUFFIX not in stored.features:
                raise store.damaged(f"there is no source or signal `{name}`")
        rankers, validations = {}, {}
        for group in GROUPS:
            own, validation = stored.groups[group], section(arrays, group)
            rankers[group] = GroupRanker(
                method=own.method,
                model=Model.from_arrays(section(arrays, own.model)) if own.model else None,
                features=stored.features if own.model else (),
                weights=own.weights,
                strengths=own.strengths,
            )
            if problem := rankers[group].fault(stored.features):
                raise store.damaged(f"groups.{group}: {problem}")
            if own.judged_as:
                validations[group] = Validation(
                    judged=ValidationQueries(
                        **{
                            field.name: validation[field.name]
                            for field in fields(ValidationQueries)
                        }
                    ),
                    **{name: validation[name] for name in PER_QUERY},
                    singles=section(validation, "single"),
                    ranker_key=own.judged_as,
                )
        models = {
            name: Model.from_arrays(section(arrays, model)) for name, model in stored.models.items()
        }
    except ValidationError as failure:
        raise store.damaged(failure) from None
    except (KeyError, TypeError) as error:
        raise store.damaged(f"a part is missing ({error})") from None
    plain = stored.model_dump(exclude={"groups", "models", "correction"})
    return Blend(
        **plain,
        rankers=rankers,
        validations=validations,
        models=models,
        correction=stored.correction,
    )
