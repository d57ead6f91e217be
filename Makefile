# Shortcuts for CMake. For other builds: make BUILD=folder CMAKE_FLAGS=...
BUILD ?= build
CMAKE_FLAGS ?=
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

BUILD_PACKAGES = build-essential cmake pkg-config libcjson-dev zlib1g-dev libxlsxwriter-dev libpcre2-dev \
                 libisal-dev libsqlite3-dev libminizip-dev libexpat1-dev libutf8proc-dev \
                 libarchive-dev libzstd-dev liblzma-dev libbz2-dev nettle-dev
TEST_PACKAGES = libcmocka-dev python3 parallel
LINT_PACKAGES = clang-format clang-tidy flake8 shellcheck

INSTALL = @sh cmake/install-packages.sh $(BUILD_PACKAGES)
C_SOURCES = $(wildcard src/*/*.c tests/*/*.c)
C_HEADERS = $(wildcard include/tpa/*/*.h src/*/*.h tests/*/*.h)
# The analyzer follows a sixth of its usual paths per function, which keeps the lint to a few minutes.
TIDY_FLAGS = $(addprefix --extra-arg=,-Xclang -analyzer-config -Xclang max-nodes=40000)
MAKEFLAGS += --no-print-directory

# $(call compile,FOLDER,OPTIONS,TARGET) and $(call check,FOLDER)
compile = cmake -S . -B $(1) $(2) $(CMAKE_FLAGS) && cmake --build $(1) --parallel $(JOBS) --target $(3)
check = cd $(1) && ctest --parallel $(JOBS) --output-on-failure

.PHONY: all demo test lint static bench clean
.NOTPARALLEL:

all:
	$(INSTALL)
	$(call compile,$(BUILD),,tpa)

demo: all
	$(BUILD)/tpa analyze data/example.json.gz -q -o $(BUILD)/example.xlsx -o $(BUILD)/example.html
	$(BUILD)/tpa data/example_decode.json.gz --model-config data/example_config.json

test: demo
	$(INSTALL) $(TEST_PACKAGES)
	$(call compile,$(BUILD),-DTPA_TESTS=ON,all)
	$(call check,$(BUILD))
	$(call compile,$(BUILD)-asan,-DTPA_TESTS=ON -DTPA_SANITIZE=$(SANITIZERS),all)
	$(call check,$(BUILD)-asan)
test: SANITIZERS = address,undefined

lint:
	$(INSTALL) $(TEST_PACKAGES) $(LINT_PACKAGES)
	@echo clang-format && clang-format --dry-run --Werror $(C_SOURCES) $(C_HEADERS)
	flake8
	shellcheck .ci/run tests/page/check tests/pytorch/check $(wildcard cmake/*.sh tests/*/*.sh)
	$(call compile,$(BUILD),-DTPA_TESTS=ON,tpa)
	python3 tests/lint_layers.py $(BUILD)
	@echo clang-tidy && echo $(C_SOURCES) | xargs -n 4 -P $(JOBS) clang-tidy --quiet -p $(BUILD) $(TIDY_FLAGS)

static:
	sh cmake/build-static.sh

bench: all
	python3 tests/bench/bench.py $(BUILD)/tpa
	python3 tests/bench/ranks.py $(BUILD)/tpa
	python3 tests/bench/hang.py $(BUILD)/tpa

clean:
	rm -rf $(BUILD) $(BUILD)-asan $(BUILD)-tsan $(BUILD)-release build-torch
