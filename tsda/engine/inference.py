"""Run a network over clips without augmentation: for selection, testing and prediction."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from tsda.config import InputConfig, TestingConfig
from tsda.console import progress_bar
from tsda.datasets.snippets import SnippetReader
from tsda.datasets.transforms import STRIDE, evaluation_views
from tsda.engine.runtime import Runtime
from tsda.errors import InputError
from tsda.evaluation.metrics import fuse
from tsda.media.clip import Clip
from tsda.models.backbones import probe
from tsda.models.folding import folded
from tsda.models.tsn import TSN, Output

PIXELS_PER_PASS = {"cpu": 8 * 224**2, "cuda": 256 * 224**2}

Scores = dict[str, np.ndarray]


@torch.no_grad()
def score_clips(
    network: TSN,
    read_out: Callable[[Output], dict[str, Tensor]],
    clips: Sequence[Clip],
    reader: SnippetReader,
    crops: int | str,
    runtime: Runtime,
) -> list[Scores]:
    """For each clip, each value of `read_out` as its mean over the views. Call in eval mode."""
    limit = PIXELS_PER_PASS[runtime.device.type]
    sums: list[Scores] = [{} for _ in clips]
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
    return sums


def _pixels(views: list[Tensor]) -> int:
    return len(views) * views[0][:, 0].numel()


def require_any_size(network: TSN, crop: int) -> None:
    shape = network.planes, crop, crop + STRIDE
    probe(network.backbone, shape, 'with test.crops="whole", this backbone')


class Scorer:
    """A model's networks, made ready to give the logits of each stream and of all fused."""

    def __init__(
        self,
        networks: Iterable[TSN],
        inputs: InputConfig,
        protocol: TestingConfig,
        runtime: Runtime,
    ) -> None:
        self.protocol, self.runtime = protocol, runtime
        self.networks: list[TSN] = []
        self.readers: list[SnippetReader] = []
        for network in networks:
            name, sizes = network.modality, (protocol.snippets, inputs.crop, inputs.short_side)
            if name not in protocol.fusion:
                raise InputError(f"test.fusion has no weight for the model's {name} stream")
            if protocol.crops == "whole":
                require_any_size(network, inputs.crop)
            self.networks.append(folded(network.to(runtime.device), inputs.crop))
            self.readers.append(SnippetReader(name, network.length, *sizes))

    def __call__(self, clips: Sequence[Clip]) -> list[Scores]:
        results: list[Scores] = [{} for _ in clips]
        for network, reader in zip(self.networks, self.readers, strict=True):
            scores = score_clips(
                network,
                lambda output: {"logits": output.logits},
                clips,
                reader,
                self.protocol.crops,
                self.runtime,
            )
            for result, own in zip(results, scores, strict=True):
                result[reader.modality] = own["logits"]
        for clip, result in zip(clips, results, strict=True):
            result["fused"] = fuse(result, self.protocol.fusion)
            if not np.isfinite(result["fused"]).all():
                raise InputError(f"the model's scores for {clip.path} are not finite")
        return results


def stacked(scores: Sequence[Scores]) -> Scores:
    """A row per clip."""
    return {name: np.stack([own[name] for own in scores]) for name in scores[0]}
