"""What a folder holds: files, frame folders, and numbered images that may be either."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tsda.datasets.entry import has_video_suffix
from tsda.datasets.filmed import look_filmed
from tsda.media.frame_folder import numbered_frames
from tsda.media.store import FRAME_NAME, RECORD_NAME

FLOW_IMAGE = re.compile(r"flow_[xy]_\d+\.(png|jpe?g|bmp|tiff?|webp)")
# What archivers, Windows and network drives leave among a user's folders.
SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
STILLS_FOLDER = re.compile(r"(?i)(photo|picture|still|snapshot|thumb|thumbnail|preview|image)s?")


@dataclass
class Contents:
    folder: Path
    files: list[Path] = field(default_factory=list)
    with_flow: list[Path] = field(default_factory=list)  # Frame folders that can be nothing else.
    # The folders of numbered images, with these in order. They are among `files` too.
    series: dict[Path, list[str]] = field(default_factory=dict)

    def frame_folders(self, from_depth: int = 0) -> list[Path]:
        """The series that are clips, of those so many folders down or more.

        Names such as img_00001.jpg say so. Others must look like it, and are judged together, so
        that a clip with fast motion or a cut is not lost.
        """
        deep = {f: names for f, names in self.series.items() if self.depth(f) >= from_depth}
        named = {folder for folder, names in deep.items() if is_named_as_frames(names)}
        videos = {file.stem for file in self.files if has_video_suffix(file.name)}
        others = {
            folder: names
            for folder, names in deep.items()
            if folder not in named
            and not (videos and (folder.name in videos or STILLS_FOLDER.fullmatch(folder.name)))
        }
        return sorted(named | others.keys() if look_filmed(others) else named)

    def depth(self, path: Path) -> int:
        return len(path.parts) - len(self.folder.parts)

    def with_clips(self, frame_folders: list[Path]) -> list[Path]:
        """The files and frame folders, with these in the place of their images."""
        whole = set(frame_folders)
        loose = [file for file in self.files if file.parent not in whole]
        return sorted([*loose, *self.with_flow, *whole])


def is_named_as_frames(names: list[str]) -> bool:
    return any(map(FRAME_NAME.fullmatch, names))


def read_contents(folder: Path) -> Contents:
    contents = Contents(folder)
    for parent, names, is_leaf in _walk(folder, frozenset()):
        if is_leaf and not any(map(has_video_suffix, names)):
            frames = [match for name in names if (match := FRAME_NAME.fullmatch(name))]
            if RECORD_NAME in names or {match[2] for match in frames} >= {"x", "y"}:
                contents.with_flow.append(parent)
                continue
            images = [match[0] for match in frames] or numbered_frames(names)
            if images and (frames or not FLOW_IMAGE.fullmatch(images[0])):
                contents.series[parent] = images
        contents.files += [parent / name for name in names]
    return contents


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[tuple[Path, list[str], bool]]:
    """Each folder, its files, and whether that is all it holds.

    Links are followed, except back into a folder `above`.
    """
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as found:
        shown = [e for e in found if not e.name.startswith(".") and e.name not in SYSTEM_FOLDERS]
    inner = {entry.name for entry in shown if os.path.isdir(entry)}
    yield folder, sorted(entry.name for entry in shown if entry.name not in inner), not inner
    for name in sorted(inner):
        yield from _walk(folder / name, above | {real})
