"""Run a network over clips without augmentation: for selection, testing and prediction."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor

from tsda.config import InputConfig, TestingConfig
from tsda.console import progress_bar
from tsda.datasets.snippets import SnippetReader
from tsda.datasets.transforms import STRIDE, evaluation_views
from tsda.engine.features import cached_features, encode
from tsda.engine.runtime import Runtime
from tsda.errors import InputError
from tsda.evaluation.metrics import fuse
from tsda.media.clip import Clip
from tsda.models.backbones import probe
from tsda.models.folding import folded
from tsda.models.model_file import Model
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
    """A model made ready to give the logits of each stream and of all fused.

    Where a stream has both a network and a probe, its logits are the mean of theirs.
    """

    def __init__(
        self, model: Model, protocol: TestingConfig, runtime: Runtime, cached: bool = False
    ) -> None:
        """`cached`: whether frozen features come from the user's cache, and go into it."""
        if missing := set(model.card.modalities) - protocol.fusion.keys():
            raise InputError(f"test.fusion has no weight for the model's {missing.pop()} stream")
        self.protocol, self.runtime, self.probes = protocol, runtime, model.probes
        self._encode = cached_features if cached else encode
        self.networks: dict[TSN, SnippetReader] = {}
        for name, network in model.networks.items():
            inputs = cast(InputConfig, model.card.inputs)
            if protocol.crops == "whole":
                require_any_size(network, inputs.crop)
            self.networks[folded(network.to(runtime.device), inputs.crop)] = SnippetReader(
                name, network.length, protocol.snippets, inputs.crop, inputs.short_side
            )
        self.readers = [*self.networks.values(), *(p.encoder.reader for p in self.probes.values())]

    def __call__(self, clips: Sequence[Clip]) -> list[Scores]:
        logits, _ = self.look(clips)
        return [{name: rows[n] for name, rows in logits.items()} for n in range(len(clips))]

    def look(self, clips: Sequence[Clip]) -> tuple[Scores, list[np.ndarray]]:
        """Logits with a row per clip; and the features of each probe, or else of each network."""
        parts: dict[str, list[np.ndarray]] = defaultdict(list)
        features = {}
        for network, reader in self.networks.items():
            own = stacked(
                score_clips(network, _read_out, clips, reader, self.protocol.crops, self.runtime)
            )
            parts[reader.modality].append(own["logits"])
            features[reader.modality] = own["features"]
        for name, frozen in self.probes.items():
            rows = torch.from_numpy(np.stack([*self._encode(frozen.encoder, self.runtime, clips)]))
            parts[name].append(frozen.head(rows).numpy())
            features[name] = frozen.head.centred(rows).numpy()
        logits = {name: np.mean(parts[name], axis=0) for name in sorted(parts, reverse=True)}
        logits["fused"] = fuse(logits, self.protocol.fusion)
        for clip, row in zip(clips, logits["fused"], strict=True):
            if not np.isfinite(row).all():
                raise InputError(f"the model's scores for {clip.path} are not finite")
        return logits, [features[name] for name in sorted(features)]


def _read_out(output: Output) -> dict[str, Tensor]:
    return {"logits": output.logits, "features": output.taps[-1].mean(1)}


def stacked(scores: Sequence[Scores]) -> Scores:
    """A row per clip."""
    return {name: np.stack([own[name] for own in scores]) for name in scores[0]}
