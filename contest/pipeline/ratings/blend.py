"""A learned blend of ratings: how it is learned and judged, and its form in the store."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from algos.data.arrays import Arrays
from algos.parallel import ordered_map
from blending.features.items import section
from blending.groups import GROUPS
from blending.rankers.forest import Forest
from blending.ratings import INTERCEPT, RatingBlender, RatingRanker, RatingRows
from contest.progress import Progress
from contest.storage.blend_store import BlendStore

_PARTS = 3


@dataclass(frozen=True)
class Blend:
    """Records by group, and two predictions for each held-out row."""

    rankers: dict[str, RatingRanker]
    judged: np.ndarray  # by a blend that saw none of its user's rows
    fitted: np.ndarray  # by the rankers as they were learned, which shows later edits by hand


def learn_blend(
    blender: RatingBlender,
    rows: RatingRows,
    ratings: np.ndarray,
    groups: tuple[str, ...],
    progress: Progress,
    threads: int,
) -> Blend:
    """Learn from all users, and again without each third of them, to judge on that third.

    With fewer than all groups, the predictions for the others' rows are left at zero.
    """
    part = blender.user_parts(rows.users, _PARTS, purpose=0)
    own = np.isin(rows.groups, [GROUPS.index(group) for group in groups])

    def without(left_out: int) -> dict[str, RatingRanker]:
        kept = part != left_out
        return blender.learn(rows.take(kept), ratings[kept], groups)

    learned = ordered_map(without, range(-1, _PARTS), threads)
    rankers, *partial = progress.track(learned, "Learning the blend", _PARTS + 1)
    judged, fitted = np.zeros((2, len(rows)))
    fitted[own] = blender.predict(rankers, rows.take(own))
    for left_out, each in enumerate(partial):
        unseen = own & (part == left_out)
        judged[unseen] = blender.predict(each, rows.take(unseen))
    return Blend(rankers, judged, fitted)


class _StoredRanker(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    method: Literal["lightgbm", "anneal"]
    weights: dict[str, Annotated[float, Field(ge=-1e40, le=1e40)]]


class _StoredBlend(BaseModel):
    model_config = ConfigDict(extra="forbid")

    groups: dict[str, _StoredRanker]
    key: str


def stored_form(blend: Blend, key: str) -> tuple[dict[str, Any], Arrays]:
    """Return a blend's document and arrays, under the key of its inputs and settings."""
    arrays: dict[str, Any] = {"judged": blend.judged, "fitted": blend.fitted}
    groups = {}
    for group, ranker in blend.rankers.items():
        groups[group] = {"method": ranker.method, "weights": dict(ranker.weights)}
        if ranker.forest is not None:
            arrays |= {f"{group}.{name}": part for name, part in asdict(ranker.forest).items()}
    return {"groups": groups, "key": key}, arrays


def load_blend(store: BlendStore, key: str, rows: RatingRows) -> Blend | None:
    """Return the stored blend, if there is one and it was learned from these inputs."""
    loaded = store.load()
    if loaded is None or not loaded.suits(key):
        return None
    document, arrays = loaded.document, loaded.arrays
    try:
        stored, rankers = _StoredBlend.model_validate(document).groups, {}
        for group in GROUPS:
            method, weights, trees = (
                stored[group].method,
                stored[group].weights,
                section(arrays, group),
            )
            if unknown := set(weights) - {INTERCEPT, *rows.predictions}:
                raise store.damaged(f"groups.{group}: there is no model `{min(unknown)}`")
            forest = Forest(**trees) if trees and method == "lightgbm" else None
            rankers[group] = RatingRanker(method=method, weights=weights, forest=forest)
        return Blend(rankers, arrays["judged"], arrays["fitted"])
    except ValidationError as failure:
        raise store.damaged(failure) from None
    except (KeyError, TypeError) as error:
        raise store.damaged(f"a part is missing ({error})") from None
