"""Run work over fixed blocks on a thread pool, so that results never depend on the threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def blocks(length: int, size: int) -> list[slice]:
    """Cut range(length) into slices of `size`. An empty range gives one empty slice."""
    return [slice(start, min(start + size, length)) for start in range(0, max(length, 1), size)]


def ordered_map[Task, Result](
    work: Callable[[Task], Result], tasks: Iterable[Task], threads: int
) -> Iterator[Result]:
    """Yield work(task) in the tasks' order, with only a few results waiting at any time."""
    if threads == 1:
        yield from map(work, tasks)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        running: deque[Future[Result]] = deque()
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > 4 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
