"""Run a network over clips without augmentation, for selection and for testing."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor

from tsda.console import progress_bar
from tsda.datasets.snippets import SnippetReader, load_ahead
from tsda.datasets.transforms import evaluation_crops
from tsda.engine.runtime import Runtime
from tsda.media.clip import Clip
from tsda.models.tsn import TSN, Output

PIXELS_PER_PASS = {"cpu": 12 * 224**2, "cuda": 256 * 224**2}


@torch.no_grad()
def score_clips(
    network: TSN,
    read_out: Callable[[Output], dict[str, Tensor]],
    clips: Sequence[Clip],
    reader: SnippetReader,
    crops: int,
    runtime: Runtime,
) -> dict[str, Tensor]:
    """Each value of `read_out`, one row per clip, averaged over its crops. Call in eval mode."""

    def views() -> Iterator[Tensor]:
        for snippets in load_ahead(reader.whole, clips, runtime.workers):
            on_device = snippets.to(runtime.device)
            yield from evaluation_crops(on_device, reader.modality, reader.crop, crops)

    per_pass = max(1, PIXELS_PER_PASS[runtime.device.type] // (reader.snippets * reader.crop**2))
    parts, remaining = [], views()
    with progress_bar(f"Scoring {reader.modality}", len(clips) * crops) as advance:
        while batch := list(islice(remaining, per_pass)):
            with runtime.autocast():
                parts.append(read_out(network(torch.stack(batch))))
            advance(len(batch))
    joined = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    return {name: rows.unflatten(0, (-1, crops)).mean(1).cpu() for name, rows in joined.items()}
