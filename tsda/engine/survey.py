"""Look at a sample of both domains through the finished model, for the verdict and the report."""

import base64
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tsda.config import Config
from tsda.engine.inference import Scorer
from tsda.engine.job import Job
from tsda.engine.outcome import Outcome, untrained
from tsda.evaluation.evidence import agreement, class_shares, domain_gap, has_collapsed
from tsda.evaluation.findings import Agreement, Example, Findings, Sample
from tsda.evaluation.predictions import describe
from tsda.flow.drawing import frame_with_flow
from tsda.media.clip import Clip
from tsda.media.resizing import resize, stored_size
from tsda.models.model_file import Card, Model

SOURCE_CLIPS = 150
TARGET_CLIPS = {"networks": 200, "probes alone": 3000}  # The probes' features are in the cache.
MAPPED_CLIPS = 300  # Of the target.
EXAMPLES = 8


def survey(job: Job, outcome: Outcome) -> Findings:
    """The clips are in the order of their digests, so the first ones are a fair sample."""
    cfg, data, model = job.config, job.data, outcome.model
    method = cfg.method["type"] if isinstance(cfg, Config) else "quick"
    findings = Findings(
        method="adapt" if outcome.candidates and job.streams else method,
        classes=data.classes,
        source_clips=len(data.source),
        target_clips=len(job.surveyed),
        source_shares=(np.bincount(data.labels, minlength=len(data.classes)) / len(data.labels)),
        **(outcome.choice._asdict() if outcome.choice else {}),
    )
    if not job.surveyed:
        return findings
    source, labels = data.source[:SOURCE_CLIPS], data.labels[:SOURCE_CLIPS]
    target = job.surveyed[: TARGET_CLIPS["networks" if model.networks else "probes alone"]]
    snippets = cfg.inputs.snippets if isinstance(cfg, Config) else 1
    protocol = cfg.test.model_copy(update={"snippets": snippets, "crops": 1})

    def look(model: Model, clips: list[Clip]) -> tuple[dict[str, Tensor], Tensor]:
        logits, features = Scorer(model, protocol, job.runtime, cached=True).look(clips)
        joined = torch.cat([functional.normalize(torch.from_numpy(own)) for own in features], 1)
        return {name: torch.from_numpy(rows) for name, rows in logits.items()}, joined

    baseline = outcome.candidates.get("source_only")
    first, before = look(baseline or untrained(job), source + target)
    logits, after = look(model, target)
    n = len(source)
    # A recipe's model is centred on the target, so the source stays as its own model sees it.
    after = torch.cat([before[:n] if baseline else look(model, source)[1], after])
    fused, first = logits["fused"], {name: rows[n:] for name, rows in first.items()}
    sample = Sample(
        clips=len(target),
        gap=domain_gap(before[:n], torch.tensor(labels), before[n:]),
        shares=class_shares(fused).tolist(),
        collapsed=has_collapsed(fused),
        agreement=_of_streams(logits),
        source_only_agreement=_of_streams(first) if baseline else None,
        source_only_shares=class_shares(first["fused"]).tolist() if baseline else None,
        changed=1 - agreement(first["fused"], fused).alike if baseline else None,
        mapped_classes=labels + fused.argmax(1)[:MAPPED_CLIPS].tolist(),
        mapped_sources=n,
        maps=[_mapped(points[: n + MAPPED_CLIPS]) for points in (before, after)],
        examples=_examples(target, logits, model.card),
    )
    return findings.model_copy(update={"sample": sample})


def _of_streams(logits: dict[str, Tensor]) -> Agreement | None:
    return agreement(logits["rgb"], logits["flow"]) if len(logits) > 2 else None


def _mapped(points: Tensor) -> list[list[float]]:
    from sklearn.manifold import TSNE  # A second to import.

    tsne = TSNE(perplexity=min(30, len(points) / 4), init="random", max_iter=500, random_state=0)
    return tsne.fit_transform(points.numpy()).astype(float).round(2).tolist()


def _examples(clips: list[Clip], logits: dict[str, Tensor], card: Card) -> dict[str, list[Example]]:
    rows = ({name: own[n].numpy() for name, own in logits.items()} for n in range(len(clips)))
    predictions = [describe(Path(), None, row, card.classes, card.test.fusion) for row in rows]
    ranked = sorted(zip(clips, predictions, strict=True), key=lambda pair: pair[1].confidence)
    torn = [
        pair for pair in ranked[EXAMPLES:] if len({g.label for g in pair[1].streams.values()}) > 1
    ]
    torn.sort(key=lambda pair: -min(guess.confidence for guess in pair[1].streams.values()))
    surest = {prediction.label: (clip, prediction) for clip, prediction in ranked}
    groups = {
        "least sure": ranked,
        "streams disagree": torn,
        "surest": sorted(surest.values(), key=lambda pair: -pair[1].confidence),
    }
    return {
        name: [
            Example(row=prediction.as_row() | {"path": _named(clip)}, jpeg=_thumbnail(clip))
            for clip, prediction in pairs[:EXAMPLES]
        ]
        for name, pairs in groups.items()
    }


def _named(clip: Clip) -> str:
    """As the user knows it, and as text: a file's name need not be UTF-8."""
    return str(getattr(clip, "video", None) or clip.path).encode(errors="replace").decode()


def _thumbnail(clip: Clip) -> str:
    """The middle frame, beside the mean of the flow around it."""
    middle = max(clip.count("flow"), clip.count("rgb") - 1) // 2
    picture = frame_with_flow(clip, middle, range(max(middle - 3, 0), middle + 1))
    picture = resize(picture, stored_size(picture.shape[1], picture.shape[0], 104))
    return base64.b64encode(cv2.imencode(".jpg", picture[..., ::-1])[1].tobytes()).decode()
