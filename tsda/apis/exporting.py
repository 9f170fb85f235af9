"""A model as one ONNX graph, from a clip's sampled bytes to the fused probabilities."""

import json
import logging
import warnings
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tsda.apis.options import PathLike
from tsda.console import log
from tsda.datasets.snippets import SnippetReader
from tsda.errors import InputError
from tsda.files import write_bytes, write_text
from tsda.models.card import Card
from tsda.models.model import Model
from tsda.models.model_file import load_model, model_in
from tsda.outputs import is_graph, is_graph_description, remember, require_replaceable

TOLERANCE = 1e-3  # Of a probability.
NOISE_SEED = 0

STEPS = {
    "frames": "Decode every frame as upright RGB, and scale it to extraction.size: a short side, "
    "or width and height, or 0 for unchanged. An image is one frame, at its own size.",
    "time": "Without extraction.fps, take the frames as they come; they should come at about "
    "`fps`, where that is given. With it, leave out frames that repeat the one before, and take as "
    "frame i the one nearest to i / extraction.fps seconds. Field i is then between the two frames "
    "nearest to 1 / extraction.fps seconds apart around (i + 0.5) / "
    "extraction.fps, divided by extraction.fps times the seconds between them.",
    "flow": "A field is tsda.flow.tvl1 between two grey frames, with extraction.preset: without "
    "extraction.fps, field i is from frame i to i + 1. With extraction.flow_size, first scale "
    "the grey frames to that short side. With extraction.brighten, then raise each, from 0 to 1, "
    "to the power log(0.4) / log(its mean), where that mean is under 0.4. Store "
    "each value v as round(127.5 * (1 + v / extraction.bound)), within 0 to 255.",
    "storage": "tsda passes a video's frames and each plane of flow through JPEG at quality 95.",
    "sampling": "Of n frames or fields, snippet k starts at floor(max(n - length + 1, 0)"
    " * (2k + 1) / (2 * snippets)) and takes `length` of them; past the end, the last one repeats.",
    "inputs": "Scale each image to short_side, keeping its aspect. Channels are R, G, B,"
    " or x, y, x, y and so on. Crops, normalisation and fusion are inside the graph.",
}


class Graph(nn.Module):
    """The model for one clip, with an input for each member."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model, self.parts = model, nn.ModuleList(model.modules.values())

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        members = list(zip(self.model.members, inputs, strict=True))
        features = [member.features_of_one(x) for member, x in members]
        if self.model.glance:
            frames = next(x for member, x in members if member.reader.modality == "rgb")
            features.append(self.model.glance([frames]))
        logits, unknown = self.model.logits(features), self.model.unknown(features)
        probabilities = self.model.log_probabilities(logits)["fused"].exp()
        fused = logits.pop("fused")
        outputs = [probabilities, fused, *logits.values()]
        outputs += [] if unknown is None else [unknown.sigmoid()]
        return tuple(own[0] for own in outputs)


def export(model: PathLike, out: PathLike | None = None) -> Path:
    """Returns the path of the ONNX file. The description has the same name, ending in .json."""
    model = model_in(Path(model))
    out = Path(out or model.with_suffix(".onnx"))
    if out.suffix.lower() != ".onnx":
        raise InputError(f"--out: expected a name that ends in .onnx, got {out}")
    if not all(map(find_spec, ("onnxscript", "onnxruntime"))):
        raise InputError("export needs two more packages: pip install onnxscript onnxruntime")
    described = out.with_suffix(".json")
    require_replaceable(out, is_graph, "--out")
    require_replaceable(described, is_graph_description, "--out")
    loaded = load_model(model)
    card, graph = loaded.card, Graph(loaded)
    inputs = {name: own.reader for name, own in zip(card.members, loaded.members, strict=True)}
    outputs = ["probabilities", "fused_logits", *(f"{name}_logits" for name in loaded.weights)]
    outputs += ["unknown"] if card.screen else []
    content = _converted(graph.eval().requires_grad_(False), inputs, outputs)
    error = _largest_error(graph, content, inputs)
    if not error <= TOLERANCE:
        raise InputError(f"the exported graph differs from the model by {error:.2g}; not written")
    write_bytes(out, content)
    remember(out)
    description = _description(card, inputs, outputs)
    write_text(described, json.dumps(description, indent=1) + "\n")
    remember(described)
    log.info(f"Wrote {out} and {described}; onnxruntime is within {error:.1g}")
    return out


def _noise(reader: SnippetReader, height: float, width: float) -> Tensor:
    shape = reader.snippets, reader.planes, *(round(reader.short_side * n) for n in (height, width))
    return torch.from_numpy(
        np.random.default_rng(NOISE_SEED).integers(256, size=shape, dtype=np.uint8)
    )


def _median(x: Any, dim: int, keepdim: bool = False) -> tuple[Any, Any]:
    """ONNX has none. It is the largest of the smaller half."""
    op = import_module("onnxscript").opset18
    count = op.Shape(x, start=dim, end=dim + 1)
    values, indices = op.TopK(x, op.Sub(count, op.Div(count, [2])), axis=dim, largest=0)
    return op.Gather(values, -1, axis=dim), op.Gather(indices, -1, axis=dim)


def _converted(graph: Graph, inputs: dict[str, SnippetReader], outputs: list[str]) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    free = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
    try:
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(
                graph,
                tuple(_noise(reader, 1.3, 1.7) for reader in inputs.values()),
                input_names=list(inputs),
                output_names=outputs,
                dynamic_shapes=((free,) * len(inputs),),
                custom_translation_table={torch.ops.aten.median.dim: _median},
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise InputError(f"this model cannot be exported: {error.__cause__ or error}") from None
    return program.model_proto.SerializeToString()


def _largest_error(graph: Graph, content: bytes, inputs: dict[str, SnippetReader]) -> float:
    """On a wide clip and a tall one."""
    import onnxruntime

    session, errors = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"]), []
    for aspect in ((1, 4 / 3), (16 / 9, 1)):
        tensors = {name: _noise(reader, *aspect) for name, reader in inputs.items()}
        theirs, ours = (
            session.run(None, {k: v.numpy() for k, v in tensors.items()}),
            graph(*tensors.values()),
        )
        for output, one, other in zip(session.get_outputs(), theirs, ours, strict=True):
            if not output.name.endswith("_logits"):
                errors.append(np.abs(one - other.numpy()).max())
    return float(np.max(errors))


def _description(
    card: Card, inputs: dict[str, SnippetReader], outputs: list[str]
) -> dict[str, Any]:
    return {
        "format": 1,
        "classes": card.classes,
        "extraction": card.extraction and card.extraction.model_dump(),
        "fps": card.rates and card.rates.fps,
        "inputs": {
            name: {
                "of": reader.modality,
                "type": "uint8",
                "shape": [reader.snippets, reader.planes, "height", "width"],
                "snippets": reader.snippets,
                "length": reader.length,
                "short_side": reader.short_side,
            }
            for name, reader in inputs.items()
        },
        "outputs": outputs,
        "preprocessing": {
            k: v for k, v in STEPS.items() if card.extraction or k not in ("time", "flow")
        },
    }
