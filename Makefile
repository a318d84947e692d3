# Blender's bpy needs Python 3.11 or 3.13. Choose with `make PYTHON=python3.13 ...`.
PYTHON ?= $(shell command -v python3.11 || echo python3)
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install demo test lint

install: $(READY)

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[dev]"
	touch $@

demo: $(READY)
	$(BIN)/generate-dataset
	$(BIN)/evaluate --model neurosim --split test
	$(BIN)/evaluate --model neurosim --split large
	$(BIN)/cimnli tables runs/neurosim-test runs/neurosim-large --out tables

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
