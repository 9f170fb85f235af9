"""Label new videos and images, and find events, from the model file alone."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from tsda import ranks
from tsda.apis.detection import Detection, list_inputs
from tsda.apis.options import PathLike
from tsda.console import progress_bar
from tsda.datasets.entry import Entry, is_video
from tsda.datasets.excerpts import Cutter, looked_at_by
from tsda.datasets.listing import list_entries
from tsda.datasets.outlines import outlines
from tsda.datasets.remarks import Remarks
from tsda.datasets.stored import open_stored
from tsda.datasets.windows import during, windows
from tsda.errors import InputError, listed, naming
from tsda.evaluation.predictions import Prediction, describe
from tsda.events.detector import Spotter, rules_for
from tsda.events.merging import Event
from tsda.events.pushing import Pushed, Stamped
from tsda.media.clip import WHOLE, Clip, Span
from tsda.media.decoder import Decoder
from tsda.media.frames import USUAL_FPS, Damage, Frame, Sequencer, from_image
from tsda.media.image import HeldPicture, open_picture
from tsda.media.region import Region
from tsda.media.resizing import resize, stored_size
from tsda.media.timing import PEEKED, Rates, peek, steps
from tsda.memory import memory_advice
from tsda.models.model import Model, Scorer
from tsda.models.model_file import load_model, model_in
from tsda.runtime import Runtime, choose_runtime

CLIPS_AT_ONCE = 32
LONGEST_HELD = 30  # Seconds of frames.


@dataclass
class Labelled:
    """The predictions for many inputs, and why any had none."""

    predictions: list[Prediction] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def require_all(self) -> list[Prediction]:
        if self.faults:
            raise InputError(f"cannot label these:{listed(self.faults, len(self.faults))}")
        return self.predictions


class Predictor:
    def __init__(self, model: Model, runtime: Runtime, closed_set: bool = False) -> None:
        self.card, self.classes, self._closed_set = model.card, model.card.classes, closed_set
        self._model, self._scorer = model, Scorer(model, runtime)
        self._decoder, self._pool = Decoder(), ThreadPoolExecutor(ranks.usable_cores())
        self._looked_at = looked_at_by([member.reader for member in model.members])

    @memory_advice()
    def predict(self, clip: PathLike | np.ndarray, fps: float | None = None) -> Prediction:
        """One file; or uint8 RGB as (frames, height, width, 3), or for an image without frames.

        `fps` is the rate of an array's frames: the model's own unless given.
        """
        if isinstance(clip, np.ndarray):
            return self._label([(self._from_array(clip, fps), None)])[0]
        if fps is not None:
            raise InputError("fps is for an array of frames; a file has its own times")
        entries = list_entries(Path(clip), self.card.kind)
        if len(entries) > 1:
            raise InputError(f"{clip} holds {len(entries)} clips: use predict_all")
        return self._label_files([entries], None)[0].require_all()[0]

    @memory_advice()
    def predict_all(self, *inputs: PathLike, window: float | None = None) -> Labelled:
        """Files, folders and lists. With `window`, a prediction for each so many seconds."""
        if window is not None and not 0 < window < float("inf"):
            raise InputError(f"the window must be a positive number of seconds, not {window}")
        found: dict[Path, dict[Span | None, Entry]] = defaultdict(dict)
        faults = []
        for given in inputs:
            try:
                for entry in list_entries(Path(given), self.card.kind, True):
                    span = None if window or entry.span == WHOLE else entry.span
                    found[entry.path][span] = replace(entry, span=span)
            except (InputError, OSError) as error:
                faults.append(str(error))
        files = [list(own.values()) for own in found.values()]
        if window and (timeless := [e.origin for e, *_ in files if not is_video(e.path)]):
            raise InputError(f"a window needs raw videos, which these are not:{listed(timeless)}")
        each = ranks.sharded(partial(self._label_files, window=window), files)
        return Labelled(
            [prediction for own in each for prediction in own.predictions],
            faults + [fault for own in each for fault in own.faults],
        )

    def detect(self, footage: PathLike | Iterable[Stamped], **options: Any) -> Iterator[Event]:
        """The events in a file, a folder, a list or a stream; or in pairs of a frame and its time.

        The options are those of `detection`.
        """
        detection = self.detection(**options)
        if isinstance(footage, str | os.PathLike):
            return detection.of_inputs(list_inputs([footage]))
        return detection.of_stamped(footage)

    def detector(self, **options: Any) -> Pushed:
        """For frames that are pushed one at a time."""
        return self.detection(**options).pushed()

    def detection(
        self,
        *,
        threshold: float = 0,
        min_length: float | None = None,
        region: Sequence[float] | None = None,
        unknown: bool = False,
        starts: bool = False,
    ) -> Detection:
        rules = rules_for(self.card, threshold, min_length, unknown, starts)
        spotter = Spotter(self._model, self._scorer, self._pool)
        return Detection(self._model, spotter, rules, None if region is None else Region.of(region))

    def _label_files(self, files: Sequence[list[Entry]], window: float | None) -> list[Labelled]:
        """Each file comes as its entries."""
        results = {own[0].path: Labelled() for own in files}
        remarks = Remarks()

        def note(path: Path, error: Exception) -> None:
            results[path].faults.append(naming(path, error))

        def clips(advance: Callable[[float], None]) -> Iterator[tuple[Clip, Span | None]]:
            for path, entries in zip(results, files, strict=True):
                try:
                    yield from self._open(path, entries, window, remarks)
                except (InputError, OSError) as error:
                    note(path, error)
                advance(1)

        def label(batch: Sequence[tuple[Clip, Span | None]]) -> None:
            try:
                for prediction in self._label(batch):
                    results[prediction.path].predictions.append(prediction)
            except (InputError, OSError) as error:
                if len(batch) == 1:
                    note(batch[0][0].path, error)
                    return
                for one in batch:  # A damaged clip must not cost the others their labels.
                    label([one])

        with progress_bar("Labelling", len(files)) as advance:
            remaining = clips(advance)
            while batch := list(islice(remaining, CLIPS_AT_ONCE)):
                label(batch)
        remarks.say()
        return list(results.values())

    def _label(self, batch: Sequence[tuple[Clip, Span | None]]) -> list[Prediction]:
        model, features = self._model, self._scorer.features([clip for clip, _ in batch])
        places = [(clip.path, span) for clip, span in batch]
        scores, unknown = model.log_probabilities(model.logits(features)), model.unknown(features)
        return list(describe(places, scores, self.classes, unknown, self._closed_set))

    def _open(
        self, path: Path, entries: Sequence[Entry], window: float | None, remarks: Remarks
    ) -> Iterator[tuple[Clip, Span | None]]:
        """The `entries` are of this file: it alone, or spans of it."""
        settings, spans = self.card.extraction, [own.span for own in entries if own.span]
        if settings is None:
            yield open_picture(path), None
            return
        outlines(entries)
        modalities = self._model.reads.values()
        stored = open_stored(entries[:1], modalities, settings, settings)[0].get(path)
        if stored and stored.fits(settings.fitted(self.card.rates, stored.rates)):
            remarks.add_stored(path, stored.record)
            for entry in entries:
                yield stored.part(entry.span or WHOLE), entry.span
            return
        # A short window's frames are held. Otherwise a first decoding tells which will be sampled.
        holds, damage = window is not None and window <= LONGEST_HELD, [Damage()]
        size, wanted = (settings.size, None) if holds else (0, ())
        decoded = self._decoder.frames(path, size, wanted, settings.fps, damage.append)
        first, frames = peek(decoded, PEEKED if holds else None)
        fitted = settings.fitted(self.card.rates, rates := Rates.measure(first))
        if fitted != settings:
            remarks.add_rescaled(path, rates)
        cutter = Cutter(path, fitted, self._looked_at, self._pool)
        if window and holds:
            for part in windows(frames, window):
                yield cutter.cut(list(steps(part.frames, fitted.fps))), part.span
        else:
            parts = list(windows(frames, window)) if window else during(first, spans)
            read = partial(self._decoder.frames, path, settings.size, assumed_fps=settings.fps)
            clips = cutter.cut_reading([part.frames for part in parts], read)
            yield from zip(clips, (part.span for part in parts), strict=True)
        remarks.add(path, rates, damage[-1])

    def _from_array(self, array: np.ndarray, fps: float | None) -> Clip:
        axes = ["height", "width", "3"]
        if self.card.kind == "video":
            axes.insert(0, "frames")
        if array.dtype != np.uint8 or array.shape[len(axes) - 1 :] != (3,) or not array.size:
            raise InputError(
                f"expected uint8 RGB of shape ({', '.join(axes)}), got {array.dtype} {array.shape}"
            )
        if not (settings := self.card.extraction):
            return HeldPicture(Path(), "", array)
        if fps is not None and not 0 < fps < float("inf"):
            raise InputError(f"fps must be a positive number, not {fps}")
        sequencer = Sequencer(settings.fps or USUAL_FPS)
        frames = [
            sequencer.frame(from_image(image, number / fps if fps else None))
            for number, image in enumerate(array)
        ]
        fitted = settings.fitted(self.card.rates, Rates.measure(frames))
        size = stored_size(array.shape[2], array.shape[1], settings.size)

        def read(wanted: set[int]) -> Iterator[Frame]:
            for frame, image in zip(frames, array, strict=True):
                yield frame._replace(image=resize(image, size) if frame.number in wanted else None)

        return next(Cutter(Path(), fitted, self._looked_at, self._pool).cut_reading([frames], read))


def load(
    model: PathLike, device: str = "auto", precision: str = "auto", *, closed_set: bool = False
) -> Predictor:
    """With `closed_set`, every clip gets one of the classes, and none is called unknown."""
    loaded = load_model(model_in(Path(model)))
    return Predictor(loaded, choose_runtime(device, precision, workers=0), closed_set)
