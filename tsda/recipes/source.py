"""All that a recipe learns from the labelled clips alone."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tsda.encoders.glance import changes, thumbnails
from tsda.models.fusion import fuse
from tsda.models.head import Head
from tsda.recipes.scenes import Scenes, copy_weights, find_scenes
from tsda.recipes.space import best_space, centred

MOST_STILL = 4.5  # In grey levels. A noisy camera that shows nothing stays under it.
STILL_SHARE = 0.25  # Of the change that is usual in the calmest class.
SHARPNESSES = [2 ** (n / 10) for n in range(10, 61)]
NEVER = -1e4  # The logit of a class without source clips.


class Clips(NamedTuple):
    """A row for each clip."""

    features: Mapping[str, Tensor]  # By encoder.
    glances: Tensor | None  # None if no encoder reads RGB.

    @property
    def size(self) -> int:
        return len(next(iter(self.features.values())))

    def take(self, rows: Tensor) -> "Clips":
        features = {name: own[rows] for name, own in self.features.items()}
        return Clips(features, None if self.glances is None else self.glances[rows])

    def scenes(self) -> Scenes:
        if self.glances is None:
            return Scenes.none(self.size)
        return find_scenes(thumbnails(self.glances))


class Source:
    def __init__(
        self,
        clips: Clips,
        labels: Tensor,
        classes: int,
        optional: Mapping[str, int],
        background: int | None = None,
    ) -> None:
        """`optional` has each encoder's count of such features. Two classes or more have clips.

        `background` is the class of no event, if there is one.
        """
        present, numbers = labels.unique(return_inverse=True)
        one_hot, scenes = functional.one_hot(numbers).float(), clips.scenes()
        weights = copy_weights(scenes, clips.features.values())
        self.spaces = {
            name: best_space(rows, one_hot, weights, scenes, optional[name])
            for name, rows in clips.features.items()
        }
        self._labels = numbers
        self._to_all_classes = functional.one_hot(present, classes).float()
        is_background = present == (-1 if background is None else background)
        self.nothing = centred(is_background[None].float())  # The scores of an empty scene.
        self.least_change = 0.0  # A clip with less shows a blank or frozen camera.
        if clips.glances is not None:
            calmest = min(
                changes(clips.glances)[labels == k].median() for k in present[~is_background]
            )
            self.least_change = min(MOST_STILL, STILL_SHARE * float(calmest))

    def sharpness(self, trust: Mapping[str, float]) -> float:
        """The factor that best makes probabilities of the fused scores of held-out clips."""
        scores = fuse({name: space.fit.held_out for name, space in self.spaces.items()}, trust)
        smoothing = 1 / len(scores)  # So few clips cannot show that no clip is ever wrong.

        def loss(factor: float) -> float:
            logits = factor * scores
            return float(functional.cross_entropy(logits, self._labels, label_smoothing=smoothing))

        return min(SHARPNESSES, key=loss)

    def head(self, name: str, shift: Tensor, solution: Tensor) -> Head:
        """For one site, whose centre is the source's plus `shift`. The last row is the bias."""
        space, solution = self.spaces[name], solution @ self._to_all_classes
        bias = solution[-1] + NEVER * (1 - self._to_all_classes.sum(0))
        return Head(space.scale, (space.centre + shift)[None], solution[None, :-1], bias[None])

    def lively(self, clips: Clips) -> Tensor:
        """Which of these are not blank or frozen."""
        if clips.glances is None:
            return torch.ones(clips.size, dtype=torch.bool)
        return changes(clips.glances) >= self.least_change
