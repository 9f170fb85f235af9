"""Show how much disk the cache takes, or free some."""

import argparse

HALF = "half"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prune",
        nargs="?",
        const=HALF,
        metavar="SIZE",
        help="remove the least used files until SIZE is left, such as 2GB or 0; half unless given",
    )


def run(args: argparse.Namespace) -> None:
    from rich.filesize import decimal

    from tsda import cache
    from tsda.files import cache_folder

    limit = cache.limit()
    if args.prune is not None:
        if args.prune == HALF:
            total = sum(item.size for kind in cache.PATTERNS for item in cache.items(kind))
            size = min(total // 2, limit)
        else:
            size = cache.parse_size(args.prune, "--prune")
        print(f"Removed {decimal(cache.prune(size))}.")
    found = {kind: [item.size for item in cache.items(kind)] for kind in cache.PATTERNS}
    total = sum(map(sum, found.values()))
    print(f"{cache_folder()}: {decimal(total)}, of a limit of {decimal(limit)} (TSDA_CACHE_LIMIT)")
    for kind, sizes in found.items():
        print(f"  {kind}: {decimal(sum(sizes))} in {len(sizes):,} files")
    if needed := cache.in_use():
        print(f"Running jobs need {len(needed):,} files, which stay.")
