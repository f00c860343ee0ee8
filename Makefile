# Each target sets up .venv when it needs to. Pass flags in ARGS: make serve ARGS="--brokers 3"

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
BUILD_INPUTS := pyproject.toml constraints.txt $(wildcard wire/*.c wire/records/*.c)

# The tests start many processes, and each would compile the whole broker again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: serve test kafka-jars test-toolchain toolchain-with-kafka toolchain-without-kafka
.PHONY: soak soak-with-kafka soak-without-kafka soak-simulation benchmark lint docs constraints clean

serve: $(VENV)/.installed
	@exec $(BIN)/odradek serve $(ARGS)

# Needs only Python.
test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

# Maven fetches before tests run side by side, as two of it would share a repository.
kafka-jars: $(VENV)/.installed-dev
	$(BIN)/python -c 'from compat_tests.reference import NEWEST, OLDEST, jars; jars(NEWEST); jars(OLDEST)'

# Needs Java with Maven, Go, Node, kcat and iproute2, and root for network namespaces.
# Its two halves mostly wait, so they run side by side.
test-toolchain: kafka-jars
	$(MAKE) --jobs 2 toolchain-with-kafka toolchain-without-kafka

TOOLCHAIN := $(BIN)/pytest -m "toolchain and not soak" --timeout 900 -p no:cacheprovider
STARTS_KAFKA := compat_tests tests/benchmarks tests/broker/test_bad_input.py tests/storage/test_kafka_format.py

toolchain-with-kafka:
	$(TOOLCHAIN) $(STARTS_KAFKA) $(ARGS)
	$(BIN)/pytest compat_tests --brokers 3

toolchain-without-kafka:
	$(TOOLCHAIN) tests examples/orders $(addprefix --ignore=,$(STARTS_KAFKA)) $(ARGS)

# The long forms of the checks above, some of which need the same toolchains.
# One Kafka runs at a time. The simulation has its own clock, so it takes the CPU that the others leave.
soak: kafka-jars
	$(MAKE) --jobs 3 --keep-going soak-with-kafka soak-without-kafka soak-simulation

SOAK := $(BIN)/pytest -m soak --timeout 3600 -p no:cacheprovider
SOAKS_KAFKA := tests/benchmarks $(addprefix compat_tests/,any_kafka differential test_conformance.py test_conformance_settings.py)

soak-with-kafka:
	$(SOAK) $(SOAKS_KAFKA) $(ARGS)

soak-without-kafka:
	$(SOAK) -n 3 --dist worksteal $(addprefix --ignore=,$(SOAKS_KAFKA) tests/simulation) $(ARGS)

soak-simulation:
	nice -n 19 $(SOAK) --timeout 0 tests/simulation $(ARGS)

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
