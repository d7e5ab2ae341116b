"""A top-N blend's form in the store."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from algos.data.arrays import Arrays, array_digest
from blending.blend import Blend
from blending.experiment import Experiment
from blending.features.table import Feature
from blending.groups import GROUPS
from blending.rankers.forest import Forest
from blending.rankers.group_ranker import GroupRanker, editable
from blending.rankers.model import Model
from blending.rankers.network import Network
from blending.validation.estimate import Correction
from blending.validation.result import Validation, ValidationQueries
from contest.storage.records import from_arrays, to_arrays
from contest.storage.versioned import VersionedFile

_CLASSES = (Model, Network, Forest, Correction, Validation, ValidationQueries)


class _StoredRanker(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    method: Literal["lightgbm", "anneal", "fusion"]
    weights: dict[str, Annotated[float, Field(ge=0, le=1e6)]]
    strengths: dict[str, Annotated[float, Field(ge=0, le=1)]]
    model: str | None


class _StoredBlend(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    groups: dict[str, _StoredRanker]
    key: str
    method: str
    sources: list[str]
    proposers: dict[str, float]


@dataclass(frozen=True)
class ModelShelf:
    """Models by a hash of their arrays, so that groups which share one store it once."""

    models: dict[str, Model] = field(default_factory=dict)

    def keep(self, model: Model | None) -> str | None:
        """Return the model's name."""
        if model is None:
            return None
        self.models[name := array_digest(model.arrays())] = model
        return name


def stored_form(blend: Blend, key: str) -> tuple[dict[str, Any], Arrays]:
    """Return a blend's document and arrays."""
    shelf = ModelShelf()
    groups = {
        group: {
            "method": ranker.method,
            "weights": dict(ranker.weights),
            "strengths": dict(ranker.strengths),
            "model": shelf.keep(ranker.model),
        }
        for group, ranker in blend.rankers.items()
    }
    parts = {name: getattr(blend, name) for name in ("features", "validations", "correction")}
    names = {name: shelf.keep(model) for name, model in blend.models.items()}
    document = {
        "groups": groups,
        "key": key,
        "method": blend.method,
        "sources": list(blend.retrieval.sources),
        "proposers": dict(blend.retrieval.retrievers or {}),
    }
    return document, to_arrays(parts | {"names": names, "models": shelf.models})


def from_stored_form(
    document: dict[str, Any], arrays: Arrays, experiment: Experiment, file: VersionedFile
) -> Blend:
    """Undo `stored_form`, refusing what an edit by hand has broken."""
    stored, parts = _StoredBlend.model_validate(document), from_arrays(arrays, *_CLASSES)
    features, rankers = tuple(Feature(*each) for each in parts["features"]), {}
    for name in (*stored.sources, *stored.proposers) if features else ():
        if name not in editable(features)["weights"]:
            raise file.damaged(f"there is no source or signal `{name}`")
    for group in GROUPS:
        own = stored.groups[group].model_dump()
        own["model"] = parts["models"][own["model"]] if own["model"] else None
        rankers[group] = GroupRanker(**own, features=features)
        if problem := rankers[group].fault(features):
            raise file.damaged(f"groups.{group}: {problem}")
    return Blend(
        method=stored.method,
        retrieval=experiment.retrieval(stored.sources, stored.proposers),
        features=features,
        rankers=rankers,
        validations=parts["validations"],
        models={name: parts["models"][own] for name, own in parts["names"].items()},
        correction=parts["correction"],
    )
