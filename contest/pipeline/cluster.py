"""Run blocks on a Dask cluster. Its machines need this package, and none of the client's files."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

from threadpoolctl import threadpool_limits

from contest.errors import ContestError
from contest.storage.cache import code_digest

_SECONDS_TO_CONNECT = 10
_SECONDS_WITHOUT_WORKERS = 60
_WAITING_PER_THREAD = 3


@dataclass(frozen=True)
class _Parcel:
    """Keeps Dask from looking for its own objects inside ours."""

    content: Any


def _versions() -> str:
    return " ".join([code_digest(), *map(version, ("numba", "numpy", "scipy"))])


@cache
def _prepare_worker(client_code: str) -> None:
    if client_code != _versions():
        raise ContestError(
            "a Dask worker has another version of topn-contest, numba, NumPy or SciPy. Install "
            "the same on every machine."
        )
    threadpool_limits(1, "blas")


def _hold(work: _Parcel) -> _Parcel:
    return work


def _run(work: _Parcel, task: _Parcel, client_code: str) -> _Parcel:
    _prepare_worker(client_code)
    return _Parcel(work.content(task.content))


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError:
        raise ContestError(
            '--scheduler needs Dask. In the project\'s folder, run: pip install ".[dask]"'
        ) from None
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ContestError(
            f"no Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None
    try:
        yield client
    except (distributed.KilledWorker, distributed.CancelledError, OSError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ContestError(
            f"the cluster at {address} failed: {cause}. See its logs, and check that the scheduler "
            "and the workers all have topn-contest, and enough memory."
        ) from None
    finally:
        client.close()


def _threads(client: Any) -> int:
    try:
        client.wait_for_workers(1, _SECONDS_WITHOUT_WORKERS)
    except TimeoutError:
        raise ContestError(
            f"the Dask scheduler has had no worker for {_SECONDS_WITHOUT_WORKERS} seconds. Start "
            "some with `dask worker ADDRESS`."
        ) from None
    return sum(client.nthreads().values())


def _result(client: Any, future: Any) -> Any:
    while True:
        try:
            return future.result(timeout=5).content
        except TimeoutError:
            if future.status == "error":
                raise
            _threads(client)


def check_cluster(address: str) -> None:
    """Raise now, and not after the first fits, if the cluster cannot do our work."""
    list(cluster_map(int, [0], address))


def cluster_map[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task], address: str
) -> Iterator[Result]:
    """Like `ordered_map`. Each worker is sent `work`, with all that it refers to, only once."""
    with _connected(address) as client:
        with warnings.catch_warnings():
            # Scattered data would die with its workers; the scheduler can make this again.
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(_hold, _Parcel(work), pure=False)
        running: deque[Any] = deque()
        versions = _versions()
        most = _WAITING_PER_THREAD * _threads(client)
        for task in tasks:
            running.append(client.submit(_run, shared, _Parcel(task), versions, pure=False))
            if len(running) > most:
                yield _result(client, running.popleft())
        while running:
            yield _result(client, running.popleft())
