"""The tested versions, and installs that differ from a developer's."""

import os
import subprocess
import sys
import tomllib

import pytest
from helpers import ROOT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tsda.files import require_writable

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_every_requirement_has_a_tested_version_within_its_bounds():
    """If this fails, run `make versions UPGRADE=`."""
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    tested = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}
    project = PYPROJECT["project"]
    groups = [PYPROJECT["build-system"]["requires"], project["dependencies"]]
    for group in [*groups, *project["optional-dependencies"].values()]:
        for needed in map(Requirement, group):
            if needed.name != "tsda":
                assert tested[canonicalize_name(needed.name)] in needed.specifier


def test_the_trial_of_the_newest_has_no_upper_bounds():
    text = subprocess.check_output([sys.executable, ROOT / ".ci/unbounded.py"], text=True)
    wanted = {r.name: r.specifier for r in map(Requirement, text.splitlines())}
    assert {"av", "pytest", "onnxruntime"} <= wanted.keys() and "tsda" not in wanted
    assert all("999" in bounds for bounds in wanted.values()) and "18" not in wanted["av"]


def test_flow_loads_where_numba_has_no_folder_for_its_cache():
    code = "from tsda.flow.cpu import refine; print(refine.stats.cache_path)"
    env = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "ZipCacheLocator"}  # It finds none.
    assert subprocess.check_output([sys.executable, "-c", code], env=env).strip() == b"None"


def test_a_folder_that_refuses_is_tried_once(tmp_path, monkeypatch):
    """On Windows `os.access` calls any folder writable, and `tempfile` then keeps trying."""
    require_writable(tmp_path / "new")
    assert not os.listdir(tmp_path)
    tries = []

    def refuse(*arguments):
        tries.append(arguments)
        raise PermissionError(13, "Access is denied")

    with pytest.raises(OSError, match="cannot write"), monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        require_writable(tmp_path)
    assert len(tries) == 1


def test_a_command_lets_libraries_free_their_objects_on_exit():
    # Otherwise Triton, which comes with torch on Linux, ends each command with a list of leaks.
    program = """
import os
from tsda.cli import main

class Cycle:
    def __del__(self, write=os.write):
        write(2, b"freed")

main(["configs"])
cycle = Cycle()
cycle.own = cycle
del cycle
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert done.stderr == b"freed"
