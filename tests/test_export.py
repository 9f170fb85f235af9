import json
from itertools import pairwise

import cv2
import numpy as np
import onnxruntime
import pytest
from helpers import read_frames, train_tiny, write_blob

import tsda
from tsda.cli import main


def as_described(video, description):
    """A client that knows only the description. It imports nothing of tsda's but the flow."""
    settings = description["extraction"]

    def scaled(image, side):
        factor = side / min(image.shape[:2])
        return cv2.resize(image, [round(n * factor) for n in image.shape[1::-1]])

    def stored(image):
        return cv2.imdecode(cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 95))[1], -1)

    frames = [scaled(frame, settings["size"]) for frame in read_frames(video)]
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    if settings["brighten"]:
        powers = [np.log(0.4) / np.log(min(grey.mean() / 255, 0.4)) for grey in greys]
        greys = [
            np.uint8((255 * (g / 255) ** p).round()) for g, p in zip(greys, powers, strict=True)
        ]
    items = {"rgb": [stored(frame[..., ::-1])[..., ::-1] for frame in frames], "flow": []}
    assert settings["fps"] == 25  # The very rate of the test's videos.
    for pair in pairwise(greys):
        flow = 127.5 * (1 + tsda.flow.tvl1(*pair, settings["preset"]) / settings["bound"])
        planes = np.floor(flow + 0.5).clip(0, 255).astype(np.uint8).transpose(2, 0, 1)
        items["flow"].append(np.dstack([stored(plane) for plane in planes]))
    inputs = {}
    for name, own in description["inputs"].items():
        n, length, snippets = len(items[own["of"]]), own["length"], own["snippets"]
        starts = [max(n - length + 1, 0) * (2 * k + 1) // (2 * snippets) for k in range(snippets)]
        picked = [items[own["of"]][min(s + i, n - 1)] for s in starts for i in range(length)]
        planes = np.array([scaled(image, own["short_side"]).transpose(2, 0, 1) for image in picked])
        inputs[name] = planes.reshape(*own["shape"][:2], *planes.shape[2:])
    return inputs


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["recipe", "paper"])
def test_onnxruntime_gives_what_predict_gives(trainer, adapted, scenes, tmp_path):
    model = adapted
    if trainer == "paper":
        model = train_tiny(*scenes, tmp_path / "run", **{"test.crops": 10})
    assert main(["export", str(model), "--out", str(tmp_path / "m.onnx")]) == 0
    description = json.loads((tmp_path / "m.json").read_text())
    session, ours = (
        onnxruntime.InferenceSession(tmp_path / "m.onnx"),
        tsda.load(model, "cpu", "fp32"),
    )
    for video in sorted(scenes[1].rglob("*0.mkv")):
        (theirs,) = session.run(["probabilities"], as_described(video, description))
        prediction = ours.predict(video)
        assert description["classes"][theirs.argmax()] == prediction.label
        assert theirs.max() == pytest.approx(prediction.confidence, abs=2e-3)
    if trainer == "recipe":
        frozen = write_blob(tmp_path / "frozen.mkv", 0, 0, [0])
        said = [session.run(["unknown"], as_described(v, description))[0] for v in (video, frozen)]
        assert said[0] < 0.5 < said[1]


def test_the_description_never_replaces_another_file(adapted, tmp_path, capsys):
    (tmp_path / "labels.json").write_text("[]")
    assert main(["export", str(adapted), "--out", str(tmp_path / "labels.onnx")]) == 1
    assert "would overwrite" in capsys.readouterr().err
