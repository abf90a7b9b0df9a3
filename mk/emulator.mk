# CUDA=emulate runs the kernels on the CPU, to check their logic without a GPU.
# See tests/emulator/cuda_runtime.h.

ifeq ($(CUDA),emulate)
GE_CPPFLAGS += -DGE_HAVE_CUDA
GE_LIBS += -lstdc++
EMULATED_OBJECTS := $(call objects,$(CUDA_SOURCES) $(wildcard tests/emulator/*.cpp))
LIB_OBJECTS += $(EMULATED_OBJECTS)
$(LIB): $(EMULATED_OBJECTS)
# The product's C files compile as for a real GPU, so a compiler cache can share them.
$(EMULATED_OBJECTS) $(call objects,$(wildcard tests/unit/*.c)): GE_CPPFLAGS += -DGE_EMULATED

# Kernels read floats as vectors and as integers, which nvcc allows. Fibers have no shadow stack.
$(EMULATED_OBJECTS): $(BUILD)/obj/%.o: % $(BUILD)/flags
	@mkdir -p $(@D)
	$(LAUNCHER) $(CXX) -x c++ -std=c++17 -Itests/emulator $(GE_CPPFLAGS) $(CFLAGS) -pthread $(PIC) \
		-fno-strict-aliasing -fno-math-errno -fcf-protection=none -Wall -Wextra \
		-Wno-unknown-pragmas $(if $(WERROR),-Werror) $(SANITIZE_FLAGS) -MMD -MP -c $< -o $@
endif
