"""The keys of a config, checked; and reading and writing config files."""

import os
from collections.abc import Mapping
from pathlib import Path
from pprint import pformat
from typing import Annotated, Any, Literal, Self

from mmengine.config import Config as ConfigFile
from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from tsda.errors import InputError
from tsda.files import write_text
from tsda.media.store import Extraction, Modality
from tsda.schema import Schema

Share = Annotated[float, Field(ge=0, le=1)]
PathText = Annotated[str, Field(min_length=1)]

SAVED_NAME = "config.py"
_SAVED_HEADER = "# The config of this run, as tsda used it.\n"


class ModelConfig(Schema):
    backbone: str
    pretrained: str | None  # "imagenet", a weights file, or None for random weights.
    partial_bn: bool


class StreamConfig(Schema):
    length: PositiveInt  # Flow fields in a snippet; an RGB snippet is one frame.
    dropout: Annotated[float, Field(ge=0, lt=1)]
    scales: Annotated[tuple[Annotated[float, Field(gt=0, le=1)], ...], Field(min_length=1)]


class InputConfig(Schema):
    crop: Annotated[int, Field(ge=32)]
    short_side: PositiveInt  # Of the frames from which scoring and testing crop.
    snippets: PositiveInt  # Per clip, in training and scoring.


class OptimizerConfig(Schema):
    lr: PositiveFloat
    backbone_factor: NonNegativeFloat
    head_factor: NonNegativeFloat
    momentum: Share
    weight_decay: NonNegativeFloat
    clip_norm: PositiveFloat | None


class BudgetConfig(Schema):
    """The length of a run whose `epochs` is None. The default is the paper's, for images."""

    samples: PositiveInt = 250_000  # Of the source.
    min_epochs: PositiveInt = 2


class TestingConfig(Schema):
    snippets: PositiveInt
    crops: Literal[1, 10]
    fusion: dict[Modality, PositiveFloat]


class Config(Schema):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # A folder may be called 2024.

    source: PathText | None = None
    target: PathText | None = None
    test_data: PathText | None = None  # The target itself unless given.
    rename_classes: dict[str, str] = {}
    extraction: Extraction
    model: ModelConfig
    streams: Annotated[dict[Modality, StreamConfig], Field(min_length=1)]
    inputs: InputConfig
    method: dict[str, Any]  # "type" names the method, which checks the other keys.
    optimizer: OptimizerConfig
    batch_size: Annotated[int, Field(ge=4, multiple_of=2)]
    epochs: PositiveInt | None
    budget: BudgetConfig = BudgetConfig()
    stage1: Share
    test: TestingConfig
    seed: NonNegativeInt = 0
    work_dir: PathText
    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    workers: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.inputs.crop > self.inputs.short_side:
            raise ValueError("inputs.crop is larger than inputs.short_side")
        if "rgb" in self.streams and self.streams["rgb"].length != 1:
            raise ValueError("streams.rgb.length must be 1")
        if missing := self.streams.keys() - self.test.fusion.keys():
            raise ValueError(f"test.fusion has no weight for {', '.join(missing)}")
        return self

    def stages(self, source_clips: int) -> tuple[int, int]:
        """The last epoch of stage 1, and the last of all: the paper's T0 and T."""
        if self.epochs is None:
            in_stage1 = round(self.stage1 * self.budget.samples)
            first = max(1, in_stage1 // source_clips)
            last = first + (self.budget.samples - in_stage1) // source_clips
            if last >= self.budget.min_epochs:
                return first, last
        last = self.epochs or self.budget.min_epochs
        return max(1, round(self.stage1 * last)), last


def load_config(path: Path, options: Mapping[str, Any]) -> Config:
    """Run a config file and apply `options`, whose keys may be dotted."""
    try:
        file = ConfigFile.fromfile(path, lazy_import=False)
        file.merge_from_dict(dict(options))
    except Exception as error:  # A config is the user's own Python, and may raise anything.
        raise InputError(f"{path}: {type(error).__name__}: {error}") from None
    values = {key: value for key, value in file.to_dict().items() if not key.startswith("_")}
    work_dir = path.parent if is_saved_config(path) else Path("work_dirs", path.stem)
    return Config.check({"work_dir": str(work_dir)} | values, path)


def save_config(config: Config) -> None:
    """Into the work folder, in a form that still holds when that folder has moved."""
    values = config.model_dump(exclude={"work_dir"})
    values |= {
        k: os.path.abspath(values[k]) for k in ("source", "target", "test_data") if values[k]
    }
    lines = (f"{key} = {pformat(value, sort_dicts=False)}\n" for key, value in values.items())
    write_text(Path(config.work_dir, SAVED_NAME), _SAVED_HEADER + "".join(lines))


def is_saved_config(path: Path) -> bool:
    """Whether `save_config` wrote this file, and not a user."""
    header = _SAVED_HEADER.encode()
    return path.name == SAVED_NAME and path.is_file() and path.read_bytes().startswith(header)
