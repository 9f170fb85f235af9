"""Imports run one way, in the order of the table in docs/architecture.md."""

import ast
import re

from helpers import ROOT


def imported(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module == "tsda":
            yield from (name.name for name in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("tsda."):
            yield node.module.split(".")[1]


def test_a_package_imports_only_from_those_above_it():
    table = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    level = {name: n for n, row in enumerate(rows) for name in re.findall(r"\w+", row)}
    files = [file for file in (ROOT / "tsda").rglob("*.py") if file.name != "__main__.py"]
    upwards = []
    for file in files:
        own = file.relative_to(ROOT / "tsda").parts[0].removesuffix(".py")
        if own != "__init__":
            upwards += [(file, name) for name in imported(file) if level.get(name, 0) > level[own]]
    assert len(files) > 100 and not upwards
