"""Kill, starve and damage runs on a small made-up contest, and check that nothing is lost."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from click.testing import CliRunner, Result

from contest.cli import main as contest
from contest.commands.demo import demo_files
from contest.storage.history import History
from contest.storage.workspace import Workspace
from tests.support.hub import Hub

COMMANDS = ("run-all", "blend", "fetch")
_FETCHED_REPOS = 30


class Lost(Exception):
    """A promise was broken."""


def require(condition: object, broken: str) -> None:
    if not condition:
        raise Lost(broken)


def results(out: Path) -> dict[str, bytes]:
    """Return what users take from a folder. A fetched row's last cell, its time, is left out."""
    paths = [*out.glob("results.txt"), *out.glob("candidates/*.parquet")]
    found = {path.name: path.read_bytes() for path in paths}
    for path in out.glob("github.csv"):
        lines = path.read_bytes().splitlines()
        found[path.name] = b"\n".join(line.rpartition(b",")[0] for line in lines)
    return found


def past_submissions(out: Path) -> list[bytes]:
    """Return each submission that the history can give back, oldest first."""
    history, submissions = History(Workspace(out)), []
    with TemporaryDirectory() as scratch:
        for entry in history.entries():
            history.extract(entry, Path(scratch, "submission"))
            submissions.append(Path(scratch, "submission").read_bytes())
    return submissions


def partials(out: Path) -> list[str]:
    """Return the unfinished files, also while a run is making and removing them."""
    return [
        name for _, *listed in os.walk(out) for own in listed for name in own if "partial" in name
    ]


@dataclass
class Ordeal:
    """A contest, a folder after a run on fewer rows, and what each command makes of that folder."""

    folder: Path
    hub: Hub
    random: Random
    more_config: str = ""
    seconds: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, text in demo_files(n_users=500, n_repos=200).items():
            (self.folder / name).write_text(text, encoding="utf-8")
        with (self.folder / "contest.toml").open("a", encoding="utf-8") as config:
            config.write(f"[blend]\nqueries = 600\n{self.more_config}")
        for line in (self.folder / "repos.txt").read_text(encoding="utf-8").splitlines():
            name, day, *_ = line.partition(":")[2].split(",")
            self.hub.add(name, created=f"{day}T12:00:00Z", stars=len(name))
        self.earlier, data = self.folder / "earlier", self.folder / "data.txt"
        watches = data.read_bytes()
        data.write_bytes(b"".join(watches.splitlines(keepends=True)[100:]))
        for command in ("run-all", "blend"):
            self.finish(command, self.earlier)
        data.write_bytes(watches)
        for command in COMMANDS:
            out = self.fresh_copy(self.folder / command)
            started = time.perf_counter()
            self.finish(command, out)
            self.seconds[command] = time.perf_counter() - started
            require(results(out) != results(self.earlier), f"{command} has nothing to change")

    def fresh_copy(self, out: Path | None = None, of: Path | None = None) -> Path:
        out = out or self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        return shutil.copytree(of or self.earlier, out)

    def arguments(self, command: str, out: Path) -> list[str]:
        fetching = ["--api-url", self.hub.url, "--limit", str(_FETCHED_REPOS)]
        own = fetching if command == "fetch" else ["--threads", "1"]
        return [command, "--config", str(self.folder / "contest.toml"), "--out", str(out), *own]

    def attempt(self, command: str, out: Path) -> Result:
        """Run a command in this process, where a traceback is an exception."""
        arguments = self.arguments(command, out)
        return CliRunner().invoke(
            contest, arguments, catch_exceptions=False, env={"GITHUB_TOKEN": ""}
        )

    def finish(self, command: str, out: Path) -> None:
        done = self.attempt(command, out)
        require(done.exit_code == 0, f"{command} failed: {done.stderr}")

    @contextmanager
    def started(self, command: str, out: Path) -> Iterator[subprocess.Popen]:
        """Yield a command in a process of its own, once it has begun to work in the folder."""
        (lock := out / ".contest" / "lock").unlink(missing_ok=True)
        with subprocess.Popen(
            [sys.executable, "-m", "contest", *self.arguments(command, out)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"GITHUB_TOKEN": ""},
        ) as child:
            try:
                sign = lock.with_name("github.sqlite") if command == "fetch" else lock
                while child.poll() is None and not (sign.exists() or partials(out)):
                    time.sleep(0.005)
                yield child
            finally:
                child.kill()

    def check_whole(self, command: str, out: Path) -> None:
        old, new = results(self.earlier), results(self.folder / command)
        now = results(out)
        require(old.keys() <= now.keys(), "a result is gone")
        for name, content in now.items():
            if name == "github.csv":  # It is published after each stage, with more columns filled.
                commas = {line.count(b",") for line in content.splitlines()}
                is_whole = len(commas) == 1 and content.count(b"\n") <= new[name].count(b"\n")
            else:
                is_whole = content in (old.get(name), new.get(name))
            require(is_whole, f"{name} is neither the old one nor the new")
        require(past_submissions(out)[:1] == [old["results.txt"]], "the history lost an entry")

    def check_recovery(self, command: str, out: Path) -> None:
        self.finish(command, out)
        undisturbed = self.folder / command
        require(results(out) == results(undisturbed), "the next run wrote other bytes")
        require(past_submissions(out) == past_submissions(undisturbed), "the history differs")
        require(not partials(out), f"partial files are left: {partials(out)}")

    def kill(self, command: str, times: int) -> str:
        """Every second kill waits after its random moment until a file is being written."""
        killed = in_a_write = 0
        span = self.seconds[command]
        while killed < times:
            out = self.fresh_copy()
            with self.started(command, out) as child:
                time.sleep(moment := self.random.uniform(0, span))
                while killed % 2 and child.poll() is None and not partials(out):
                    time.sleep(0.0005)
            require(child.returncode in (0, -signal.SIGKILL), f"{command} failed by itself")
            if child.returncode == 0:
                span = moment
                continue
            killed, in_a_write = killed + 1, in_a_write + bool(partials(out))
            self.check_whole(command, out)
            self.check_recovery(command, out)
        return f"{killed} kills, {in_a_write} of them during a write"

    def starve(
        self,
        command: str,
        out: Path,
        limit: Callable[[int], AbstractContextManager],
        sizes: list[int],
    ) -> str:
        """Run with each number of bytes to write in."""
        refusals = 0
        for size in sizes:
            self.fresh_copy(out)
            with limit(size):
                done = self.attempt(command, out)
            refusals += done.exit_code != 0
            is_clear = done.exit_code == 2 and "free space" in done.stderr
            require(done.exit_code == 0 or is_clear, f"with {size} bytes: {done.stderr}")
            require(not partials(out), "a failed write left a partial file")
            self.check_whole(command, out)
            self.check_recovery(command, out)
        require(refusals, "no run was short of space")
        return f"{refusals} of {len(sizes)} runs stopped"

    def damage(self, command: str, spoil: Callable[[bytes, Random], bytes]) -> str:
        """Spoil every file in the cache of a finished run."""
        out = self.fresh_copy(of=self.folder / command)
        paths = [path for path in Workspace(out).cache.rglob("*") if path.is_file()]
        for path in sorted(paths):
            path.write_bytes(spoil(path.read_bytes(), self.random))
        require(paths, "nothing was cached")
        self.check_recovery(command, out)
        return f"{len(paths)} files"

    def crowd(self, command: str) -> str:
        """Start a second run while the first is held still in the middle of its work."""
        out, asked = self.fresh_copy(), len(self.hub.log)
        with self.started(command, out) as child:
            while child.poll() is None and not (
                len(self.hub.log) > asked if command == "fetch" else partials(out)
            ):
                time.sleep(0.0005)
            child.send_signal(signal.SIGSTOP)
            second = self.attempt(command, out)
            child.send_signal(signal.SIGCONT)
            require(second.exit_code == 2 and "another" in second.stderr, "it was not refused")
            require(child.wait() == 0, "the first run failed")
        require(results(out) == results(self.folder / command), "the first run wrote other bytes")
        return "the second is refused"


def truncated(content: bytes, random: Random) -> bytes:
    return content[: random.randrange(len(content))]


def flipped(content: bytes, random: Random) -> bytes:
    place = random.randrange(len(content))
    return content[:place] + bytes([content[place] ^ 0xFF]) + content[place + 1 :]


@contextmanager
def files_up_to(size: int) -> Iterator[None]:
    """Make this process's writes fail once a file has this size."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def small_disk(folder: Path, stack: ExitStack) -> Callable[[int], AbstractContextManager] | None:
    """Mount a small disk if this user may, and return the way to leave so many bytes free on it."""
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", folder]
    if subprocess.run(mount, capture_output=True).returncode:
        return None
    stack.callback(subprocess.run, ["umount", folder])

    @contextmanager
    def leaving(size: int) -> Iterator[None]:
        # Entries that a run replaces would free their space.
        shutil.rmtree(Workspace(folder / "out").cache)
        (folder / "ballast").write_bytes(bytes(max(shutil.disk_usage(folder).free - size, 0)))
        try:
            yield
        finally:
            (folder / "ballast").unlink()

    return leaving
