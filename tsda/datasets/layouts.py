"""Tell a labelled folder whose subfolders are not its classes, but splits, cameras or days."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from tsda.console import log
from tsda.datasets.entry import Entry
from tsda.datasets.labels import CLASSES_NAME, declared_classes, unknown_classes
from tsda.datasets.splits import Request, are_splits, role_of
from tsda.errors import InputError

# Names that say where, when or of whom something was recorded.
GROUP_NAME = re.compile(
    r"(?i)(.*[\W_])?cam(era)?([\W_\d].*|[a-z])?"
    r"|(day|week|session|site|scene|room|location|view|person|subject|participant|actor|user"
    r"|batch|part|fold|split|set|take|domain)[\W_]*(\d+|[\W_][a-z]|(?-i:[A-Z]))"
    r"|(19|20)\d\d[-_.]?\d\d[-_.]?\d\d.*"
)
IF_MEANT = f"If they are the classes, name them in a {CLASSES_NAME} there"


def check_layout(
    request: Request,
    entries: Sequence[Entry],
    rename: Mapping[str, str],
    elsewhere: Collection[str],
) -> None:
    """`elsewhere` has the model's classes, or the names of those in a run's other data."""
    folder = request.path
    names = {entry.label for entry in entries if isinstance(entry.label, str)}
    declared = declared_classes(folder) or (list(elsewhere) if request.use == "test" else [])
    has_spans = any(entry.span for entry in entries)
    inner = _inner_folders(folder, entries) if folder.is_dir() and not has_spans else {}
    by_folders = names == inner.keys()
    if by_folders and not unknown_classes(names, declared, rename):
        return
    if splits := _split_folders(inner):
        roles = ("test", "validation") if request.use == "test" else ("train",)
        fitting = (n for r in roles for n in splits if r in map(role_of, _words(n)))
        best = next(fitting, splits[0])
        raise InputError(
            f"{folder}: its folders {', '.join(splits)} look like splits, not classes. "
            f"Give one, such as {folder / best}. {IF_MEANT}"
        )
    if by_folders:
        _check_levels(folder, inner, rename, [*declared, *elsewhere])
    elif len(names) > 1 and all(map(role_of, names)) and unknown_classes(names, declared, rename):
        raise InputError(
            f"{folder}: its labels {', '.join(sorted(names))} look like splits, not classes. "
            f"Title its columns path, label and split. {IF_MEANT}"
        )


def warn_of_splits(folder: Path, entries: Sequence[Entry]) -> None:
    """A target's folders may mean anything, and the papers do adapt to the clips they test on."""
    if folder.is_dir() and len(splits := _split_folders(_inner_folders(folder, entries))) > 1:
        log.warning(
            f"Warning: adapting to all of {', '.join(splits)} in {folder}. "
            "To keep a split out of training, give only the others"
        )


def _inner_folders(folder: Path, entries: Sequence[Entry]) -> dict[str, set[str]]:
    """Each subfolder that holds clips, with the folders of clips inside it."""
    inner: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        if parts := entry.path.relative_to(folder).parts[:-1]:
            inner[parts[0]].update([name for name in parts[1:] if name != entry.split][:1])
    return dict(inner)


def _words(name: str) -> list[str]:
    return re.split(r"[\W_]+", name)


def _split_folders(inner: Mapping[str, set[str]]) -> list[str]:
    """One such name among others may be a class, as "train" is among vehicles."""
    # Such as kth_train beside kth_test, or train_run beside test_run.
    roles_beside: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for name in inner:
        words = _words(name)
        roles = [role for role in map(role_of, words) if role]
        if len(roles) == 1 and (rest := tuple(word for word in words if not role_of(word))):
            roles_beside[rest][roles[0]] = name
    paired = [own for own in roles_beside.values() if "train" in own and len(own) > 1]
    if paired:
        return sorted(name for own in paired for name in own.values())
    named = sorted(filter(role_of, inner))
    nested = {name for name, own in inner.items() if len(own) > 1}
    return named if are_splits(set(inner)) or (nested and nested <= set(named)) else []


def _check_levels(
    folder: Path, inner: Mapping[str, set[str]], rename: Mapping[str, str], known: Sequence[str]
) -> None:
    """camera1/run and run/person1 have one shape, so only the names can tell them apart."""
    counts = Counter(name for own in inner.values() for name in own)
    shared = sorted(name for name, count in counts.items() if count >= min(2, len(inner)))
    if len(shared) < 2 or 2 * len(shared) < len(counts):
        return

    def any_known(names: Collection[str]) -> bool:
        return len(unknown_classes(names, known, rename)) < len(names)

    def are_groups(names: Collection[str]) -> bool:
        return all(map(GROUP_NAME.fullmatch, names))

    if are_groups(shared) or (any_known(inner) and not are_groups(inner)):
        return
    paths = shlex.join(str(folder / name) for name in sorted(inner)[:3])
    doubt = (
        f"{folder}: its folders {_some(inner)} hold the folders {_some(shared)}. If the inner ones "
        f"are the classes, give each outer one: {paths}{' ...' if len(inner) > 3 else ''}. "
        f"If the outer ones are, name them in a {CLASSES_NAME} there"
    )
    if are_groups(inner) or any_known(shared):
        raise InputError(doubt)
    if len({re.sub(r"\d+", "", name) for name in shared}) > 1:  # Not just p1, p2 and so on.
        log.warning(f"Warning: taking the outer folders for the classes. {doubt}")


def _some(names: Collection[str], most: int = 4) -> str:
    return ", ".join(sorted(names)[:most]) + (", ..." if len(names) > most else "")
