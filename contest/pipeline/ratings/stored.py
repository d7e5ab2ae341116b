"""A blend of ratings in the store."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from algos.data.arrays import Arrays
from blending.groups import GROUPS
from blending.rankers.forest import Forest
from blending.ratings.blender import RatingRanker
from blending.ratings.train import RatingBlend
from contest.storage.records import from_arrays, to_arrays
from contest.storage.versioned import VersionedFile


class _StoredWeights(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    method: Literal["lightgbm", "anneal"]
    weights: dict[str, Annotated[float, Field(ge=-1e40, le=1e40)]]


class _StoredRatingBlend(BaseModel):
    model_config = ConfigDict(extra="forbid")

    groups: dict[str, _StoredWeights]
    key: str


def stored_form(blend: RatingBlend, key: str) -> tuple[dict[str, Any], Arrays]:
    """Return a blend's document and arrays, under the key of its inputs and settings."""
    rankers = blend.rankers.items()
    groups = {name: {"method": own.method, "weights": dict(own.weights)} for name, own in rankers}
    parts = {"validated": blend.validated, "fitted": blend.fitted}
    forests = {name: own.forest for name, own in rankers}
    return {"groups": groups, "key": key}, to_arrays(parts | forests)


def from_stored_form(
    document: dict[str, Any], arrays: Arrays, models: set[str], file: VersionedFile
) -> RatingBlend:
    """Undo `stored_form`, refusing what an edit by hand has broken."""
    stored, parts = _StoredRatingBlend.model_validate(document).groups, from_arrays(arrays, Forest)
    rankers = {}
    for group in GROUPS:
        if unknown := set(stored[group].weights) - models:
            raise file.damaged(f"groups.{group}: there is no model `{min(unknown)}`")
        forest = parts[group] if stored[group].method == "lightgbm" else None
        rankers[group] = RatingRanker(**dict(stored[group]), forest=forest)
    return RatingBlend(rankers, parts["validated"], parts["fitted"])
