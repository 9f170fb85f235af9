"""`show-flow`, `configs` and `custom_imports`."""

import subprocess
import sys

import cv2
import pytest
from helpers import CONFIGS, TINY, load_config, write_pan

import tsda
from tsda.cli import COMMANDS, main


@pytest.mark.parametrize(
    ("step", "hue"), [((2, 0), 0), ((0, 2), 45), ((-2, 0), 90), ((0, -2), 135)]
)
def test_flow_is_drawn_in_the_colour_of_its_direction(tmp_path, monkeypatch, step, hue):
    monkeypatch.chdir(tmp_path)
    write_pan(tmp_path / "a.mkv", *step)
    main(["extract-flow", "a.mkv", ".", "--short-side=40"])
    assert main(["show-flow", "a.mkv", "--short-side=40", "--frames=3"]) == 0
    assert main(["show-flow", "a.clip", "--frames=3", "--out=b.png"]) == 0
    sheet = cv2.imread("a_flow.png")
    assert sheet.shape == (2 * 64, 2 * 120, 3) and (sheet == cv2.imread("b.png")).all()
    found, strength, _ = cv2.cvtColor(sheet, cv2.COLOR_BGR2HSV)[40, 88].astype(int)
    assert abs((found - hue + 90) % 180 - 90) < 6 and strength > 200


def test_a_copied_config_works_anywhere_and_overwrites_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["configs"]) == 0 and len(capsys.readouterr().out.splitlines()) == 1 + 86
    for name in ("adapt", "office31/spcan_office31"):
        copy = tmp_path / f"{name.rpartition('/')[2]}.py"
        assert main(["configs", copy.stem, "--out", copy.name]) == 0
        for kind in ("video", "image"):
            assert load_config(copy, {}, kind) == load_config(CONFIGS / f"{name}.py", {}, kind)
    assert main(["configs", "quick", "--out", "adapt.py"]) == main(["configs", "slow"]) == 1


def test_help_imports_nothing_heavy():
    script = (
        "import sys, tsda.cli\n"
        f"for name in {list(COMMANDS)}:\n"
        "    try: tsda.cli.main([name, '--help'])\n"
        "    except SystemExit: pass\n"
        "sys.exit(bool({'torch', 'numpy', 'pydantic'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_a_run_finds_a_module_that_lay_beside_its_config(pictures, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "beside_it.py").touch()
    main(["configs", "mcc_small", "--out", str(tmp_path / "own" / "mine.py")])
    options = TINY | {"epochs": 1, "custom_imports.imports": "beside_it"}
    data = {"source": pictures[0], "target": pictures[1], "work_dir": tmp_path / "run"}
    tsda.train(tmp_path / "own" / "mine.py", **data, cfg_options=options)
    del sys.modules["beside_it"]
    sys.path.remove(str(tmp_path / "own"))
    assert main(["test", str(tmp_path / "run")]) == 0 and "beside_it" in sys.modules
