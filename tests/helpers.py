import json
from pathlib import Path

import av
import cv2
import numpy as np

import tsda
from tsda.config_file import ConfigFile
from tsda.datasets.labels import merged_classes
from tsda.media.video import decode_frames

ROOT = Path(__file__).resolve().parents[1]
CONFIGS = ROOT / "configs"

TINY = {
    "model.backbone": "test_resnet",
    "model.pretrained": None,
    "model.frozen_stages": 0,
    "extraction.size": 40,
    "inputs.crop": 32,
    "inputs.short_side": 40,
    "inputs.snippets": 2,
    "test.snippets": 2,
    "batch_size": 8,
    "epochs": 3,
    "epoch_size": "source",
    "stage1": 0.34,
    "device": "cpu",
    "precision": "fp32",
    "workers": 0,
}


TINY_FROZEN = {
    "frozen.backbone": "test_resnet",
    "frozen.pretrained": None,
    "frozen.size": 32,
    "frozen.snippets": 2,
    "extraction.size": 40,
    "device": "cpu",
    "precision": "fp32",
}


def train_recipe(source, target, work_dir, name="quick", resume=False, **options):
    return tsda.train(
        name,
        source=source,
        target=target,
        work_dir=work_dir,
        resume=resume,
        cfg_options=TINY_FROZEN | options,
    )


def write_blob(path, dx, dy, seed, tint=(1, 1, 1), frames=10):
    """A textured square that moves over a still ground, as an actor does before a fixed camera."""
    ground, square = texture(40, 56, seed) // 2, texture(14, 14, [*seed, 1])
    images = []
    for t in range(frames):
        top, left = 13 + dy * (t - frames // 2), 21 + dx * (t - frames // 2)
        images.append(ground.copy())
        images[-1][top : top + 14, left : left + 14] = square
    return write_video(path, images, tint)


def make_scenes(folder, per_class, seed, brightness=1):
    """Two classes that both of a recipe's encoders can tell apart."""
    for n in range(per_class):
        for k, (name, step) in enumerate({"across": (2, 0), "down": (0, 2)}.items()):
            tint = brightness * np.roll([1, 0.6, 0.3], k)
            write_blob(folder / name / f"{name[0]}{n}.mkv", *step, [seed, k, n], tint)
    return folder


def load_config(path, options, kind="video"):
    return ConfigFile(path, options).resolve(kind)


def source_classes(data, entries, rename):
    return merged_classes([(data, entries)], rename)


def read_frames(path):
    return (frame.convert() for frame in decode_frames(path))


def texture(height, width, seed=0):
    noise = np.random.default_rng(seed).random((height, width), np.float32)
    smooth = cv2.GaussianBlur(noise, None, 1.5)
    return cv2.normalize(smooth, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def write_pan(path, dx=2, dy=0, frames=8, seed=0, tint=(1, 1, 1), size=(56, 40), fps=25):
    """A lossless video of a texture that moves by (dx, dy) pixels a frame."""
    width, height = size
    ground = texture(height + 200, width + 200, seed)
    greys = [ground[100 - dy * t :, 100 - dx * t :][:height, :width] for t in range(frames)]
    return write_video(path, greys, tint, fps)


def write_video(path, greys, tint, fps=25):
    path.parent.mkdir(parents=True, exist_ok=True)
    # Or each file would get a random id, and with it another place in the order of training.
    with av.open(str(path), "w", "matroska", {"fflags": "+bitexact"}) as container:
        stream = container.add_stream("ffv1", rate=fps)
        codec = stream.codec_context
        (codec.height, codec.width), codec.pix_fmt = greys[0].shape, "bgr0"
        for grey in greys:
            image = (grey[..., None] * np.array(tint)).astype(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())
    return path


def make_domain(folder, per_class, seed):
    """Two classes that differ in colour and in motion."""
    for n in range(per_class):
        write_pan(folder / "across" / f"a{n}.mkv", 2, 0, seed=[seed, 0, n], tint=(1, 0.6, 0.3))
        write_pan(folder / "down" / f"d{n}.mkv", 0, 2, seed=[seed, 1, n], tint=(0.3, 0.6, 1))
    return folder


def make_pictures(folder, per_class, seed, classes=("blue", "red")):
    for k, name in enumerate(classes):
        (folder / name).mkdir(parents=True)
        for n in range(per_class):
            image = texture(40, 56, [seed, k, n])[..., None] * np.roll([1, 0.6, 0.3], 2 * k)
            cv2.imwrite(str(folder / name / f"{n}.png"), image.astype(np.uint8))
    return folder


def records(model):
    return [json.loads(line) for line in model.with_name("records.jsonl").read_text().splitlines()]


def train_tiny(source, target, work_dir, config="ts_spcan_small", resume=False, **options):
    return tsda.train(
        CONFIGS / f"{config}.py",
        source=source,
        target=target,
        work_dir=work_dir,
        resume=resume,
        cfg_options=TINY | options,
    )
