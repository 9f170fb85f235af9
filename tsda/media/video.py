"""Decode a video once, from start to end. Frame i is the i-th frame that comes out."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video import VideoStream
from av.video.reformatter import VideoReformatter

from tsda.errors import InputError

VIDEO_SUFFIXES = frozenset(
    ".264 .265 .3g2 .3gp .asf .avi .dav .divx .dv .f4v .flv .gif .h264 .h265 .hevc .m1v .m2t .m2ts "
    ".m2v .m4v .mj2 .mjpeg .mjpg .mkv .mod .mov .mp4 .mpe .mpeg .mpg .mts .mxf .nut .ogv .qt .rm "
    ".rmvb .ts .vob .webm .wmv .y4m".split()
)


def read_frames(
    path: Path, on_bytes: Callable[[int], None] = lambda size: None
) -> Iterator[np.ndarray]:
    """Yield upright RGB frames. A cut-off file raises after its last frame, so read to the end."""
    return (frame.image() for frame in decode_frames(path, on_bytes))


class Frame(NamedTuple):
    """Decoded, but not yet converted: that costs as much again."""

    seconds: float  # Since the first frame.
    image: Callable[[], np.ndarray]


def decode_frames(
    path: Path, on_bytes: Callable[[int], None] = lambda size: None
) -> Iterator[Frame]:
    if path.stat().st_size == 0:
        raise InputError("empty file")
    try:
        # An absolute path, so that FFmpeg cannot take a name with a colon for a URL.
        with av.open(str(path.absolute()), metadata_errors="ignore") as container:
            yield from _decode(container, on_bytes)
    except av.FFmpegError as error:
        raise InputError(f"unreadable: {error.strerror}") from None


def _decode(container: InputContainer, on_bytes: Callable[[int], None]) -> Iterator[Frame]:
    stream = container.streams.best("video")
    if not isinstance(stream, VideoStream):
        raise InputError("no video stream")
    if stream.codec_context is None:
        raise InputError("unreadable: no decoder for its codec")
    stream.codec_context.thread_count = 1  # Videos are decoded side by side.
    to_rgb, interval = VideoReformatter(), 1 / float(stream.guessed_rate or 25)
    seconds, stamp = -interval, None
    packets, ends = 0, {stream.index: 0.0}
    for packet in container.demux():
        on_bytes(packet.size)
        index = packet.stream.index
        time = packet.dts if packet.pts is None else packet.pts
        if time is not None and packet.time_base:
            end = float((time + (packet.duration or 0)) * packet.time_base)
            ends[index] = max(ends.get(index, 0.0), end)
        if index == stream.index:
            packets += packet.size > 0
            for frame in stream.decode(packet):
                # Stamps are missing in raw streams, and out of order in AVI files with B-frames.
                now = None if container.format.name == "avi" else frame.time
                gap = 0.0 if now is None or stamp is None else now - stamp
                seconds, stamp = seconds + (gap if gap > 0 else interval), now
                yield Frame(seconds, partial(_as_displayed, frame, to_rgb))
    _check_whole(container, stream, packets, ends)


def _as_displayed(frame: av.VideoFrame, to_rgb: VideoReformatter) -> np.ndarray:
    """As RGB, with the quarter turns and mirrorings of the frame's display matrix."""
    image = to_rgb.reformat(frame, format="rgb24", threads=1).to_ndarray()
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return image
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        image, a, d = image.swapaxes(0, 1), c, b
    return image[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def _check_whole(
    container: InputContainer, stream: VideoStream, packets: int, ends: dict[int, float]
) -> None:
    """Headers often overcount frames; a file is cut off only if its time stamps stop early too."""
    kind = container.format.name.split(",")[0]
    if stream.frames and stream.average_rate:
        reached = ends[stream.index] * stream.average_rate
        # An MP4's index leaves out what its edit list trims; its frame count does not.
        frames = len(stream.index_entries) if kind == "mov" else stream.frames
        if max(packets, reached) < frames - 2:
            raise InputError(f"truncated: holds {packets} of {frames} frames")
    elif kind in ("matroska", "flv") and container.duration:
        reached, promised = max(ends.values()), container.duration / av.time_base
        if reached < promised - max(0.5, 2 / (stream.average_rate or 1)):
            raise InputError(f"truncated: ends at {reached:.1f} of {promised:.1f} seconds")
