"""Store the frames and TV-L1 flow of videos."""

import argparse
from pathlib import Path

from tsda.cli.arguments import positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "videos", type=Path, help="a video, a folder searched at any depth, or a list"
    )
    parser.add_argument("out", type=Path, help="the folder that will mirror it")
    parser.add_argument("--preset", choices=("reference", "fast"), default="reference")
    size = parser.add_mutually_exclusive_group()
    size.add_argument(
        "--short-side",
        type=int,
        default=256,
        metavar="N",
        help="256 unless given; 0 keeps the size",
    )
    size.add_argument("--size", type=_size, metavar="WxH", help="an exact size, such as 340x256")
    parser.add_argument(
        "--fps",
        type=float,
        metavar="N",
        help="store so many frames a second; else all, as they come",
    )
    parser.add_argument("--brighten", action="store_true", help="dark frames, for their flow")
    parser.add_argument(
        "--layout",
        choices=("packed", "rawframes"),
        default="packed",
        help="one file per clip (the default), or mmaction2's folders of images",
    )
    parser.add_argument("--workers", type=positive, metavar="N", help="all cores unless given")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="of TV-L1")
    parser.add_argument("--decoder", choices=("pyav", "decord"), default="pyav")
    parser.add_argument(
        "--shard", type=_shard, default=(0, 1), metavar="I/N", help="be job I of N, from 0 to N - 1"
    )


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise argparse.ArgumentTypeError(f"expected I/N with I from 0 to N - 1, got {text!r}")
    return int(index), int(count)


def _size(text: str) -> tuple[int, int]:
    try:
        width, height = map(positive, text.lower().split("x"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected WIDTHxHEIGHT, got {text!r}") from None
    return width, height


def run(args: argparse.Namespace) -> None:
    from tsda.apis.extraction import extract_flow
    from tsda.media.store import Extraction

    values = {"preset": args.preset, "size": args.size or args.short_side}
    values |= {"fps": args.fps, "brighten": args.brighten}
    settings = Extraction.check(values, "bad settings")
    outcome = extract_flow(
        args.videos,
        args.out,
        settings,
        args.layout,
        args.workers,
        args.device,
        args.shard,
        args.decoder,
    )
    print(f"{args.out}: {outcome}")
    outcome.require_all()
