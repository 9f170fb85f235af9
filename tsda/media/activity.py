"""Whether anything moves in footage, other than noise, the light and the camera."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from tsda.media.resizing import resize

LOOK_SIZE = 128, 96
BLUR = 1.0  # In pixels of a look.
BRIGHT, MOST_GAIN = 100, 4  # A darker picture is raised towards this mean.
# A pixel has changed if it differs by so many medians of all differences, within these grey levels.
NOISES, LEAST_CHANGE, MOST_CHANGE = 8, 4, 16
SHAKE = 0.25  # Pixels by which an edge may move unnoticed.
BORDER = 3  # Pixels, where the picture comes and goes as the camera moves.
GRID = 4, 4
WIDESPREAD = 0.5  # Of the grid's cells. The camera may have moved if so many have changed.
LEFT_BY_CAMERA = 0.01  # Of the change, at most, once its move is undone.
# An amount of change is the sum over the pixels of the grey levels past their limits.
LEAST_AMOUNT, LARGE_AMOUNT = 30, 2000

LAG = 0.15  # Seconds between the pictures that are compared.
BLIP = 0.3  # Seconds. A cut, a flash or a clock's new digit changes the picture for no longer.
FAINT = 0.1  # Of a recent movement: less is its shadow, or its dying down.
PRESENT = 0.4  # Likewise: whoever has moved and stays changes the scene by more.
HALF_LIFE = 2  # Of that memory, in seconds.

_HANNING = cv2.createHanningWindow(LOOK_SIZE, cv2.CV_32F)


class Stir(NamedTuple):
    """Of one moment."""

    since: float | None  # When the present change began, if there is one.
    moves: bool  # Whether it has outlasted a blip.
    is_large: bool


def _look_at(image: np.ndarray) -> np.ndarray:
    """Small, grey, smooth and of mean 0, from RGB."""
    small = resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), LOOK_SIZE)
    look = cv2.GaussianBlur(small.astype(np.float32), (0, 0), BLUR)
    mean = cv2.mean(look)[0]
    return (look - mean) * min(max(BRIGHT / (mean + 1), 1), MOST_GAIN)


def _changes(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Of each pixel, past what a change of light, the noise and a shaking camera would give."""
    gain = (np.vdot(before, now) + now.size) / (np.vdot(before, before) + now.size)
    difference = np.abs(now - gain * before)
    least = min(max(NOISES * float(np.median(difference[::3, ::3])), LEAST_CHANGE), MOST_CHANGE)
    slope = cv2.morphologyEx(now, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) / 2
    return np.maximum(difference - least - SHAKE * slope, 0)[BORDER:-BORDER, BORDER:-BORDER]


def _steadied(before: np.ndarray, now: np.ndarray) -> np.ndarray:
    """Moved as the camera has. What has come into view is taken from `now`."""
    (x, y), _ = cv2.phaseCorrelate(before * _HANNING, now * _HANNING)
    move = np.array([[1, 0, x], [0, 1, y]])
    return cv2.warpAffine(before, move, LOOK_SIZE, now.copy(), borderMode=cv2.BORDER_TRANSPARENT)


class Watch:
    """Of the pictures of one unbroken piece of footage, given in order."""

    def __init__(self, counts_camera: bool) -> None:
        """`counts_camera`: whether the whole picture's moving is a movement."""
        self._counts_camera = counts_camera
        self._earlier: deque[tuple[float, np.ndarray]] = deque()
        self._since: float | None = None
        self._recent = 0.0

    def stir(self, seconds: float, image: np.ndarray) -> Stir:
        earlier = self._earlier
        if earlier:
            self._recent *= 0.5 ** ((seconds - earlier[-1][0]) / HALF_LIFE)
        while len(earlier) > 1 and seconds - earlier[1][0] >= LAG:
            earlier.popleft()
        earlier.append((seconds, _look_at(image)))
        amount = self._amount(earlier[0][1], earlier[-1][1])
        if amount < max(LEAST_AMOUNT, FAINT * self._recent):
            self._since = None
        elif self._since is None:
            self._since = seconds
        moves = self._since is not None and seconds - self._since >= BLIP
        if moves:
            self._recent = max(self._recent, amount)
        return Stir(self._since, moves, amount >= LARGE_AMOUNT)

    @property
    def look(self) -> np.ndarray:
        """At the last picture."""
        return self._earlier[-1][1]

    def shows(self, look: np.ndarray) -> bool:
        """Whether nothing large has come or gone since that earlier look."""
        return self._amount(look, self.look) < max(LARGE_AMOUNT, PRESENT * self._recent)

    def _amount(self, before: np.ndarray, now: np.ndarray) -> float:
        changes = _changes(before, now)
        amount = float(changes.sum())
        if amount < LEAST_AMOUNT or self._counts_camera:
            return amount
        if (cv2.resize(changes, GRID, interpolation=cv2.INTER_AREA) > 0).mean() < WIDESPREAD:
            return amount
        left = float(_changes(_steadied(before, now), now).sum())
        return max(min(amount, left - LEFT_BY_CAMERA * amount), 0)
