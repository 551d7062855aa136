PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint requirements.lock
# Two test processes share the cores, so idle BLAS and OpenMP threads must sleep, not spin.
PYTEST = OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=16 \
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

.PHONY: demo test lint test-bounds bench soak docs lock

demo: $(VENV)/has-tenfold
	$(BIN)/tenfold demo $(ARGS)

test: $(VENV)/has-dev
	$(PYTEST) $(ARGS)

lint: $(VENV)/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Kernels check no bounds. This compiles them again with checks, and runs their tests.
test-bounds: $(VENV)/has-dev
	NUMBA_BOUNDSCHECK=1 $(PYTEST) tests/algorithms

bench: $(VENV)/has-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

soak: $(VENV)/has-dev
	$(BIN)/python -m benchmarks.soak $(ARGS)

# Writes the reference pages that are made from the code's own declarations.
docs: $(VENV)/has-dev
	$(BIN)/python -m tests.docs.reference

# Needs uv.
lock:
	uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-tenfold: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/has-dev: pyproject.toml requirements.lock | $(BIN)/python
	$(INSTALL) --editable '.[cluster,dev]'
	touch $@ $(VENV)/has-tenfold

$(VENV)/has-bench: $(VENV)/has-dev
	$(INSTALL) --editable '.[cluster,dev,bench]'
	touch $@
