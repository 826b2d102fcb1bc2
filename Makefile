PYTHON ?= python3
FIRST ?= 0
CASES ?= 2000
SEEDS ?= 200
TIMES ?= 30
SEED ?= 1
UPGRADE ?= --upgrade
BIN := .venv/bin
# For the build backend, an older pip heeds the first variable and a newer one the second.
LOCKED := PIP_CONSTRAINT=constraints.txt PIP_BUILD_CONSTRAINT=constraints.txt
PIP := $(LOCKED) $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile

# pip compiles nothing, which saves a minute; Python caches the modules that get used.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo sandbox test test-quick test-long programs oracle soak fuzz bench bench-landing bench-idle bench-moves bench-day bench-fleet picture package check format lock install

demo: install
	@$(BIN)/nodesmith demo

sandbox: install
	@$(BIN)/nodesmith sandbox

test: .venv/dev
	$(MAKE) -j2 check programs
	$(BIN)/pytest -n 4 --dist loadgroup

test-quick: .venv/dev
	$(BIN)/pytest -n 2 -m quick

test-long: programs
	$(BIN)/pytest -n 2 --dist loadgroup -m long

programs: .venv/dev
	$(BIN)/python -m tests.support.installed

package: install
	@$(BIN)/python -m infra.package $(FLAGS)

oracle: .venv/dev
	$(BIN)/python -m tests.oracle.run $(FIRST) $(CASES)

soak: .venv/dev
	@$(BIN)/python -m tests.soak.run --first $(FIRST) --seeds $(SEEDS) $(FLAGS)

fuzz: .venv/dev
	FUZZ=$(TIMES) FUZZ_SEED=$(SEED) $(BIN)/pytest tests/fuzzing $(FLAGS)

bench: .venv/dev
	@$(BIN)/python -m benchmarks.plans $(BENCH) $(FLAGS)

bench-landing: .venv/dev
	@$(BIN)/python -m benchmarks.landing $(BENCH) $(FLAGS)

bench-idle: .venv/dev
	@$(BIN)/python -m benchmarks.idle $(FLAGS)

bench-moves: .venv/dev
	@$(BIN)/python -m benchmarks.moves $(BENCH) $(FLAGS)

bench-day: .venv/dev
	@$(BIN)/python -m benchmarks.day $(FLAGS)

bench-fleet: .venv/dev
	@$(BIN)/python -m benchmarks.fleet $(FLAGS)

picture: .venv/dev
	$(BIN)/python -m benchmarks.picture docs

check: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

# It does without .venv/dev, which cannot be installed while the lock and pyproject.toml disagree.
lock:
	$(PYTHON) -m venv .venv
	$(PIP) uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --group tools $(UPGRADE) \
		--universal --python-version 3.11 --fork-strategy fewest --quiet --no-annotate \
		--custom-compile-command "make lock" --output-file constraints.txt

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@echo "Installing nodesmith into .venv"
	@$(PYTHON) -m venv .venv
	@$(PIP) --editable .
	@touch $@

.venv/dev: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[dev]'
	@touch .venv/installed $@
