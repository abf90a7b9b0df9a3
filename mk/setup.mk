# Installs missing packages. make asks pkg-config as it starts, so whatever follows an
# installation runs in a make of its own: $(MAKE) $(AGAIN) TARGET.

SETUP ?= yes
JOBS ?= $(shell nproc)
AGAIN = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))
install_packages = $(if $(filter yes,$(SETUP)),tools/install-packages.sh $(1),:)

.PHONY: setup have-libraries help
setup:
	@tools/install-packages.sh build run

$(BUILD)/flags: | have-libraries
have-libraries:
	@packaging/check-packages.sh $(if $(filter yes,$(CUDA)),$(firstword $(CXX)))

define HELP
Targets
  make              build $(BUILD)/bin/gpuenh and gpuenhd, and $(BUILD)/lib/libgpuenh.so
  make setup        install the packages that building and running need (Debian, Ubuntu)
  make demo         set up, build, and pass a scene through the daemon; SCENE=my.tif for yours
  make test         set up, build, and run the tests; those that need a GPU are skipped without
  make test-gpu     the same on GPU 0, or GPUENH_DEVICES; fails without a GPU
  make test-unit    only the C tests; test-e2e only the Python ones, with PYTEST_FLAGS
  make test-python  build the wheel, install it in $(BUILD)/venv, and test that
  make test-opencl  the stages on OpenCL device 0; test-oclgrind looks for races and bad accesses
  make test-slow    the long tests that `make test` leaves out
  make fuzz         run each fuzzer briefly (needs clang)
  make lint         layers, clang-format, clang-tidy, shellcheck, ruff and mypy; `make format` mends
  make install      install under PREFIX and DESTDIR; also uninstall, and deb
  make wheel        build the Python package; `make python` lays it out in $(BUILD)/python
  make clean        remove $(BUILD)

Variables
  CUDA=yes|no|emulate  yes where nvcc is found; emulate runs the kernels on the CPU, for tests
  CUDA_ARCHS=90        build for these GPUs only, not for all from sm_75 on
  BUILD=DIR            where the build goes
  STRIP=true           install the programs with their symbols
  SANITIZE=LIST        such as address,undefined or thread
  SETUP=no             never install packages
  WERROR=1             make warnings errors
  LAUNCHER=ccache      run the compilers through this
endef

help:
	@:$(info $(HELP))
