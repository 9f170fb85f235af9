"""Install a peer in a folder of its own: two OpenCV builds cannot share an environment."""

import os
import subprocess
import sys
from pathlib import Path

from tsda.files import written_aside

PEERS = Path(__file__).resolve().parents[1] / ".peers"


def environment(name: str, bare: str, whole: str = "") -> dict[str, str]:
    """The variables under which Python finds these packages first.

    The `bare` ones come without their dependencies, and the `whole` ones with them.
    """
    if not (PEERS / name).exists():
        with written_aside(PEERS / name) as folder:
            pip = [sys.executable, "-m", "pip", "install", "-q", "--target", str(folder)]
            subprocess.run([*pip, "--no-deps", *bare.split()], stdout=sys.stderr, check=True)
            if whole:
                subprocess.run([*pip, *whole.split()], stdout=sys.stderr, check=True)
    return os.environ | {"PYTHONPATH": str(PEERS / name)}


def mmaction2_environment() -> dict[str, str]:
    variables = environment(
        "mmaction2",
        "mmaction2==1.2.0 mmcv-lite==2.1.0 decord einops opencv-contrib-python-headless",
        "importlib_metadata matplotlib scipy",
    )
    # It would import its language models, which fail with any recent transformers.
    multimodal = PEERS / "mmaction2" / "mmaction" / "models" / "multimodal" / "__init__.py"
    multimodal.write_text("")
    return variables
