PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup java demo test lint

setup: .venv/installed java

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[demo,dev,opencc]'
	touch $@

java:
	@sh scripts/ensure-java.sh

demo: setup
	$(BIN)/nnlm demo

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
