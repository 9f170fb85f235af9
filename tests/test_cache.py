import os

import pytest
from helpers import train_recipe

from tsda import cache
from tsda.cli import main


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Four files of 1 kB in a cache, the least recently used first."""
    monkeypatch.setenv("TSDA_CACHE", str(tmp_path / "cache"))
    names = "clips-1/a/{}.clip", "features-1/b/{}.safetensors", *["clips-2/a/{}.clip"] * 2
    paths = [tmp_path / "cache" / name.format(f"{n:064}") for n, name in enumerate(names)]
    for age, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(1000))
        os.utime(path, (age, age))
    return paths


def left(files):
    return [int(path.stem) for path in files if path.exists()]


def test_it_is_shown_and_the_least_used_half_is_pruned(files, capsys):
    assert main(["cache"]) == 0 and left(files) == [0, 1, 2, 3]
    said = capsys.readouterr().out
    assert "4.0 kB, of a limit of 10.0 GB" in said and "clips: 3.0 kB in 3 files" in said
    cache.use(files[:1])
    assert main(["cache", "--prune"]) == 0 and left(files) == [0, 3]


def test_nothing_but_clips_and_features_is_ever_removed(files):
    own = [
        files[0].parents[2] / name for name in ("holiday.clip", "weights/a.pth", "clips-1/a/b.clip")
    ]
    for path in own:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    assert main(["cache", "--prune", "0"]) == 0
    assert left(files) == [] and all(path.exists() for path in own)


def test_what_a_live_run_needs_stays_until_it_ends(files):
    with cache.leased():
        cache.use(files[:2])
        assert main(["cache", "--prune", "0"]) == 0 and left(files) == [0, 1]
    assert main(["cache", "--prune", "0"]) == 0 and left(files) == []


def test_a_killed_runs_files_are_free(files):
    leases = files[0].parents[2] / "leases"
    leases.mkdir()
    (leases / "dead.txt").write_text(f"clips-1/a/{files[0].name}\n")
    assert main(["cache", "--prune", "0"]) == 0 and left(files) == []


def test_a_run_over_the_limit_finishes_and_evicts_the_others(files, scenes, tmp_path, monkeypatch):
    monkeypatch.setenv("TSDA_CACHE_LIMIT", "2kB")
    assert train_recipe(*scenes, tmp_path / "run", "quick").exists()
    assert left(files) == [] and len(cache.items("clips")) == 20


def test_a_limit_that_is_no_size_is_named(files, monkeypatch, capsys):
    assert main(["cache", "--prune", "5"]) == 1 and left(files) == [0, 1, 2, 3]
    monkeypatch.setenv("TSDA_CACHE_LIMIT", "-1")
    assert main(["cache"]) == 1
    said = capsys.readouterr().err
    assert "--prune: expected a size" in said and "TSDA_CACHE_LIMIT: expected a size" in said
