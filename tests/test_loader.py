"""Loader processes: short of shared memory, and with bugs."""

import ctypes
import os
import shutil
import subprocess
import sys
import threading

import pytest
import torch

from tsda.datasets.loader import Loader

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's mounts and signals")


def strided(count):
    return torch.arange(6 * count).view(count, 3, 2)[1:].transpose(0, 2)


def buggy(request):
    return {}[request]


def crashing(request):
    ctypes.string_at(0)


def test_a_tensor_arrives_as_it_was_made():
    for count, tensor in zip((2, 5), Loader(1, False).map(strided, [2, 5]), strict=True):
        torch.testing.assert_close(tensor, strided(count), check_stride=True)


def test_a_bug_shows_its_own_error_and_lines():
    with pytest.raises(KeyError, match=r"(?s)in buggy.*'lost'"):
        list(Loader(1, False).map(buggy, ["lost"]))


def test_a_job_that_cannot_be_sent_does_not_hang():
    with pytest.raises(TypeError, match="pickle"):
        list(Loader(1, False).map(buggy, [threading.Lock()]))


@on_linux
def test_a_crash_shows_where_it_was(capfd):
    with pytest.raises(RuntimeError, match="DataLoader worker"):
        list(Loader(1, False).map(crashing, [0]))
    assert "in crashing" in capfd.readouterr().err


SHORT_OF_MEMORY = """
import os, torch
from tsda.datasets.loader import Loader

def read():
    print([int(t.sum()) for t in Loader(1, False).map(torch.ones, [2**20] * 2)])

read()
with open("/dev/shm/full", "wb", buffering=0) as file:
    file.write(bytes(2**20))
read()
"""


@on_linux
def test_little_or_no_shared_memory_is_enough():
    """Tensors of 4 MB with 1 MB of it; and then with no room even for a lock."""
    small = 'mount -t tmpfs -o size=1m tmpfs /dev/shm && exec "$@"'
    alone = ["unshare", "--map-root-user", "--mount", "sh", "-c", small, "sh"]
    if not shutil.which("unshare") or subprocess.call([*alone, "true"]):
        pytest.skip("cannot have mounts of its own")
    if not hasattr(os, "memfd_create"):
        pytest.skip("this build of Python needs /dev/shm")
    command = [*alone, sys.executable, "-c", SHORT_OF_MEMORY]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.stdout.splitlines() == [str([2**20] * 2)] * 2, result.stderr
    assert result.stderr.count("without loader processes") == 1
