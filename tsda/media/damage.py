"""Tell a video that is cut off from a whole one, and count what is lost inside it."""

import struct
from collections import Counter
from pathlib import Path

import av
from av.container import InputContainer
from av.video import VideoStream

from tsda.errors import InputError
from tsda.media.frames import Damage
from tsda.media.timing import GAP_SECONDS

ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")  # The GUID of that object.
FEW = 0.1  # A stream that lacks a larger share of its frames may simply vary its rate.


class Tally:
    """Of the packets and frames of one video, as they are read."""

    def __init__(self, container: InputContainer, stream: VideoStream) -> None:
        self._container, self._stream = container, stream
        self._kind = container.format.name.split(",")[0]
        self._ends = {stream.index: 0.0}  # Of each stream, in seconds.
        self._waits: Counter[float] = Counter()  # Between frames.
        self._packets = self._discarded = self._patched = 0
        self.refused = 0  # Packets, by the decoder.
        self.complained = False  # Whether FFmpeg has met anything wrong.

    def add_packet(self, packet: av.Packet) -> None:
        index, time = packet.stream_index, packet.dts if packet.pts is None else packet.pts
        if time is not None and packet.time_base:
            end = float((time + (packet.duration or 0)) * packet.time_base)
            self._ends[index] = max(self._ends.get(index, 0.0), end)
        if index == self._stream.index and packet.size:
            self._packets += 1
            self._discarded += packet.is_discard
            self.complained |= packet.is_corrupt

    def add_frame(self, frame: av.VideoFrame, wait: float) -> None:
        self._patched += frame.is_corrupt
        self._waits[max(round(wait, 3), 0.001)] += 1

    def conclude(self, path: Path) -> Damage:
        """It raises if too much is lost."""
        self.check_length()
        if self._kind == "asf":
            _check_asf_size(path)
        frames = self._waits.total()
        if self.refused > frames:
            raise InputError(f"unreadable: only {frames} of {frames + self.refused} frames decode")
        undecoded = self._packets - self._discarded - frames  # All that need a lost key frame.
        if not (self.complained or self.refused) or undecoded >= frames:  # A packet for each field.
            undecoded = 0
        return Damage(max(self.refused, undecoded, self._missing()), self._patched)

    def _missing(self) -> int:
        """Frames that the time stamps leave room for. In MPEG-TS there may be no other sign."""
        if self._kind == "mov" or not self._waits:  # Its index finds every packet.
            return 0
        ((usual, _),) = self._waits.most_common(1)
        longest = float("inf") if self._kind == "matroska" else GAP_SECONDS  # It loses clusters.
        waits = (wait for wait in self._waits.elements() if usual < wait <= longest)
        missing = sum(round(wait / usual) - 1 for wait in waits)
        is_plausible = self._kind == "mpegts" and missing <= FEW * self._waits.total()
        return missing if self.complained or is_plausible else 0

    def check_length(self) -> None:
        """Headers often overcount frames; a file is cut off only if its times stop early too."""
        stream, duration = self._stream, self._container.duration
        rate = float(stream.average_rate) if stream.average_rate else 0
        if stream.frames and rate:
            reached = self._ends[stream.index] * rate
            # An MP4's index leaves out what its edit list trims; its frame count does not.
            frames = len(stream.index_entries) if self._kind == "mov" else stream.frames
            if max(self._packets, reached) < frames - 2:
                raise InputError(f"truncated: holds {self._packets} of {frames} frames")
        elif self._kind in ("matroska", "flv", "mxf") and duration:
            reached, promised = max(self._ends.values()), duration / av.time_base
            if reached < promised - max(0.5, 2 / (rate or 1)):
                raise InputError(f"truncated: ends at {reached:.1f} of {promised:.1f} seconds")


def _check_asf_size(path: Path) -> None:
    """FFmpeg discards the stated length of a WMV file that is cut off, so look at its header."""
    with path.open("rb") as file:
        properties = file.read(2**16).partition(ASF_PROPERTIES)[2]
    if len(properties) >= 76:
        promised, flags = struct.unpack_from("<24xQ40xI", properties)
        if not flags & 1 and path.stat().st_size < promised:  # A broadcast states no size.
            raise InputError(f"truncated: holds {path.stat().st_size} of {promised} bytes")
