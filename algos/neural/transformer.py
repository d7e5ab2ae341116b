"""A causal transformer over a history, after SASRec (Kang and McAuley, 2018).

It has a learned bias for each distance instead of position vectors, so histories can share a row.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from algos.neural.sequences import Sequences

_HEADS = 4
_SCALE = 0.05


class Dropout(nn.Dropout):
    """Draws only a byte for each number, since PyTorch's own draws are slow on a CPU."""

    def forward(self, values: Tensor) -> Tensor:
        dropped = int(256 * self.p)
        if not (self.training and dropped):
            return values
        words = values.new_empty(values.numel() // 8 + 1, dtype=torch.int64)
        lots = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()]
        kept = lots.view(values.shape).float().sub_(dropped - 1).clamp_(0, 1)
        return values * kept.mul_(256 / (256 - dropped))


class _Layer(nn.Module):
    def __init__(self, width: int, window: int, dropout: float) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.join = nn.Sequential(nn.Linear(width, width), Dropout(dropout))
        self.think = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.Linear(2 * width, width),
            Dropout(dropout),
        )
        slopes = torch.linspace(0, 2, _HEADS)[:, None]
        self.bias = nn.Parameter(-slopes * torch.log1p(torch.arange(window)))

    def forward(self, states: Tensor, distances: Tensor, barred: Tensor) -> Tensor:
        rows, length, width = states.shape
        parts = self.attend(states).view(rows, length, 3, _HEADS, -1).permute(2, 0, 3, 1, 4)
        queries, keys, values = parts
        scores = (queries * (width / _HEADS) ** -0.5) @ keys.transpose(2, 3)
        heard = scores.add_(barred).add_(self.bias[:, distances]).softmax(3) @ values
        states = states + self.join(heard.transpose(1, 2).reshape(states.shape))
        return states + self.think(states)


class Transformer(nn.Module):
    """An item's vector is its own plus a map of its `content`, both for input and for output.

    With a `cosine_scale`, a score is that times a cosine, as in NISER (Gupta et al., 2019).
    """

    def __init__(
        self,
        content: np.ndarray,
        n_marks: int,
        width: int,
        layers: int,
        window: int,
        dropout: float,
        cosine_scale: float = 0,
    ) -> None:
        super().__init__()
        self.window, self.cosine_scale = window, cosine_scale
        self.content: Tensor
        self.register_buffer("content", torch.tensor(content), persistent=False)
        self.own = nn.Parameter(_SCALE * torch.randn(len(content), width))
        self.of_content = nn.Parameter(2 * _SCALE * torch.randn(content.shape[1], width))
        self.of_marks = nn.Parameter(torch.zeros(n_marks, width))
        self.enter = nn.Sequential(nn.LayerNorm(width), Dropout(dropout))
        self.layers = nn.ModuleList(_Layer(width, window, dropout) for _ in range(layers))
        self.leave = nn.LayerNorm(width)

    def tensor(self, values: np.ndarray) -> Tensor:
        """Move an array to the model's device."""
        return torch.from_numpy(values).to(self.own.device)

    def item_vectors(self, items: Tensor) -> Tensor:
        """Return a vector for each item number."""
        vectors = functional.embedding(items, self.own) + self.content[items] @ self.of_content
        return functional.normalize(vectors, dim=-1) if self.cosine_scale else vectors

    def forward(self, data: Sequences, places: np.ndarray) -> Tensor:
        """Return the state after each position, whose product with an item's vector scores it."""
        users = self.tensor(np.where(places < 0, -1, data.users[places]))
        marks = functional.embedding(self.tensor(data.marks[places]), self.of_marks).sum(2)
        states = self.enter(self.item_vectors(self.tensor(data.items[places])) + marks)
        steps = torch.arange(places.shape[1], device=users.device)
        distances = steps[:, None] - steps
        is_barred = (users[:, :, None] != users[:, None, :]) | (distances < 0)
        barred = torch.where(is_barred, -1e9, 0.0)[:, None]
        for layer in self.layers:
            states = layer(states, distances.clamp(min=0), barred)
        states = self.leave(states)
        scale = self.cosine_scale
        return scale * functional.normalize(states, dim=-1) if scale else states
