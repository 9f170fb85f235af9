"""Decode a video once, from start to end. Frame i is the i-th frame that comes out."""

from collections.abc import Callable, Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video import VideoStream
from av.video.reformatter import VideoReformatter

from tsda.errors import InputError

VIDEO_SUFFIXES = frozenset(
    ".3g2 .3gp .asf .avi .divx .dv .flv .gif .h264 .m2ts .m4v .mj2 .mjpeg .mkv .mov .mp4 .mpeg "
    ".mpg .mts .mxf .ogv .qt .ts .vob .webm .wmv .y4m".split()
)


def read_frames(
    path: Path, on_bytes: Callable[[int], None] = lambda size: None
) -> Iterator[np.ndarray]:
    """Yield upright RGB frames. A cut-off file raises after its last frame, so read to the end."""
    if path.stat().st_size == 0:
        raise InputError("empty file")
    try:
        # An absolute path, so that FFmpeg cannot take a name with a colon for a URL.
        with av.open(str(path.absolute()), metadata_errors="ignore") as container:
            yield from _decode(container, on_bytes)
    except av.FFmpegError as error:
        raise InputError(f"unreadable: {error.strerror}") from None


def _decode(container: InputContainer, on_bytes: Callable[[int], None]) -> Iterator[np.ndarray]:
    stream = container.streams.best("video")
    if not isinstance(stream, VideoStream):
        raise InputError("no video stream")
    if stream.codec_context is None:
        raise InputError("unreadable: no decoder for its codec")
    stream.codec_context.thread_count = 1  # Videos are decoded side by side.
    to_rgb = VideoReformatter()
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
                image = to_rgb.reformat(frame, format="rgb24", threads=1).to_ndarray()
                yield np.rot90(image, round(frame.rotation / 90))
    _check_whole(container, stream, packets, ends)


def _check_whole(
    container: InputContainer, stream: VideoStream, packets: int, ends: dict[int, float]
) -> None:
    """Headers often overcount frames; a file is cut off only if its time stamps stop early too."""
    if stream.frames and stream.average_rate:
        reached = ends[stream.index] * stream.average_rate
        if max(packets, reached) < stream.frames - 2:
            raise InputError(f"truncated: holds {packets} of {stream.frames} frames")
    elif "matroska" in container.format.name and container.duration:
        reached, promised = max(ends.values()), container.duration / av.time_base
        if reached < promised - max(0.5, 2 / (stream.average_rate or 1)):
            raise InputError(f"truncated: ends at {reached:.1f} of {promised:.1f} seconds")
