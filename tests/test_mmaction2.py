"""Against the real mmaction2 and decord."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import CONFIGS, ROOT, TINY, load_config

from tsda.cli import main
from tsda.engine.stream import build_network
from tsda.errors import InputError
from tsda.media.decoder import Decoder
from tsda.media.store import open_clip

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("decord"), reason="decord has no wheel for this machine"),
]


@pytest.fixture(scope="module")
def peer(domains, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        from peers import mmaction2_environment
    try:
        environment = mmaction2_environment()
    except subprocess.CalledProcessError:
        pytest.skip("pip cannot install mmaction2 here")
    folder = tmp_path_factory.mktemp("peer")
    main(["extract-flow", str(domains[0]), str(folder), "--layout=rawframes", "--short-side=0"])
    lines = [
        f"{name}/{name[0]}{n} 7 {k}\n"
        for k, name in enumerate(("across", "down"))
        for n in range(4)
    ]
    (folder / "list.txt").write_text("".join(lines))
    script = Path(__file__).with_name("mmaction2_peer.py")
    done = subprocess.run(
        [sys.executable, script, folder], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return folder


def started(modality, checkpoint, config="source_only_small", classes=2):
    options = TINY | {
        "model.backbone": "resnet18",
        f"streams.{modality}.checkpoint": str(checkpoint),
    }
    return build_network(modality, load_config(CONFIGS / f"{config}.py", options), classes).eval()


@pytest.mark.parametrize("config", ["source_only_small", "catda_small"])  # A bottleneck, and none.
@pytest.mark.parametrize("modality", ["rgb", "flow"])
def test_it_reads_our_frames_and_its_checkpoint_gives_the_same_logits(peer, modality, config):
    theirs, indices, logits = torch.load(peer / f"{modality}.pt")
    images = open_clip(peer / "across" / "a0").read(modality, [n - 1 for n in indices])
    planes = np.stack([np.atleast_3d(image).transpose(2, 0, 1) for image in images])
    ours = torch.from_numpy(planes).reshape(2, -1, 40, 56)
    assert torch.equal(ours, theirs)
    network = started(modality, peer / modality / "epoch_1.pth", config)
    torch.testing.assert_close(network(ours[None]).logits, logits.view(1, 2), rtol=1e-3, atol=1e-4)


def test_other_classes_keep_the_backbone_and_another_stream_is_refused(peer):
    same, other = (started("rgb", peer / "rgb" / "epoch_1.pth", classes=n) for n in (2, 5))
    assert torch.equal(same.backbone.model.conv1.weight, other.backbone.model.conv1.weight)
    with pytest.raises(InputError, match=r"conv1\.conv\.weight has shape"):
        started("flow", peer / "rgb" / "epoch_1.pth")


def test_nothing_in_a_checkpoint_is_run(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"state_dict": {}, "meta": Toucher()}, tmp_path / "a.pth")
    with pytest.raises(InputError, match=r"a\.pth: "):
        started("rgb", tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


def assert_same_frames(video):
    ours, theirs = (
        [f.image for f in Decoder(name).frames(video, 0)] for name in ("pyav", "decord")
    )
    assert np.shape(ours) == np.shape(theirs)
    assert np.abs(np.array(ours, int) - theirs).mean((1, 2, 3)).max() < 1.5


@pytest.mark.parametrize(
    "recipe",
    [
        "PATTERN -c:v mpeg4 -bf 2 a.avi",
        "PATTERN -pix_fmt yuv420p -colorspace bt709 a.mp4",
        "-display_rotation 90 -i ok.mp4 -c copy a.mp4",
        "-ss 0.5 -i ok.mp4 -c copy a.mp4",
    ],
)
def test_decord_gives_the_same_frames(ffmpeg, recipe):
    ffmpeg("PATTERN -pix_fmt yuv420p ok.mp4")
    assert_same_frames(ffmpeg(recipe))


def test_decord_gives_the_same_frames_of_real_files(shared):
    for video in (shared / "video" / "originals").iterdir():
        if video.suffix == ".mpg":
            with pytest.raises(InputError, match="decord misreads frame 1;"):
                assert_same_frames(video)
        else:
            assert_same_frames(video)


def test_a_cut_file_is_refused_under_decord_too(ffmpeg, tmp_path, capsys):
    video = ffmpeg("PATTERN a.avi")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    assert main(["extract-flow", str(video), str(tmp_path / "out"), "--decoder=decord"]) == 1
    assert "a.avi: " in capsys.readouterr().err
