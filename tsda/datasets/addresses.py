"""Find the files that a table names by ids or addresses, as Label Studio does. None is opened."""

import os
import re
import unicodedata
from collections import defaultdict
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from tsda.datasets.entry import has_video_suffix

ADDRESS = re.compile(r"[a-z][a-z0-9+]+://|/?data/(upload|local-files)/|upload/\d+/")
LOCAL_FILE = re.compile(r"/local-files/?\?d=([^&]*)")
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio's, before the file's own name.


def is_address(text: str) -> bool:
    return ADDRESS.match(text) is not None


class Namesakes:
    """The files in a table's folder, at any depth."""

    def __init__(self, folder: Path) -> None:
        self._by_name = defaultdict(list)
        for parent, _, names in os.walk(folder):
            for name in sorted(names):
                self._by_name[_as_uploaded(name)].append(Path(parent, name))
                if has_video_suffix(name):
                    self._by_name[_as_id(Path(name).stem)].append(Path(parent, name))

    def of(self, address: str) -> list[Path]:
        """Those with this address's file name, and with as many of its folders as any has.

        A video's name may lack its suffix.
        """
        local = LOCAL_FILE.search(address)
        *folders, name = re.split(r"[/\\]", unquote(local[1] if local else address.split("?")[0]))
        own_name = UPLOAD_PREFIX.sub("", name)
        keys = _as_uploaded(name), _as_uploaded(own_name), _as_id(name)
        found = next((self._by_name[key] for key in keys if key in self._by_name), [])
        if not found:
            return []
        if "upload" in folders:  # The folder after it is the project's number, and not a class.
            folders = []

        def likeness(path: Path) -> tuple[int, bool]:
            pairs = zip(reversed(folders), reversed(path.parent.parts), strict=False)
            shared = list(takewhile(lambda pair: pair[0] == pair[1], pairs))
            return len(shared), path.name in (name, own_name) or path.stem == name

        best = max(map(likeness, found))
        return [path for path in found if likeness(path) == best]


def _as_id(stem: str) -> str:
    """ActivityNet's ids come with and without a v_. The slash keeps them apart from names."""
    return f"/{stem.removeprefix('v_')}"


def _as_uploaded(name: str) -> str:
    """Uploading turns spaces into underscores, and drops other signs."""
    return re.sub(r"[^-\w.]", "", unicodedata.normalize("NFC", name).replace(" ", "_")).casefold()
