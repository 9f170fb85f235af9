"""The keys of a config, checked."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from tsda.errors import InputError
from tsda.media.clip import Kind, Modality
from tsda.media.store import Extraction
from tsda.schema import Schema

Share = Annotated[float, Field(ge=0, le=1)]
PathText = Annotated[str, Field(min_length=1)]
Side = Annotated[int, Field(ge=16, le=2048)]
Length = Annotated[int, Field(ge=1, le=100)]
Snippets = Annotated[int, Field(ge=1, le=500)]
Scale = Annotated[float, Field(gt=0, le=1)]

USUAL_FUSION = {"rgb": 1.0, "flow": 1.5}
TAKEN_NAMES = (
    "fused path label confidence start end nearest second third probabilities unknown".split()
)
BACKBONE_TYPES = {"xclip": "XClip", "siglip2": "SigLip"}  # Any other is one of timm's.
BACKBONE_SIDE = 224  # Of those two.


def _untaken(name: str) -> str:
    if name in TAKEN_NAMES or name.endswith(("_confidence", "_logits")):
        raise ValueError("the results have a column of this name already")
    return name


MemberName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$"), AfterValidator(_untaken)]


def look_up(known: Mapping[str, Any], entry: Mapping[str, Any], key: str) -> tuple[Any, Schema]:
    """The class that the `type` of a config's entry names, and the other keys as its `Options`."""
    options = dict(entry)
    name = str(options.pop("type", None))
    if name not in known:
        raise InputError(
            f"{key}.type: {name!r} is not one of {', '.join(known)}, nor from custom imports"
        )
    return known[name], known[name].Options.check(options, f"{key} {name}")


def _one_or_several(value: object, check: ValidatorFunctionWrapHandler) -> object:
    """An empty path gets one message, and not one for each form that it might have had."""
    return TypeAdapter(PathText).validate_python(value) if value == "" else check(value)


Data = Annotated[
    PathText | Annotated[list[PathText], Field(min_length=1)], WrapValidator(_one_or_several)
]


def data_paths(data: object) -> list[Path]:
    """The paths of `source`, `target` or `test_data`, which is one, several or None."""
    if isinstance(data, list | tuple):
        return [Path(str(path)) for path in data]
    return [] if data is None or data == "" else [Path(str(data))]


class ModelConfig(Schema):
    backbone: str
    pretrained: str | None  # "imagenet", a weights file, or None for random weights.
    bottleneck: bool | None = None  # Before the classifier; None leaves it to the method.
    partial_bn: bool = False
    frozen_stages: Annotated[int, Field(ge=0, le=4)] = 0  # Weights up to this tap do not train.
    head_std: PositiveFloat | None = None  # Of the classifier's first weights; None is torch's way.


class FrozenConfig(Schema):
    """The usual two encoders of a recipe, named rgb and flow."""

    backbone: str  # For RGB.
    size: Side
    snippets: Snippets = 1
    streams: Annotated[tuple[Modality, ...], Field(min_length=1)] = ("rgb", "flow")
    pretrained: str | None = "imagenet"

    @model_validator(mode="after")
    def _size_fits(self) -> Self:
        if self.backbone in BACKBONE_TYPES and self.size != BACKBONE_SIDE:
            raise ValueError(f"{self.backbone} takes the size {BACKBONE_SIDE}; `quick` takes any")
        return self

    def as_encoders(self) -> dict[str, dict[str, Any]]:
        rgb = {"type": "ImageModel", **self.model_dump(exclude={"streams"})}
        if self.backbone in BACKBONE_TYPES:
            rgb = {"type": BACKBONE_TYPES[self.backbone], "snippets": self.snippets}
            rgb["pretrained"] = self.pretrained
        entries = {"rgb": rgb, "flow": {"type": "MotionPatches", "snippets": self.snippets}}
        return {name: entry for name, entry in entries.items() if name in self.streams}


class SelfTrainingConfig(Schema):
    rounds: PositiveInt = 6
    trust: bool = True  # Weigh each stream by how well it does on the source.


class StreamConfig(Schema):
    length: Length = 1  # Flow fields in a snippet; an RGB snippet is one frame.
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0
    augment: Literal["tsn", "resized_crop", "crop", "none"] = "tsn"
    scales: Annotated[tuple[Scale, ...], Field(min_length=1)] = (1,)  # Of the sides, for "tsn".
    area: Scale = 0.08  # The least share of the image that "resized_crop" keeps.
    checkpoint: PathText | None = None  # mmaction2's, to start from in place of `pretrained`.


class InputConfig(Schema):
    crop: Side
    short_side: Side  # Of the frames from which scoring and testing crop.
    snippets: Snippets = 1  # Per clip, in training and scoring.


class OptimizerConfig(Schema):
    type: Literal["sgd", "nesterov", "adam"] = "sgd"
    lr: PositiveFloat
    backbone_factor: NonNegativeFloat = 1
    head_factor: NonNegativeFloat = 1
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    weight_decay: NonNegativeFloat
    clip_norm: PositiveFloat | None = None
    multipliers: bool = False  # TSN's, for biases, BN and the flow stream's first layer.
    decay: Literal["step", "epoch", "none"] = "step"  # How often the rate falls.

    @model_validator(mode="after")
    def _nesterov_has_momentum(self) -> Self:
        if self.type == "nesterov" and not self.momentum:
            raise ValueError("nesterov needs a momentum above 0")
        return self


class BudgetConfig(Schema):
    """The length of a run whose `epochs` is None. The default is the paper's, for images."""

    samples: PositiveInt = 250_000  # Of the source.
    min_epochs: PositiveInt = 2


class TestingConfig(Schema):
    snippets: Snippets = 1
    crops: Literal[1, 10, "whole"] = 1
    fusion: dict[MemberName, PositiveFloat] = USUAL_FUSION

    def weight(self, member: str) -> float:
        return (USUAL_FUSION | self.fusion).get(member, 1.0)

    def overridden_by(self, other: "TestingConfig", members: Collection[str]) -> Self:
        """With the keys that the other states."""
        other.require_weights_of(members)
        stated = other.model_dump(exclude_unset=True)
        return self.model_copy(update=stated | {"fusion": self.fusion | stated.get("fusion", {})})

    def require_weights_of(self, members: Collection[str]) -> None:
        if strange := self.fusion.keys() - {*members, *USUAL_FUSION}:
            raise InputError(f"test.fusion: {min(strange)} is not one of {', '.join(members)}")


class Imports(Schema):
    """mmengine's `custom_imports`: modules that register the user's own parts."""

    imports: Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
    folders: list[str] = []  # To look in. A run notes those where it found its modules.
    allow_failed_imports: Literal[False] = False


class RunConfig(Schema):
    """What every run has."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # A folder may be called 2024.

    custom_imports: Imports | None = None
    source: Data | None = None
    target: Data | None = None
    recordings: Data | None = None  # Untrimmed footage, in place of the target.
    test_data: Data | None = None  # The target itself unless given.
    # What the data holds, unless given. A checkpoint need not record it: it knows the clips.
    kind: Kind | None = Field(None, exclude=True)
    rename_classes: dict[str, str] = {}
    extraction: Extraction = Extraction()
    test: TestingConfig = TestingConfig()
    seed: NonNegativeInt = 0
    work_dir: PathText
    tensorboard: bool = False
    device: str = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    workers: NonNegativeInt | None = None

    def for_images(self) -> Self:
        """An image is one snippet, and has no flow."""
        return self.model_copy(update={"test": self.test.model_copy(update={"snippets": 1})})


class RecipeConfig(RunConfig):
    """A run that fits heads on the features of encoders."""

    frozen: FrozenConfig | None = None
    encoders: dict[MemberName, dict[str, Any]] | None = None  # "type" names each one's class.
    self_training: SelfTrainingConfig = SelfTrainingConfig()

    def all_encoders(self) -> dict[str, dict[str, Any]]:
        """An entry without a type only changes the options of one of the usual two."""
        entries = self.frozen.as_encoders() if self.frozen else {}
        for name, entry in (self.encoders or {}).items():
            entries[name] = entry if "type" in entry else entries.get(name, {}) | entry
        return entries

    @model_validator(mode="after")
    def _has_encoders(self) -> Self:
        if not self.all_encoders():
            raise ValueError("a recipe needs `frozen` or `encoders`")
        return self

    def for_images(self) -> Self:
        update: dict[str, Any] = {}
        if self.frozen:
            update["frozen"] = self.frozen.model_copy(update={"snippets": 1, "streams": ("rgb",)})
        if self.encoders:
            update["encoders"] = {name: e | {"snippets": 1} for name, e in self.encoders.items()}
        return super().for_images().model_copy(update=update)


class PaperConfig(RunConfig):
    """A run that trains networks with one of the papers' methods."""

    model: ModelConfig
    streams: Annotated[dict[Modality, StreamConfig], Field(min_length=1)]
    inputs: InputConfig
    method: dict[str, Any]  # "type" names the method, which checks the other keys.
    optimizer: OptimizerConfig
    batch_size: Annotated[int, Field(ge=4, multiple_of=2)]
    epochs: PositiveInt | None
    epoch_size: PositiveInt | Literal["source", "larger"] = "source"
    gpu_epoch_size: PositiveInt | None = None  # Takes its place on a GPU.
    budget: BudgetConfig = BudgetConfig()
    stage1: Share = 0.2

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if self.inputs.crop > self.inputs.short_side:
            raise ValueError("inputs.crop is larger than inputs.short_side")
        if "rgb" in self.streams and self.streams["rgb"].length != 1:
            raise ValueError("streams.rgb.length must be 1")
        return self

    def for_images(self) -> Self:
        if "rgb" not in self.streams:
            raise InputError("images need an RGB stream, and the config has only flow")
        inputs = self.inputs.model_copy(update={"snippets": 1})
        update = {"streams": {"rgb": self.streams["rgb"]}, "inputs": inputs}
        return super().for_images().model_copy(update=update)

    def epoch_samples(self, sources: int, targets: int) -> int:
        if isinstance(self.epoch_size, int):
            return self.epoch_size
        return max(sources, targets) if self.epoch_size == "larger" else sources

    def stages(self, epoch_samples: int) -> tuple[int, int]:
        """The last epoch of stage 1, and that of stage 2: the paper's T0 and T."""
        if self.epochs is None:
            in_stage1 = round(self.stage1 * self.budget.samples)
            first = max(1, in_stage1 // epoch_samples)
            last = first + (self.budget.samples - in_stage1) // epoch_samples
            if last >= self.budget.min_epochs:
                return first, last
        last = self.epochs or self.budget.min_epochs
        return max(1, round(self.stage1 * last)), last
