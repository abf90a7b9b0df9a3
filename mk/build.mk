# Compiles and links the library, the programs and the unit tests.

BUILD ?= build
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
CUDA ?= $(if $(NVCC),yes,no)
CFLAGS ?= -O2 -g
# -lineinfo, for profilers, makes device code four times as large.
NVCCFLAGS ?= -O3

PACKAGES := $(shell awk '/^[a-z]/ { print $$2 }' packaging/build-packages.txt)
GE_CPPFLAGS = -I. -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 $(PACKAGE_CFLAGS)
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
GE_LIBS = -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES)) -ldl -lm
WARNINGS := -Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes
# The same objects make the programs and the shared library, whose version script hides them.
PIC := -fPIC -fno-semantic-interposition
GE_CFLAGS = -std=c11 -pthread $(PIC) -fno-math-errno $(WARNINGS) $(if $(WERROR),-Werror) \
	$(SANITIZE_FLAGS)
SANITIZE_FLAGS = $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)

sources = $(sort $(shell find $(1) -name '$(2)' 2>/dev/null))
objects = $(patsubst %,$(BUILD)/obj/%.o,$(1))

LAYERS := base config io kernels scheduler job library spool web daemon
LIB_SOURCES := $(filter-out daemon/main.c,$(call sources,$(LAYERS),*.c))
CUDA_SOURCES := $(call sources,$(LAYERS) tools bench,*.cu)
TOOL_SOURCES := $(filter-out tools/main.c,$(call sources,tools bench,*.c))
LIB_OBJECTS := $(call objects,$(LIB_SOURCES) $(TOOL_SOURCES))

# Vector code is built once more for each instruction set; see kernels/simd.h.
ISA_FLAGS_avx2 := -DGE_BUILD_AVX2 -mavx2 -mfma
ISA_FLAGS_avx512 := -DGE_BUILD_AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma \
	-mprefer-vector-width=512
ISAS := $(if $(filter x86_64%,$(shell $(CC) -dumpmachine 2>/dev/null)),avx2 avx512)
VECTOR_LEVEL := -O3
SIMD_SOURCES := $(filter %simd.c,$(LIB_SOURCES) $(TOOL_SOURCES))
SIMD_OBJECTS := $(foreach isa,$(ISAS),$(call objects,$(SIMD_SOURCES:=.$(isa))))
LIB_OBJECTS += $(SIMD_OBJECTS)
$(SIMD_OBJECTS) $(call objects,$(SIMD_SOURCES)): LAST_CFLAGS = $(VECTOR_LEVEL) -ffp-contract=fast
# Packing must round as the GPU does, so nothing in it is fused.
$(call objects,$(addprefix kernels/pack/pack_simd.c,.avx2 .avx512) kernels/pack/pack_simd.c): \
	LAST_CFLAGS = $(VECTOR_LEVEL) -ffp-contract=off -fno-trapping-math
# Lets the compiler make vectors of loops that select.
$(call objects,$(addprefix kernels/pansharpen/simd.c,.avx2 .avx512) kernels/pansharpen/simd.c): \
	LAST_CFLAGS = $(VECTOR_LEVEL) -ffp-contract=fast -fno-trapping-math
$(call objects,io/write/quicklook.c): LAST_CFLAGS := -O3 -fno-trapping-math

ifeq ($(CUDA),yes)
# Machine code for each family from Turing on, and PTX of the newest for cards yet to come.
CUDA_ARCHS ?= $(filter 75 80 90 100 120,$(patsubst sm_%,%,$(shell $(NVCC) --list-gpu-code)))
GENCODE := $(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	-gencode arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS))
CUDA_HOME ?= $(abspath $(dir $(realpath $(NVCC)))..)
GE_CPPFLAGS += -DGE_HAVE_CUDA
GE_LIBS += -L$(CUDA_HOME)/lib64 -L$(CUDA_HOME)/lib -lcudart_static -lrt -lstdc++
LIB_OBJECTS += $(call objects,$(CUDA_SOURCES))

# Machine code is compressed as PTX is, in the toolkit's default way, which all of its drivers read.
# Loading is lazy, so the driver expands only the files whose kernels run, and only for its GPU.
$(BUILD)/obj/%.cu.o: %.cu $(BUILD)/flags
	@mkdir -p $(@D)
	$(LAUNCHER) $(NVCC) -std=c++17 -I. -DGE_HAVE_CUDA $(GENCODE) --threads=0 $(NVCCFLAGS) \
		-Xfatbin -compress-all $(if $(WERROR),-Werror all-warnings) -Xcompiler -fPIC,-Wall,-Wextra \
		-MMD -MP -c $< -o $@
endif

COMPILE = $(LAUNCHER) $(CC) $(GE_CPPFLAGS) $(CPPFLAGS) $(GE_CFLAGS) $(CFLAGS) $(LAST_CFLAGS) -MMD -MP
LINK = $(CC) $(GE_CFLAGS) $(CFLAGS) $(LDFLAGS)
LIB := $(BUILD)/libgpuenh.a
PROGRAMS := $(BUILD)/bin/gpuenh $(BUILD)/bin/gpuenhd

# Each tests/unit/test_*.c is a cmocka program, and may use tests/support.
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
SUPPORT_LIB := $(BUILD)/libsupport.a

.PHONY: all units clean FORCE
all: $(PROGRAMS)
units: $(UNIT_TESTS)

clean:
	rm -rf $(BUILD)

# Touched only when the options change, so that everything is rebuilt then.
OPTIONS = $(CC) $(PIC) $(CPPFLAGS) $(CFLAGS) $(CUDA) $(GENCODE) $(NVCCFLAGS) $(SANITIZE) $(WERROR)
$(BUILD)/flags: FORCE
	@mkdir -p $(@D)
	@echo '$(OPTIONS)' | cmp -s - $@ || echo '$(OPTIONS)' >$@

$(BUILD)/obj/%.c.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/obj/%.c.avx2.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(COMPILE) $(ISA_FLAGS_avx2) -c $< -o $@

$(BUILD)/obj/%.c.avx512.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(COMPILE) $(ISA_FLAGS_avx512) -c $< -o $@

# The compiler does not report what GE_EMBED includes, nor does a compiler cache look at it.
EMBEDDERS := $(shell grep -l '^GE_EMBED' $(LIB_SOURCES) $(TOOL_SOURCES))
embedded = $(shell sed -n 's/^GE_EMBED.*"\(.*\)".*/\1/p' $(1))
$(foreach file,$(EMBEDDERS),$(eval $(call objects,$(file)): $(call embedded,$(file))))
$(call objects,$(EMBEDDERS)): override LAUNCHER :=

# Appending, unlike replacing, keeps members that share a name.
$(LIB): $(LIB_OBJECTS)
$(SUPPORT_LIB): $(call objects,$(call sources,tests/support,*.c))
$(LIB) $(SUPPORT_LIB):
	@rm -f $@
	@$(AR) qcsT $@ $^

$(BUILD)/bin/gpuenh: $(call objects,tools/main.c) $(LIB)
$(BUILD)/bin/gpuenhd: $(call objects,daemon/main.c) $(LIB)
$(PROGRAMS):
	@mkdir -p $(@D)
	$(LINK) $^ $(GE_LIBS) -o $@

$(UNIT_TESTS): $(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.c.o $(SUPPORT_LIB) $(LIB)
	@mkdir -p $(@D)
	$(LINK) $^ $(GE_LIBS) -lcmocka -lz -o $@

-include $(call sources,$(BUILD)/obj,*.d)
