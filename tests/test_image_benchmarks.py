"""Each image benchmark from a miniature of its download to a score, and the benchmark command."""

import bz2
import gzip
import json
import struct
import subprocess
import sys

import numpy as np
import pytest
from helpers import CONFIGS, ROOT, TINY, make_pictures, texture
from safetensors.numpy import load_file
from scipy.io import savemat

import tsda
from tsda.datasets.listing import list_entries
from tsda.media.image import read_image


def script(path, *arguments):
    command = [sys.executable, ROOT / path, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def score(config, options=TINY):
    path = next(CONFIGS.rglob(f"{config}.py"))
    tsda.train(path, cfg_options=options)
    return tsda.test(path)


@pytest.mark.parametrize(
    ("name", "folders"),
    [
        ("office31", [f"Original_images/{d}/images" for d in ("amazon", "dslr", "webcam")]),
        ("office_home", [f"Office/{d}" for d in ("Art", "Clipart", "Product", "Real World")]),
        ("visda", ["train", "validation"]),
    ],
)
def test_downloads_with_class_folders(tmp_path, name, folders):
    for seed, folder in enumerate(folders):
        make_pictures(tmp_path / "download" / folder, 3, seed)
    lines = script(f"preprocessing/{name}.py", "download").stdout.splitlines()
    assert [line.split(": ")[1] for line in lines] == ["6 images of 2 classes"] * len(folders)
    assert list(score(f"spcan_{name}")["per_class"]["fused"]) == ["blue", "red"]
    assert "holds no" in script(f"preprocessing/{name}.py", "data").stderr


def test_imageclef(tmp_path):
    root = tmp_path / "image_CLEF"
    (root / "list").mkdir(parents=True)
    for seed, domain in enumerate("bcip"):
        lines = []
        for path in sorted(make_pictures(root / domain, 3, seed, ("0", "1")).rglob("*.png")):
            flat = path.rename(root / domain / f"{path.parent.name}_{path.name}")
            lines.append(f"/elsewhere/{domain}/{flat.name} {path.parent.name}\r\n")
        (root / "list" / f"{domain}List.txt").write_text("".join(lines))
    assert script("preprocessing/imageclef.py", tmp_path).returncode == 0
    entries = list_entries(tmp_path / "data/imageclef/p.txt", "image")
    assert [entry.label for entry in entries] == [int(entry.path.name[0]) for entry in entries]
    assert score("spcan_imageclef")["clips"] == 6


def test_digits(tmp_path):
    def images(count, side):
        return np.stack([texture(side, side, seed) for seed in range(count)])

    for count, mnist, usps, svhn in (
        (20, "train", "usps", "train"),
        (10, "t10k", "usps.t", "test"),
    ):
        digits = np.arange(count) % 10
        for name, content in {
            "images-idx3": struct.pack(">4i", 2051, count, 28, 28) + images(count, 28).tobytes(),
            "labels-idx1": struct.pack(">2i", 2049, count) + bytes(digits.tolist()),
        }.items():
            (tmp_path / f"{mnist}-{name}-ubyte.gz").write_bytes(gzip.compress(content))
        lines = (
            f"{digit + 1} " + " ".join(f"{i}:{v / 127.5 - 1}" for i, v in enumerate(image.flat, 1))
            for digit, image in zip(digits, images(count, 16), strict=True)
        )
        (tmp_path / f"{usps}.bz2").write_bytes(bz2.compress("\n".join(lines).encode()))
        red = images(count, 32).transpose(1, 2, 0)[:, :, None] * np.uint8([1, 0, 0])[:, None]
        labels = np.where(digits, digits, 10)[:, None]
        savemat(tmp_path / f"{svhn}_32x32.mat", {"X": red, "y": labels})

    assert script("preprocessing/digits.py", tmp_path).returncode == 0
    for name, side, colour in (("mnist", 28, 1), ("usps", 16, 1), ("svhn", 32, [1, 0, 0])):
        entries = list_entries(tmp_path / f"data/digits/{name}_test.txt", "image")
        assert [entry.label for entry in entries] == list(range(10))
        assert (read_image(entries[3].path) == texture(side, side, 3)[..., None] * colour).all()
    for config, width in (("vicatda_svhn", 2048), ("spcan_usps", 100)):
        metrics = score(config, {"epochs": 1, "batch_size": 20, "epoch_size": 20})
        assert metrics["clips"] == 10 and metrics["data"].endswith("_test.txt")
        weights = load_file(tmp_path / "work_dirs" / config / "model.safetensors")
        assert (10, width) in [weight.shape for weight in weights.values()]  # No bottleneck.


@pytest.mark.slow
def test_the_benchmark_command_runs_resumes_and_writes_its_table(pictures, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- results: toy dann_small -->\nold\n<!-- end -->\nAfter\n")
    config, places = CONFIGS / "dann_small.py", ["--records", tmp_path, "--docs", tmp_path]
    command = ["benchmarks/accuracy.py", "toy", "--data", pictures[0].parent, "--configs", config]
    command += ["--tasks", "source:target", *places, "--cfg-options"]
    command += [f"{key}={value}" for key, value in TINY.items()]
    assert script(*command).returncode == 0
    model = tmp_path / "work_dirs/benchmark/toy/dann_small/source-target/seed0/model.safetensors"
    metrics, made = json.loads(model.with_name("metrics.json").read_text()), model.stat().st_mtime
    assert f"| 1 | {metrics['top1']['fused']:.1f} |" in page.read_text()
    assert "1 of 1 runs failed" in script(*command, "epochs=4").stderr
    assert model.stat().st_mtime == made

    record = json.loads((tmp_path / "toy.jsonl").read_text()) | {"options": ""}
    runs = [(0, "a:b", 10), (1, "a:b", 20), (0, "b:a", 30), (1, "b:a", 60), (2, "a:b", 30)]
    rows = (record | {"seed": s, "task": t, "top1": {"fused": v}} for s, t, v in runs)
    (tmp_path / "toy.jsonl").write_text("\n".join(map(json.dumps, rows)))
    script("benchmarks/accuracy.py", *places)
    text = page.read_text()
    assert "| `dann_small` | 3 | 20.0 ± 10.0 | 45.0 ± 21.2 | 30.0 ± 14.1 |" in text
    assert text.startswith("Before") and text.endswith("After\n") and "old" not in text


def test_the_docs_tables_follow_from_the_records(tmp_path):
    pages = {page.name: page.read_text() for page in (ROOT / "docs").glob("*.md")}
    for name, text in pages.items():
        (tmp_path / name).write_text(text)
    assert script("benchmarks/accuracy.py", "--docs", tmp_path).returncode == 0
    assert {page.name: page.read_text() for page in tmp_path.glob("*.md")} == pages
