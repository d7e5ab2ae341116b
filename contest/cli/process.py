"""Settings for the whole process, which a command may choose and a library must not."""

import atexit
import ctypes
import gc
import os
import sys

from contest.machine import usable_cores

# glibc's M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD and M_ARENA_MAX. Threads that share an
# arena can reuse what the others have freed.
_MALLOC_OPTIONS = {-1: 256 << 20, -2: 64 << 20, -3: 32 << 20, -8: 1 + usable_cores() // 8}


def prepare_process() -> None:
    """Make numerical work quicker. No result depends on any of this."""
    # LightGBM's threads otherwise spin as they wait, which is far slower on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    # Importing the libraries leaves much to sweep, then and at the exit, but nothing to free.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_sweep)
    # Each block frees its arrays, and the next would have the system clear the same pages again.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        for option, value in _MALLOC_OPTIONS.items():
            mallopt(option, value)


def _skip_last_sweep() -> None:
    # Triton, which PyTorch may load, would report what is frozen as leaks.
    if "triton" not in sys.modules:
        gc.freeze()
