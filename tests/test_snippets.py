import cv2
import numpy as np
import pytest
import torch
from helpers import texture, write_pan
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tsda.apis.extraction import extract_flow
from tsda.config import StreamConfig
from tsda.datasets.sampling import evaluation_starts, snippet_indices, training_starts
from tsda.datasets.snippets import SnippetReader
from tsda.datasets.transforms import evaluation_views, flip, multi_scale_box
from tsda.media.resizing import resize
from tsda.media.store import Extraction, open_clip


def test_e8_evaluation_starts():
    assert evaluation_starts(100, 1, 3) == [16, 50, 83]
    assert evaluation_starts(99, 5, 3) == [15, 47, 79]
    assert evaluation_starts(3, 5, 3) == [0, 0, 0]
    assert snippet_indices([0], 3, 5) == [0, 1, 2, 2, 2]


@given(st.integers(1, 300), st.sampled_from([1, 5]), st.integers(1, 25), st.integers(0, 99))
def test_samplers_stay_in_range(items, length, snippets, seed):
    rng = np.random.default_rng(seed)
    for starts in (
        training_starts(items, length, snippets, rng),
        evaluation_starts(items, length, snippets),
    ):
        assert len(starts) == snippets and starts == sorted(starts)
        assert starts[0] >= 0 and starts[-1] <= max(items - length, 0)


def test_training_covers_each_segment():
    rng = np.random.default_rng(0)
    draws = np.array([training_starts(14, 5, 3, rng) for _ in range(100)])
    assert [set(column) for column in draws.T] == [{0, 1, 2}, {3, 4, 5}, {6, 7, 8}]


def test_tsns_crop_shapes_and_places():
    rng = np.random.default_rng(0)
    boxes = [multi_scale_box(340, 256, (1, 0.875, 0.75, 0.66), 224, rng) for _ in range(3000)]
    found = {(x.stop - x.start, y.stop - y.start, x.start, y.start) for y, x in boxes}
    pairs = {(256, 224), (224, 192), (192, 168)}
    shapes = {(s, s) for s in (256, 224, 192, 168)} | pairs | {pair[::-1] for pair in pairs}
    assert {box[:2] for box in found} == shapes
    even = {(x, y) for x in (0, 58, 116) for y in (0, 16, 32)}
    odd = {(x, y) for x in (29, 87) for y in (8, 24)}
    assert {box[2:] for box in found if box[:2] == (224, 224)} == even | odd


def test_a_flip_inverts_x_flow_only():
    snippets = torch.tensor([140, 100], dtype=torch.uint8).expand(3, 10, 1, 2)
    assert flip(snippets, "flow")[2, :, 0].tolist() == [[155, 115], [100, 140]] * 5
    assert flip(snippets, "rgb")[2, :, 0].tolist() == [[100, 140]] * 10
    assert torch.equal(flip(flip(snippets, "flow"), "flow"), snippets)


def test_the_whole_frame_mode_keeps_whole_strides():
    frames = torch.arange(340, dtype=torch.int16).expand(2, 3, 256, 340)
    first, second = evaluation_views(frames, "rgb", 224, "whole")
    assert first.shape == (2, 3, 256, 320) and (first[0, 0, 0, 0], second[0, 0, 0, 0]) == (10, 329)


@pytest.mark.parametrize("side", [40, 70, 200, 541])
def test_resizing_is_close_to_pillows_antialiased_one(side):
    image = cv2.resize(texture(60, 80), (side * 4 // 3, side), interpolation=cv2.INTER_CUBIC)
    image[::2] //= 1 + (side > 100)  # Stripes, which plain sampling would turn into bands.
    expected = Image.fromarray(image).resize((85, 64), Image.Resampling.BILINEAR)
    assert np.abs(resize(image, (85, 64)) - np.int16(expected)).mean() < 3


def test_ten_crops():
    image = torch.arange(24, dtype=torch.uint8).view(1, 1, 4, 6)
    top_rows = [crop[0, 0, 0].tolist() for crop in evaluation_views(image, "rgb", 2, 10)]
    assert top_rows[::2] == [[8, 9], [0, 1], [4, 5], [12, 13], [16, 17]]
    assert top_rows[1::2] == [row[::-1] for row in top_rows[::2]]


def test_a_flow_snippet_alternates_x_and_y_and_fills_a_short_clip(tmp_path):
    extract_flow(write_pan(tmp_path / "a.mkv", 2, -1, frames=3), tmp_path, Extraction(size=0))
    clip, reader = open_clip(tmp_path / "a.clip"), SnippetReader("flow", 5, 3, 32, 60)
    whole = reader.whole(clip)
    assert whole.shape == (3, 10, 60, 84)
    assert whole[1].flatten(1).median(1).values.tolist() == pytest.approx([140, 121] * 5, abs=1)
    views = [
        reader.augmented(clip, StreamConfig(scales=(1, 0.75)), seed).flatten(2).median(2).values
        for seed in range(9)
    ]
    assert {bool((view[:, ::2] > 128).all()) for view in views} == {True, False}
    assert all((view[:, ::2].float().std() < 2) and (view[:, 1::2] < 128).all() for view in views)
