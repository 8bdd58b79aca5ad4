PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: setup java demo test lint

setup: .venv/compiled

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable '.[demo,dev,opencc]'
	touch $@

java:
	@sh scripts/ensure-java.sh

# A small run, so that the first real one does not wait for the compiler.
.venv/compiled: .venv/installed | java
	@echo "Compiling the kernels, which takes about a minute."
	$(BIN)/nnlm job docs -o .venv/first-run --set train.epochs=1 --set spark.partitions=8 \
		>$@.log 2>&1 || { cat $@.log; exit 1; }
	rm -r .venv/first-run
	mv $@.log $@

# Apart from the rest because it needs a C++ compiler.
.venv/kenlm: .venv/installed
	$(INSTALL) kenlm && touch $@ || echo "kenlm did not build, so the tests against it are skipped."

demo: setup
	$(BIN)/nnlm demo

test: setup .venv/kenlm
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
