PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000
WEED ?= weed
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps
COMPILE := uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate

.PHONY: run test test-bounds test-stack test-seaweedfs lint bench lock

run: $(VENV)/.run
	@exec $(BIN)/lookupsite serve --demo --port $(PORT)

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist worksteal $(ARGS)

# Numba's cache does not know this setting, so the checked code gets a cache of its own.
test-bounds: $(VENV)/.dev
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(abspath $(VENV))/checked-kernels $(MAKE) test

# Needs PostgreSQL's server, PgBouncer and Redis. It starts its own servers on free ports.
test-stack: $(VENV)/.dev
	$(BIN)/pytest tests/stack $(ARGS)
	$(BIN)/python -m tests.stack.on_postgres $(ARGS)

# The same tests on an S3 server that checks signatures. WEED is the command that runs SeaweedFS.
test-seaweedfs: $(VENV)/.dev
	TEST_SEAWEEDFS='$(WEED)' $(BIN)/pytest tests/stack $(ARGS)

lint: export LOOKUPSITE_DATA_DIR := $(abspath $(VENV))/lint-data
lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/lookupsite makemigrations --check --dry-run

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(ARGS)

# Needs uv.
lock:
	$(COMPILE) pyproject.toml --all-extras -o requirements/dev.txt
	$(COMPILE) pyproject.toml --constraint requirements/dev.txt -o requirements/run.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	  "Lookupsite needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.%: requirements/%.txt pyproject.toml | $(BIN)/python
	@echo "Installing into $(VENV). This takes a minute or two, once."
	@$(INSTALL) --requirement $<
	@$(INSTALL) --editable .
	@touch $@
