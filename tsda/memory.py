"""Say what to change when memory runs out. Each library reports it in a way of its own."""

from collections.abc import Iterator
from contextlib import contextmanager

from tsda.errors import InputError

_NETWORK = (
    "the GPU ran out of memory. End other programs that use it (nvidia-smi lists them), or choose "
    "another device: cuda:N or cpu. In training, a lower batch_size needs less"
)
_FLOW = (
    "the GPU ran out of memory for flow. End other programs that use it (nvidia-smi lists them), "
    "extract smaller frames (--short-side), or use --device cpu"
)
_LOADER = (
    "a loader process was killed, most likely because memory ran out. "
    "Try fewer of them, as with --cfg-options workers=1"
)

# Words of a library's error, and our advice. Only torch's allocator has a class for it.
_ADVICE = {
    "CUDA out of memory": _NETWORK,
    "CUDA error: out of memory": _NETWORK,
    "CUBLAS_STATUS_ALLOC_FAILED": _NETWORK,
    "CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED": _NETWORK,
    "CUDA_ERROR_OUT_OF_MEMORY": _FLOW,
    "is killed by signal: Killed": _LOADER,
}


@contextmanager
def memory_advice() -> Iterator[None]:
    """Raise a `MemoryError` with advice in place of such an error. Others pass unchanged."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        said = f"{error} {error.__cause__}"
        for words, advice in _ADVICE.items():
            if words in said:
                raise MemoryError(advice) from error
        raise
