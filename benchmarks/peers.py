"""Install a peer in a folder of its own: two OpenCV builds cannot share an environment."""

import os
import subprocess
import sys
from pathlib import Path

from tsda.files import written_aside

PEERS = Path(__file__).resolve().parents[1] / ".peers"


def environment(name: str, *packages: str) -> dict[str, str]:
    """The variables under which a Python process finds these packages first."""
    if not (PEERS / name).exists():
        with written_aside(PEERS / name) as folder:
            install = ["install", "-q", "--no-deps", "--target", str(folder), *packages]
            subprocess.run([sys.executable, "-m", "pip", *install], stdout=sys.stderr, check=True)
    return os.environ | {"PYTHONPATH": str(PEERS / name)}
