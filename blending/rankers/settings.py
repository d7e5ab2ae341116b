"""The `[blend]` table. LightGBM's settings go by any of their usual names."""

from typing import Any, Literal

from pydantic import AliasChoices, AliasGenerator, BaseModel, ConfigDict, Field, PositiveInt

# As in the "Parameters" page of LightGBM's manual.
_ALIASES = {
    "num_iterations": "num_iteration n_iter num_tree num_trees num_round num_rounds nrounds "
    "num_boost_round n_estimators max_iter",
    "learning_rate": "shrinkage_rate eta",
    "num_leaves": "num_leaf max_leaves max_leaf max_leaf_nodes",
    "min_data_in_leaf": "min_data_per_leaf min_data min_child_samples min_samples_leaf",
    "min_sum_hessian_in_leaf": "min_sum_hessian_per_leaf min_sum_hessian min_hessian "
    "min_child_weight",
    "min_gain_to_split": "min_split_gain",
    "lambda_l1": "reg_alpha l1_regularization",
    "lambda_l2": "reg_lambda lambda l2_regularization",
    "feature_fraction": "sub_feature colsample_bytree",
    "feature_fraction_bynode": "sub_feature_bynode colsample_bynode",
    "bagging_fraction": "sub_row subsample bagging",
    "bagging_freq": "subsample_freq",
    "max_bin": "max_bins",
    "max_delta_step": "max_tree_output max_leaf_output",
    "extra_trees": "extra_tree",
}


def _any_name(name: str) -> AliasChoices:
    return AliasChoices(name, *_ALIASES.get(name, "").split())


class TreeSettings(BaseModel):
    """The `[blend.lightgbm]` table. The loss, and what makes a run repeatable, are not settings."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        alias_generator=AliasGenerator(validation_alias=_any_name),
    )

    num_iterations: int | None = Field(default=None, ge=1, le=100_000)
    learning_rate: float | None = Field(default=None, gt=0, le=10)
    num_leaves: int | None = Field(default=None, ge=2, le=131_072)
    max_depth: int | None = Field(default=None, ge=-1, le=10_000)
    min_data_in_leaf: int | None = Field(default=None, ge=1, le=10**9)
    min_sum_hessian_in_leaf: float | None = Field(default=None, ge=0)
    min_gain_to_split: float | None = Field(default=None, ge=0)
    lambda_l1: float | None = Field(default=None, ge=0)
    lambda_l2: float | None = Field(default=None, ge=0)
    feature_fraction: float | None = Field(default=None, gt=0, le=1)
    feature_fraction_bynode: float | None = Field(default=None, gt=0, le=1)
    bagging_fraction: float | None = Field(default=None, gt=0, le=1)
    bagging_freq: int | None = Field(default=None, ge=0, le=10**9)
    max_bin: int | None = Field(default=None, ge=2, le=65_535)
    min_data_in_bin: int | None = Field(default=None, ge=1, le=10**9)
    max_delta_step: float | None = Field(default=None, ge=0)
    path_smooth: float | None = Field(default=None, ge=0)
    extra_trees: bool | None = None

    @property
    def chosen(self) -> dict[str, Any]:
        """What the user set, but for the number of trees. Bagging is on if a fraction is given."""
        chosen = self.model_dump(exclude_none=True, exclude={"num_iterations"})
        return {"bagging_freq": 1} | chosen if "bagging_fraction" in chosen else chosen


class BlendSettings(BaseModel):
    """What every kind of contest has."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: Literal["lightgbm", "anneal"] = "lightgbm"
    lightgbm: TreeSettings = TreeSettings()


class RankerSettings(BlendSettings):
    """For a top-N contest. None leaves a size to the data or the metric."""

    queries: int | None = Field(None, ge=100)
    rounds: int = Field(1, ge=1, le=10)  # multiplies the number of random hold-outs
    proposals: int | None = Field(None, ge=1, le=10_000)
    candidates: int | None = Field(None, ge=1, le=10_000)
    epochs: PositiveInt | None = None
    networks: int | None = Field(None, ge=1, le=16)
    trees: PositiveInt = 20
    anneal_steps: PositiveInt = 1500
    rows: PositiveInt = 5_000_000


class RatingSettings(BlendSettings):
    """For a rating contest."""

    rows: PositiveInt = 1_000_000  # Held-out ratings; more than this no longer help the blend.
    trees: PositiveInt = 400
    anneal_steps: PositiveInt = 300


class RequestSettings(BlendSettings):
    """For a contest of requests. None leaves a size to the data."""

    rows: PositiveInt = 1_000_000  # logged rows to learn from; all count towards the features
    trees: PositiveInt | None = None
    epochs: PositiveInt | None = None
    networks: int | None = Field(None, ge=1, le=16)
    anneal_steps: PositiveInt = 1500
