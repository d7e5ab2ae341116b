"""Install the committed code as a stranger would, and use it; the status is 1 if anything fails.

python -m benchmarks.installs                     from a wheel, then from a local git URL
python -m benchmarks.installs --contest FOLDER    also run `blend` on that contest
python -m benchmarks.installs --lowest [TEST...]  every dependency at its lower bound

Commands run from another folder, in the C locale, with no terminal and read-only site-packages.
Under root they run as `nobody`, who must be able to read the interpreter that --python names.
"""

import argparse
import os
import re
import shutil
import stat
import subprocess
import sys
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import run

ROOT = Path(__file__).resolve().parent.parent
AS_USER = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
TEST_TOOLS = ("pytest", "hypothesis", "graphql-core", "openapi-schema-validator", "scikit-learn")


def lower_bounds(source: Path) -> list[str]:
    """Return a pin for each declared lower bound, those of the users' extras included."""
    project = tomllib.loads((source / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    declared = [*project["dependencies"], *extras["dask"], *extras["tune"]]
    if unbounded := [each for each in declared if ">=" not in each]:
        sys.exit(f"These have no lower bound: {', '.join(unbounded)}")
    return [re.sub(r">=([\w.]+)[^;]*", r"==\1", each) for each in declared]


def set_writable(folder: Path, writable: bool) -> None:
    """Give or take the owner's right to write in a folder and all below it."""
    for inner, _, _ in os.walk(folder):
        mode = Path(inner).stat().st_mode
        Path(inner).chmod(mode | stat.S_IWUSR if writable else mode & ~0o222)


def open_folder(path: Path) -> Path:
    """Make a folder that any user may write to."""
    path.mkdir()
    path.chmod(0o777)
    return path


@dataclass
class Stranger:
    """An ordinary user of one environment."""

    environment: Path
    work: Path
    home: Path
    failures: int = 0

    def check(self, label: str, is_fine: bool, detail: str = "") -> None:
        self.failures += not is_fine
        print(f"  {'ok  ' if is_fine else 'FAIL'} {label:<42}{detail}", flush=True)

    def contest(self, label: str, *arguments: object) -> str:
        """Run and time a command; return its stdout, which includes numba's log of its cache."""
        variables = {"HOME": self.home, "TMPDIR": self.work, "LC_ALL": "C", "NUMBA_DEBUG_CACHE": 1}
        # Python would otherwise swap the C locale for UTF-8.
        variables |= {"PYTHONCOERCECLOCALE": 0, "PYTHONUTF8": 0, "PATH": os.defpath}
        started = time.perf_counter()
        done = subprocess.run(
            [self.environment / "bin" / "contest", *map(str, arguments)],
            cwd=self.work,
            env={name: str(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
            **AS_USER,
        )
        self.check(label, done.returncode == 0, f"{time.perf_counter() - started:.1f} s")
        if done.returncode:
            print(*done.stderr.splitlines()[-4:], sep="\n", flush=True)
        return done.stdout


def try_out(stranger: Stranger, contest: Path | None) -> None:
    """Use a fresh installation."""
    (stranger.work / "key.txt").write_text("a:1\nb:2\n", encoding="utf-8")
    (stranger.work / "lists.txt").write_text("a:1,3\nb:3,4\n", encoding="utf-8")
    stranger.contest("--help", "--help")
    stranger.contest("score", "score", "lists.txt", "--key", "key.txt", "--metric", "hits@2")
    first = stranger.contest("demo, just after installing", "demo", "demo-1")
    second = stranger.contest("demo again, in a new folder", "demo", "demo-2")
    compiled = [printed.count("[cache] data saved") for printed in (first, second)]
    reused = compiled[1] == 0 and "[cache] data loaded" in second
    stranger.check(
        "the second run compiles nothing", reused, "{} kernels, then {}".format(*compiled)
    )
    stranger.contest("report", "report", "--config", "demo-1/contest.toml", "--out", "demo-1")
    if contest:
        config = shutil.copytree(contest, stranger.work / "data") / "contest.toml"
        stranger.contest(f"blend on {contest.name}", "blend", "--config", config, "--out", "run")
    stranger.home = stranger.environment / "no-such-home"
    stranger.contest("demo, with no writable home", "demo", "demo-3")
    written = [path.read_bytes() for path in stranger.work.glob("demo-*/results.txt")]
    stranger.check(
        "the three demos wrote the same bytes", len(written) == 3 and len(set(written)) == 1
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=["wheel", "git"])
    parser.add_argument("--contest", type=Path, help="a folder with a contest.toml")
    parser.add_argument("--lowest", nargs="*", metavar="TEST", help="test files to run there")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--no-compile", action="store_true", help="quicker, but slows start-up")
    options = parser.parse_args()
    is_lowest, failures = options.lowest is not None, 0
    os.environ.pop("PYTHONPATH", None)
    os.umask(0o022)
    for way in [options.only] if options.only else ["wheel"] if is_lowest else ["wheel", "git"]:
        print(f"From {'a wheel' if way == 'wheel' else 'a git URL'}:", flush=True)
        with TemporaryDirectory() as name:
            scratch = Path(name)
            scratch.chmod(0o755)
            source, environment = scratch / "source", scratch / "environment"
            run("git", "clone", "-q", ROOT, source)
            run(options.python, "-m", "venv", environment)
            pip = (environment / "bin" / "python", "-m", "pip", "-q")
            wanted: list[object] = [f"git+{source.as_uri()}"]
            if way == "wheel":
                run(*pip, "wheel", "--no-deps", "--wheel-dir", scratch, source)
                wanted = list(scratch.glob("*.whl"))
            if is_lowest:
                wanted += [*lower_bounds(source), *(TEST_TOOLS if options.lowest else ())]
            run(*pip, "install", "--prefer-binary", *["--no-compile"] * options.no_compile, *wanted)
            work, home = open_folder(scratch / "work"), open_folder(scratch / "home")
            stranger = Stranger(environment, work, home)
            set_writable(environment, False)
            try_out(stranger, options.contest)
            set_writable(environment, True)
            if options.lowest:
                command = [pip[0], "-m", "pytest", "-q", *options.lowest]
                stranger.check("tests", subprocess.run(command, cwd=source).returncode == 0)
            failures += stranger.failures
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
