# Each target sets up .venv when it needs to. Pass flags in ARGS: make serve ARGS="--brokers 3"

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
BUILD_INPUTS := pyproject.toml constraints.txt $(wildcard wire/*.c wire/records/*.c)

# The tests start many processes, and each would compile the whole broker again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test test-toolchain toolchain-with-kafka toolchain-without-kafka soak benchmark lint docs constraints clean

serve: $(VENV)/.installed
	@exec $(BIN)/odradek serve $(ARGS)

# Needs only Python.
test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

# Needs Java with Maven, Go, Node, kcat and iproute2, and root for network namespaces.
# Its two halves mostly wait, so they run side by side. Maven fetches first, as two of it would share a repository.
test-toolchain: $(VENV)/.installed-dev
	$(BIN)/python -c 'from compat_tests.reference import NEWEST, OLDEST, jars; jars(NEWEST); jars(OLDEST)'
	$(MAKE) --jobs 2 toolchain-with-kafka toolchain-without-kafka

TOOLCHAIN := $(BIN)/pytest -m "toolchain and not soak" --timeout 900 -p no:cacheprovider
STARTS_KAFKA := compat_tests tests/benchmarks tests/broker/test_bad_input.py tests/storage/test_kafka_format.py

toolchain-with-kafka:
	$(TOOLCHAIN) $(STARTS_KAFKA) $(ARGS)
	$(BIN)/pytest compat_tests --brokers 3

toolchain-without-kafka:
	$(TOOLCHAIN) tests examples/orders $(addprefix --ignore=,$(STARTS_KAFKA)) $(ARGS)

# The long forms of the checks above, some of which need the same toolchains.
soak: $(VENV)/.installed-dev
	$(BIN)/pytest -m soak --timeout 3600 $(ARGS)

# Odradek beside Apache Kafka. Needs Linux, Java with Maven, and the machine to itself.
benchmark: $(VENV)/.installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	for platform in linux win32 darwin; do $(BIN)/mypy --platform $$platform --cache-dir .mypy_cache/$$platform || exit 1; done
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/python -m odradek.broker.settings.reference docs/reference/settings.md
	$(BIN)/python -m tests.coordinator.diagrams
	$(BIN)/python -m tests.conformance.pages

# Pins the newest releases of everything that the tests use.
constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/python -m pip install --quiet --editable ".[dev]"
	head -n 1 constraints.txt > build/constraints.txt
	build/constraints/bin/python -m pip freeze --exclude-editable >> build/constraints.txt
	mv build/constraints.txt constraints.txt

# Leaves odradek-data alone.
clean:
	rm -rf $(VENV) build dist *.egg-info .mypy_cache .ruff_cache .pytest_cache .import_linter_cache .hypothesis

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Odradek needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: $(BUILD_INPUTS) | $(BIN)/pip
	$(INSTALL) ".[all]"
	@touch $@

$(VENV)/.installed-dev: $(BUILD_INPUTS) | $(BIN)/pip
	$(INSTALL) ".[dev]"
	@touch $@ $(VENV)/.installed
