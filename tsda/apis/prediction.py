"""Label new videos and images from the model file alone."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from tsda import ranks
from tsda.apis.options import PathLike
from tsda.console import progress_bar
from tsda.datasets.entry import Entry, is_video
from tsda.datasets.excerpts import Cutter
from tsda.datasets.listing import list_entries
from tsda.datasets.remarks import Remarks
from tsda.datasets.stored import open_stored
from tsda.datasets.windows import Window, windows
from tsda.errors import InputError, listed
from tsda.evaluation.predictions import Prediction, Span, describe
from tsda.media.clip import Clip, Modality
from tsda.media.decoder import Decoder
from tsda.media.frames import USUAL_FPS, Damage, Sequencer, from_image
from tsda.media.image import HeldPicture, open_picture
from tsda.media.resizing import resize, stored_size
from tsda.media.timing import Rates
from tsda.memory import memory_advice
from tsda.models.model import Model, Scorer
from tsda.models.model_file import load_model, model_in
from tsda.runtime import Runtime, choose_runtime

CLIPS_AT_ONCE = 32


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
        return self._label_entries(entries, None)[0].require_all()[0]

    @memory_advice()
    def predict_all(self, *inputs: PathLike, window: float | None = None) -> Labelled:
        """Files, folders and lists. With `window`, a prediction for each so many seconds."""
        if window is not None and not 0 < window < float("inf"):
            raise InputError(f"the window must be a positive number of seconds, not {window}")
        found: dict[Path, Entry] = {}
        faults = []
        for given in inputs:
            try:
                found |= {e.path: e for e in list_entries(Path(given), self.card.kind, True)}
            except (InputError, OSError) as error:
                faults.append(str(error))
        entries = list(found.values())
        if window and (timeless := [e.origin for e in entries if not is_video(e.path)]):
            raise InputError(f"a window needs raw videos, which these are not:{listed(timeless)}")
        each = ranks.sharded(partial(self._label_entries, window=window), entries)
        return Labelled(
            [prediction for own in each for prediction in own.predictions],
            faults + [fault for own in each for fault in own.faults],
        )

    def _label_entries(self, entries: Sequence[Entry], window: float | None) -> list[Labelled]:
        results = {entry.path: Labelled() for entry in entries}
        remarks = Remarks()

        def note(path: Path, error: Exception) -> None:
            results[path].faults.append(
                str(error) if str(path) in str(error) else f"{path}: {error}"
            )

        def clips(advance: Callable[[float], None]) -> Iterator[tuple[Clip, Span]]:
            for entry in entries:
                try:
                    yield from self._open(entry, window, remarks)
                except (InputError, OSError) as error:
                    note(entry.path, error)
                advance(1)

        def label(batch: Sequence[tuple[Clip, Span]]) -> None:
            try:
                for prediction in self._label(batch):
                    results[prediction.path].predictions.append(prediction)
            except (InputError, OSError) as error:
                if len(batch) == 1:
                    note(batch[0][0].path, error)
                    return
                for one in batch:  # A damaged clip must not cost the others their labels.
                    label([one])

        with progress_bar("Labelling", len(entries)) as advance:
            remaining = clips(advance)
            while batch := list(islice(remaining, CLIPS_AT_ONCE)):
                label(batch)
        remarks.say()
        return list(results.values())

    def _label(self, batch: Sequence[tuple[Clip, Span]]) -> list[Prediction]:
        model, features = self._model, self._scorer.features([clip for clip, _ in batch])
        places = [(clip.path, span) for clip, span in batch]
        scores, unknown = model.log_probabilities(model.logits(features)), model.unknown(features)
        return list(describe(places, scores, self.classes, unknown, self._closed_set))

    def _open(
        self, entry: Entry, window: float | None, remarks: Remarks
    ) -> Iterator[tuple[Clip, Span]]:
        settings, path = self.card.extraction, entry.path
        if settings is None:
            yield open_picture(path), None
            return
        stored = open_stored([entry], self._model.reads.values(), settings, settings)[0].get(path)
        if stored and stored.fits(settings.fitted(self.card.rates, stored.rates)):
            remarks.add_stored(path, stored.record)
            yield stored, None
            return
        # Headers miscount, so only decoding tells which frames will be sampled.
        damage = [Damage()]
        frames = list(self._decoder.frames(path, 0, (), settings.fps, damage.append))
        rates = Rates.measure(frames)
        remarks.add(path, rates, damage[-1])
        fitted = settings.fitted(self.card.rates, rates)
        if fitted != settings:
            remarks.add_rescaled(path, rates)
        parts = windows(frames, window) if window else [Window(frames, 0, 0)]
        cutter = Cutter((part.frames for part in parts), fitted, self._looked_at)
        whole = self._decoder.frames(path, settings.size, cutter.wanted)
        for clip, part in zip(cutter.cut(path, whole, self._pool), parts, strict=True):
            yield clip, (part.start, part.end) if window else None

    def _looked_at(self, modality: Modality, frames: int) -> set[int]:
        readers = (m.reader for m in self._model.members if m.reader.modality == modality)
        items = frames - 1 if modality == "flow" else frames
        return {n for reader in readers for n in reader.evaluated(items)}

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
        cutter = Cutter([frames], fitted, self._looked_at)
        size = stored_size(array.shape[2], array.shape[1], settings.size)
        for number in cutter.wanted:
            frames[number] = frames[number]._replace(image=resize(array[number], size))
        return next(cutter.cut(Path(), frames, self._pool))


def load(
    model: PathLike, device: str = "auto", precision: str = "auto", *, closed_set: bool = False
) -> Predictor:
    """With `closed_set`, every clip gets one of the classes, and none is called unknown."""
    loaded = load_model(model_in(Path(model)))
    return Predictor(loaded, choose_runtime(device, precision, workers=0), closed_set)
