import shutil

import cv2
import numpy as np
import pytest
import torch
from helpers import CONFIGS, make_pictures, texture, train_tiny, write_pan
from PIL import Image, ImageOps
from torchvision.transforms import RandomResizedCrop

import tsda
from tsda import InputError
from tsda.config import StreamConfig
from tsda.datasets.listing import find_kind, list_entries
from tsda.datasets.snippets import SnippetReader
from tsda.datasets.transforms import resized_crop_box
from tsda.media.image import open_picture, read_image

GREY = texture(24, 32)
COLOUR = np.dstack([GREY, GREY // 2, 255 - GREY])


@pytest.mark.parametrize("suffix", "png bmp tif ppm tga pcx qoi jp2 PNG".split())
def test_lossless_formats(tmp_path, suffix):
    Image.fromarray(COLOUR).save(path := tmp_path / f"a.{suffix}")
    assert find_kind(tmp_path) == "image" and (read_image(path) == COLOUR).all()


@pytest.mark.parametrize("suffix", "jpg jpeg jfif webp avif gif".split())
def test_lossy_formats(tmp_path, suffix):
    Image.fromarray(COLOUR).save(path := tmp_path / f"a.{suffix}", quality=100, subsampling="4:4:4")
    assert find_kind(tmp_path) == "image"
    assert np.abs(read_image(path) - COLOUR.astype(int)).mean() < 9


@pytest.mark.parametrize("suffix", ["hdr", "pfm", "pam", "ras", "tif"])
def test_formats_as_opencv_writes_them(tmp_path, suffix):
    bgr = COLOUR[..., ::-1]
    stored = bgr if suffix in ("pam", "ras") else (bgr / 255).astype(np.float32)
    cv2.imwrite(str(path := tmp_path / f"a.{suffix}"), stored)
    assert find_kind(tmp_path) == "image"
    assert np.abs(read_image(path) - COLOUR.astype(int)).mean() < 2


def test_grey_of_any_depth_is_three_equal_channels(tmp_path):
    deep = GREY.astype(np.uint16) * 257
    stored = {"8.png": GREY, "16.png": deep, "16.pgm": deep, "16.tif": deep, "f.tif": GREY / 255}
    for name, values in stored.items():
        Image.fromarray(values).save(tmp_path / name)
        assert (read_image(tmp_path / name) == np.dstack([GREY] * 3)).all(), name


def test_cmyk_and_deep_colour(tmp_path):
    Image.fromarray(COLOUR).convert("CMYK").save(tmp_path / "a.tif")
    cv2.imwrite(str(tmp_path / "b.png"), COLOUR[..., ::-1].astype(np.uint16) * 257)
    assert all((read_image(path) == COLOUR).all() for path in tmp_path.iterdir())


def test_what_is_transparent_is_white(tmp_path):
    alpha = np.where(GREY > 128, 255, 0).astype(np.uint8)
    Image.fromarray(np.dstack([COLOUR, alpha])).save(tmp_path / "a.png")
    assert (read_image(tmp_path / "a.png") == np.where(alpha[..., None], COLOUR, 255)).all()
    Image.new("P", (4, 4)).save(tmp_path / "b.png", transparency=0)
    assert (read_image(tmp_path / "b.png") == 255).all()


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_as_pillow_shows_it(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(COLOUR).save(path := tmp_path / f"a.{suffix}", exif=exif)
    assert np.array_equal(read_image(path), ImageOps.exif_transpose(Image.open(path)))


def test_faulty_metadata_is_no_obstacle_but_an_unclear_range_is(tmp_path):
    Image.fromarray(COLOUR).save(tmp_path / "a.png", exif=b"junk")
    Image.fromarray(COLOUR).save(tmp_path / "b.png", icc_profile=bytes(2**21))
    assert all((read_image(path) == COLOUR).all() for path in tmp_path.iterdir())
    for kind in (np.float32, np.uint16):
        Image.fromarray(GREY.astype(kind)).save(tmp_path / "c.tif")
        with pytest.raises(InputError, match="largest value, 255"):
            read_image(tmp_path / "c.tif")


def test_broken_images_are_named_together_before_training(pictures, tmp_path):
    target = shutil.copytree(pictures[1], tmp_path / "target")
    Image.fromarray(texture(200, 200)).save(target / "whole.jpg")
    (target / "cut.jpg").write_bytes((target / "whole.jpg").read_bytes()[:3000])
    (target / "empty.png").touch()
    (target / "script.jpg").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n")
    pattern = r"(?s)cut\.jpg: .*truncated.*empty\.png: empty.*script\.jpg: not a readable image$"
    with pytest.raises(InputError, match=pattern):
        train_tiny(pictures[0], target, tmp_path / "run", "dann_small")


def test_images_past_the_limits_are_refused(tmp_path):
    for size, message in [((13_100, 13_100), "pixels: 171,610,000"), ((603, 3), "aspect: 201")]:
        Image.new("1", size).save(tmp_path / "a.png")
        with pytest.raises(InputError, match=f"{message} is over the limit"):
            open_picture(tmp_path / "a.png")


def test_the_kind_is_that_of_most_clips(tmp_path):
    for name in ("a", "b"):
        write_pan(tmp_path / "videos" / name / "clip.mkv")
        Image.fromarray(GREY).save(tmp_path / "videos" / name / "clip.jpg")
    Image.fromarray(GREY).save(tmp_path / "videos" / "cover.png")
    assert find_kind(tmp_path / "videos") == "video"
    write_pan(make_pictures(tmp_path / "photos", 2, 0) / "red" / "stray.mkv")
    assert find_kind(tmp_path / "photos") == "image"
    assert len(list_entries(tmp_path / "photos", "image")) == 4
    frames = [Image.fromarray(GREY), Image.fromarray(255 - GREY)]
    frames[0].save(tmp_path / "moves.gif", save_all=True, append_images=frames[1:])
    assert find_kind(tmp_path / "moves.gif") == "video"


def test_photos_named_like_frames_are_photos_where_their_folder_is_a_class(tmp_path):
    for folder in ("photos/a", "photos/b", "frames/a/clip", "frames/b/clip"):
        (tmp_path / folder).mkdir(parents=True)
        for number in (1, 2):
            Image.fromarray(GREY).save(tmp_path / folder / f"img_{number:05d}.jpg")
    assert [find_kind(tmp_path / name) for name in ("photos", "frames")] == ["image", "video"]
    assert [entry.label for entry in list_entries(tmp_path / "photos", "image")] == list("aabb")


def test_a_stray_name_makes_no_frame_folder(tmp_path):
    write_pan(tmp_path / "videos/cam/day/v.mkv")
    Image.fromarray(GREY).save(tmp_path / "videos/cam/img_20240101.jpg")
    assert [entry.path.name for entry in list_entries(tmp_path / "videos")] == ["v.mkv"]
    Image.fromarray(GREY).save(make_pictures(tmp_path / "photos", 1, 0) / "red/x_10001.jpg")
    assert len(list_entries(tmp_path / "photos", "image")) == 3
    Image.fromarray(GREY).save(tmp_path / "photos/red/flow_x_00001.png")
    with pytest.raises(InputError, match="these are flow"):
        list_entries(tmp_path / "photos", "image")


def test_kinds_do_not_mix(pictures, domains, tmp_path):
    with pytest.raises(InputError, match="no images found"):
        train_tiny(pictures[0], domains[1], tmp_path, "dann_small")
    model = train_tiny(*pictures, tmp_path, "dann_small", epochs=1)
    with pytest.raises(InputError, match="no images found"):
        tsda.test(CONFIGS / "dann_small.py", model, target=domains[1])


def test_a_flat_target_gives_the_same_model(pictures, tmp_path):
    (tmp_path / "flat").mkdir()
    for number, path in enumerate(sorted(pictures[1].rglob("*.png"), reverse=True)):
        shutil.copy(path, tmp_path / "flat" / f"{number}.png")
    first, second = (
        train_tiny(pictures[0], target, tmp_path / f"run-{target.name}", "spcan_small").read_bytes()
        for target in (pictures[1], tmp_path / "flat")
    )
    assert first == second


@pytest.mark.parametrize(("width", "height"), [(300, 200), (900, 60)])
def test_the_resized_crop_is_distributed_as_torchvisions(width, height):
    torch.manual_seed(0)
    rng, image = np.random.default_rng(0), torch.zeros(3, height, width)
    boxes = [resized_crop_box(width, height, 0.08, rng) for _ in range(3000)]
    ours = [(y.start, x.start, y.stop - y.start, x.stop - x.start) for y, x in boxes]
    theirs = [RandomResizedCrop.get_params(image, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(3000)]
    np.testing.assert_allclose(np.mean(ours, 0), np.mean(theirs, 0), rtol=0.05, atol=0.5)


def test_plain_crops_keep_the_evaluation_scale_and_digits_are_left_alone(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "a.png")
    clip, reader = open_picture(tmp_path / "a.png"), SnippetReader("rgb", 1, 1, 16, 24)
    windows = np.lib.stride_tricks.sliding_window_view(GREY, (16, 16))
    for seed in range(8):
        view = reader.augmented(clip, StreamConfig(augment="crop"), seed)[0, 0].numpy()
        assert any((windows == v).all((2, 3)).any() for v in (view, view[:, ::-1]))
        view = reader.augmented(clip, StreamConfig(augment="none"), seed)[0, 0].numpy()
        assert (view == GREY[4:20, 8:24]).all()


@pytest.mark.parametrize(
    ("name", "side", "among", "held"),
    [
        ("a.png", 28, 60_000, True),
        ("a.jpg", 64, 1, True),
        ("a.jpg", 256, 1, False),  # An eighth of it would be small.
        ("a.png", 28, 10**6, False),
    ],
)
def test_small_images_are_decoded_once_if_there_is_room(tmp_path, name, side, among, held):
    path = tmp_path / name
    Image.fromarray(cv2.resize(GREY, (side, side))).convert("RGB").save(path)
    with Image.open(path) as image:
        first = np.asarray(image)
    clip = open_picture(path, among)
    Image.new("RGB", (side, side)).save(path)
    assert np.array_equal(clip.read("rgb", [0])[0], first if held else 0 * first)


@pytest.mark.parametrize("channels", [1, 3])
def test_twelve_bits_in_sixteen_are_refused_and_not_read_as_black(tmp_path, channels):
    cv2.imwrite(str(tmp_path / "a.png"), np.full((8, 8, channels), 4000, np.uint16))
    with pytest.raises(InputError, match="save it in 8 bits"):
        read_image(tmp_path / "a.png")
