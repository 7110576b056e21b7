# A thin front for CMake.
BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_OPTIONS ?=
MAKEFLAGS += --no-print-directory

.PHONY: all clean

all:
	@cmake -S . -B $(BUILD) -DTURBID_BIN_DIR="$(CURDIR)/bin" $(CMAKE_OPTIONS) >/dev/null
	@cmake --build $(BUILD) -j $(JOBS)

clean:
	rm -rf $(BUILD) bin
