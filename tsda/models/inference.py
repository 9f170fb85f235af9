"""Run a network over clips without augmentation: for selection, testing and prediction."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from tsda.console import progress_bar
from tsda.datasets.snippets import SnippetReader
from tsda.datasets.transforms import STRIDE, evaluation_views
from tsda.media.clip import Clip
from tsda.models.backbones import trial_run
from tsda.models.tsn import TSN, Output
from tsda.runtime import Runtime

PIXELS_PER_PASS = {"cpu": 8 * 224**2, "cuda": 256 * 224**2}


@torch.no_grad()
def score_clips(
    network: TSN,
    read_out: Callable[[Output], dict[str, Tensor]],
    clips: Sequence[Clip],
    reader: SnippetReader,
    crops: int | str,
    runtime: Runtime,
) -> dict[str, Tensor]:
    """Each value of `read_out`, with a row per clip: its mean over the views. Call in eval mode."""
    limit = PIXELS_PER_PASS[runtime.device.type]
    sums: list[dict[str, np.ndarray]] = [{} for _ in clips]
    batch: list[Tensor] = []
    owners: list[tuple[int, float]] = []  # The clip of each view, and the view's share in it.

    def flush() -> None:
        with runtime.autocast():
            values = read_out(network(torch.stack(batch), limit))
        for name, rows in values.items():
            for (clip, share), row in zip(owners, rows.cpu().numpy(), strict=True):
                sums[clip][name] = sums[clip].get(name, 0) + share * row
        batch.clear()
        owners.clear()

    with progress_bar(f"Scoring {reader.modality}", len(clips)) as advance:
        for clip, snippets in enumerate(runtime.loader.map(reader.whole, clips)):
            on_device = snippets.to(runtime.device, non_blocking=True)
            views = list(evaluation_views(on_device, reader.modality, reader.crop, crops))
            for view in views:
                if batch and (batch[0].shape != view.shape or _pixels([*batch, view]) > limit):
                    flush()
                batch.append(view)
                owners.append((clip, 1 / len(views)))
            advance(1)
        flush()
    return {name: torch.from_numpy(np.stack([own[name] for own in sums])) for name in sums[0]}


def _pixels(views: list[Tensor]) -> int:
    return len(views) * views[0][:, 0].numel()


def require_any_size(network: TSN, crop: int) -> None:
    shape = network.planes, crop, crop + STRIDE
    trial_run(network.backbone, shape, 'with test.crops="whole", this backbone')
