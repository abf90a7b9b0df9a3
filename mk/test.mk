# Runs the unit tests (tests/unit, cmocka) and the end-to-end tests (tests/e2e, pytest).

# Debian's packages serve Debian's interpreter, which need not be the first on the path.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
export GPUENH_BIN := $(abspath $(BUILD))/bin
PYTEST_OPTIONS = -m pytest -q -rfEs -p no:cacheprovider \
	$(shell $(PYTHON) -c 'import xdist; print("-n", min($(JOBS), 8))' 2>/dev/null) $(PYTEST_FLAGS)
PYTEST = $(PYTHON) -B $(PYTEST_OPTIONS)

# `make run/test_config` runs one program.
UNIT_RUNS := $(UNIT_TESTS:$(BUILD)/tests/%=run/%)

.PHONY: test test-gpu test-slow test-unit test-e2e $(UNIT_RUNS)
test test-gpu:
	@$(call install_packages,build test)
	@$(MAKE) $(AGAIN) -s all units
	@$(if $(filter test-gpu,$@),$(BUILD)/bin/gpuenh devices -d $(GPUENH_DEVICES))
	@$(MAKE) $(AGAIN) --output-sync --keep-going test-unit
	@$(MAKE) $(AGAIN) test-e2e

test-gpu: export GPUENH_REQUIRE_GPU := 1
test-gpu: export GPUENH_DEVICES ?= 0

test-slow:
	@$(call install_packages,build test)
	@$(MAKE) $(AGAIN) test-e2e MARKS=slow

test-unit: $(UNIT_RUNS)
$(UNIT_RUNS): run/%: $(BUILD)/tests/%
	@$< 2>&1

MARKS := not slow
test-e2e: all
	@$(PYTEST) -m '$(MARKS)$(if $(SANITIZE), and not unsanitized)' $(or $(E2E),tests/e2e)
