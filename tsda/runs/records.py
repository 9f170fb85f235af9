"""What each epoch of each stream came to, as a file and as TensorBoard's scalars."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tsda.files import write_text
from tsda.runs.curves import RECORDS_NAME, curves

Records = list[dict[str, Any]]


@contextmanager
def record_writer(folder: Path, tensorboard: bool) -> Iterator[Callable[[Records], None]]:
    """Yields a function that takes all the records so far."""

    def to_file(records: Records) -> None:
        write_text(folder / RECORDS_NAME, "".join(json.dumps(record) + "\n" for record in records))

    if not tensorboard:
        yield to_file
        return
    from torch.utils.tensorboard import SummaryWriter

    for earlier in (folder / "tensorboard").glob("events.out.tfevents.*"):
        earlier.unlink()
    written: set[tuple[str, int]] = set()

    def to_both(records: Records) -> None:
        to_file(records)
        for group, lines in curves(records).items():
            for name, points in lines.items():
                for epoch, value in points.items():
                    if (f"{group}/{name}", epoch) not in written:
                        written.add((f"{group}/{name}", epoch))
                        board.add_scalar(f"{group}/{name}", value, epoch)
        board.flush()

    with SummaryWriter(folder / "tensorboard", purge_step=0) as board:
        yield to_both
