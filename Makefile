PYTHON ?= python3
# Relative, so that a checkout under a path with spaces works.
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: run test test-cluster lint bench lock

run: .venv/installed
	$(BIN)/dvc repro

test: .venv/installed
	$(BIN)/pytest -m "not cluster" $(PYTEST_ARGS)

test-cluster: .venv/installed
	$(BIN)/pytest -m cluster $(PYTEST_ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed .lowlight/peer/installed
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

.lowlight/peer/installed: benchmarks/peer-requirements.txt
	$(PYTHON) -m venv .lowlight/peer
	.lowlight/peer/bin/python -m pip install --quiet -r benchmarks/peer-requirements.txt
	touch $@

# pip installs PyTorch, so that its configuration chooses the build; PyTorch pins its own CUDA libraries.
.venv/installed: requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv torch
	$(BIN)/uv pip install --quiet --python .venv --compile-bytecode --no-deps -r requirements.lock -e .
	touch $@

# Keeps the present pins where it can. LOCK_ARGS=--upgrade moves them.
lock:
	$(BIN)/uv pip compile --quiet --universal --fork-strategy fewest --python-version 3.11 --all-extras --no-header --no-annotate \
		$(LOCK_ARGS) pyproject.toml -o requirements.lock
	grep -v -E '^(nvidia-|cuda-|triton)' requirements.lock > requirements.lock.new
	mv requirements.lock.new requirements.lock
