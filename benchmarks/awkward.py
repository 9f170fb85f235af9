"""Run the recipes on every task and its awkward forms, from the features in the cache.

The first run computes those, which takes about an hour on two cores.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from awkward_tables import RECORDS, TABLES, Outcome, add_outcomes
from awkward_tasks import DEVELOPMENT, HELD_BACK, Set, Task, Tasks
from tables import ROOT, markdown, rewrite_docs

from tsda.cache import leased
from tsda.cli import exit_code
from tsda.config_file import ConfigFile
from tsda.datasets.clips import open_clips
from tsda.datasets.entry import Entry
from tsda.evaluation.metrics import accuracies, all_metrics, bands
from tsda.media.clip import Kind
from tsda.recipes.source import Clips, Source
from tsda.runtime import choose_runtime
from tsda.shipped import find_config
from tsda.trainers.recipe import RecipeTrainer


class Bench:
    """One recipe, with the features of all the clips of some tasks."""

    def __init__(self, recipe: str, kind: Kind, tasks: list[Task]) -> None:
        config = ConfigFile(find_config(Path(recipe)), {}).resolve(kind)
        runtime = choose_runtime(config.device, config.precision, config.workers)
        self.recipe, self.kind = recipe, kind
        self.trainer = trainer = RecipeTrainer(config, kind, 0, runtime, {})
        sets = (own for task in tasks for own in (task.source, *task.sites, task.tested))
        paths = list(dict.fromkeys(path for own in sets for path, _ in own))
        entries = [Entry(path, None, str(path)) for path in paths]
        clips, self._extraction = open_clips(entries, trainer.modalities, trainer.config.extraction)
        self._clips = trainer.encode(clips)
        self._rows = {path: row for row, path in enumerate(paths)}
        self._sources: dict[tuple[Path, ...], Source] = {}

    def run(self, task: Task, is_development: bool) -> Outcome:
        classes = sorted({label for _, label in task.source})
        sites = [self._of(site) for site in task.sites]
        adaptation = self.trainer.adapt(self._learnt(task.source, classes), sites)
        result = self.trainer.assemble(adaptation, classes=classes, extraction=self._extraction)
        tested = self._of(task.tested)
        features = [
            *tested.features.values(),
            *([] if tested.glances is None else [tested.glances]),
        ]
        logits, odds = result.model.logits(features), result.model.unknown(features)
        assert odds is not None
        labels = np.array(
            [classes.index(y) if y in classes else len(classes) for _, y in task.tested]
        )
        confidence = result.model.confidence(logits).numpy()
        arrays = {name: own.numpy() for name, own in logits.items()}
        metrics = all_metrics(arrays, confidence, odds.numpy(), labels, classes)
        known, right = labels < len(classes), arrays["fused"].argmax(1) == labels
        plain = {name: own.numpy() for name, own in result.before.logits(features).items()}
        return Outcome(
            recipe=self.recipe,
            kind=self.kind,
            form=task.form,
            task=task.name,
            development=is_development,
            source_only=accuracies(plain, labels, classes)["top1"]["fused"],
            confidence=bands(confidence[known], right[known]).round(2).tolist(),
            **{key: value for key, value in metrics.items() if key in Outcome.model_fields},
        )

    def _of(self, clips: Set) -> Clips:
        return self._clips.take(torch.tensor([self._rows[path] for path, _ in clips]))

    def _learnt(self, clips: Set, classes: list[str]) -> Source:
        key = tuple(path for path, _ in clips)
        if key not in self._sources:
            labels = torch.tensor([classes.index(label) for _, label in clips])
            self._sources[key] = self.trainer.learn(self._of(clips), labels, classes)
        return self._sources[key]


def outcomes(args: argparse.Namespace) -> Iterator[Outcome]:
    tasks = Tasks(args.data, args.work_dir)
    for kind in args.kinds:
        chosen = [(task, True) for pair in DEVELOPMENT[kind] for task in tasks.of(pair, kind)]
        if not args.development:
            chosen += [(task, False) for pair in HELD_BACK[kind] for task in tasks.of(pair, kind)]
        for recipe in args.recipes:
            bench = Bench(recipe, kind, [task for task, _ in chosen])
            yield from (bench.run(*own) for own in chosen)


@leased()
def benchmark(args: argparse.Namespace) -> None:
    found = list(outcomes(args))
    for make in TABLES.values():
        print(markdown(make(found)))
    for own in found:
        if own.is_harmed:
            print(f"{own.recipe} loses {own.loss:.1f} points: {own.form}, {own.task}")
    if not args.development:
        add_outcomes(args.records / RECORDS, found)
        rewrite_docs(args.records, args.docs, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder laid out as awkward_tasks.FOLDERS says")
    parser.add_argument("--recipes", nargs="+", default=["adapt", "quick"], metavar="CONFIG")
    parser.add_argument("--kinds", nargs="+", choices=list(DEVELOPMENT), default=list(DEVELOPMENT))
    parser.add_argument("--development", action="store_true", help="only those tasks; keep nothing")
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/awkward"))
    parser.add_argument("--records", type=Path, default=ROOT / "benchmarks" / "records")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs")
    args = parser.parse_args()
    sys.exit(exit_code(lambda: benchmark(args)))


if __name__ == "__main__":
    main()
