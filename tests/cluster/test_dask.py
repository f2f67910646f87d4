"""Runs on a real `dask scheduler` with two `dask worker` processes, all bound to loopback."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import h5py
import nibabel
import numpy as np
import pytest
import xarray as xr
from sharding import contents, names, save_inputs

from lacli.cluster.roster import share_gpus
from lacli.cluster.worker import Profile

distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

TIMEOUT = "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SVD = ["svd", "z.h5"]


def until(condition):
    deadline = time.monotonic() + 90
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def text_of(path):
    return Path(path).read_text() if Path(path).exists() else ""


class Cluster:
    """It runs in a folder of its own, so relative paths would not work."""

    def __init__(self, folder):
        self._folder, self.workers = folder, []
        self._start_scheduler()

    def _start_scheduler(self):
        file = self._folder / "scheduler.json"
        file.unlink(missing_ok=True)
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        self.address = until(lambda: re.search(r"tcp://127.0.0.1:\d+(?=\")", text_of(file)))[0]
        self.option = ["--scheduler", self.address]

    def _start(self, *words):
        command = [sys.executable, "-P", "-m", "dask", *words, *LOOPBACK]
        with (self._folder / "log").open("a") as log:
            return subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)

    def client(self):
        return distributed.Client(self.address, set_as_default=False, timeout=60)

    def staff(self):
        """Replaces what a test has killed."""
        if self.scheduler.poll() is not None:
            self.close()
            self._start_scheduler()
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        controls = Path(__file__).with_name("worker_controls.py")
        own = ["--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--preload", controls]
        own += ["--local-directory", self._folder]
        while len(self.workers) < 2:
            self.workers.append(self._start("worker", self.address, *own))
        with self.client() as client:
            until(lambda: len(client.nthreads()) == 2)

    def close(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("dask"))
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.staff()
    return shared_cluster


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(TIMEOUT, "60s")
    save_inputs()
    np.save("many.npy", np.random.default_rng(1).standard_normal((19, 4, 4)))
    yield
    (tmp_path / "hold").unlink(missing_ok=True)


@pytest.fixture
def half_way(lacli_command, cluster):
    """Yields a run of four shards, in which 0 and 1 are finished and both workers are mid-shard."""

    @contextmanager
    def start(*words):
        Path("hold").write_text("2 3")
        command = [*lacli_command, *words, *cluster.option]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
            try:
                until(lambda: (text_of("held-2") and text_of("held-3")) or run.poll() is not None)
                assert run.poll() is None, run.stderr.read()
                yield run
            finally:
                run.kill()

    return start


def computed():
    """The shard, process and threads of each computation."""
    return sorted(tuple(map(int, line.split())) for line in text_of("log").splitlines())


def ending(done):
    """The exit code, the warnings and the summary without its time and its output."""
    return done.code, re.sub(r"in \S+ s|single|out", "", done.stderr)


@pytest.mark.parametrize(
    "command",
    [
        "eigh a.npy {}.h5 --compress gzip",
        "eig a.npy {}.h5 --select 1:-1 --compress gzip --virtual",
        "solve a.npy b.npy {}/ --allow-failures",
        "svd z.h5:z {}.h5 --column-major --virtual",
        "qr z.h5 {}.npz --column-major",
        "svd a.npy {}.npy --only s --info {}-info.npy",
        "lu a.npy {}.h5 --virtual --info {}-info.npy",
        "lu one.npy {}.h5 --virtual",
        "lu none.npy {}.h5",
        "eval w=eigvalsh(A);m=batch_mean(w,axis=0)@W;v=inv(W) A=a.npy W=one.npy {}.h5 --virtual",
        "eval x=log(batch_min(A@B,axis=1)) A=a.npy B=b.npy {}.npy",
        "eval s=batch_sum(A) A=one.npy {}/",
        "eigh a.npy {}.zarr --select 1:-1 --compress zstd --info {}-info.npy",
        "lu one.npy {}.zarr",
        "lu none.npy {}.zarr",
        "eval w=eigvalsh(A);m=batch_mean(w,axis=0)@W;v=inv(W) A=a.npy W=one.npy {}.zarr",
    ],
)
def test_the_bits_and_the_ending_of_a_single_run(cli, cluster, command):
    single = cli(*command.replace("{}", "single").replace("--virtual", "").split())
    spread = cli(*command.replace("{}", "out").split(), *cluster.option)
    assert ending(spread) == ending(single)
    outputs = [word for word in command.split() if "{}" in word]
    for output in outputs:
        assert contents(output.format("out")) == contents(output.format("single"))
    left = [name for name in names() if name.startswith("out")]
    assert len(left) == len(outputs) + ("--virtual" in command)


@pytest.mark.parametrize(
    "command",
    [
        "solve in.zarr[::-1] [[1],[2],[3],[4]] {}.zarr --mask mask.npy --select 2:",
        "eval s=svdvals(A);m=batch_max(s,axis=1) A=in.zarr {}.zarr --mask mask.npy",
        "svd in.zarr {}.nc --compress gzip --mask mask.npy",
        "eigh rows.csv {}.csv --columns a:c --packed upper --carry id",
        "logdet sub-*.npy {}.csv",
        "eigh in.nii {}.nii --packed fsl --only eigenvalues",
    ],
)
def test_labels_masks_and_other_formats(cli, cluster, command):
    a = np.load("a.npy")
    coordinates = {"x": np.arange(11) / 2, "site": ["u", "v", "w"]}
    xr.Dataset({"A": (("x", "site", "i", "j"), a)}, coordinates).to_zarr("in.zarr", zarr_format=2)
    np.save("mask.npy", np.arange(11)[:, None] % 3)
    Path("rows.csv").write_text("id,a,b,c\n" + "".join(f"00{k},{k},1,2\n" for k in range(19)))
    for k in range(11):
        np.save(f"sub-{k}.npy", a[k])
    nibabel.Nifti1Image(a[:, :, :3, :2].reshape(11, 3, 1, 6), np.diag([2, 3, 4, 1])).to_filename(
        "in.nii"
    )
    single = cli(*command.replace("{}", "single").split())
    spread = cli(*command.replace("{}", "out").split(), *cluster.option)
    assert single.code < 2, single.stderr
    assert ending(spread) == ending(single)
    [output] = [word for word in command.split() if "{}" in word]
    assert contents(output.format("out")) == contents(output.format("single"))


@pytest.mark.parametrize("threads", [[], ["--threads", "2"]])
def test_large_matrices_have_the_bits_of_a_run_with_as_many_threads(cli, cluster, threads):
    np.save("large.npy", np.random.default_rng(1).standard_normal((1, 300, 300)))
    cli("qr", "large.npy", "single.h5", *threads or ["--threads", "1"])
    done = cli("qr", "large.npy", "out.h5", *threads, *cluster.option)
    assert done.code == 0, done.stderr
    assert contents("out.h5") == contents("single.h5")


def test_the_warning_of_an_underflow_reaches_the_client_once(cli, cluster):
    np.save("small.npy", 1e-50 * np.load("many.npy"))
    done = cli("svd", "small.npy", "out.h5", "--dtype", "float32", *cluster.option)
    assert (done.code, done.stderr.count("underflow in float32")) == (0, 1)


def test_the_tools_take_both_kinds_of_result(cli, cluster):
    assert cli(*SVD, "out.h5", *cluster.option).code == 0
    assert cli(*SVD, "virtual.h5", "--virtual", *cluster.option).code == 0
    for out, other in (("out.h5", "virtual.h5"), ("virtual.h5", "out.h5")):
        tools = (["check", out], ["verify", "z.h5", out], ["diff", out, other])
        for words in tools:
            done = cli(*words, "--json")
            assert (done.code, json.loads(done.stdout)["matrices"]) == (0, 7)
    next(Path("virtual.h5.lacli-parts").glob("*/1.h5")).unlink()
    for words in tools:
        done = cli(*words)
        assert (done.code, "missing" in done.stderr) == (2, True)


@pytest.mark.parametrize("out", ["out.h5", "out.zarr"])
def test_the_shard_of_a_killed_worker_is_redone(cli, cluster, half_way, out):
    cli("svd", "many.npy", f"single-{out}")
    with half_way("svd", "many.npy", out) as run:
        sockets = psutil.Process(run.pid).net_connections()
        assert {each.status for each in sockets} == {psutil.CONN_ESTABLISHED}
        assert "another lacli run" in cli("svd", "many.npy", out, *cluster.option).stderr
        [victim] = [worker for worker in cluster.workers if str(worker.pid) == text_of("held-2")]
        victim.kill()
        victim.wait()
        os.remove("hold")
        assert run.wait(90) == 0, run.stderr.read()
    assert contents(out) == contents(f"single-{out}")
    assert [(shard, threads) for shard, _, threads in computed()] == [(i, 1) for i in range(4)]
    assert computed()[2][1] != victim.pid
    assert [name for name in names() if name.startswith("out")] == [out]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_stops_keeps_the_earlier_result_and_resumes(
    cli, cluster, half_way, number
):
    command = ["eigh", "many.npy", "out.h5", "--virtual"]
    single = cli("eigh", "many.npy", "single.h5")
    cli("lu", "many.npy", "out.h5", "--virtual", *cluster.option)
    earlier = contents("out.h5")
    os.remove("log")
    with half_way(*command) as run:
        run.send_signal(number)
        if run.wait(90) != -signal.SIGKILL:
            message = "lacli: stopped by SIGINT; add --resume to continue\n"
            assert (run.returncode, run.stderr.read()) == (130, message)
    with cluster.client() as client:
        until(
            lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())
        )
    assert [shard for shard, *_ in computed()] == [0, 1]
    assert contents("out.h5") == earlier

    os.remove("hold")
    other = cli(*command, "--resume", "--descending", *cluster.option)
    assert (other.code, "--descending" in other.stderr) == (2, True)
    resumed = cli(*command, "--resume", *cluster.option)
    assert resumed.stderr.startswith("lacli: resumed at matrix 9\n")
    resumed.stderr = resumed.stderr.partition("\n")[2]
    assert ending(resumed) == ending(single)
    assert contents("out.h5") == contents("single.h5")
    assert [shard for shard, *_ in computed()] == [0, 1, 2, 3]
    assert len(names("out.h5.lacli-parts")) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_workers_write_the_chunks_of_zarr_which_appears_only_when_whole(
    cli, cluster, half_way, number
):
    command = ["svd", "many.npy", "out.zarr"]
    cli("svd", "many.npy", "single.zarr")
    cli("lu", "many.npy", "out.zarr")
    earlier = contents("out.zarr")
    with half_way(*command) as run:
        run.send_signal(number)
        run.wait(90)
    with cluster.client() as client:
        until(
            lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())
        )
    assert contents("out.zarr") == earlier
    [parts] = Path("out.zarr.lacli-parts").glob("*/")
    assert not list(parts.rglob("zarr.json"))
    assert set(contents(parts / "0.h5")[1]) == {"info"}
    first = (parts / "arrays/u/c.0.0.0").stat()

    os.remove("hold")
    assert "--compress" in cli(*command, "--resume", "--compress", "gzip", *cluster.option).stderr
    assert "resumed at matrix 10" in cli(*command, "--resume", *cluster.option).stderr
    assert contents("out.zarr") == contents("single.zarr")
    assert os.path.samestat(first, os.stat("out.zarr/u/c.0.0.0"))
    assert [shard for shard, *_ in computed()] == [0, 1, 2, 3]
    assert [name for name in names() if name.startswith("out")] == ["out.zarr"]


def test_the_chunks_stay_until_the_zarr_result_is_on_the_disk(cli, cluster):
    command = [*SVD, "out.zarr", "--resume", *cluster.option]
    full = OSError(28, "No space left on device")
    with mock.patch("lacli.formats.sinks.staging.StagedFile.seal", side_effect=full):
        done = cli(*command)
    assert (done.code, "--resume" in done.stderr, os.path.exists("out.zarr")) == (3, True, False)
    chunk = next(Path("out.zarr.lacli-parts").glob("*/arrays/u/c.*"))
    chunk.rename("aside")
    assert "has only" in cli(*command).stderr
    os.rename("aside", chunk)
    assert "resumed at matrix 7" in cli(*command).stderr
    assert cli("verify", "z.h5", "out.zarr").code == 0


def test_only_the_shards_of_the_replaced_result_are_removed(cli, cluster):
    cli(*SVD, "out.h5", "--virtual", *cluster.option)
    before = contents("out.h5")
    os.rename("out.h5", "kept.h5")
    cli("qr", "z.h5", "out.h5", "--virtual", *cluster.option)
    assert len(names("out.h5.lacli-parts")) == 2
    cli("lu", "z.h5", "out.h5", *cluster.option)
    assert len(names("out.h5.lacli-parts")) == 1
    assert contents("kept.h5") == before


@pytest.mark.parametrize(
    "command",
    ["qr z.h5 out.h5", "generate general out.h5 --shape 2,2", "merge p.h5 out.h5 --virtual"],
)
def test_a_local_run_removes_the_shards_of_the_result_that_it_replaces(cli, cluster, command):
    cli(*SVD, "p.h5", "--shard", "0/1")
    cli(*SVD, "out.h5", "--virtual", *cluster.option)
    assert cli("svd", "a.npy", "out.h5", "--keep", "99").code == 2
    assert cli("verify", "z.h5", "out.h5").code == 0
    assert cli(*command.split()).code == 0
    assert [name for name in names() if name.startswith("out")] == ["out.h5"]


def test_shards_that_are_inputs_or_the_users_own_shards_stay(cli, cluster):
    cli(*SVD, "out.h5", "--virtual", *cluster.option)
    before = contents("out.h5")
    assert cli("merge", *Path().glob("out.h5.lacli-parts/*/*.h5"), "out.h5", "--virtual").code == 0
    assert contents("out.h5") == before
    shutil.copy("out.h5", "copy.h5")
    assert cli("qr", "copy.h5:u", "out.h5", *cluster.option).code == 0
    assert contents("copy.h5") == before

    cli(*SVD, "p.h5", "--shard", "0/1")
    cli("merge", "p.h5", "out.h5", "--virtual")
    assert cli("qr", "z.h5", "out.h5").code == 0
    assert cli("check", "p.h5").code == 0


@contextmanager
def patched_worker(cluster, target, value, *, every=False):
    """`value` is the source of an expression. Yields the address of the worker."""
    patch = f"""
import os
from unittest import mock
from lacli.formats import open_stack
mock.patch({target!r}, {value}).start()"""
    with cluster.client() as client:
        worker = min(client.nthreads())
        client.run(lambda: exec(patch, {}), workers=None if every else [worker])
        try:
            yield worker
        finally:
            client.run(lambda: exec("from unittest import mock; mock.patch.stopall()", {}))


@pytest.mark.parametrize("output", ["out.h5", "out.npz", "out/"])
def test_the_shards_stay_until_the_joined_result_is_on_the_disk(cli, cluster, output):
    partial = os.path.abspath(output.rstrip("/") + ".lacli-partial")
    fails_for_the_result = f"""lambda descriptor: (
        os.path.exists({partial!r})
        and os.path.samestat(os.fstat(descriptor), os.stat({partial!r}))
        and mock.Mock(side_effect=OSError(5, "Input/output error"))()
    )"""
    with patched_worker(cluster, "os.fsync", fails_for_the_result, every=True):
        done = cli(*SVD, output, *cluster.option)
    assert (done.code, "Input/output error" in done.stderr) == (3, True)
    assert not os.path.exists(output)
    assert "resumed at matrix 7" in cli(*SVD, output, "--resume", *cluster.option).stderr
    assert cli("verify", "z.h5", output).code == 0


def failed(done, *words):
    assert done.code == 3, done.stderr
    assert all(word in done.stderr for word in words), done.stderr
    assert done.stderr.count("\n") == 1
    assert not any(name.startswith("out") for name in names())


@pytest.mark.parametrize(
    ("target", "value", "cause"),
    [
        ("distributed.versions.get_system_info", "lambda: {'python': '3.7.1'}", "Python 3.7, and"),
        ("lacli.__version__", "'0.0.1'", "runs lacli 0.0.1"),
        ("lacli.pipeline.inputs.open_stack", "lambda *a, **k: open_stack('gone/z.h5')", "no such"),
        ("lacli.formats.Stack.origin", "lambda stack: ()", "is not the file"),
    ],
)
def test_an_unfit_worker(cli, cluster, target, value, cause):
    with patched_worker(cluster, target, value) as worker:
        failed(cli(*SVD, "out.h5", *cluster.option), worker, cause)


def test_a_scheduler_on_another_python(cli, cluster):
    patch = "mock.patch('distributed.versions.get_system_info', lambda: {'python': '3.7.1'})"
    with cluster.client() as client:
        client.run_on_scheduler(lambda: exec(f"from unittest import mock; {patch}.start()", {}))
        try:
            failed(cli(*SVD, "out.h5", *cluster.option), "the scheduler runs Python 3.7, and")
        finally:
            client.run_on_scheduler(
                lambda: exec("from unittest import mock; mock.patch.stopall()", {})
            )


@pytest.mark.parametrize("call", ["_update_scheduler_info", "submit"])
def test_another_dask_is_named_once_it_fails(cli, cluster, monkeypatch, call):
    theirs = distributed.__version__
    monkeypatch.setattr(distributed, "__version__", "2099.1.0")
    assert cli(*SVD, "fine.h5", *cluster.option).code == 0
    monkeypatch.setattr(distributed.Client, call, mock.Mock(side_effect=TypeError("no keyword")))
    done = cli(*SVD, "out.h5", *cluster.option)
    failed(done, f"the scheduler runs Dask {theirs}, and this command runs Dask 2099.1.0")
    assert "cannot reach" not in done.stderr


def test_bad_usage_is_refused_before_any_work(cli, cluster, monkeypatch):
    with h5py.File("other.h5", "w"):
        pass
    for words, cause in (
        ("z.h5 other.h5", "--force"),
        ("z.h5 z.h5 --force", "would replace"),
        ("z.h5 nowhere/out.h5", "does not exist"),
        ("z.h5 out.npy", "--only"),
        ("z.h5 out.npz --virtual", "HDF5"),
        ("z.h5 out.h5 --shard 0/2", "--select"),
        ("z.h5 out.h5 --device tpu", "--device"),
        ("z.h5 out.h5 --threads 0", "--threads"),
        ("z.h5 out.h5 --memory 10", "--memory"),
        ("z.h5 - --only s", "pipe"),
        ("- out.h5", "pipe"),
        ("z.h5 out.h5 --scheduler=", "address"),
    ):
        done = cli("svd", *cluster.option, *words.split())
        assert (done.code, cause in done.stderr) == (2, True), done.stderr
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = cli(*SVD, "out.h5", *cluster.option)
    assert (done.code, "extra `cluster`" in done.stderr) == (2, True)
    assert computed() == []
    assert not any(name.startswith("out") for name in names())


def test_an_unreachable_scheduler(cli_process, monkeypatch):
    monkeypatch.setenv(TIMEOUT, "0.5s")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*closed.getsockname())
        failed(cli_process(*SVD, "out.h5", "--scheduler", address), "cannot reach", address)


def test_a_cluster_without_workers(cli, tmp_path_factory, monkeypatch):
    empty = Cluster(tmp_path_factory.mktemp("empty"))
    try:
        empty.client().close()
        monkeypatch.setenv(TIMEOUT, "10s")
        failed(cli(*SVD, "out.h5", *empty.option), "no workers")
    finally:
        empty.close()


def test_each_worker_gets_a_gpu_of_its_own():
    shared, alone = Profile(4, ("node1", None), 3), Profile(4, ("node2", "5"), 1)
    profiles = {"a": shared, "b": shared, "c": shared, "d": alone, "e": Profile(4, ("n", None), 0)}
    gpus = share_gpus(profiles, {})
    assert gpus == {"a": 0, "b": 1, "c": 2, "d": 0}
    profiles["restarted"] = profiles.pop("b")
    assert share_gpus(profiles, gpus) == {"a": 0, "restarted": 1, "c": 2, "d": 0}


def test_a_scheduler_that_dies(half_way, cluster, monkeypatch):
    monkeypatch.setenv(TIMEOUT, "10s")
    with half_way("svd", "many.npy", "out.h5") as run:
        cluster.scheduler.kill()
        assert run.wait(90) == 3
        [message] = run.stderr.readlines()
    assert "lost the Dask scheduler" in message
    assert "--resume" in message
