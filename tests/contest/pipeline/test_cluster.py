"""`--scheduler` against a real Dask scheduler and two workers on loopback, and `--memory`."""

import json
import os
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from algos.sources import ConfiguredSource
from contest.errors import ContestError
from contest.pipeline.blend_request import BlendRequest
from contest.pipeline.cluster import check_cluster, cluster_map
from contest.pipeline.flow import blend
from contest.pipeline.memory import Forecast, tasks_within
from contest.progress import Progress
from contest.run_options import RunOptions
from tests import ROOT
from tests.support.demo import FILES, run, write
from tests.support.requests import made_up_log, write_requests

distributed = pytest.importorskip("distributed")
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def open(self, path=ROOT):
        self.path = path
        described = self.folder / "scheduler.json"
        self.start("scheduler", "--port", "0", "--scheduler-file", described)
        for _ in range(600):
            if described.exists() and described.read_text().endswith("}"):
                break
            time.sleep(0.1)
        self.address = json.loads(described.read_text())["address"]
        self.workers = [self.start("worker", self.address, "--no-nanny") for _ in range(2)]
        self.client = distributed.Client(self.address, set_as_default=False)
        self.client.wait_for_workers(2, 60)

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
        command += ["--nthreads", "1"] * (arguments[0] == "worker")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        env = os.environ | {"PYTHONPATH": str(self.path)}
        self.processes.append(subprocess.Popen(command, cwd=self.folder, env=env, **quiet))
        return self.processes[-1]

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def watch(self):
        """Have each worker note the files that it opens."""

        def watch():
            sys.opened = []
            sys.addaudithook(
                lambda event, args: event == "open" and sys.opened.append(str(args[0]))
            )

        self.client.run(watch)

    def tasks_done(self):
        return list(self.client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.open()
        yield cluster
        cluster.client.close()
    finally:
        cluster.close()


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("contest.pipeline.executor._ENTRIES_PER_BLOCK", 15_000)


def outputs(folder):
    paths = [folder / "results.txt", *folder.glob("candidates/*.parquet")]
    return {path.name: path.read_bytes() for path in paths}


def whole_job(cli, folder, *options):
    write(folder, FILES)
    run(cli, folder, "run-all", *options)
    return run(cli, folder, "blend", *options)


class Killing(Progress):
    """Kills a worker once some of the targets' blocks are done, and others are not."""

    def __init__(self, worker):
        self.worker = worker

    def track(self, steps, label, total):
        for number, step in enumerate(steps):
            if label == "Listing the targets" and number == total - 6:
                assert step is not None
                self.worker.kill()
            yield step


def test_a_cluster_writes_the_local_bytes_without_our_files_even_if_a_worker_dies(
    cli, cluster, tmp_path
):
    local = whole_job(cli, tmp_path / "local")
    cluster.watch()
    remote = whole_job(cli, tmp_path / "remote", "--scheduler", cluster.address)
    assert outputs(tmp_path / "remote") == outputs(tmp_path / "local")
    assert remote["estimate"] == local["estimate"]
    assert min(cluster.tasks_done()) > 5
    for opened in cluster.client.run(lambda: sys.opened).values():
        assert opened
        assert not [path for path in opened if str(tmp_path) in path]

    folder, options = write(tmp_path / "killed", FILES), RunOptions(scheduler=cluster.address)
    blend(folder / "contest.toml", folder, options, Killing(cluster.workers[0]), BlendRequest())
    assert cluster.workers[0].wait(5) != 0
    assert outputs(folder)["results.txt"] == outputs(tmp_path / "local")["results.txt"]


def test_rating_models_are_fitted_on_the_cluster_too(cli, cluster, tmp_path):
    rows = [f"u{n % 40},i{n * 7 % 31},{1 + n * n % 5}" for n in range(600)]
    files = {
        "train.csv": "\n".join(["user,item,rating", *rows]),
        "contest.toml": """metric = "rmse"
        interactions = {path = "train.csv", user = "user", item = "item", rating = "rating"}
        targets = {path = "train.csv", user = "user", item = "item"}""",
    }
    before, written = sum(cluster.tasks_done()), []
    for name, options in {"local": (), "remote": ("--scheduler", cluster.address)}.items():
        (tmp_path / name).mkdir()
        for file, text in files.items():
            (tmp_path / name / file).write_text(text, encoding="utf-8")
        written.append(Path(run(cli, tmp_path / name, "blend", "--quick", *options)["submission"]))
    assert written[0].read_bytes() == written[1].read_bytes()
    assert sum(cluster.tasks_done()) > before + 5


@pytest.mark.parametrize("effort", ["--quick", "--best"])
def test_requests_are_fitted_and_scored_on_the_cluster(cli, cluster, tmp_path, monkeypatch, effort):
    if effort == "--best":
        pytest.importorskip("torch")
    log, written, fitted_here = made_up_log(400, liking=2), [], []
    for options in [(), ("--scheduler", cluster.address)]:
        places = write_requests(tmp_path / str(len(options)), log, more="[blend]\ntrees = 5")
        done = cli("blend", *places, effort, "--json", *options)
        written.append(Path(json.loads(done.stdout)["submission"]).read_bytes())

        def fit(self, train, real=ConfiguredSource.fit):
            fitted_here.append(self.source.name)
            return real(self, train)

        monkeypatch.setattr(ConfiguredSource, "fit", fit)
    assert written[0] == written[1]
    assert "item_knn" not in fitted_here
    assert list(tmp_path.glob("2/out/.contest/cache/targets/item_knn/*"))


def test_a_scheduler_without_the_package_is_named(tmp_path):
    (tmp_path / "contest.py").write_text("raise ImportError('No module named contest')")
    lacking = Cluster(tmp_path)
    try:
        lacking.open(path=tmp_path)
        with pytest.raises(ContestError, match="the scheduler and the workers all have"):
            check_cluster(lacking.address)
        lacking.client.close()
    finally:
        lacking.close()


def test_a_worker_with_other_code_is_refused(cluster, monkeypatch):
    monkeypatch.setattr("contest.pipeline.cluster.code_digest", lambda: "another")
    with pytest.raises(ContestError, match="another version"):
        list(cluster_map(abs, [1], cluster.address))


def test_an_address_with_no_scheduler_is_named(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("contest.pipeline.cluster._SECONDS_TO_CONNECT", 0.3)
    folder = write(tmp_path, FILES)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        places = ("--config", folder / "contest.toml", "--out", folder)
        refusal = cli("blend", *places, "--scheduler", address, status=2).stderr
    assert f"no Dask scheduler answers at {address}" in refusal
    assert not list(folder.glob(".contest/cache/holdout-*"))


def test_memory_changes_how_many_blocks_run_and_not_the_result(cli, tmp_path):
    forecast, options = Forecast(1.5e9, 5e8), partial(RunOptions, threads=8)
    tasks = [tasks_within(forecast, options(memory=gb), Progress()) for gb in (9, 2.6, 1.5)]
    assert tasks == [8, 3, 1]
    whole_job(cli, tmp_path / "free", "--threads", 3)
    whole_job(cli, tmp_path / "tight", "--threads", 3, "--memory", "1.2GB")
    assert outputs(tmp_path / "tight") == outputs(tmp_path / "free")
    places = ("--config", tmp_path / "free" / "contest.toml", "--out", tmp_path / "none")
    assert "may need up to" in cli("blend", *places, "--memory", "100 MiB", status=2).stderr
    assert [each.name for each in tmp_path.glob("none/.contest/cache/*")] == ["dataset"]
    assert "like 8GB" in cli("blend", "--memory", "lots", status=2).stderr
