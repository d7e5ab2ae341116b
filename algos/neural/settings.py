"""The transformer's sizes, and how long it is trained."""

from typing import Self

from pydantic import BaseModel, Field, NonNegativeFloat, PositiveFloat, PositiveInt

_LONG_HISTORY = 24
_LONG = {"window": 64, "dropout": 0.1, "negatives": 384}
_SHORT = {"window": 16, "dropout": 0.3, "negatives": 2048}
_LONG_ROWS, _SHORT_ROWS = 20_000_000, 5_000_000  # over all epochs
_FEWEST_EPOCHS, _MOST_EPOCHS = 4, 20
# Cosines keep rare items from overfitting, but are slower to learn what depends on far events.
_COSINE_SCALE, _RARE_ITEM_ROWS = 12.0, 100
_MOST_FURTHER = 0.25  # of the first fit's epochs, for each fold


def has_long_histories(n_rows: int, n_users: int) -> bool:
    """Return whether the sizes for long histories apply."""
    return n_rows > _LONG_HISTORY * n_users


class TrainingSettings(BaseModel):
    """None leaves a size to the data."""

    width: int = Field(default=64, gt=0, le=1024, multiple_of=4)
    layers: int = Field(default=2, gt=0, le=32)
    window: int | None = Field(default=None, gt=0, le=2048)
    dropout: float | None = Field(default=None, ge=0, lt=1)
    cosine_scale: float | None = Field(default=None, ge=0, le=100)  # 0 scores by dot products
    epochs: PositiveInt | None = None
    negatives: PositiveInt | None = None
    learning_rate: PositiveFloat = 0.005
    weight_decay: NonNegativeFloat = 0.2

    def sized(self, n_rows: int, n_users: int, n_items: int) -> Self:
        """Fill in the sizes. Short histories overfit sooner, and need less of a window."""
        is_long = has_long_histories(n_rows, n_users)
        sizes, rows = (_LONG, _LONG_ROWS) if is_long else (_SHORT, _SHORT_ROWS)
        is_sparse = not is_long and n_rows < _RARE_ITEM_ROWS * n_items
        usual = sizes | {
            "cosine_scale": _COSINE_SCALE if is_sparse else 0.0,
            "epochs": min(max(rows // max(n_rows, 1), _FEWEST_EPOCHS), _MOST_EPOCHS),
        }
        return self.model_copy(update={k: v for k, v in usual.items() if getattr(self, k) is None})

    @staticmethod
    def further_epochs(epochs: int, new_share: float) -> int:
        """Return how long to go on training, when this share of the rows is new to the model."""
        return round(epochs * min(max(new_share, 0), _MOST_FURTHER))
