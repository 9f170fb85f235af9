"""The most that tsda takes. Each is far above real use; docs/reliability.md states them."""

from tsda.errors import InputError

VIDEO_PIXELS = 8192 * 8192  # In a frame as it is decoded.
STORED_PIXELS = 4096 * 4096  # In a frame as it is stored, or as a network's crop is taken from it.
IMAGE_PIXELS = 170_000_000
IMAGE_ASPECT = 200  # The long side over the short.
CLIP_FRAMES = 500_000
STORED_FILE_BYTES = 64 * 2**20  # Of one image or record in a stored clip.
LIST_LINES = 2_000_000
LIST_BYTES = 512 * 2**20
STALL_SECONDS = 60  # That a decoder may take over one frame.


def check(value: int, limit: int, what: str) -> None:
    if value > limit:
        raise InputError(f"{what}: {value:,} is over the limit of {limit:,}")
