"""The CUDA kernels against the CPU's: on a GPU where there is one, else in Numba's simulator."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import texture, write_pan
from numba import cuda

from tsda.cli import main
from tsda.flow import PRESETS
from tsda.flow.presets import Preset
from tsda.flow.pyramid import flows
from tsda.media.store import open_clip

SIMULATED = bool(os.environ.get("NUMBA_ENABLE_CUDASIM"))
has_cuda = pytest.mark.skipif(not cuda.is_available(), reason="runs in the simulator instead")
lacks_cuda = pytest.mark.skipif(cuda.is_available(), reason="a GPU is here")


@lacks_cuda
@pytest.mark.slow
def test_this_file_in_the_simulator():
    """Numba chooses the simulator once, on import."""
    command = [sys.executable, "-m", "pytest", "-q", Path(__file__)]
    env = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert "3 passed" in result.stdout, result.stdout


@lacks_cuda
def test_without_a_gpu_nothing_falls_back(tmp_path, capsys):
    video = write_pan(tmp_path / "a.mkv")
    assert main(["extract-flow", str(video), str(tmp_path), "--device", "cuda"]) == 1
    assert "needs an NVIDIA GPU" in capsys.readouterr().err


@has_cuda
@pytest.mark.parametrize("preset", PRESETS)
def test_many_pairs_at_once_equal_the_cpus(preset, monkeypatch):
    height, width = (10, 13) if SIMULATED else (256, 340)
    if SIMULATED:  # Two levels of a tiny image, and few iterations.
        monkeypatch.setattr("tsda.flow.pyramid.SMALLEST_SIDE", 4)
        short = PRESETS[preset]._replace(scales=2, warps=2, iterations=4)
        monkeypatch.setitem(PRESETS, preset, short)
    ground = texture(height + 9, width + 9)
    frames = [ground[y : y + height, x : x + width] for y, x in ((0, 2), (1, 0), (1, 0))]
    ours, expected = (np.stack(list(flows(frames, preset, device))) for device in ("cuda", "cpu"))
    assert np.abs(expected[0]).mean() > 0.1 and not ours[1].any()
    assert np.abs(ours - expected).mean() < (0.002 if SIMULATED else 0.02)


@has_cuda
def test_extraction_on_cuda(tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "fast", Preset(1, 0.5, 1, 30, 0.03, 0))
    video, stored = write_pan(tmp_path / "a.mkv", 1, frames=3, size=(12, 8)), []
    for device in ("cuda", "cpu"):
        options = ["--preset", "fast", "--short-side", "0", "--device", device]
        assert main(["extract-flow", str(video), str(tmp_path / device), *options]) == 0
        stored.append(np.int16(open_clip(tmp_path / device / "a.clip").read("flow", [0, 1])))
    assert stored[1][0].mean() > 130 and np.abs(stored[0] - stored[1]).mean() < 0.5
