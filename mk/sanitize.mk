# With SANITIZE, spends the instrumentation where it can find something.

ifneq ($(SANITIZE),)
VECTOR_OBJECTS := $(SIMD_OBJECTS) $(call objects,$(SIMD_SOURCES))
$(VECTOR_OBJECTS): VECTOR_LEVEL := -O1

# The reference loops are the tests' yardstick, and take most of their time.
UNWATCHED := $(filter $(BUILD)/obj/bench/reference/%,$(LIB_OBJECTS))
# The folders that the tests to be run do not reach.
UNWATCHED += $(filter $(foreach folder,$(UNTESTED),$(BUILD)/obj/$(folder)/%),$(LIB_OBJECTS))
# The copies of vector code that this machine never runs; with ONE_ISA, all but the one it prefers.
BEST_ISA := $(if $(shell grep -om1 avx512vl /proc/cpuinfo),avx512,$(shell grep -om1 avx2 /proc/cpuinfo))
ifneq ($(and $(ONE_ISA),$(BEST_ISA)),)
UNWATCHED += $(filter-out %.$(BEST_ISA).o,$(VECTOR_OBJECTS))
else ifneq ($(BEST_ISA),avx512)
UNWATCHED += $(filter %.avx512.o,$(SIMD_OBJECTS))
endif
ifeq ($(SANITIZE),thread)
# A stage's arithmetic stays in its own tile. Unpacking and packing, at either end, are watched.
UNWATCHED += $(filter-out $(BUILD)/obj/kernels/pack/%,$(VECTOR_OBJECTS))
endif
# These compile just as in a plain build, so a compiler cache can share them.
$(UNWATCHED): SANITIZE_FLAGS :=
$(UNWATCHED): override CFLAGS := -O2
$(UNWATCHED): VECTOR_LEVEL := -O3
endif
