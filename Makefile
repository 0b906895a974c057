PYTHON ?= python3
RESULTS ?= results
BIN = .venv/bin
INSTALLED = .venv/installed

.PHONY: quick test golden test-kills test-slurm install bytecode benchmark publish lock

quick: $(INSTALLED)
	$(BIN)/snakemake --cores all quick

# The smoke pipeline runs among the tests, in tests/test_installed.py.
# By default, xdist would start that file last, although it takes longest.
test: bytecode
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers auto
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

# Checks every algorithm's behavior, compiled and not, and marks the source as verified.
golden: $(INSTALLED)
	$(BIN)/python -m pgbench.verification.golden

test-kills: $(INSTALLED)
	PGBENCH_KILLS=100 $(BIN)/pytest --numprocesses 2 tests/test_interruptions.py -k killed_command

# As root, with Debian's slurm-wlm and munge installed.
test-slurm: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[slurm]'
	tests/slurm.sh $(BIN)/pytest tests/on_slurm.py

install: $(INSTALLED)

# With PYTHONDONTWRITEBYTECODE, as in many containers, each process would otherwise compile the source.
bytecode: $(INSTALLED)
	$(BIN)/python -m compileall -q pgbench analysis tests

benchmark: bytecode
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[benchmark]'
	$(BIN)/python benchmarks/speed.py

# Adds the finished runs under RESULTS to experiments/published/, and rewrites docs/results.md.
publish: $(INSTALLED)
	$(BIN)/python -m pgbench publish $(RESULTS)
	$(BIN)/python -m pgbench.reporting.results_page

$(INSTALLED): requirements.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

# Records the versions now in .venv. Without its local label, torch's pin fits any build.
lock:
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' | grep -v -E '^(nvidia|cuda|triton)' > requirements.lock
