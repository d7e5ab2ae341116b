"""The form of a blend for requests in the store."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from algos.data.arrays import Arrays
from blending.features.table import Feature
from blending.groups import GROUPS
from blending.rankers.calibration import Calibration
from blending.rankers.forest import Forest
from blending.rankers.group_ranker import GroupRanker
from blending.rankers.model import Model
from blending.rankers.network import Network
from blending.requests.blend import RequestBlend, RequestValidation
from blending.requests.experiment import RequestExperiment
from contest.pipeline.ranking.stored import ModelShelf
from contest.storage.records import from_arrays, to_arrays
from contest.storage.versioned import VersionedFile


class _StoredRanker(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    method: Literal["lightgbm", "anneal"]
    weights: dict[str, Annotated[float, Field(ge=-1e6, le=1e6)]]
    model: str | None


class _StoredBlend(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    groups: dict[str, _StoredRanker]
    key: str
    method: str


def stored_form(blend: RequestBlend, key: str) -> tuple[dict[str, Any], Arrays]:
    """Return a blend's document and arrays."""
    shelf = ModelShelf()
    groups = {
        group: {"method": own.method, "weights": dict(own.weights), "model": shelf.keep(own.model)}
        for group, own in blend.rankers.items()
    }
    parts = {name: getattr(blend, name) for name in ("features", "calibrations", "validation")}
    parts["stand_ins"] = {group: shelf.keep(own.model) for group, own in blend.stand_ins.items()}
    document = {"groups": groups, "key": key, "method": blend.method}
    return document, to_arrays(parts | {"models": shelf.models})


def from_stored_form(
    document: dict[str, Any], arrays: Arrays, experiment: RequestExperiment, file: VersionedFile
) -> RequestBlend:
    """Undo `stored_form`, refusing what an edit by hand has broken."""
    stored = _StoredBlend.model_validate(document)
    parts = from_arrays(arrays, Model, Network, Forest, Calibration, RequestValidation)
    features, models = tuple(Feature(*each) for each in parts["features"]), parts["models"]
    rankers = {}
    for group in GROUPS:
        own = stored.groups[group].model_dump()
        own["model"] = models[own["model"]] if own["model"] else None
        rankers[group] = GroupRanker(**own, features=features)
        if problem := rankers[group].fault(features):
            raise file.damaged(f"groups.{group}: {problem}")
    return RequestBlend(
        method=stored.method,
        retrieval=experiment.retrieval(experiment.sources),
        features=features,
        rankers=rankers,
        stand_ins={
            group: GroupRanker(method="lightgbm", model=models[name], features=features)
            for group, name in parts["stand_ins"].items()
        },
        calibrations=parts["calibrations"],
        validation=parts["validation"],
    )
