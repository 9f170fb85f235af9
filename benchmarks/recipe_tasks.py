"""Lay out the tasks on which docs/results.md measures our recipes, as folders of links.

For each domain D there are also: D_skewed, whose classes fall from 10 to 1; D_half, which lacks
half of the classes; D_a and D_b, the two halves of each class; D_a_test, the same as D_b; and
D_even and D_even_test, which take the clips by turns.
"""

import argparse
import math
from pathlib import Path

import numpy as np

from tsda.datasets.listing import find_kind, list_entries


def variants(classes: dict[str, list[Path]]) -> dict[str, dict[str, list[Path]]]:
    rng = np.random.default_rng(0)
    order = rng.permutation(list(classes)).tolist()
    skewed = {}
    for rank, name in enumerate(order):
        count = math.ceil(len(classes[name]) * 10 ** (-rank / (len(order) - 1)))
        skewed[name] = [classes[name][n] for n in rng.permutation(len(classes[name]))[:count]]
    # By name, so that the clips of one recording mostly stay together.
    first = {name: clips[: len(clips) // 2] for name, clips in classes.items()}
    second = {name: clips[len(clips) // 2 :] for name, clips in classes.items()}
    half = {name: classes[name] for name in order[: math.ceil(len(order) / 2)]}
    return {
        "": classes,
        "_skewed": skewed,
        "_half": half,
        "_a": first,
        "_b": second,
        "_a_test": second,
        "_even": {name: clips[::2] for name, clips in classes.items()},
        "_even_test": {name: clips[1::2] for name, clips in classes.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("domains", nargs="+", metavar="NAME=FOLDER")
    args = parser.parse_args()
    for domain, _, folder in (given.partition("=") for given in args.domains):
        classes: dict[str, list[Path]] = {}
        for entry in list_entries(Path(folder), find_kind(Path(folder))):
            classes.setdefault(str(entry.label), []).append(entry.path)
        for suffix, chosen in variants(classes).items():
            for name, clips in chosen.items():
                (args.out / (domain + suffix) / name).mkdir(parents=True)
                for clip in clips:
                    (args.out / (domain + suffix) / name / clip.name).symlink_to(clip.resolve())


if __name__ == "__main__":
    main()
