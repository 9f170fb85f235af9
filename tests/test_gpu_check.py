"""The verdict of `make gpu-check`. Its real steps take minutes, so stand-ins take their place."""

import importlib

import pytest
from helpers import ROOT

STEPS = """
import json, sys
name, _, rows = sys.argv[1:]
difference = {"gradients": 2, "quick": float("nan")}.get(name, 0)
open(rows, "w").write(json.dumps([f"row of {name}", 1, 1, difference, 1]))
sys.exit(name == "flow")
"""


@pytest.mark.parametrize(
    ("steps", "code", "said"),
    [
        (["paper"], 0, "agrees"),
        (["flow", "paper"], 1, "FAILED"),
        (["gradients", "paper"], 1, "DISAGREES"),
        (["quick", "paper"], 1, "DISAGREES"),
    ],
)
def test_it_goes_on_after_a_fault_and_then_fails(steps, code, said, tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    gpu_check = importlib.import_module("gpu_check")
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "benchmarks" / "gpu_check_steps.py").write_text(STEPS)
    monkeypatch.setattr(gpu_check, "ROOT", tmp_path)
    monkeypatch.setattr("sys.argv", ["gpu_check.py", "--only", *steps])
    assert gpu_check.main() == code
    printed = capsys.readouterr().out
    assert said in printed and all(f"row of {name}" in printed for name in steps)
