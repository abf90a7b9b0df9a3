# Formatting and static checks. `make lint` runs them all; `make tidy/FILE.c` checks one file.

CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
RUFF ?= ruff
MYPY ?= mypy

CODE_FOLDERS := $(LAYERS) include tools bench packaging tests
FORMATTED = $(foreach kind,c h cu cuh cl clh cpp,$(call sources,$(CODE_FOLDERS),*.$(kind)))
TIDIED := $(addprefix tidy/,$(call sources,$(CODE_FOLDERS),*.c))
SCRIPTS = $(shell grep -rlIE '^.!.*\b(ba)?sh\b|^. shellcheck shell=' .ci $(CODE_FOLDERS) systemd)
TYPED_PYTHON = $(call sources,tools bench packaging python,*.py)

.PHONY: format lint lint-structure lint-format lint-shell lint-python tidy $(TIDIED)
lint: lint-structure lint-format lint-shell lint-python tidy
tidy: $(TIDIED)

format:
	@$(CLANG_FORMAT) -i $(FORMATTED)

lint-structure:
	$(PYTHON) tools/check_structure.py

lint-format:
	@$(CLANG_FORMAT) --dry-run -Werror $(FORMATTED)

lint-shell:
	shellcheck $(SCRIPTS)

lint-python:
	$(RUFF) check .
	$(if $(TYPED_PYTHON),$(MYPY) --strict --ignore-missing-imports $(TYPED_PYTHON))

# The analyzer does not know that cmocka's assertions end a test.
tidy/tests/%: TIDY_FLAGS := --checks=-clang-analyzer-*

# The shallower search takes a fraction of the default's time.
$(TIDIED): tidy/%:
	@$(CLANG_TIDY) --quiet $(TIDY_FLAGS) $* -- $(GE_CPPFLAGS) -std=c11 $(WARNINGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=15000
