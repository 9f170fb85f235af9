"""Decode a video once, from start to end. Frame i is the i-th frame that comes out."""

import struct
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video import VideoStream
from av.video.reformatter import VideoReformatter

from tsda import limits
from tsda.errors import InputError

ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")  # The GUID of that object.
COMPARED_EVERY = 10  # Frames.


class Decoded(NamedTuple):
    seconds: float  # Since the first frame.
    bytes_read: int  # Since the frame before.
    promised: int  # The frames in the file's index, which may list few or none.
    convert: Callable[[], np.ndarray]  # To upright RGB, which costs as much as decoding did.


def with_decord(path: Path) -> Iterator[Decoded]:
    """decord's pictures, read in sequence.

    It notices no damage, miscounts some files and garbles others, so PyAV decodes beside it.
    """
    import decord

    try:
        reader = None
        for index, frame in enumerate(decode_frames(path)):
            reader = reader or decord.VideoReader(str(path), num_threads=1)
            image = reader.next().asnumpy()
            if index % COMPARED_EVERY == 0 and not _look_alike(image, frame.convert()):
                raise InputError(f"decord misreads frame {index + 1}; use the default decoder")
            yield frame._replace(convert=image.view)
    except (decord.DECORDError, RuntimeError, StopIteration) as error:
        raise InputError(f"decord cannot read it; use the default decoder ({error})") from None


def _look_alike(a: np.ndarray, b: np.ndarray) -> bool:
    """Two builds of FFmpeg may round colours differently."""
    return a.shape == b.shape and np.abs(a.astype(np.int16) - b).mean() < 1.5


def decode_frames(path: Path, skim: bool = False) -> Iterator[Decoded]:
    """A cut-off file raises after its last frame, so read to the end.

    To `skim` is to decode the first frame alone, and to repeat it for each further packet.
    """
    if path.stat().st_size == 0:
        raise InputError("empty file")
    try:
        # Given the open file, FFmpeg takes no name for a URL or a pattern. It may open no other.
        options = {"protocol_whitelist": "none"}
        with (
            path.open("rb") as file,
            av.open(file, "r", options=options) as container,
        ):
            yield from _decode(container, skim)
            if container.format.name == "asf":
                _check_asf_size(path)
    except av.FFmpegError as error:
        raise InputError(f"unreadable: {error.strerror}") from None


def _decode(container: InputContainer, skim: bool) -> Iterator[Decoded]:
    stream = container.streams.best("video")
    if not isinstance(stream, VideoStream):
        raise InputError("no video stream")
    if stream.codec_context is None:
        raise InputError("unreadable: no decoder for its codec")
    size = stream.codec_context.width, stream.codec_context.height
    limits.check(size[0] * size[1], limits.VIDEO_PIXELS, f"the pixels of {size[0]}x{size[1]}")
    stream.codec_context.options["max_pixels"] = str(limits.VIDEO_PIXELS)  # Frames may grow later.
    stream.codec_context.thread_count = 1  # Videos are decoded side by side.
    to_rgb, interval = VideoReformatter(), 1 / float(stream.guessed_rate or 25)
    seconds, stamp, first = -interval, None, None
    promised = len(stream.index_entries)
    packets, bytes_read, ends = 0, 0, {stream.index: 0.0}
    for packet in container.demux():
        bytes_read += packet.size
        index = packet.stream.index
        time = packet.dts if packet.pts is None else packet.pts
        if time is not None and packet.time_base:
            end = float((time + (packet.duration or 0)) * packet.time_base)
            ends[index] = max(ends.get(index, 0.0), end)
        if index == stream.index:
            packets += packet.size > 0
            if skim and first and packet.size:  # The last, empty packet drains the decoder.
                frames = [] if packet.is_discard else [first]
            else:
                frames = stream.decode(packet)
            for frame in frames:
                first = first or frame
                # Stamps are missing in raw streams, and out of order in AVI files with B-frames.
                now = _decoding_time(packet) if container.format.name == "avi" else frame.time
                gap = 0.0 if now is None or stamp is None else now - stamp
                seconds, stamp = seconds + (gap if gap > 0 else interval), now
                yield Decoded(seconds, bytes_read, promised, partial(_as_displayed, frame, to_rgb))
                bytes_read = 0
    _check_whole(container, stream, packets, ends)


def _decoding_time(packet: av.Packet) -> float | None:
    return float(packet.dts * packet.time_base) if packet.dts is not None else None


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
    elif kind in ("matroska", "flv", "mxf") and container.duration:
        reached, promised = max(ends.values()), container.duration / av.time_base
        if reached < promised - max(0.5, 2 / (stream.average_rate or 1)):
            raise InputError(f"truncated: ends at {reached:.1f} of {promised:.1f} seconds")


def _check_asf_size(path: Path) -> None:
    """FFmpeg discards the stated length of a WMV file that is cut off, so look at its header."""
    with path.open("rb") as file:
        properties = file.read(2**16).partition(ASF_PROPERTIES)[2]
    if len(properties) >= 76:
        promised, flags = struct.unpack_from("<24xQ40xI", properties)
        if not flags & 1 and path.stat().st_size < promised:  # A broadcast states no size.
            raise InputError(f"truncated: holds {path.stat().st_size} of {promised} bytes")
