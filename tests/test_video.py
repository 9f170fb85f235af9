import numpy as np
import pytest
from helpers import read_frames

from tsda import InputError


@pytest.mark.parametrize(
    ("recipe", "frames", "shape"),
    [
        ("PATTERN ok.mp4", 50, (64, 96, 3)),
        ("PATTERN -c:v mpeg4 -bf 2 -g 12 b.avi", 50, (64, 96, 3)),
        ("PATTERN -vf select='n-1' -fps_mode vfr skip.avi", 49, (64, 96, 3)),
        (r"PATTERN -vf select='lt(n\,20)+not(mod(n\,5))' -fps_mode vfr vfr.mkv", 26, (64, 96, 3)),
        ("PATTERN -metadata title=a\udc8c meta.avi", 50, (64, 96, 3)),
        ("PATTERN -vf scale=97:65 -c:v ffv1 odd.mkv", 50, (65, 97, 3)),
        ("PATTERN -pix_fmt gray -c:v ffv1 grey.mkv", 50, (64, 96, 3)),
        ("PATTERN -f lavfi -i sine=d=5 long_audio.mkv", 50, (64, 96, 3)),
        ("PATTERN whole.flv", 50, (64, 96, 3)),
        ("PATTERN stream.ts", 50, (64, 96, 3)),
        ("PATTERN whole.mxf", 50, (64, 96, 3)),
        ("PATTERN whole.wmv", 50, (64, 96, 3)),
        ("PATTERN -f lavfi -i sine=d=5 long_audio.wmv", 50, (64, 96, 3)),
        ("PATTERN -live 1 screen.webm", 50, (64, 96, 3)),
        ("PATTERN -movflags frag_keyframe+empty_moov -g 9 fragments.mp4", 50, (64, 96, 3)),
        ("PATTERN -vf format=argb -c:v qtrle alpha.mov", 50, (64, 96, 3)),
        ("PATTERN moving.gif", 50, (64, 96, 3)),
        ("PATTERN raw.h264", 50, (64, 96, 3)),
        ("PATTERN raw.mjpeg", 50, (64, 96, 3)),
    ],
    ids=lambda value: value.split()[-1] if isinstance(value, str) else "",
)
def test_odd_but_whole_videos(ffmpeg, recipe, frames, shape):
    assert [frame.shape for frame in read_frames(ffmpeg(recipe))] == [shape] * frames


def test_a_trimmed_video_is_not_a_truncated_one(ffmpeg):
    ffmpeg("PATTERN ok.mp4")
    assert len(list(read_frames(ffmpeg("-ss 0.5 -i ok.mp4 -c copy trim.mp4")))) == 37


@pytest.mark.parametrize("offset", ["-itsoffset -1", "-itsoffset -0.3"])
def test_an_edit_list_is_not_a_truncation(ffmpeg, offset):
    ffmpeg("PATTERN -g 10 gop.mp4")
    ours = list(read_frames(ffmpeg(f"{offset} -i gop.mp4 -c copy -copyts edited.mov")))
    assert len(ours) == len(list(read_frames(ffmpeg("-i edited.mov -fps_mode passthrough a.mkv"))))


@pytest.mark.parametrize("mirror", ["", "-display_hflip"])
@pytest.mark.parametrize("angle", [0, 90, 180, 270])
def test_orientation_is_as_ffmpeg_shows_it(ffmpeg, angle, mirror):
    ffmpeg("PATTERN -frames:v 2 ok.mp4")
    ours = next(
        read_frames(ffmpeg(f"-display_rotation {angle} {mirror} -i ok.mp4 -c copy rot.mp4"))
    )
    shown = next(read_frames(ffmpeg("-i rot.mp4 -c:v ffv1 shown.mkv")))
    assert abs(ours.astype(int) - shown).mean() < 2


@pytest.mark.parametrize(
    "camera",
    [
        "",
        "-vf scale=out_color_matrix=bt709 -colorspace bt709",
        "-vf scale=out_range=full -color_range pc",
        "-vf scale=out_color_matrix=bt2020 -colorspace bt2020nc -pix_fmt yuv420p10le",
    ],
)
@pytest.mark.parametrize("colour", [(255, 0, 0), (40, 200, 90)])
def test_colours_come_as_rgb(ffmpeg, camera, colour):
    source = f"-f lavfi -i color=0x{bytes(colour).hex()}:s=96x64:d=0.1,format=rgb24"
    frame = next(read_frames(ffmpeg(f"{source} -pix_fmt yuv420p {camera} a.mp4")))
    np.testing.assert_allclose(frame[30, 30], colour, atol=4)


def test_a_playlist_in_disguise_opens_no_other_file(ffmpeg, tmp_path, monkeypatch):
    ffmpeg("PATTERN private.mp4")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(InputError, match="unreadable"):
        list(read_frames(tmp_path / "a.mp4"))


@pytest.mark.parametrize(
    "recipe",
    [
        "-c:v mpeg4 -bf 2 a.avi",
        "a.mkv",
        "a.flv",
        "a.mp4",
        "-q 1 a.wmv",
        "a.mxf",
        "-movflags faststart a.mp4",
    ],
)
def test_a_cut_file_is_refused(ffmpeg, recipe):
    video = ffmpeg(f"PATTERN {recipe}")
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=r"truncated|unreadable"):
        list(read_frames(video))


def test_real_files_give_ffprobes_counts(shared):
    files = (shared / "video" / "originals").iterdir()
    counts = sorted(sum(1 for _ in read_frames(file)) for file in files)
    assert counts == [56, 81, 89, 151, 151, 172, 242, 259, 280, 360]
