"""The transformer's sizes, and how long it is trained."""

from typing import Self

from pydantic import BaseModel, Field, NonNegativeFloat, PositiveFloat, PositiveInt

_ROWS_IN_ALL = 20_000_000  # over all epochs
_FEWEST_EPOCHS, _MOST_EPOCHS = 4, 20
_LONG_HISTORY = 24
_MOST_FURTHER = 0.25  # of the first fit's epochs, for each fold


class TrainingSettings(BaseModel):
    """None leaves a size to the data."""

    width: int = Field(default=64, gt=0, le=1024, multiple_of=4)
    layers: int = Field(default=2, gt=0, le=32)
    window: int | None = Field(default=None, gt=0, le=2048)
    dropout: float | None = Field(default=None, ge=0, lt=1)
    epochs: PositiveInt | None = None
    negatives: PositiveInt = 384
    learning_rate: PositiveFloat = 0.005
    weight_decay: NonNegativeFloat = 0.2

    def sized(self, n_rows: int, n_users: int) -> Self:
        """Fill in the sizes. Short histories need less of a window, and more dropout."""
        is_long = n_rows > _LONG_HISTORY * n_users
        usual = {
            "window": 64 if is_long else 16,
            "dropout": 0.1 if is_long else 0.4,
            "epochs": min(max(_ROWS_IN_ALL // max(n_rows, 1), _FEWEST_EPOCHS), _MOST_EPOCHS),
        }
        return self.model_copy(update={k: v for k, v in usual.items() if getattr(self, k) is None})

    @staticmethod
    def further_epochs(epochs: int, new_share: float) -> int:
        """Return how long to go on training, when this share of the rows is new to the model."""
        return round(epochs * min(max(new_share, 0), _MOST_FURTHER))
