PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: setup java demo test test-quick test-slow lint

setup: .venv/compiled

.venv/made: constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) py-rattler
	touch $@

# pip would compile on one core, and the libraries' tests too. A few of their files never compile.
.venv/installed: .venv/made pyproject.toml
	$(INSTALL) --no-compile --editable '.[demo,dev]'
	$(BIN)/python -W ignore -m compileall -qq -j 0 -x /tests/ .venv/lib || true
	touch $@

java:
	@sh scripts/ensure-java.sh

# A small run, so that the first real one does not wait for the compiler.
.venv/compiled: .venv/installed | java
	@echo "Compiling the kernels, which takes a minute or two."
	$(BIN)/python -m compileall -q nnlm jobs flows
	$(BIN)/nnlm job docs -o .venv/first-run --set train.epochs=1 --set spark.partitions=8 \
		--set arpa.max_mb=0.3 >$@.log 2>&1 || { cat $@.log; exit 1; }
	$(BIN)/python -c 'import nnlm; [nnlm.load(".venv/first-run").score("nnlm", m) for m in ("ngram", "arpa")]'
	$(BIN)/nnlm predict .venv/first-run nnlm --model ngram >/dev/null
	rm -r .venv/first-run
	mv $@.log $@

# Apart from the rest because the demo needs none of it, and kenlm needs a C++ compiler.
.venv/tools: .venv/made scripts/install_test_programs.py | java
	$(BIN)/python scripts/install_test_programs.py .tools
	touch $@

.venv/test-programs: .venv/installed .venv/tools
	$(BIN)/python scripts/install_test_programs.py --gensim
	touch $@

demo: setup
	$(BIN)/nnlm demo

test: setup .venv/test-programs
	$(BIN)/pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder

# The library's tests, which start no Spark and no server.
test-quick: .venv/test-programs
	$(BIN)/pytest tests/nnlm

.tools/spark-3.5: | .venv/test-programs
	$(BIN)/pip install --quiet --target $@ pyspark==3.5.6

# What takes too long for every change. Building the image needs Debian or Ubuntu, and root.
test-slow: setup .venv/test-programs .tools/spark-3.5
	command -v ip && command -v buildah && command -v debootstrap \
		|| { apt-get update -qq && apt-get install -y -qq iproute2 buildah debootstrap; }
	$(BIN)/pytest -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
