"""Find the files that a table names by web addresses, as Label Studio does. None is opened."""

import os
import re
import unicodedata
from collections import defaultdict
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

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

    def of(self, address: str) -> list[Path]:
        """Those with this address's file name, and with as many of its folders as any has."""
        local = LOCAL_FILE.search(address)
        *folders, name = re.split(r"[/\\]", unquote(local[1] if local else address.split("?")[0]))
        own_name = UPLOAD_PREFIX.sub("", name)
        found = self._by_name.get(_as_uploaded(name)) or self._by_name.get(_as_uploaded(own_name))
        if not found:
            return []
        if "upload" in folders:  # The folder after it is the project's number, and not a class.
            folders = []

        def likeness(path: Path) -> tuple[int, bool]:
            pairs = zip(reversed(folders), reversed(path.parent.parts), strict=False)
            shared = list(takewhile(lambda pair: pair[0] == pair[1], pairs))
            return len(shared), path.name in (name, own_name)

        best = max(map(likeness, found))
        return [path for path in found if likeness(path) == best]


def _as_uploaded(name: str) -> str:
    """Uploading turns spaces into underscores, and drops other signs."""
    return re.sub(r"[^-\w.]", "", unicodedata.normalize("NFC", name).replace(" ", "_")).casefold()
