import cv2
import numpy as np
import pytest
from helpers import texture
from hypothesis import given
from hypothesis import strategies as st

from tsda.flow import PRESETS, tvl1
from tsda.flow.cpu import refine
from tsda.flow.stored import quantise


def plain_level(first, second, flow, warps, iterations, median):
    """The algorithm in plain NumPy, on OpenCV's median."""
    height, width = first.shape
    padded = np.pad(second, 1, mode="edge")
    gx, gy = (padded[1:-1, 2:] - padded[1:-1, :-2]) / 2, (padded[2:, 1:-1] - padded[:-2, 1:-1]) / 2
    px, py = np.zeros_like(flow), np.zeros_like(flow)

    def keys(d):
        d = np.abs(d)
        far = -0.75 * (d**3 - 5 * d**2 + 8 * d - 4)
        return np.where(d <= 1, 1.25 * d**3 - 2.25 * d**2 + 1, np.where(d < 2, far, 0))

    for _ in range(warps):
        across = keys((np.arange(width) + flow[0])[..., None] - np.arange(width))
        down = keys((np.arange(height)[:, None] + flow[1])[..., None] - np.arange(height))
        warped, *gradient = np.einsum("yxi,yxj,cij->cyx", down, across, np.stack([second, gx, gy]))
        gradient = np.stack(gradient)
        constant = warped - first - (gradient * flow).sum(0)
        if median:
            flow = np.stack([cv2.medianBlur(plane.astype(np.float32), 5) for plane in flow])
        for _ in range(iterations):
            rho, norm = constant + (gradient * flow).sum(0), (gradient**2).sum(0)
            reach = 0.15 * 0.3
            step = np.where(abs(rho) > reach * norm, reach * np.sign(rho), rho / (norm + 1e-12))
            divergence = np.diff(px, axis=2, prepend=0) + np.diff(py, axis=1, prepend=0)
            flow = flow - step * gradient + 0.3 * divergence
            dx = np.diff(flow, axis=2, append=flow[:, :, -1:]) * 0.25 / 0.3
            dy = np.diff(flow, axis=1, append=flow[:, -1:]) * 0.25 / 0.3
            px, py = (px + dx) / (1 + np.hypot(dx, dy)), (py + dy) / (1 + np.hypot(dx, dy))
    return flow


@given(st.integers(2, 20), st.integers(2, 34), st.booleans(), st.integers(0, 99))
def test_the_kernel_is_the_plain_algorithm_at_any_size(height, width, median, seed):
    first, second = (texture(40, 40, [seed, k])[:height, :width].astype("f") for k in (0, 1))
    flow = np.random.default_rng(seed).normal(0, 2, (2, height, width)).astype("f")
    expected = plain_level(first, second, flow.astype("d"), 1, 4, median)
    refine(first, second, flow, 1, 4, 0.0, 4 * median)
    np.testing.assert_allclose(flow, expected, atol=5e-3)


@pytest.mark.parametrize("preset", PRESETS)
@given(dx=st.integers(-3, 3), dy=st.integers(-3, 3))
def test_a_shifted_image_gives_its_shift(preset, dx, dy):
    ground = texture(90, 120)
    flow = tvl1(ground[10:75, 10:107], ground[10 - dy : 75 - dy, 10 - dx : 107 - dx], preset)
    assert flow.shape == (65, 97, 2) and flow.dtype == np.float32
    np.testing.assert_allclose(np.median(flow, (0, 1)), (dx, dy), atol=0.05)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (33, 47)])
def test_a_blank_image_does_not_move(shape):
    blank = np.full(shape, 77, np.uint8)
    assert not tvl1(blank, blank).any()


def test_bad_arguments_are_named():
    image = texture(20, 20)
    for arguments, message in [
        ((image, image[1:]), "differ in size"),
        ((image / 255, image), "uint8"),
        ((np.dstack([image] * 3),) * 2, "grey"),
        ((image, image, "best"), "reference, fast"),
    ]:
        with pytest.raises(ValueError, match=message):
            tvl1(*arguments)


def test_e8_flow_as_bytes():
    flow = np.float32([[-25, -5, 0, 5, 20, 8, -8, 1e6]])
    assert quantise(flow, 20).tolist() == [[0, 96, 128, 159, 255, 179, 77, 255]]


@pytest.mark.parametrize(("preset", "limit"), [("reference", 0.2), ("fast", 0.3)])
def test_error_against_true_flow(shared, preset, limit):
    scene = shared / "middlebury" / "RubberWhale"
    frames = (cv2.imread(str(scene / f"frame{n}.png"), cv2.IMREAD_GRAYSCALE) for n in (10, 11))
    truth = cv2.readOpticalFlow(str(scene / "flow10.flo"))
    known = (abs(truth) < 1e9).all(-1)
    assert np.linalg.norm(tvl1(*frames, preset)[known] - truth[known], axis=-1).mean() < limit
