"""Kills, signals, full disks and dead workers. Each stops cleanly and damages nothing."""

import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from multiprocessing import get_context

import psutil
import pytest
from helpers import CONFIGS, TINY, train_tiny, write_pan

from tsda import limits
from tsda.cli import main
from tsda.datasets.snippets import SnippetReader
from tsda.files import sweep, written_aside
from tsda.media import decoder

if sys.platform != "linux":
    pytest.skip("uses Linux's signals and limits", allow_module_level=True)
import resource

LEAST_KILLS = 10
FILE_EVENTS = {"open", "os.mkdir", "os.rename", "os.remove"}
# Commands start as forks of a process that has done the imports, and nothing else.
FORKS = get_context("forkserver")
FORKS.set_forkserver_preload(["tsda.apis.training", "tsda.flow.cpu", "timm", "torch._dynamo"])


def contents(folder, skip=()):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in skip)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def run(command, cache, folder, survives):
    os.environ["TSDA_CACHE"] = cache
    operations = count()

    def kill_in_time(event, arguments):
        is_one = event in FILE_EVENTS and str(arguments[0]).startswith(folder)
        if is_one and next(operations) == survives:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(kill_in_time)
    sys.exit(main(command))


def start(*command, folder="", survives=None):
    """It is killed once it has made so many operations on files in that folder."""
    arguments = list(map(str, command)), os.environ["TSDA_CACHE"], str(folder), survives
    process = FORKS.Process(target=run, args=arguments)
    process.start()
    return process


def is_killed(command, folder, survives):
    process = start(*command, folder=folder, survives=survives)
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def gone(processes):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(ended, processes))


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for n in range(4):
        write_pan(folder / "class" / f"{n}.mkv", 1, frames=30, seed=n)
    return folder


def training(domains, folder, **options):
    pairs = [f"{key}={value}" for key, value in (TINY | options).items()]
    data = ["--source", domains[0], "--target", domains[1], "--work-dir", folder, "--resume"]
    return list(map(str, ["train", CONFIGS / "ts_spcan_small.py", *data, "--cfg-options", *pairs]))


@pytest.mark.slow
@pytest.mark.parametrize(("layout", "stride"), [("packed", 3), ("rawframes", 37)])
def test_extraction_killed_at_any_point(videos, tmp_path, layout, stride):
    def command(out):
        options = ["--short-side", "32", "--preset", "fast", "--layout", layout]
        return ["extract-flow", str(videos), str(out), *options]

    assert main(command(tmp_path / "whole")) == 0
    kills = 0
    while is_killed(command(out := tmp_path / f"out{kills}"), out, kills * stride):
        assert main(command(out)) == 0
        assert contents(out) == contents(tmp_path / "whole")
        kills += 1
    assert kills >= LEAST_KILLS


@pytest.mark.slow
def test_training_killed_at_any_point(domains, tmp_path):
    broken, whole = tmp_path / "broken", tmp_path / "whole"
    start(*training(domains, whole, epochs=12)).join()
    kills = 0
    while is_killed(training(domains, broken, epochs=12), broken, 2 * kills):
        kills += 1
    skip = "train.log", "checkpoint.pt"  # Pickle tells restored strings from fresh ones.
    assert kills >= LEAST_KILLS and "model.safetensors" in contents(broken)
    assert contents(broken, skip) == contents(whole, skip)


def as_in_a_terminal():
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A job in the background inherits it ignored.
    signal.alarm(150)  # So that a failing test leaves nothing running.


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("job", ["extraction", "training"])
def test_a_signal_leaves_no_worker(job, number, videos, domains, tmp_path):
    command = ["extract-flow", videos, tmp_path, "--short-side", "1000"]
    if job == "training":
        command = training(domains, tmp_path, epochs=9999, workers=1)
    line = [sys.executable, "-m", "tsda", *command]
    with psutil.Popen(
        line, stderr=subprocess.PIPE, text=True, preexec_fn=as_in_a_terminal
    ) as process:
        started = "checkpoint.pt" if job == "training" else "*.part"
        wait_for(lambda: any(tmp_path.rglob(started)) and process.children())
        workers = process.children()
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)  # As terminals do.
        said = process.communicate(timeout=60)[1]
    wait_for(lambda: gone(workers))
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number and said.endswith("interrupted\n")
        assert "Traceback" not in said and not any(tmp_path.rglob(".tsda-*"))


@pytest.fixture
def disk_holds():
    """Past this many bytes in a file, a write fails as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    yield lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size or before[0], before[1]))
    resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_keeps_the_last_good_files(domains, videos, tmp_path, disk_holds, capsys):
    model = train_tiny(*domains, tmp_path / "run")
    model.unlink()
    kept = contents(tmp_path, ["train.log"])
    disk_holds(30_000)
    extraction = main(["extract-flow", str(videos), str(tmp_path / "out"), "--short-side", "0"])
    codes = extraction, main(training(domains, tmp_path / "run"))
    disk_holds(None)
    said = capsys.readouterr().err
    assert codes == (1, 1) and contents(tmp_path, ["train.log"]) == kept
    assert f"cannot write {model}" in said and f"cannot write {tmp_path}/out/class/0.clip" in said


def test_a_folder_that_cannot_be_written_is_named_first(domains, videos, capsys):
    assert main(training(domains, "/proc/run")) == 1
    assert capsys.readouterr().err.startswith("error: cannot write /proc/run")
    assert main(["extract-flow", str(videos), "/proc/out"]) == 1
    assert "/proc/out" in capsys.readouterr().err


@pytest.mark.parametrize(("number", "said"), [("SIGSTOP", "hung for 1 s"), ("SIGSEGV", "died")])
def test_a_decoder_that_hangs_or_dies_costs_one_video(
    videos, tmp_path, monkeypatch, capsys, number, said
):
    ask, hangs = decoder._Process.ask, number == "SIGSTOP"

    def struck(self, request=None):
        if request:  # The others keep the whole limit, however busy the machine is.
            is_struck = request.path.name == "1.mkv"
            monkeypatch.setattr(limits, "STALL_SECONDS", 1 if is_struck and hangs else 600)
            if is_struck:
                self.child.send_signal(signal.Signals[number])
        return ask(self, request)

    monkeypatch.setattr(decoder._Process, "ask", struck)
    options = ["--short-side", "20", "--workers", "1"]
    assert main(["extract-flow", str(videos), str(tmp_path), *options]) == 1
    assert f"1.mkv: the decoder {said}" in capsys.readouterr().err
    assert sorted(contents(tmp_path)) == [f"class/{n}.clip" for n in (0, 2, 3)]


def test_a_dead_loader_process_gets_a_message(domains, tmp_path, monkeypatch):
    monkeypatch.setattr(SnippetReader, "whole", whole)
    with pytest.raises(MemoryError, match="a loader process was killed"):
        train_tiny(*domains, tmp_path, workers=1)
    monkeypatch.undo()
    assert train_tiny(*domains, tmp_path, resume=True).exists()


def whole(self, clip):
    os.kill(os.getpid(), signal.SIGKILL)


def test_two_jobs_share_one_cache(domains, tmp_path, monkeypatch):
    monkeypatch.setenv("TSDA_CACHE", str(tmp_path / "cache"))
    jobs = [start(*training(domains, tmp_path / name, epochs=1)) for name in "ab"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda job: job.join(), jobs))
    models = [(tmp_path / name / "model.safetensors").read_bytes() for name in "ab"]
    assert models[0] == models[1] and len(contents(tmp_path / "cache" / "clips-2")) == 14


def test_a_sweep_spares_a_live_writer(tmp_path):
    with written_aside(tmp_path / "a") as aside:
        aside.write_text("half")
        sweep(tmp_path)
    assert contents(tmp_path) == {"a": b"half"}


def test_a_pipe_among_the_videos_does_not_block(videos, tmp_path, capsys):
    os.mkfifo(shutil.copytree(videos, tmp_path / "in") / "pipe.mp4")
    assert main(["extract-flow", str(tmp_path / "in"), str(tmp_path), "--short-side", "20"]) == 1
    assert "pipe.mp4: not a plain file" in capsys.readouterr().err
