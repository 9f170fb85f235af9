"""How much of a TS-SPCAN epoch, scoring included, is the networks' own bare passes.

It also compares the tuned test path with the plain one in fp32, on the networks that it trained.
"""

import argparse
import json
import time
from pathlib import Path

import torch
from timing import epoch_seconds, prepared, shipped_config
from torch import Tensor, nn

from tsda.datasets.snippets import SnippetReader
from tsda.datasets.transforms import evaluation_views
from tsda.engine.loop import Loop
from tsda.models.fusion import fuse
from tsda.models.model import Scorer
from tsda.models.tsn import TSN
from tsda.runtime import Runtime

Pass = tuple[nn.Module, torch.Size, bool]  # A backbone, its input's shape, and whether it trains.


def bare_seconds(passes: list[Pass], runtime: Runtime) -> float:
    """The same passes, on inputs that lie ready, without heads, losses or an optimiser."""
    inputs = {
        shape: torch.randn(shape, device=runtime.device).to(memory_format=torch.channels_last)
        for _, shape, _ in passes
    }
    start = time.perf_counter()
    for backbone, shape, trains in passes:
        with torch.set_grad_enabled(trains), runtime.autocast():
            total = backbone(inputs[shape])[-1].sum()
        if trains:
            total.backward()
            backbone.zero_grad()
    total.item()  # Waits for a GPU.
    return time.perf_counter() - start


@torch.no_grad()
def plain_logits(network: TSN, reader: SnippetReader, loop: Loop) -> Tensor:
    rows = []
    for clip in loop.data.target:
        snippets = reader.whole(clip).to(network.mean.device)
        views = evaluation_views(snippets, reader.modality, reader.crop, loop.config.test.crops)
        rows.append(torch.cat([network.eval()(view[None]).logits for view in views]).mean(0))
    return torch.stack(rows).cpu()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--config", default="ts_spcan_small", help="a name in configs/")
    args = parser.parse_args()
    data = {"source": str(args.source), "target": str(args.target)}
    trainer, loop = prepared(shipped_config(args.config, epochs=2, stage1=0.5, **data))
    runtime, passes = trainer.runtime, list[Pass]()

    def note(backbone: nn.Module, inputs: tuple[Tensor]) -> None:
        if inputs[0].shape[0] > 1:  # Not the trial passes with which BN is folded.
            passes.append((backbone, inputs[0].shape, torch.is_grad_enabled()))

    for stream in loop.streams:
        stream.replayer = None  # A replayed pass calls no hook.
    epoch_seconds(loop, 1)
    hooks = [stream.network.backbone.register_forward_pre_hook(note) for stream in loop.streams]
    seconds, made = epoch_seconds(loop, 2), list(passes)
    for hook in hooks:
        hook.remove()
    model = trainer.result(loop.data).model
    tuned = model.logits(Scorer(model, runtime).features(loop.data.target))["fused"]
    own = {m.name: plain_logits(model.modules[m.name], m.reader, loop) for m in model.members}
    plain = fuse(own, model.weights)
    for network in model.modules.values():
        network.train()
    bare = bare_seconds(made, runtime)
    result = {"epoch_seconds": seconds, "bare_seconds": bare, "share": bare / seconds}
    result["same_label"] = float((tuned.argmax(1) == plain.argmax(1)).float().mean())
    result["largest_logit_gap"] = float((tuned - plain).abs().max())
    print(f"{len(loop.data.source)} source and {len(loop.data.target)} target clips on {runtime}")
    print(json.dumps(result))


if __name__ == "__main__":
    main()
