# A thin front for CMake.
#
#   make            bin/mcxcl and build/libturbid.so
#   make run        install what is missing, build, and run examples/benchmark1.json
#   make test       install what is missing, build, and run the tests
#   make install    into PREFIX
#   make octave     build/octave, the folder for Octave's path; `make matlab` likewise
#   make wheel      dist/*.whl, for any Linux with glibc 2.28
#   make windows    mcxcl.exe and libturbid.dll in build-windows; `make aarch64` likewise
#
# For developers: test-slow, test-autodiff, sanitize, fuzz, lint, ports and format, which .ci/run
# does; and hashes, test-wheel, test-windows and test-aarch64.

BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CMAKE_OPTIONS ?=
CTEST_OPTIONS ?=
FUZZ_SECONDS ?= 10
# Compilers' headers and third-party libraries, which are fetched and built once.
export TURBID_PORTS_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/turbid-ports
# Name a Python that has test/requirements.txt already, and no .venv is made.
PYTHON ?= $(CURDIR)/.venv/bin/python
VENV = $(if $(filter file,$(origin PYTHON)),.venv/requirements.txt)

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all run install octave matlab test-build test test-slow hashes sanitize fuzz lint format clean
.PHONY: ports wheel windows aarch64 test-autodiff test-wheel test-windows test-aarch64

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

# `ports` only compiles, for Windows, macOS and ARM Linux.
ports wheel windows aarch64:
	@utils/setup.sh build $@
	@BUILD="$(BUILD)" JOBS=$(JOBS) CMAKE_OPTIONS="$(CMAKE_OPTIONS)" utils/ports.sh $@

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

# PyPI's torch brings gigabytes of CUDA libraries; conda-forge has one for the CPU alone.
AUTODIFF = $(TURBID_PORTS_CACHE)/autodiff
$(AUTODIFF)/bin/pytest:
	micromamba create -qy -p "$(AUTODIFF)" -c conda-forge python=3.11 pytorch-cpu jax \
		'libblas=*=*openblas' pytest h5py xarray matplotlib-base

test-autodiff: all $(AUTODIFF)/bin/pytest
	TURBID_BUILD=$(BUILD) "$(AUTODIFF)/bin/pytest" -q -m optional test/python/test_autodiff.py

test-wheel: wheel $(VENV)
	"$(PYTHON)" -m pytest -q -m optional test/ports/test_wheel.py

# $(call emulated,system,more tests): the self-test, and the bits that Linux on x86-64 gives.
emulated = $(BUILD)-$(1)/emulated --selftest --runtime cpu && \
	TURBID_BUILD=$(BUILD)-$(1) TURBID_BINARY=$(BUILD)-$(1)/emulated "$(PYTHON)" -m pytest -q -m "" \
	test/physics/test_hashes.py::test_the_cpu_keeps_its_bits $(2)

test-windows: export WINEPREFIX = $(TURBID_PORTS_CACHE)/wine
test-windows: export WINEDEBUG = -all
test-windows: export LC_ALL = C.UTF-8
test-windows: windows $(VENV)
	@utils/setup.sh opencl
	@# Wine would otherwise start afresh for each command.
	@mkdir -p "$$WINEPREFIX"; { wineserver -p20; wineboot; } >/dev/null 2>&1
	$(call emulated,windows,test/ports/test_windows.py)

test-aarch64: aarch64 $(VENV)
	$(call emulated,aarch64)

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
	@# clang refuses the options that tune gcc's AVX2 code.
	@mkdir -p $(BUILD)/tidy
	@sed 's/ [^ ]*-mtune-ctrl.* -fsched-pressure//' $(BUILD)/compile_commands.json >$(BUILD)/tidy/compile_commands.json
	run-clang-tidy -quiet -p $(BUILD)/tidy -j $(JOBS) '/(src|test)/.*\.c$$' >$(BUILD)/tidy.log 2>&1 || \
		{ grep -v -e '^clang-tidy' -e 'generated\.$$' $(BUILD)/tidy.log; false; }

format: $(VENV)
	@clang-format -i $(C_FILES)
	"$(PYTHON)" -m ruff format

clean:
	rm -rf $(BUILD) $(addprefix $(BUILD)-,sanitize fuzz ports wheel windows aarch64) bin
