"""Turn the items' and the users' text into vectors, embedding each distinct text only once."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from algos.data.arrays import array_digest, digest
from algos.parallel import blocks
from contest.config import Config
from contest.extras import require_extra
from contest.loading.cached import load_contest
from contest.loading.contest import Contest
from contest.progress import Progress
from contest.storage.cache import file_digest, read_arrays, write_arrays
from contest.storage.workspace import Workspace
from submissions.tables.arrow import is_empty, positions, take

EMBEDDED = "text"  # the name of the vectors
_TEXTS_PER_STEP, _STEPS_PER_FILE = 256, 40


def load_with_embeddings(
    config: Config, workspace: Workspace, progress: Progress, threads: int
) -> Contest:
    """Like `load_contest`, for the commands that run sources."""
    if not config.embeddings:
        return load_contest(config, workspace, progress, threads)
    embedder = Embedder(config, workspace.cache, progress)
    embedder.check()
    return embedder.added_to(load_contest(config, workspace, progress, threads))


@dataclass(frozen=True)
class Embedder:
    """A config's model, and the vectors that it has given so far."""

    config: Config
    cache: Path
    progress: Progress

    @cached_property
    def _source(self) -> Path | str:
        """The model's folder, or else its name on the hub."""
        assert self.config.embeddings
        name = self.config.embeddings.model
        folder = self.config.folder / Path(name).expanduser()
        return folder if folder.is_dir() else name

    @cached_property
    def _folder(self) -> Path:
        """It depends on the model alone, so no upgrade or change of settings embeds again."""
        model: object = self._source
        if isinstance(model, Path):
            model = [file_digest(path) for path in sorted(model.rglob("*")) if path.is_file()]
        return self.cache / "embeddings" / digest(model)

    @cached_property
    def _model(self) -> Any:
        require_extra(f"{self.config.path}: [embeddings]", "sentence_transformers", "torch")
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        try:
            return SentenceTransformer(str(self._source))  # on a GPU, if there is one
        except Exception as error:  # The hub, the network and each kind of model have their own.
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise self.config.error(
                f"the model `{self._source}` cannot be loaded: {cause}. Check its name and the "
                "network, or give the folder of a downloaded model.",
                *("embeddings", "model"),
            ) from None

    def check(self) -> None:
        """Load a model that has never been used here, so that a fault shows before any work."""
        if not self._folder.exists():
            _ = self._model

    def added_to(self, contest: Contest) -> Contest:
        """Return the contest with its text as one more set of vectors."""
        dataset = contest.dataset
        for section, texts in contest.prose.items():
            if texts is not None and not is_empty(texts).all():
                facts, own = getattr(dataset, section), self.vectors(texts, f"Embedding {section}")
                name = f"embedded {EMBEDDED}" if EMBEDDED in facts.vectors else EMBEDDED
                facts = replace(facts, vectors=facts.vectors | {name: own})
                dataset = replace(dataset, **{section: facts})
        return replace(contest, dataset=dataset)

    def vectors(self, texts: pa.Array, label: str) -> np.ndarray:
        """Return a float32 row for each text, of NaN for an empty one. One must be filled."""
        distinct = take(texts, ~is_empty(texts)).unique()
        wanted = distinct.to_pylist()
        hashes = np.array([hashlib.sha256(each.encode()).digest()[:16] for each in wanted], "S16")
        vectors, done = np.zeros((0, 0), np.float32), np.zeros(len(wanted), bool)

        def enter(rows: np.ndarray, own: np.ndarray) -> None:
            nonlocal vectors
            if not len(vectors):  # The last row stays NaN.
                vectors = np.full((len(wanted) + 1, own.shape[1]), np.nan, np.float32)
            vectors[rows], done[rows] = own, True

        order = np.argsort(hashes)
        for known, own in self._stored():
            rows = order.take(np.searchsorted(hashes, known, sorter=order), mode="clip")
            enter(rows[hashes[rows] == known], own[hashes[rows] == known])
        # Texts of one length make a batch with little padding.
        missing = np.array(sorted(order[~done[order]], key=lambda row: len(wanted[row])), int)
        steps = blocks(len(missing), _TEXTS_PER_STEP) if len(missing) else []
        saved = 0
        for number, step in enumerate(self.progress.track(steps, label, len(steps)), 1):
            some = [wanted[row] for row in missing[step]]
            enter(missing[step], self._model.encode(some, show_progress_bar=False))
            if number % _STEPS_PER_FILE == 0 or number == len(steps):
                rows, saved = missing[saved : step.stop], step.stop
                self._store(hashes[rows], vectors[rows])
        return vectors[positions(texts, distinct)]

    def _stored(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for path in sorted(self._folder.glob("*.zip")):
            if arrays := read_arrays(path):
                yield arrays["texts"], arrays["vectors"]

    def _store(self, hashes: np.ndarray, vectors: np.ndarray) -> None:
        write_arrays(
            self._folder / f"{array_digest({'': hashes})}.zip",
            {"texts": hashes, "vectors": vectors},
        )
