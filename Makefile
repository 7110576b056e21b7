# A thin front for CMake.
#
#   make            bin/mcxcl and build/libturbid.so
#   make run        install what is missing, build, and run examples/benchmark1.json
#   make test       install what is missing, build, and run the tests
#   make install    into PREFIX
#   make octave     build/octave, the folder for Octave's path; `make matlab` likewise
#
# For developers: test-slow, sanitize, fuzz, lint and format, which .ci/run does, and hashes.

BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CMAKE_OPTIONS ?=
CTEST_OPTIONS ?=
FUZZ_SECONDS ?= 10
# Name a Python that has test/requirements.txt already, and no .venv is made.
PYTHON ?= $(CURDIR)/.venv/bin/python
VENV = $(if $(filter file,$(origin PYTHON)),.venv/requirements.txt)

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all run install octave matlab test-build test test-slow hashes sanitize fuzz lint format clean

# $(call build,folder,CMake options,target)
build = cmake -S . -B $(1) --log-level=WARNING $(2) $(CMAKE_OPTIONS) && \
	cmake --build $(1) -j $(JOBS) --target $(3)
ctest = "$(PYTHON)" test/run_ctest.py $(1) -j $(JOBS) $(2) $(CTEST_OPTIONS)
IN_BIN = -DTURBID_BIN_DIR="$(CURDIR)/bin"
WITH_TESTS = -DTURBID_TESTS=ON -DTURBID_PYTHON="$(PYTHON)"
C_FILES = $(shell find src test utils examples benchmarks -name '*.[ch]')

all:
	@$(call build,$(BUILD),$(IN_BIN),all)

# A few seconds of work: the file's own 1e8 photons on a GPU, fewer on a CPU.
run:
	@utils/setup.sh build
	@$(MAKE) all
	@millions=$$((2 * $$(nproc))); \
	if [ $$millions -gt 100 ] || bin/mcxcl -L | grep -q 'GPU device'; then millions=100; fi; \
	set -x; bin/mcxcl -f examples/benchmark1.json -n $${millions}e6

install: all
	cmake --install $(BUILD) --prefix "$(PREFIX)"

octave:
	@utils/setup.sh build octave
	@$(call build,$(BUILD),$(IN_BIN),octave)

matlab:
	@$(call build,$(BUILD),$(IN_BIN) -DTURBID_MATLAB=ON,matlab)

.venv/requirements.txt: test/requirements.txt
	@utils/setup.sh build test
	@echo "Installing the packages of $< into .venv"
	python3 -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	@cp $< $@

test-build: $(VENV)
	@utils/setup.sh build test opencl
	@$(call build,$(BUILD),$(IN_BIN) $(WITH_TESTS),all)

test: test-build
	@$(call ctest,$(BUILD),-LE slow)

test-slow: test-build
	@$(call ctest,$(BUILD),-L slow)

# Records the fixed-seed results of a new KERNEL_VERSION, or of a new device.
hashes: test-build
	TURBID_RECORD_HASHES=1 "$(PYTHON)" -m pytest -q -m "" test/physics/test_hashes.py

# The host code under ASan and UBSan: the unit tests, and the tests of the command and its files.
# PoCL's LLVM makes gcc 12's sanitizer itself crash, through its thread-local storage and by
# replacing a thread's signal stack. These two options avoid that, and turn no check off.
sanitize: export ASAN_OPTIONS = intercept_tls_get_addr=0:use_sigaltstack=0
sanitize: $(VENV)
	@$(call build,$(BUILD)-sanitize,$(WITH_TESTS) -DTURBID_SANITIZE=ON,all)
	@$(call ctest,$(BUILD)-sanitize,-LE slow -R '^(unit|cli|input|output|cluster)/')

fuzz:
	@$(call build,$(BUILD)-fuzz,-DCMAKE_C_COMPILER=clang -DTURBID_SANITIZE=ON -DTURBID_FUZZ=ON \
		-DTURBID_FUZZ_SECONDS=$(FUZZ_SECONDS),fuzz)

lint: test-build
	@utils/setup.sh lint
	@clang-format --dry-run --Werror $(C_FILES)
	"$(PYTHON)" -m ruff format --check
	"$(PYTHON)" -m ruff check
	"$(PYTHON)" -m mypy
	run-clang-tidy -quiet -p $(BUILD) -j $(JOBS) '/(src|test)/.*\.c$$' >$(BUILD)/tidy.log 2>&1 || \
		{ grep -v -e '^clang-tidy' -e 'generated\.$$' $(BUILD)/tidy.log; false; }

format: $(VENV)
	@clang-format -i $(C_FILES)
	"$(PYTHON)" -m ruff format

clean:
	rm -rf $(BUILD) $(BUILD)-sanitize $(BUILD)-fuzz bin
