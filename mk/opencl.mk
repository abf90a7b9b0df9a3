# Builds the OpenCL sources into the programs, and tests them.

# kernels/A/B.cl becomes the string ge_A_B_cl. The C that defines it holds all of its text, so a
# compiler cache sees every change.
CL_SOURCES := $(call sources,kernels,*.cl)
CL_OBJECTS := $(call objects,$(CL_SOURCES))
LIB_OBJECTS += $(CL_OBJECTS)
$(LIB): $(CL_OBJECTS)

$(CL_OBJECTS:.o=.c): $(BUILD)/obj/%.c: % tools/embed_opencl.awk
	@mkdir -p $(@D)
	awk -v symbol=$(subst .,_,$(subst /,_,$(<:kernels/%=ge_%))) -v target=$@ -v rules=$@.d \
		-f tools/embed_opencl.awk $< >$@

$(CL_OBJECTS): %.o: %.c $(BUILD)/flags
	$(LAUNCHER) $(CC) $(PIC) $(CFLAGS) -c $< -o $@

# `make opencl/test_stretch` and `make oclgrind/test_stretch` run one program's OpenCL cases.
CL_TESTS := $(basename $(notdir $(shell grep -lE 'HARNESS_TEST\b|OPENCL_TEST' tests/unit/*.c)))
CL_RUNS := $(addprefix opencl/,$(CL_TESTS))
OCLGRIND_RUNS := $(addprefix oclgrind/,$(CL_TESTS))

CL_TEST_FILES = $(shell grep -l GPUENH_TEST_OPENCL tests/e2e/test_*.py)

.PHONY: test-opencl test-oclgrind opencl/e2e oclgrind/planted $(CL_RUNS) $(OCLGRIND_RUNS)
test-opencl: $(CL_RUNS) opencl/e2e
test-oclgrind: $(OCLGRIND_RUNS) oclgrind/planted

# PoCL would compile each kernel a second time, for the size of its groups.
$(CL_RUNS) opencl/e2e: export POCL_WORK_GROUP_SPECIALIZATION ?= 0
# It also compiles rolled loops much sooner. Such binaries stay out of the user's cache.
$(CL_RUNS) opencl/e2e: export POCL_EXTRA_BUILD_FLAGS ?= -DGE_ROLLED
$(CL_RUNS) $(OCLGRIND_RUNS) opencl/e2e oclgrind/planted: export XDG_CACHE_HOME := $(abspath $(BUILD))/cache
$(CL_RUNS) opencl/e2e: export GPUENH_TEST_OPENCL ?= 0
ifndef GPUENH_REQUIRE_GPU
$(CL_RUNS): export GPUENH_TEST_CASES ?= 3
endif
$(CL_RUNS): opencl/%: $(BUILD)/tests/%
	@$< 2>&1

opencl/e2e: $(PROGRAMS)
	@$(PYTEST) $(CL_TEST_FILES)

$(OCLGRIND_RUNS): oclgrind/%: $(BUILD)/tests/%
	@tests/opencl/oclgrind.sh $<

# The check must be able to fail.
caught = report=$$(! GPUENH_TEST_PLANT=$(1) tests/opencl/oclgrind.sh $<) && echo "$$report" | grep -m1 '$(2)'
oclgrind/planted: $(BUILD)/tests/test_opencl
	@$(call caught,race,data race at local memory)
	@$(call caught,stray,Invalid write)
