from setuptools import find_packages, setup

# The metadata is in pyproject.toml. A wheel carries configs/ inside the package.
setup(
    packages=[*find_packages(include=["tsda*"]), "tsda.configs"],
    package_dir={"tsda.configs": "configs"},
    package_data={"tsda.configs": ["**/*.py"], "tsda.runs": ["*.jinja"]},
)
