name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      # Windows has no make. These are the commands of docs/install.md.
      - run: python -m pip install --constraint constraints.txt setuptools
      - run: python -m pip install --constraint constraints.txt --no-build-isolation --editable ".[dev]"
      - run: python -m pytest --numprocesses auto --dist loadfile
        env:
          OMP_NUM_THREADS: "1"
