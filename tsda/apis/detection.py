"""Find events in recordings, in live feeds, and in a caller's own frames."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tsda.apis.options import PathLike
from tsda.console import progress_bar
from tsda.datasets.listing import list_entries
from tsda.datasets.remarks import Remarks
from tsda.errors import InputError, listed, naming, without_secrets
from tsda.events.detector import Judge, Sighting, Spotter
from tsda.events.live import Connections, Pace
from tsda.events.merging import Event, Rules
from tsda.events.pushing import Framer, Pushed, Stamped
from tsda.events.windows import Ending
from tsda.media.clip import Span
from tsda.media.decoder import Decoder
from tsda.media.feeds import Feed, is_feed, open_feed
from tsda.media.frames import Damage, Frame
from tsda.media.region import Region
from tsda.media.timing import Rates
from tsda.models.model import Model

OWN_FRAMES = ""  # The path of their events.


class Inputs(NamedTuple):
    """Files, or else one feed."""

    files: list[Path]
    feed: str | None  # As the user gave it.
    faults: list[str]

    @property
    def names(self) -> list[str]:
        """As their events have them."""
        return [without_secrets(self.feed)] if self.feed else list(map(str, self.files))


def list_inputs(given: Sequence[PathLike]) -> Inputs:
    if feeds := [os.fspath(own) for own in given if is_feed(os.fspath(own))]:
        if len(given) > 1:
            raise InputError(f"a stream never ends, so it must be the only input: {feeds[0]}")
        return Inputs([], feeds[0], [])
    files, faults = [], []
    for own in given:
        try:
            files += [entry.path for entry in list_entries(Path(own), "video", True)]
        except (InputError, OSError) as error:
            faults.append(str(error))
    return Inputs(list(dict.fromkeys(files)), None, faults)


def _remark_on_rates(name: str, rates: Rates | None) -> None:
    remarks = Remarks()
    remarks.add(name, rates, Damage())
    remarks.say()


class Detection:
    """One model under one set of rules."""

    def __init__(
        self, model: Model, spotter: Spotter, rules: Rules, region: Region | None = None
    ) -> None:
        assert model.card.extraction
        self._model, self._spotter, self._rules, self._region = model, spotter, rules, region
        self._settings = model.card.extraction

    def of_inputs(self, inputs: Inputs) -> Iterator[Event]:
        """A bad file costs the others nothing: all faults are raised at the end."""
        if inputs.feed:
            yield from self._of_feed(inputs.feed)
        faults = list(inputs.faults)
        for path, sightings in self.of_files(inputs.files):
            try:
                yield from self._events(str(path), sightings)
            except (InputError, OSError) as error:
                faults.append(naming(path, error))
        if faults:
            raise InputError(f"cannot look through these to the end:{listed(faults, len(faults))}")

    def of_files(self, files: Sequence[Path]) -> Iterator[tuple[Path, Iterator[Sighting | Ending]]]:
        """Read each file's sightings before taking the next."""
        remarks, size = Remarks(), sum(path.stat().st_size for path in files if path.is_file())
        with closing(Decoder()) as decoder, progress_bar("Looking", size) as advance:

            def sightings(path: Path) -> Iterator[Sighting | Ending]:
                damage, rates = [Damage()], list[Rates | None]()

                def frames() -> Iterator[Frame]:
                    for frame in self._frames(decoder, path, damage.append):
                        advance(frame.bytes_read)
                        yield frame

                yield from self._spotter.sightings(str(path), frames(), on_rates=rates.append)
                remarks.add(path, rates[0], damage[-1])

            yield from ((path, sightings(path)) for path in files)
        remarks.say()

    def of_stamped(self, stamped: Iterable[Stamped]) -> Iterator[Event]:
        return self._of_frames(map(Framer(self._settings.size, self._region).frame, stamped))

    def pushed(self) -> Pushed:
        return Pushed(Framer(self._settings.size, self._region), self._of_frames)

    def _of_frames(self, frames: Iterable[Frame]) -> Iterator[Event]:
        def always(span: Span) -> bool:
            return True

        remark = partial(_remark_on_rates, "your frames, whose times must be in seconds")
        return self._events(OWN_FRAMES, self._spotter.sightings(OWN_FRAMES, frames, always, remark))

    def _of_feed(self, given: str) -> Iterator[Event]:
        with open_feed(given) as feed, closing(Decoder()) as decoder:
            connections = Connections(feed, partial(self._frames, decoder, feed))
            remark = partial(_remark_on_rates, feed.name)
            for intake in connections:
                admits = Pace(feed.name, intake.behind).admits
                try:
                    sightings = self._spotter.sightings(feed.name, intake, admits, remark)
                    yield from self._events(feed.name, sightings)
                except InputError as error:
                    connections.failed(error)

    def _frames(
        self,
        decoder: Decoder,
        path: Path | Feed,
        on_damage: Callable[[Damage], object] = lambda damage: None,
    ) -> Generator[Frame]:
        size, fps = self._settings.size, self._settings.fps
        return decoder.frames(path, size, None, fps, on_damage, region=self._region)

    def _events(self, name: str, sightings: Iterable[Sighting | Ending]) -> Iterator[Event]:
        judge = Judge(self._model, name, self._rules)
        for found in sightings:
            yield from judge.take(found)
