"""Clips that resemble each other for a reason other than their class: one scene, or one clip."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

SAME_SCENE = 0.75  # The least correlation of two thumbnails.
MOST_NEIGHBOURS = 12  # Before a fixed camera all clips share a scene, and some must be left.
MOST_SHARE = 0.25  # Of all the clips, for the same reason.
OTHER_CLIP, SAME_CLIP = 0.75, 0.95  # The cosine of two clips' features.
AT_ONCE = 256  # Clips, so that no matrix of all pairs is held.


class Scenes(NamedTuple):
    """Each has the shape (clips, neighbours). A clip is its own first neighbour."""

    neighbours: Tensor
    shared: Tensor  # Whether that neighbour does share the clip's scene.

    @classmethod
    def none(cls, clips: int) -> "Scenes":
        return cls(torch.arange(clips)[:, None], torch.ones(clips, 1, dtype=torch.bool))


def find_scenes(thumbnails: Tensor) -> Scenes:
    """From a row of grey pixels for each clip."""
    rows = functional.normalize(thumbnails - thumbnails.mean(1, keepdim=True))
    count = max(1, min(MOST_NEIGHBOURS, int(MOST_SHARE * len(rows))))
    neighbours, shared = [], []
    for own in torch.arange(len(rows)).split(AT_ONCE):
        likeness = (rows[own] @ rows.T).scatter_(1, own[:, None], torch.inf)
        nearest = likeness.topk(count)
        neighbours.append(nearest.indices)
        shared.append(nearest.values > SAME_SCENE)
    found = Scenes(torch.cat(neighbours), torch.cat(shared))
    needed = int(found.shared.sum(1).max())
    return Scenes(found.neighbours[:, :needed], found.shared[:, :needed])


def copy_weights(scenes: Scenes, features: Iterable[Tensor]) -> Tensor:
    """What each clip counts for, so that a clip and its near copies count as one."""
    cosines = []
    for rows in features:
        rows = functional.normalize(rows - rows.mean(0))
        cosines.append(torch.stack([(rows * rows[own]).sum(1) for own in scenes.neighbours.T], 1))
    sameness = (torch.stack(cosines).mean(0) - OTHER_CLIP) / (SAME_CLIP - OTHER_CLIP)
    return 1 / (sameness.clamp(0, 1) * scenes.shared).sum(1).clamp(min=1)
