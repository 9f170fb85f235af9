"""Record a backbone's small training passes as CUDA graphs, and replay them.

On a few images a GPU waits for Python, which starts each of a pass's hundreds of kernels. A graph
starts them all at once. Torch's `make_graphed_callables` would leave its trial passes in BN's
statistics, and fails if the loader's thread pins memory while it records.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.func import functional_call

# Larger passes keep a GPU busy anyway, and a recording holds on to its memory.
MOST_PIXELS = 32 * 224**2
KNOWN_PACKAGES = {"torch", "timm", "tsda"}


def can_replay(method: nn.Module) -> bool:
    """A replay runs no Python, on which a user's own method or layers may rely in each pass."""
    return all(type(part).__module__.split(".")[0] in KNOWN_PACKAGES for part in method.modules())


class Replayer:
    """Stands in for a backbone. A step's passes are alive together, so each has a recording."""

    def __init__(self, backbone: nn.Module) -> None:
        self.backbone, self.layers = backbone, list(backbone.modules())
        self.weights = list(backbone.parameters())
        self.recordings: dict[int, tuple[object, Recording]] = {}
        self.passes = 0  # In this step so far.
        self.recordable = True

    def new_step(self) -> Self:
        self.passes = 0
        return self

    def __call__(self, frames: Tensor) -> Sequence[Tensor]:
        trains = torch.is_grad_enabled() and not frames.requires_grad
        if not (self.recordable and trains and frames[:, 0].numel() <= MOST_PIXELS):
            return self.backbone(frames)
        self.passes += 1
        conditions = self._conditions(frames)
        if self.passes not in self.recordings or self.recordings[self.passes][0] != conditions:
            self.recordings.pop(self.passes, None)  # Frees its memory first.
            try:
                self.recordings[self.passes] = conditions, Recording(self.backbone, frames)
            except Unrecordable:
                self.recordable = False
                return self.backbone(frames)
        return self.recordings[self.passes][1](frames)

    def _conditions(self, frames: Tensor) -> object:
        """All that a recording takes as fixed, and a method may change."""
        modes = [(layer.training, vars(layer).get("momentum")) for layer in self.layers]
        trained = [weight.requires_grad for weight in self.weights]
        return frames.shape, frames.dtype, torch.is_autocast_enabled("cuda"), modes, trained


class Unrecordable(Exception):
    """The pass has nothing to train, or waits for the GPU, as one that branches on values does."""


class Recording:
    """One pass, forward and backward. Making it changes neither the backbone nor later draws."""

    def __init__(self, backbone: nn.Module, frames: Tensor) -> None:
        named = {name: w for name, w in backbone.named_parameters() if w.requires_grad}
        if not named:
            raise Unrecordable
        self.weights, self.frames = list(named.values()), frames.clone()
        # The same memory under other names, which no pass outside the graphs has a hold on.
        self.aliases = {name: weight.detach().requires_grad_() for name, weight in named.items()}
        self.forward, self.backward = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        record = partial(torch.cuda.graph, stream=stream, capture_error_mode="thread_local")
        stream.wait_stream(torch.cuda.current_stream())
        with torch.random.fork_rng([frames.device]):
            with torch.cuda.stream(stream):
                self._rehearse(backbone)
            with record(self.forward):
                taps = self._taps(backbone, {})
            self.tap_gradients = [torch.zeros_like(tap) for tap in taps]
            with record(self.backward, pool=self.forward.pool()):
                self.gradients = self._gradients(taps, self.tap_gradients)
        self.taps = [tap.detach() for tap in taps]

    def __call__(self, frames: Tensor) -> Sequence[Tensor]:
        return _Replay.apply(self, frames, *self.weights)

    def _rehearse(self, backbone: nn.Module) -> None:
        """Libraries start up and choose their kernels in a first pass, which cannot be recorded."""
        spare = {name: buffer.clone() for name, buffer in backbone.named_buffers()}

        def trial() -> None:
            taps = self._taps(backbone, spare)
            self._gradients(taps, [torch.zeros_like(tap) for tap in taps])

        trial()
        if _waits_for_gpu(trial):
            raise Unrecordable

    def _taps(self, backbone: nn.Module, buffers: dict[str, Tensor]) -> list[Tensor]:
        with _weights_cast_anew():
            return functional_call(backbone, self.aliases | buffers, self.frames)

    def _gradients(self, taps: list[Tensor], given: list[Tensor]) -> Sequence[Tensor | None]:
        trained = [index for index, tap in enumerate(taps) if tap.requires_grad]
        with torch.autocast("cuda", enabled=False):
            return torch.autograd.grad(
                [taps[index] for index in trained],
                list(self.aliases.values()),
                [given[index] for index in trained],
                retain_graph=True,  # A method may go backward twice.
                allow_unused=True,
            )


class _Replay(torch.autograd.Function):
    """It hands out copies, since the next replay writes over the recording's own tensors."""

    @staticmethod
    def forward(ctx: Any, recording: Recording, frames: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
        ctx.recording = recording
        recording.frames.copy_(frames)
        recording.forward.replay()
        return tuple(tap.clone() for tap in recording.taps)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        for held, gradient in zip(ctx.recording.tap_gradients, given, strict=True):
            held.copy_(gradient)
        ctx.recording.backward.replay()
        return None, None, *(g if g is None else g.clone() for g in ctx.recording.gradients)


@contextmanager
def _weights_cast_anew() -> Iterator[None]:
    """With autocast's cache, a graph would go on using the weights of its first step."""
    before = torch.is_autocast_cache_enabled()
    torch.set_autocast_cache_enabled(False)
    try:
        yield
    finally:
        torch.set_autocast_cache_enabled(before)


def _waits_for_gpu(work: Callable[[], None]) -> bool:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return any("synchronizing CUDA operation" in str(warning.message) for warning in caught)
