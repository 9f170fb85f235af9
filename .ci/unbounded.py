"""Print what the tests need, without the upper bounds of pyproject.toml."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def show(lines: list[str]) -> None:
    for requirement in map(Requirement, lines):
        if requirement.name == PROJECT["name"]:
            for extra in sorted(requirement.extras):
                show(PROJECT["optional-dependencies"][extra])
        else:
            lower = [str(bound) for bound in requirement.specifier if "<" not in bound.operator]
            requirement.specifier = SpecifierSet(",".join(lower))
            print(requirement)


if __name__ == "__main__":
    show([*PROJECT["dependencies"], "tsda[dev]"])
