"""Two gloo processes on loopback."""

import csv
import json
import os
import subprocess
import sys
from collections import Counter

import pytest
import torch
from helpers import CONFIGS, TINY, TINY_FROZEN, records
from safetensors.torch import load_file
from test_methods import plan

from tsda.datasets.batches import MakeUp, Plan

# With no BN that trains and no dropout, the split of a batch can change nothing but rounding.
SCRIPT = """
import json, sys, torch, tsda
from tsda.cli import main
from tsda.methods import SPCAN

torch.nn.Dropout.forward = lambda self, x: x
torch.nn.BatchNorm2d.train = lambda self, mode=True: torch.nn.Module.train(self, False)
seen, select = [], SPCAN.select
SPCAN.select = lambda m, *a: seen.append([m.lambdas.tolist(), select(m, *a)]) or seen[-1][1]
for command in json.loads(sys.argv[1]):
    assert main(command) == 0
open(f"seen{tsda.ranks.RANK}.txt", "w").write(repr(seen))
"""


def launch(folder, commands, processes):
    folder.mkdir(exist_ok=True)
    (folder / "script.py").write_text(SCRIPT)
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", "2", "--rdzv-backend", "c10d"]
    launcher += ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    text = json.dumps([list(map(str, command)) for command in commands])
    result = subprocess.run(
        [sys.executable, *(launcher if processes > 1 else []), "script.py", text],
        cwd=folder,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "TSDA_CACHE": str(folder / "cache")},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
@pytest.mark.slow
def test_two_processes_do_what_one_does(domains, tmp_path):
    five = "".join(
        f"{p} {p.parent.name == 'down':d}\n" for p in sorted(domains[1].rglob("*.mkv"))[1:]
    )
    (tmp_path / "five.txt").write_text(five)
    data = ["--source", domains[0], "--target", domains[1], "--cfg-options"]
    data += [f"{k}={v}" for k, v in (TINY | {"batch_size": 10}).items()]  # Three rows and two.
    train = ["train", CONFIGS / "ts_spcan_small.py", "--work-dir", "run", *data]
    commands = [
        train,
        [*train, "--resume"],
        ["test", "run/config.py", "--target", tmp_path / "five.txt"],
        ["predict", "run/model.safetensors", tmp_path / "five.txt", "--out", "labels.csv"],
        ["predict", "run/model.safetensors", domains[1] / "down" / "d0.mkv"],
        ["train", CONFIGS / "vicatda_tdsr_small.py", "--work-dir", "tdsr", *data],
    ]
    one, two = tmp_path / "one", tmp_path / "two"
    printed = [launch(folder, commands, count) for folder, count in ((one, 1), (two, 2))]
    assert [text.count("on 5 clips") + text.count("d0.mkv") for text in printed] == [2, 2]
    assert (two / "seen0.txt").read_text() == (two / "seen1.txt").read_text() != "[]"

    models = [folder / "run" / "model.safetensors" for folder in (one, two)]
    torch.testing.assert_close(*map(load_file, models), atol=1e-5, rtol=1e-3)
    for alone, shared in zip(*map(records, models), strict=True):
        for key in ("losses", "source_accuracy", "css", "steps"):
            assert shared[key] == pytest.approx(alone[key], abs=1e-4)
        assert shared["method"]["lambdas"] == pytest.approx(alone["method"]["lambdas"], abs=1e-6)
    for name in ("run/scores.csv", "labels.csv"):
        tables = [
            [row[:2] for row in csv.reader((f / name).read_text().splitlines())] for f in (one, two)
        ]
        assert tables[0] == tables[1] and len(tables[1]) == 1 + 5


@pytest.mark.parametrize("steers", [True, False])
@pytest.mark.parametrize("world", [2, 3, 4])
def test_shares_of_a_step_hold_each_row_once_in_the_same_layout(world, steers):
    rows = plan(8, 100, 100, 50, 50 * steers, steers=steers)[0]
    shares = [Plan(MakeUp(5, 3, 0, 0), 8, [rows]).share(rank, world) for rank in range(world)]
    assert Counter(row for share in shares for row in share.steps[0]) == Counter(rows)
    for n, half, (own,) in shares:
        weights = [row.class_weight for row in own[n.confident :][:half]]
        assert weights == [1] * n.source + [0.7] * n.confident
        assert [row.clip[0] for row in own[:half] + own[-half:]] == ["s"] * half + ["t"] * half


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
@pytest.mark.slow
def test_a_recipe_on_two_processes(adapted, scenes, tmp_path):
    options = [f"{key}={value}" for key, value in TINY_FROZEN.items()]
    data = ["--source", scenes[0], "--target", scenes[1], "--work-dir", "run"]
    launch(tmp_path, [["train", "quick", *data, "--cfg-options", *options], ["test", "run"]], 2)
    one, two = (load_file(run / "model.safetensors") for run in (adapted.parent, tmp_path / "run"))
    torch.testing.assert_close(one, two, atol=1e-3, rtol=1e-3)
    assert "aligned" in json.loads((tmp_path / "run" / "metrics.json").read_text())["candidates"]
