"""What a model file says about itself."""

from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, PositiveInt

from tsda.config import InputConfig, Length, MemberName, TestingConfig
from tsda.datasets.habits import Habits
from tsda.media.clip import Kind, Modality
from tsda.media.store import Extraction
from tsda.media.timing import Rates
from tsda.models.normalisation import Normalisation
from tsda.schema import Schema

FORMAT = 5


class NetworkCard(Schema):
    modality: Modality
    backbone: str
    length: Length
    bottleneck: bool = True
    normalisation: Normalisation
    inputs: InputConfig
    averaged_with: MemberName | None = None  # Another member, whose name and weight it shares.


class EncoderCard(Schema):
    encoder: dict[str, Any]  # As in a config's `encoders`.


class ScreenCard(Schema):
    """Of a model that tells unknown clips."""

    sites: PositiveInt
    least_change: NonNegativeFloat  # A clip whose glance has less is blank or frozen.


class Card(Schema):
    format: int = FORMAT
    classes: Annotated[list[str], Field(min_length=2, max_length=100_000)]
    members: Annotated[dict[MemberName, NetworkCard | EncoderCard], Field(min_length=1)]
    extraction: Extraction | None  # None in a model of images.
    rates: Rates | None = None  # Of its training clips, if it took their frames as they came.
    test: TestingConfig
    habits: Habits | None = None  # Of the source's events, in a model of videos.
    screen: ScreenCard | None = None
    encoders_sha256: str | None = None  # Of their weights.
    heads_only: bool = False  # The encoders are then in the run's model file, beside this one.

    @property
    def kind(self) -> Kind:
        return "video" if self.extraction else "image"
