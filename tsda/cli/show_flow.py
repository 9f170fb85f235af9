"""Draw some frames of a video beside their flow."""

import argparse
from pathlib import Path

from tsda.cli.arguments import positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("video", type=Path, help="a video, a stored clip or a frame folder")
    parser.add_argument("--out", type=Path, metavar="FILE", help=".png or .jpg (VIDEO_flow.png)")
    parser.add_argument("--frames", type=positive, default=6, metavar="N", help="how many (6)")
    parser.add_argument("--preset", choices=("reference", "fast"), default="reference")
    parser.add_argument("--short-side", type=positive, default=256, metavar="N")


def run(args: argparse.Namespace) -> None:
    from tsda.apis.flow_sheet import show_flow
    from tsda.media.store import Extraction
    from tsda.outputs import is_flow_sheet, remember, require_replaceable

    out = args.out or Path(f"{args.video.stem}_flow.png")
    require_replaceable(out, is_flow_sheet, "--out")
    show_flow(args.video, out, args.frames, Extraction(preset=args.preset, size=args.short_side))
    remember(out)
    print(f"{out}: white is still, red is to the right, cyan to the left, green down and violet up")
