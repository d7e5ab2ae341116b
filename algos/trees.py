"""The one door to LightGBM, which is slow to import and whose errors name no remedy."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from algos.errors import AlgorithmError, SettingError


def check_openmp() -> None:
    """Stop if LightGBM's compiled library cannot be loaded, without waiting for its import."""
    package = find_spec("lightgbm")
    assert package and package.origin
    for library in Path(package.origin).parent.glob("*/lib_lightgbm.*"):
        try:
            if library.suffix in (".so", ".dylib", ".dll"):
                ctypes.CDLL(str(library))
        except OSError as error:
            raise AlgorithmError(
                f"LightGBM needs the OpenMP runtime, and cannot be loaded ({error}). On macOS run "
                "`brew install libomp`; on Debian or Ubuntu, `apt install libgomp1`."
            ) from None


@contextmanager
def using_lightgbm() -> Iterator[Any]:
    """Yield the module."""
    import lightgbm

    try:
        yield lightgbm
    except lightgbm.basic.LightGBMError as error:
        cause = str(error).partition(" at /")[0].strip()
        raise SettingError(
            f"LightGBM cannot grow trees on these rows ({cause}). Raise the fractions in "
            '[blend.lightgbm], or set method = "anneal" in [blend].',
            "blend",
            "lightgbm",
        ) from None
