"""Decode a video once, from start to end. Frame i is the i-th frame that comes out."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import av
import av.format
import av.logging
import numpy as np
from av.container import InputContainer
from av.video import VideoStream
from av.video.reformatter import VideoReformatter

from tsda import limits
from tsda.errors import InputError
from tsda.media.damage import Tally
from tsda.media.feeds import Feed, LostFeedError
from tsda.media.frames import GLANCE_SIZE, USUAL_FPS, Damage, Decoded
from tsda.media.timing import GAP_SECONDS

COMPARED_EVERY = 10  # Frames.
PIPE_ADVICE = "A pipe needs a format such as MPEG-TS or Matroska: most MP4 files cannot pass one"

OnDamage = Callable[[Damage], object]


def with_decord(path: Path, on_damage: OnDamage) -> Iterator[Decoded]:
    """decord's pictures, read in sequence.

    It notices no damage, miscounts some files and garbles others, so PyAV decodes beside it.
    """
    import decord

    try:
        reader = None
        for index, frame in enumerate(decode_frames(path, on_damage=on_damage)):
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


def decode_frames(
    path: Path, skim: bool = False, on_damage: OnDamage = lambda damage: None
) -> Iterator[Decoded]:
    """A cut-off file raises after its last frame, and damage is told then, so read to the end.

    To `skim` is to decode the first frame alone, and to repeat it for each further packet.
    """
    if path.stat().st_size == 0:
        raise InputError("empty file")
    av.logging.set_level(av.logging.ERROR)  # Of some damage, FFmpeg tells only its log.
    av.logging.set_skip_repeated(False)
    try:
        # Given the open file, FFmpeg takes no name for a URL or a pattern. It may open no other.
        options = {"protocol_whitelist": "none"}
        with (
            av.logging.Capture() as complaints,
            path.open("rb") as file,
            av.open(file, "r", options=options) as container,
        ):
            stream = _video_stream(container)
            tally = Tally(container, stream)
            for decoded in _decode(container, stream, tally, skim):
                tally.complained |= bool(complaints)
                complaints.clear()
                yield decoded
            if any(damage := tally.conclude(path)):
                on_damage(damage)
    except av.FFmpegError as error:
        raise InputError(f"unreadable: {error.strerror}") from None


def decode_feed(feed: Feed) -> Iterator[Decoded]:
    """It raises when a feed that has no end of its own stops. No message holds the address."""
    has_end, options = not feed.may_return, feed.options()
    try:
        with av.open(feed.address, "r", feed.format, options, timeout=feed.timeout) as opened:
            is_file = bool(opened.duration) or (opened.size or 0) > 0
            has_end |= is_file
            stream = _video_stream(opened)
            tally = Tally(opened, stream)
            yield from _decode(opened, stream, tally, skim=False)
            if is_file:
                tally.check_length()
    except (av.FFmpegError, InputError) as error:
        why = "no answer" if isinstance(error, av.ExitError) else getattr(error, "strerror", error)
        advice = "" if feed.may_return else f". {PIPE_ADVICE}"
        raise (InputError if has_end else LostFeedError)(f"{why}{advice}") from None
    if not has_end:
        raise LostFeedError("the stream has stopped")


def _video_stream(container: InputContainer) -> VideoStream:
    stream = container.streams.best("video")
    if not isinstance(stream, VideoStream):
        raise InputError("no video stream")
    if (codec := stream.codec_context) is None:
        raise InputError("unreadable: no decoder for its codec")
    pixels = f"the pixels of {codec.width}x{codec.height}"
    limits.check(codec.width * codec.height, limits.VIDEO_PIXELS, pixels)
    codec.options["max_pixels"] = str(limits.VIDEO_PIXELS)  # Frames may grow later.
    codec.thread_count = 1  # Videos are decoded side by side.
    return stream


def _decode(
    container: InputContainer, stream: VideoStream, tally: Tally, skim: bool
) -> Iterator[Decoded]:
    to_rgb, to_grey = VideoReformatter(), VideoReformatter()
    interval = 1 / float(stream.guessed_rate or USUAL_FPS)
    seconds, stamp, first = -interval, None, None
    is_raw = container.format.flags & av.format.Flags.no_timestamps.value
    has_times = not is_raw or bool(stream.codec_context.framerate)
    has_times &= container.format.name not in ("mjpeg", "jpeg_pipe")  # FFmpeg makes up a rate.
    # With B-frames, stamps are out of order in AVI, and in what was wrapped from a raw stream.
    is_shuffled = container.format.name == "avi" or skim
    glance: Callable[[], np.ndarray] | None = None
    promised, bytes_read = len(stream.index_entries), 0
    for packet in container.demux():
        bytes_read += packet.size
        tally.add_packet(packet)
        if packet.stream_index != stream.index:
            continue
        if skim and first and packet.size:  # The last, empty packet drains the decoder.
            frames = [] if packet.is_discard else [first]
        else:
            frames = _frames_in(packet, stream, tally)
        for frame in frames:
            first = first or frame
            if not is_shuffled and frame.time is not None and stamp is not None:
                is_shuffled = 0 < stamp - frame.time < GAP_SECONDS
                stamp = None if is_shuffled else stamp
            now = _decoding_time(packet) if is_shuffled else frame.time
            wait = interval if now is None or stamp is None or now <= stamp else now - stamp
            seconds, stamp = seconds + wait, now
            tally.add_frame(frame, wait)
            if not skim:
                glance = partial(_glance, frame, to_grey)
            elif glance is None:  # Every frame is the first.
                glance = cache(partial(_glance, frame, to_grey))
            convert = partial(_as_displayed, frame, to_rgb)
            yield Decoded(seconds if has_times else None, convert, glance, bytes_read, promised)
            bytes_read = 0


def _frames_in(packet: av.Packet, stream: VideoStream, tally: Tally) -> list[av.VideoFrame]:
    """A damaged packet costs its own frame, as it does in a player."""
    try:
        return stream.decode(packet)
    except av.FFmpegError as error:
        if isinstance(error, MemoryError):
            raise
        tally.refused += 1
        return []


def _decoding_time(packet: av.Packet) -> float | None:
    return float(packet.dts * packet.time_base) if packet.dts is not None else None


def _glance(frame: av.VideoFrame, to_grey: VideoReformatter) -> np.ndarray:
    small = to_grey.reformat(frame, *GLANCE_SIZE, "gray", interpolation="FAST_BILINEAR", threads=1)
    return small.to_ndarray()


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
