"""The choice of a GPU, and its faults. Stand-ins raise what torch's and Numba's sources raise."""

import pytest
import torch

from tsda import InputError, ranks
from tsda.cli import exit_code
from tsda.runtime import _choose_device, choose_runtime

OLD_DRIVER = RuntimeError("The NVIDIA driver on your system is too old (found version 12020).")
OLD_CARD = torch.AcceleratorError("CUDA error: no kernel image is available\nFor debugging ...")
FULL = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


@pytest.fixture
def cards(monkeypatch):
    """Give each card's error, or None for one that works."""

    def install(*errors):
        def ones(size, device):
            if error := errors[torch.device(device).index]:
                raise error
            return torch.zeros(size)

        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(errors))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: OLD_DRIVER not in errors)
        monkeypatch.setattr(torch, "ones", ones)

    return install


@pytest.mark.parametrize(("error", "said"), [(OLD_DRIVER, "too old"), (OLD_CARD, "no kernel")])
def test_an_unusable_card_is_named(cards, error, said, capsys):
    cards(error)
    assert choose_runtime("auto", "fp32", 0).device.type == "cpu"
    warning = capsys.readouterr().err
    assert "running on the CPU" in warning and said in warning
    for name in ("cuda", "cuda:0"):
        with pytest.raises(InputError, match=f"cannot use cuda:0.*{said}"):
            choose_runtime(name, "fp32", 0)


def test_only_a_card_that_was_not_named_is_passed_over(cards):
    cards(OLD_CARD, None)
    assert _choose_device("auto") == _choose_device("cuda") == torch.device("cuda:1")
    with pytest.raises(InputError, match="cannot use cuda:0"):
        _choose_device("cuda:0")


def test_each_process_has_a_card_of_its_own(cards, monkeypatch):
    for name, value in {"WORLD": 2, "LOCAL_WORLD": 2, "LOCAL_RANK": 1}.items():
        monkeypatch.setattr(ranks, name, value)
    cards(None, None, None)
    assert [_choose_device(n).index for n in ("auto", "cuda", "cuda:0", "cuda:1")] == [1, 1, 1, 2]
    with pytest.raises(InputError, match="2 processes need a GPU each"):
        _choose_device("cuda:2")
    cards(None, OLD_CARD)  # On the CPU, this process would leave the other waiting.
    with pytest.raises(InputError, match="cannot use cuda:1"):
        _choose_device("auto")
    cards(OLD_DRIVER)
    assert _choose_device("auto").type == "cpu"


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (FULL, "batch_size"),
        (torch.AcceleratorError("CUDA error: out of memory"), "nvidia-smi"),
        (Exception("[2] Call to cuMemAlloc results in CUDA_ERROR_OUT_OF_MEMORY"), "--short-side"),
        (RuntimeError("DataLoader worker (pid 7) is killed by signal: Killed. "), "workers=1"),
    ],
)
def test_a_command_out_of_memory_says_what_to_change(error, advice, capsys):
    def job():
        raise error

    assert exit_code(job) == 1 and advice in capsys.readouterr().err


def test_from_python_a_full_card_is_a_memory_error(cards):
    with (
        pytest.raises(MemoryError, match="batch_size"),
        choose_runtime("cpu", "fp32", 0).autocast(),
    ):
        raise FULL
    cards(FULL)
    with pytest.raises(MemoryError, match="other programs"):
        choose_runtime("auto", "fp32", 0)
