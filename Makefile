# `make run` and `make test` need only Python 3.11 or later. Pass options on with ARGS="--port 8080".
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip install
INSTALL := $(PIP_INSTALL) --quiet --constraint requirements.lock --editable
# Most installed modules are never imported. The rest are compiled once, on first use.
export PIP_COMPILE := false
# The tests start many processes, and each would compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint format bench soak lock

run: $(VENV)/.run
	$(BIN)/plainfit serve $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(ARGS)

soak: $(VENV)/.dev
	$(BIN)/python -m tests.soak $(ARGS)

# Needs uv. ARGS=--upgrade moves every version forward.
lock:
	uv pip compile --quiet --universal --no-header --no-annotate --python-version 3.11 --all-extras \
		pyproject.toml --output-file requirements.lock $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing into $(VENV) ..."
	$(INSTALL) .
	@touch $@

$(VENV)/.dev: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing into $(VENV), with the test tools ..."
	$(INSTALL) ".[dev,dask,s3]" --editable ./client
	@touch $@ $(VENV)/.run
