# The targets that run tests and checks; docs/testing.md describes them. Those that install packages
# build in a second make, which sees the newly installed tools.
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))
FUZZ_SECONDS ?= 60
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
RUN_SUITES = BUILD=$(BUILD) tests/run

.PHONY: test test-programs unit-programs test-unit test-e2e test-guests sanitize sanitize-unit demo
.PHONY: test-arm64 test-install test-systemd test-kubernetes
.PHONY: fuzz run-fuzzers lint lint-format lint-layers lint-words lint-shell lint-python lint-tidy

unit-programs: $(UNIT_TESTS) $(BUILD)/leakd
test-programs: unit-programs targets $(E2E_TESTS) $(GUEST_TESTS)

test:
	@$(INSTALL_PACKAGES) build libraries test-tools test guest
	@$(MAKE) $(QUICKLY) test-programs
	@$(RUN_SUITES) unit e2e guests

test-unit: unit-programs targets
	@$(RUN_SUITES) unit

test-e2e: $(E2E_TESTS) $(BUILD)/leakd targets
	@$(RUN_SUITES) e2e

test-guests: $(GUEST_TESTS) $(BUILD)/leakd targets
	@$(RUN_SUITES) guests

test-arm64:
	@$(INSTALL_PACKAGES) build test-tools guest cross arm64
	+@sysroot=$$(packaging/scripts/sysroot arm64 libraries test arm64-root) && \
		packaging/scripts/cross-make arm64 "$$sysroot" BUILD=$(BUILD)/arm64 test-programs
	@BUILD=$(BUILD)/arm64 tests/run arm64

test-install: NEEDS := dist shells
test-systemd: NEEDS := dist roots
test-kubernetes: NEEDS := image roots test-tools
test-install test-systemd test-kubernetes: test-%:
	@$(INSTALL_PACKAGES) build libraries test guest $(NEEDS)
	@$(MAKE) $(QUICKLY) ARCHITECTURES=amd64 $(firstword $(NEEDS)) $(BUILD)/tests/targets/shop
	@$(RUN_SUITES) $*

# The targets are the same either way, and slow to build.
sanitize-unit: targets
	@mkdir -p $(BUILD)/sanitize/tests && $(RM) -r $(BUILD)/sanitize/tests/targets
	@ln -s ../../tests/targets $(BUILD)/sanitize/tests/targets
	@$(MAKE) $(QUICKLY) BUILD=$(BUILD)/sanitize CFLAGS='-O1 -g $(SANITIZERS)' unit-programs
	@LABEL=sanitized UBSAN_OPTIONS=print_stacktrace=1 BUILD=$(BUILD)/sanitize tests/run unit

sanitize: sanitize-unit $(E2E_TESTS)
	@$(RUN_SUITES) sanitized-e2e

demo:
	@$(INSTALL_PACKAGES) build libraries
	@$(MAKE) $(QUICKLY) $(BUILD)/leakd $(BUILD)/tests/targets/shop
	@tests/demo $(BUILD)

fuzz:
	@$(INSTALL_PACKAGES) build libraries fuzz
	@$(MAKE) $(QUICKLY) BUILD=$(BUILD)/fuzz CC=$(CLANG) \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link $(SANITIZERS)' run-fuzzers

$(FUZZERS): %: %.o $(BUILD)/libleakd.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(PROJECT_LIBS) $(LDLIBS)

run-fuzzers: $(FUZZERS)
	@tests/run-fuzzers $(FUZZ_SECONDS) $^ | tests/count

# Every check runs, even after one has failed.
lint:
	@$(MAKE) $(QUICKLY) --keep-going lint-format lint-layers lint-words lint-shell lint-python lint-tidy

lint-format:
	clang-format --dry-run -Werror $(shell find bpf include src tests vmlinux \
		-name '*.[ch]' -o -name '*.cc')

lint-layers: $(OBJECTS)
	tests/lint-layers --self-test
	tests/lint-layers $(BUILD)

lint-words:
	tests/lint-words

lint-python:
	flake8 --max-line-length 120 tests tests/lint-layers tests/lint-words

lint-shell:
	shellcheck $(shell grep -rlE '^#(!/bin/(ba)?sh|!/usr/bin/env bash| shellcheck shell=)' \
		.ci packaging tests)

# Targets are left out: they leak and misbehave on purpose. The analyzer's search is bounded at a
# tenth of its default, to fit the time.
lint-tidy: $(patsubst %,$(BUILD)/tidy/%.ok,$(SOURCES) \
	$(filter-out tests/targets/%,$(wildcard tests/*/*.c)))

$(BUILD)/tidy/%.ok: % .clang-tidy $(wildcard include/*.h src/*/*.h tests/*/*.h) | $(SKELETONS)
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(filter-out -W%,$(TEST_CFLAGS)) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=20000
	@touch $@
