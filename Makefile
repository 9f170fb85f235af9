PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
NEWEST := .venv-newest
# Where there is an NVIDIA card, flow can run on it too.
ifeq ($(shell command -v nvidia-smi),)
EXTRAS ?= dev
else
EXTRAS ?= dev,gpu
endif

INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile

.PHONY: install demo test test-all lint gpu-check newest versions

install: $(VENV)/installed

# Without build isolation, setuptools too has its tested version, under any version of pip.
$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) setuptools
	$(INSTALL) --no-build-isolation --editable ".[$(EXTRAS)]"
	touch $@

demo: install
	$(BIN)/python demo/demo.py

test: install
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST) -m "not slow"

test-all: test
	OMP_NUM_THREADS=1 $(BIN)/python $(PYTEST) -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# A machine with a GPU often has no network, but a Python with torch: then nothing is installed.
gpu-check:
	@if [ ! -e $(VENV)/installed ] && $(PYTHON) -c "import torch" 2>/dev/null; \
	then $(PYTHON) benchmarks/gpu_check.py; \
	else $(MAKE) --no-print-directory install && $(BIN)/python benchmarks/gpu_check.py; fi

# The tests on the newest release of everything, past our upper bounds too.
newest:
	$(PYTHON) -m venv --clear --upgrade-deps $(NEWEST)
	$(NEWEST)/bin/python -m pip install --quiet packaging
	$(NEWEST)/bin/python .ci/unbounded.py > $(NEWEST)/requirements.txt
	$(NEWEST)/bin/python -m pip install --upgrade --requirement $(NEWEST)/requirements.txt
	$(NEWEST)/bin/python -m pip install --quiet --no-deps --editable .
	OMP_NUM_THREADS=1 $(NEWEST)/bin/python $(PYTEST)

# Renew constraints.txt. `make versions UPGRADE=` only follows a change in pyproject.toml.
UPGRADE ?= --upgrade
versions:
	$(PYTHON) -m venv build/uv
	build/uv/bin/python -m pip install --quiet --upgrade uv
	build/uv/bin/uv pip compile pyproject.toml --quiet --all-extras --universal $(UPGRADE) \
		--python-version 3.11 --fork-strategy fewest --no-annotate \
		--custom-compile-command "make versions" --output-file constraints.txt
