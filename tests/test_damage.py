"""Damage inside a video costs its frames and is told. A file is never blamed for our faults."""

import re
import subprocess

import av
import imageio_ffmpeg
import pytest
from helpers import write_pan

from tsda.cli import main
from tsda.media import decoder
from tsda.media.store import open_clip

TS_PACKET = 188


def frames_by_ffmpeg(video):
    command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "quiet", "-i", video]
    command += ["-fps_mode", "passthrough", "-f", "framecrc", "-"]
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    return sum(not line.startswith("#") for line in lines)


def packets(video):
    with av.open(video) as container:
        return [(packet.pos, bytes(packet)) for packet in container.demux(video=0) if packet.size]


def extracted(video):
    assert main(["extract-flow", str(video), str(video.parent), "--short-side", "20"]) == 0
    return open_clip(video.with_suffix(".clip")).count("rgb")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_damaged_packet_costs_its_frame(name, ffmpeg, capsys):
    video = ffmpeg(f"PATTERN -c:v libx264 -bf 0 {name}")
    _, packet = packets(video)[20]
    video.write_bytes(video.read_bytes().replace(packet, b"\xff" * len(packet)))
    assert extracted(video) == frames_by_ffmpeg(video) == 49
    assert f"{name}: lost 1 frame" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize("number", [0, 20])
def test_a_damaged_key_frame_costs_those_that_need_it(name, number, ffmpeg, capsys):
    video = ffmpeg(f"PATTERN -c:v libx264 -bf 0 -g 10 {name}")
    _, packet = packets(video)[number]
    video.write_bytes(video.read_bytes().replace(packet, b"\xff" * len(packet)))
    assert f"{name}: lost {50 - extracted(video)} frame" in capsys.readouterr().err


def test_packets_dropped_from_a_transport_stream_are_counted(ffmpeg, capsys):
    video = ffmpeg("PATTERN -c:v libx264 -bf 0 a.ts")
    (start, _), _, (end, _) = packets(video)[20:23]
    assert start % TS_PACKET == end % TS_PACKET == 0
    video.write_bytes(video.read_bytes()[:start] + video.read_bytes()[end:])
    assert extracted(video) == frames_by_ffmpeg(video) == 48
    assert "a.ts: lost 2 frames" in capsys.readouterr().err


@pytest.mark.parametrize(
    "line",
    [
        "PATTERN a.ts",
        "PATTERN -c:v mpeg4 -bf 2 a.avi",
        "PATTERN -vf select='lt(n,20)+not(mod(n,5))' -fps_mode vfr a.mkv",
        "PATTERN -vf select='lt(n,20)+not(mod(n,5))' -fps_mode vfr a.ts",
    ],
)
def test_a_sound_video_is_not_called_damaged(line, ffmpeg, capsys):
    video = ffmpeg(line)
    assert extracted(video) == frames_by_ffmpeg(video)
    assert "damaged" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("bug", "cause"),
    [
        ("import av; av.open = lambda: None", "got an unexpected keyword argument"),
        ("import a_missing_library", "No module named 'a_missing_library'"),
    ],
)
def test_a_bug_in_the_decoder_shows_its_real_cause(bug, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(decoder, "_SERVE", f"{bug}; {decoder._SERVE}")
    with pytest.raises(decoder.DecoderError, match=re.escape(cause)):
        main(["extract-flow", str(write_pan(tmp_path / "a.mkv")), str(tmp_path)])
