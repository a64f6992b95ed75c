PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: install test lint demo bench

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) '.[test,lint]'
	touch $@

.venv/peers: .venv/installed
	$(INSTALL) '.[bench]'
	touch $@

test: install
	$(BIN)/pytest --quiet --numprocesses auto

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: install
	PATH="$(abspath $(BIN)):$$PATH" sh examples/demo.sh out/demo

bench: .venv/peers
	$(BIN)/python -m compileall -q evalkit
	$(BIN)/python -m benchmarks $(CASES)
