"""Train the transformer to name each next item, and ask it about histories."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import RLock

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from algos.neural.sequences import Sequences
from algos.neural.transformer import Transformer

_TOKENS_PER_BATCH = 2048
_WARM_UP_STEPS = 60
_FALLING_SHARE = 0.7  # of the steps, over which the learning rate falls to 0
_POPULARITY_POWER = 0.75
_QUERIES_AT_ONCE = 256
_BARRED = -1e4
# PyTorch's random numbers and its thread count belong to the whole process.
_TURN = RLock()


def device() -> torch.device:
    """Return the GPU, if there is one."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@contextmanager
def alone(threads: int | None = None) -> Iterator[None]:
    """Have PyTorch to oneself, and leave its settings as they were."""
    with _TURN, torch.random.fork_rng():
        before = torch.get_num_threads()
        torch.set_num_threads(threads or before)
        try:
            yield
        finally:
            torch.set_num_threads(before)


def weights_of(model: Transformer) -> dict[str, np.ndarray]:
    """Return a copy of the model's weights."""
    return {name: each.cpu().numpy().copy() for name, each in model.state_dict().items()}


def with_weights(model: Transformer, weights: dict[str, np.ndarray]) -> Transformer:
    """Undo `weights_of`."""
    model.load_state_dict({name: torch.tensor(each) for name, each in weights.items()})
    return model


@torch.no_grad()
def states_after(model: Transformer, data: Sequences, ends: np.ndarray) -> np.ndarray:
    """Return the state after each of these positions."""
    model.eval()
    states = np.zeros((len(ends), model.own.shape[1]), np.float32)
    by_length = np.argsort(ends - np.searchsorted(data.users, data.users[ends]), kind="stable")
    for start in range(0, len(ends), _QUERIES_AT_ONCE):
        own = by_length[start : start + _QUERIES_AT_ONCE]
        states[own] = model(data, data.windows(ends[own], model.window))[:, -1].cpu().numpy()
    return states


@torch.no_grad()
def item_vectors(model: Transformer) -> np.ndarray:
    """Return every item's vector."""
    return model.item_vectors(model.tensor(np.arange(len(model.own)))).cpu().numpy()


@dataclass(frozen=True, kw_only=True)
class Trainer:
    """Minimises a sampled softmax (Bengio and Senecal, 2008) by AdamW."""

    model: Transformer
    data: Sequences
    optimizer: torch.optim.Optimizer
    negatives: int
    repeats: bool  # if not, items that the user has had are no negatives

    @staticmethod
    def optimizer_of(model: Transformer, rate: float, decay: float) -> torch.optim.Optimizer:
        """Only matrices decay."""
        named = dict(model.named_parameters())
        matrices = [name for name, each in named.items() if each.ndim > 1 and "bias" not in name]
        groups = [
            {"params": [named.pop(name) for name in matrices], "weight_decay": decay},
            {"params": list(named.values()), "weight_decay": 0},
        ]
        return torch.optim.AdamW(groups, rate, betas=(0.9, 0.98), fused=True)

    def moments(self) -> dict[str, np.ndarray]:
        """Return the optimizer's state."""
        state = self.optimizer.state_dict()["state"]
        return {f"{n}.{k}": v.cpu().numpy() for n, own in state.items() for k, v in own.items()}

    def resume(self, moments: dict[str, np.ndarray]) -> None:
        """Undo `moments`."""
        state: dict[int, dict[str, Tensor]] = {}
        for name, values in moments.items():
            number, _, key = name.partition(".")
            state.setdefault(int(number), {})[key] = torch.tensor(values)
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})

    def epoch(self, number: int, epochs: int, seed: int) -> None:
        """Run one of `epochs`. It draws the same numbers whether or not the run was resumed."""
        random = np.random.default_rng([seed, number])
        torch.manual_seed(random.integers(2**31))
        data, window = self.data.shuffled(random), self.model.window
        batches = list(data.epoch(window, max(_TOKENS_PER_BATCH // window, 1), random))
        chances = (np.bincount(data.items, minlength=data.n_items) + 1.0) ** _POPULARITY_POWER
        chances = np.minimum(self.negatives * chances / chances.sum(), 1)
        self.model.train()
        for step, batch in enumerate(batches, number * len(batches) + 1):
            left = 1 - step / (epochs * len(batches) + 1)
            for group in self.optimizer.param_groups:
                factor = min(step / _WARM_UP_STEPS, left / _FALLING_SHARE, 1)
                group["lr"] = factor * self.optimizer.defaults["lr"]
            negatives = np.flatnonzero(random.random(len(chances)) < chances)
            self.optimizer.zero_grad()
            self.loss(data, batch, negatives, chances[negatives]).backward()
            self.optimizer.step()

    def loss(
        self, data: Sequences, batch: np.ndarray, negatives: np.ndarray, chances: np.ndarray
    ) -> Tensor:
        """Return the mean loss. Each of the ascending negatives stands for 1 / its chance."""
        model, places = self.model, batch[batch >= 0]
        states, answers = model(data, batch)[model.tensor(batch >= 0)], data.items[places + 1]
        vectors = model.item_vectors(model.tensor(negatives))
        with torch.no_grad():
            offsets = model.tensor(-np.log(chances, dtype=np.float32))
            scores = torch.addmm(offsets, states, vectors.T)
            drawn = np.flatnonzero(np.isin(answers, negatives))
            scores[drawn, np.searchsorted(negatives, answers[drawn])] = _BARRED
            if not self.repeats:
                scores.masked_fill_(model.tensor(data.seen_before(places, negatives)), _BARRED)
            shares = scores.softmax(1)
            log_sum = scores.amax(1) - shares.amax(1).log()
        # The mean score has the log-sum's gradient, and takes fewer passes over the scores.
        mean = (states * (shares @ vectors)).sum(1)
        right = (states * model.item_vectors(model.tensor(answers))).sum(1)
        return functional.softplus(log_sum + (mean - mean.detach()) - right).mean()
