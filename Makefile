# `make help` lists the targets. The compiler's rules are in tools/build.mk.

MAKEFLAGS += --no-print-directory
BUILD_MK := $(MAKE) -j$(shell nproc) -f tools/build.mk
CHECKED := SANITIZE=address,undefined
# Debian's own, which has the packaged modules whatever else is on PATH.
PYTHON := /usr/bin/python3
ISOLATED := tools/isolated.sh
# Each in a namespace of its own. A test sleeps for half its time, so two CPUs keep four busy.
WORKERS = 4
PYTEST_IN_PARALLEL = $(ISOLATED) $(PYTHON) -m pytest --dist load \
	--tx '$(WORKERS)*popen//python=$(ISOLATED) $(PYTHON)'
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)

SOURCE_DIRS := base store dataplane control tools tests
C_FILES = $(shell find $(SOURCE_DIRS) -name '*.[ch]')

.PHONY: all help setup run run-cluster test test-unit test-e2e bench lint format clean

all: setup ## Build the programs into build/bin
	@$(BUILD_MK) programs compile_commands.json

help: ## List these targets
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## /{printf "  %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

setup: ## Install the Debian packages that are missing
	@tools/setup.sh

run: all ## Serve on a TAP device, with the data in build/data. ARGS='--cores 0,1' adds directives
	@mkdir -p build/data
	$(AS_ROOT) build/bin/shunt-server --dir build/data $(ARGS)

run-cluster: all ## Serve three shards with replicas, and etcd, with the data in build/data/cluster
	$(AS_ROOT) $(PYTHON) tools/run_cluster.py build/data/cluster $(ARGS)

test: test-unit test-e2e ## Run the unit, end-to-end, TSan and fuzz tests, and the other quick checks

test-unit: setup ## Run the cmocka tests under ASan and UBSan
	@$(BUILD_MK) $(CHECKED) unit-tests
	@$(ISOLATED) $(BUILD_MK) $(CHECKED) run-unit-tests

test-e2e: all ## Run the end-to-end tests in a network namespace. ARGS go to pytest
	$(PYTEST_IN_PARALLEL) tests/e2e $(ARGS)

bench: all ## Compare with Valkey and Redis, on a machine that is otherwise idle
	@tools/setup.sh tools/compare/packages.txt
	@tools/compare/peers.sh build/peers
	$(ISOLATED) $(PYTHON) -m tools.compare $(ARGS)

include tools/packaging/rules.mk

lint: setup ## Check format, includes, C, Python and shell
	@clang-format --dry-run --Werror $(C_FILES)
	tools/check-includes.sh
	@$(BUILD_MK) tidy
	$(PYTHON) -m flake8 examples tools tests
	$(PYTHON) -m mypy --strict -p examples -p tools
	shellcheck .ci/run $(shell find tools tests -name '*.sh' -o -name '*.bash' -o -name postinst -o -name prerm)

format: ## Format the C files
	clang-format -i $(C_FILES)

# Suites with rules of their own. Each adds itself to `test` or `soak`.
.PHONY: soak
soak: ## Run the long versions of the random tests
include $(wildcard tests/*/suite.mk)

clean: ## Remove what was built. The data in build/data stays
	rm -rf compile_commands.json $(filter-out build/data,$(wildcard build/*))
