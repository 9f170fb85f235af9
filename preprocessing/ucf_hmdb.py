"""Pick and extract UCF101-10, HMDB51-10 and UCF-HMDB_full from the two unpacked data sets."""

import argparse
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tsda.cli import exit_code
from tsda.cli.arguments import positive
from tsda.datasets.labels import CLASSES_NAME
from tsda.datasets.lists import read_lines
from tsda.errors import InputError, listed
from tsda.files import write_text
from tsda.flow.extract import extract_videos
from tsda.media.store import PACKED_SUFFIX, Extraction

BASES = Path(__file__).parents[1] / "configs" / "_base_"

# Each class by its HMDB51 name, in the benchmark's order, with its UCF101 classes.
TEN = {
    hmdb: [ucf]
    for ucf, hmdb in runpy.run_path(str(BASES / "ucf_hmdb_10.py"))["rename_classes"].items()
}
TWELVE = {
    "climb": ["RockClimbingIndoor", "RopeClimbing"],
    "fencing": ["Fencing"],
    "golf": ["GolfSwing"],
    "kick_ball": ["SoccerPenalty"],
    "pullup": ["PullUps"],
    "punch": ["Punch", "BoxingPunchingBag", "BoxingSpeedBag"],
    "pushup": ["PushUps"],
    "ride_bike": ["Biking"],
    "ride_horse": ["HorseRiding"],
    "shoot_ball": ["Basketball"],
    "shoot_bow": ["Archery"],
    "walk": ["WalkingWithDog"],
}
TEN_FOLDERS = {"ucf": "ucf101_10", "hmdb": "hmdb51_10"}
FULL_FOLDER = "ucf_hmdb_full"
HMDB_PARTS = {"0": "unused", "1": "train", "2": "test"}


class Video(NamedTuple):
    domain: str
    path: str  # Within its data set.


class Listed(NamedTuple):
    video: Video
    name: str  # Of its class in the benchmark.
    part: str  # Of official split 1.


def official_clips(splits: Path, classes: dict[str, list[str]]) -> Iterator[Listed]:
    """Every clip of these classes: the lists of split 1 name them all."""

    def lines(name: str) -> Iterator[tuple[str, list[str]]]:
        file = next(splits.rglob(name), None)
        if file is None:
            raise InputError(f"{splits} holds no {name}; unpack both official split archives in it")
        return ((f"{file}, line {number}", line.split()) for number, line in read_lines(file))

    name_of = {folder: name for name, folders in classes.items() for folder in folders}
    for part in ("train", "test"):
        for _, (path, *_) in lines(f"{part}list01.txt"):
            if name := name_of.get(PurePosixPath(path).parent.name):
                yield Listed(Video("ucf", path), name, part)
    for name in classes:
        for origin, fields in lines(f"{name}_test_split1.txt"):
            if len(fields) != 2 or fields[1] not in HMDB_PARTS:
                raise InputError(f"{origin}: expected a video's name, then 0, 1 or 2")
            yield Listed(Video("hmdb", f"{name}/{fields[0]}"), name, HMDB_PARTS[fields[1]])


def prepare(args: argparse.Namespace) -> None:
    ten = list(official_clips(args.splits, TEN))
    twelve = [] if args.ten_only else list(official_clips(args.splits, TWELVE))

    def stored(folder: str, clip: Listed) -> str:
        return f"{folder}/{clip.name}/{Path(clip.video.path).stem}{PACKED_SUFFIX}"

    # The 12-class set is four lists, which share the clips that the 10-class sets hold.
    places = {clip.video: stored(TEN_FOLDERS[clip.video.domain], clip) for clip in ten}
    texts = {f"{folder}/{CLASSES_NAME}": list(TEN) for folder in TEN_FOLDERS.values()}
    for clip in twelve:
        if clip.part != "unused":
            place = places.setdefault(
                clip.video, stored(f"{FULL_FOLDER}/{clip.video.domain}", clip)
            )
            rows = texts.setdefault(f"{FULL_FOLDER}/{clip.video.domain}_{clip.part}.txt", [])
            rows.append(f"../{place} {list(TWELVE).index(clip.name)}")

    for domain, folder in TEN_FOLDERS.items():
        print(f"{folder}: {sum(clip.video.domain == domain for clip in ten)} clips")
    for name, rows in texts.items():
        if name.startswith(FULL_FOLDER):
            print(f"{name}: {len(rows)} clips")
    if args.count:
        return

    roots = {"ucf": args.ucf101, "hmdb": args.hmdb51}
    outputs = {
        roots[video.domain] / video.path: args.out / place for video, place in places.items()
    }
    if missing := [video for video in outputs if not video.is_file()]:
        raise InputError(
            f"{len(missing)} videos of the official lists are missing:{listed(missing)}"
        )
    settings = Extraction(**runpy.run_path(str(BASES / "tsn_bninception.py"))["extraction"])
    outcome = extract_videos(outputs, settings, workers=args.workers)
    if twelve:
        texts[f"{FULL_FOLDER}/{CLASSES_NAME}"] = list(TWELVE)
    for name, rows in texts.items():
        write_text(args.out / name, "\n".join(rows) + "\n")
    print(f"{args.out}: {outcome}")
    outcome.require_all()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ucf101", type=Path, help="the folder of UCF101's 101 class folders")
    parser.add_argument("hmdb51", type=Path, help="the folder of HMDB51's 51 class folders")
    parser.add_argument("splits", type=Path, help="a folder with both sets' official split files")
    parser.add_argument("--out", type=Path, default=Path("data"), help="data unless given")
    parser.add_argument("--ten-only", action="store_true", help="leave out UCF-HMDB_full")
    parser.add_argument("--count", action="store_true", help="count the clips, and read no video")
    parser.add_argument("--workers", type=positive, metavar="N", help="all cores unless given")
    args = parser.parse_args()
    return exit_code(lambda: prepare(args))


if __name__ == "__main__":
    sys.exit(main())
