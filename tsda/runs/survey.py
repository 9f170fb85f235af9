"""Look at a sample of both domains through the finished model, for the verdict and the report."""

import base64
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tsda.datasets.clips import TrainingData
from tsda.datasets.entry import named
from tsda.datasets.sites import Site
from tsda.evaluation.agreement import Agreement
from tsda.evaluation.evidence import agreement, class_shares, domain_gap, has_collapsed
from tsda.evaluation.predictions import describe
from tsda.flow.drawing import frame_with_flow
from tsda.media.clip import Clip
from tsda.media.resizing import resize, stored_size
from tsda.models.fusion import fuse_by_modality
from tsda.models.model import Logits, Model, Scorer
from tsda.recipes.guard import Grounds
from tsda.runs.findings import Example, Findings, Sample, SiteFindings, as_text
from tsda.trainers import Result, Trainer

SOURCE_CLIPS = 150
MAPPED_CLIPS = 300  # Of the target.
EXAMPLES = 8
THUMBNAIL_SIDE = 104
MAP_SEED = 0


def survey(trainer: Trainer, data: TrainingData, result: Result) -> Findings:
    """The clips are in the order of their digests, so the first ones are a fair sample."""
    target = data.target or data.only_surveyed
    return Findings(
        method=trainer.title,
        classes=data.classes,
        source_clips=len(data.source),
        target_clips=len(target),
        is_recorded=bool(trainer.config.recordings),
        source_shares=(np.bincount(data.labels, minlength=len(data.classes)) / len(data.labels)),
        sample=_sample(trainer, data, target[: trainer.survey_clips], result) if target else None,
        sites=[
            _of_site(trainer, result, *own) for own in zip(data.sites, result.grounds, strict=False)
        ],
    )


def _of_site(trainer: Trainer, result: Result, site: Site, grounds: Grounds) -> SiteFindings:
    model, aligned = result.model, result.candidates["aligned"]
    clips = site.clips[: trainer.survey_clips]
    features = Scorer(model, trainer.runtime, cached=True).features(clips)
    logits, odds = model.logits(features), model.unknown(features)
    assert odds is not None
    fused = logits["fused"]
    return SiteFindings(
        name=as_text(site.name),
        clips=len(site.clips),
        **grounds._asdict(),
        unknown=float((odds > 0).float().mean()),
        counts=fused.argmax(1)[odds <= 0].bincount(minlength=fused.shape[1]).tolist(),
        confidence=float(model.confidence(logits).mean()),
        changed=1 - agreement(result.before.logits(features)["fused"], fused).alike,
        agreement=_of_modalities(aligned, aligned.logits(features)),
    )


def _sample(trainer: Trainer, data: TrainingData, target: list[Clip], result: Result) -> Sample:
    source, labels = data.source[:SOURCE_CLIPS], data.labels[:SOURCE_CLIPS]
    start, model = (own.under(trainer.survey_protocol) for own in (result.before, result.model))
    n, clips = len(source), source + target
    first = Scorer(start, trainer.runtime, cached=True).features(clips)
    before = _joined(start, first)
    if model.has_features_of(start):  # Only the target's centre has moved, so the source stays.
        last, after = first, torch.cat([before[:n], _joined(model, first)[n:]])
    else:
        last = Scorer(model, trainer.runtime, cached=True).features(clips)
        after = _joined(model, last)
    logits, plain = (
        model.logits([own[n:] for own in last]),
        start.logits([own[n:] for own in first]),
    )
    fused, is_source_only = logits["fused"], "source_only" in result.candidates
    unknown = model.unknown([own[n:] for own in last])
    known = slice(None) if unknown is None or unknown.min() > 0 else unknown <= 0
    return Sample(
        clips=len(target),
        gap=domain_gap(before[:n], torch.tensor(labels), before[n:]),
        shares=class_shares(fused[known]).tolist(),
        collapsed=has_collapsed(fused[known]),
        agreement=_of_modalities(model, logits),
        source_only_agreement=_of_modalities(start, plain) if is_source_only else None,
        source_only_shares=class_shares(plain["fused"][known]).tolist() if is_source_only else None,
        changed=1 - agreement(plain["fused"], fused).alike if is_source_only else None,
        mapped_classes=labels + fused.argmax(1)[:MAPPED_CLIPS].tolist(),
        mapped_sources=n,
        maps=[_mapped(points[: n + MAPPED_CLIPS]) for points in (before, after)],
        examples=_examples(target, logits, unknown, model),
    )


def _joined(model: Model, features: list[Tensor]) -> Tensor:
    pairs, sites = zip(model.members, features, strict=False), model.sites(features)
    return torch.cat([functional.normalize(m.as_classified(rows, sites)) for m, rows in pairs], 1)


def _of_modalities(model: Model, logits: Logits) -> Agreement | None:
    sides = fuse_by_modality(logits, model.weights, model.reads)
    return agreement(*sides) if len(sides) > 1 else None


def _mapped(points: Tensor) -> list[list[float]]:
    from sklearn.manifold import TSNE  # A second to import.

    tsne = TSNE(
        perplexity=min(30, len(points) / 4), init="random", max_iter=500, random_state=MAP_SEED
    )
    return tsne.fit_transform(points.numpy()).astype(float).round(2).tolist()


def _examples(
    clips: list[Clip], logits: Logits, unknown: Tensor | None, model: Model
) -> dict[str, list[Example]]:
    unnamed = [(Path(), None)] * len(clips)
    predictions = describe(unnamed, model.log_probabilities(logits), model.card.classes, unknown)
    by_confidence = sorted(
        zip(clips, predictions, strict=True), key=lambda pair: pair[1].confidence
    )
    ranked = [pair for pair in by_confidence if not pair[1].is_unknown]
    torn = [
        pair for pair in ranked[EXAMPLES:] if len({g.label for g in pair[1].streams.values()}) > 1
    ]
    torn.sort(key=lambda pair: -min(guess.confidence for guess in pair[1].streams.values()))
    surest = {prediction.label: (clip, prediction) for clip, prediction in ranked}
    groups = {
        "least sure": ranked,
        "streams disagree": torn,
        "surest": sorted(surest.values(), key=lambda pair: -pair[1].confidence),
        "called unknown": [pair for pair in reversed(by_confidence) if pair[1].is_unknown],
    }
    return {
        name: [
            Example(row=prediction.as_row() | {"path": _named(clip)}, jpeg=_thumbnail(clip))
            for clip, prediction in pairs[:EXAMPLES]
        ]
        for name, pairs in groups.items()
    }


def _named(clip: Clip) -> str:
    """As the user knows it."""
    return as_text(named(getattr(clip, "video", None) or clip.path, getattr(clip, "span", None)))


def _thumbnail(clip: Clip) -> str:
    """The middle frame, beside the mean of the flow around it."""
    middle = max(clip.count("flow"), clip.count("rgb") - 1) // 2
    picture = frame_with_flow(clip, middle, range(max(middle - 3, 0), middle + 1))
    picture = resize(picture, stored_size(picture.shape[1], picture.shape[0], THUMBNAIL_SIDE))
    return base64.b64encode(cv2.imencode(".jpg", picture[..., ::-1])[1].tobytes()).decode()
