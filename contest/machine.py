"""The cores and memory that this process may use, which in a container are not the host's."""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import ceil, inf
from pathlib import Path

_CONTROL_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _limits(*files: str) -> Iterator[list[int]]:
    """Yield the files' numbers for each control group that holds this process and sets them."""
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controller, name = line.split(":", 2)
            own = Path(name.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    folder = _CONTROL_GROUPS / controller / group
                    words = " ".join((folder / each).read_text() for each in files).split()
                    yield list(map(int, words))


def usable_cores() -> int:
    """Return the fewest that the affinity and any CPU quota allow."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = (*_limits("cpu.max"), *_limits("cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return min([cores or 1, *(ceil(quota / period) for quota, period in quotas if quota > 0)])


def usable_memory() -> float:
    """Return the machine's memory or a lower limit, in bytes; infinity where it is unknown."""
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else inf
    limits = (*_limits("memory.max"), *_limits("memory.limit_in_bytes"))
    return min([whole, *(limit for (limit,) in limits)])
