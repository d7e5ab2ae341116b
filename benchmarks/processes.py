"""Run commands as a user would, and measure them."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple


class Finished(NamedTuple):
    printed: str
    seconds: float
    peak_gb: float

    @property
    def result(self) -> dict[str, Any]:
        return json.loads(self.printed)


def run(*command: Any, env: dict[str, str] | None = None) -> Finished:
    """Run a command to its end; if it fails, exit with what it said."""
    with TemporaryFile("w+") as log:
        start = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=log, env=env, text=True
        )
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(printed + log.read())
    return Finished(
        printed, seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    )


def contest(*arguments: Any) -> Finished:
    """Run one of our commands with --json."""
    return run(sys.executable, "-m", "contest", *arguments, "--json")


def peer_python(folder: Path, *packages: str) -> Path:
    """Return the interpreter of an environment that holds the packages, making it if need be."""
    python = folder / "bin" / "python"
    if not python.exists():
        run(sys.executable, "-m", "venv", folder)
    run(python, "-m", "pip", "install", "-q", *packages)
    return python
