# CUDA=emulate runs the kernels on the CPU, to check their logic without a GPU.
# See tests/emulator/cuda_runtime.h.

ifeq ($(CUDA),emulate)
GE_CPPFLAGS += -DGE_HAVE_CUDA -DGE_EMULATED
GE_LIBS += -lstdc++
EMULATED_OBJECTS := $(call objects,$(CUDA_SOURCES) $(wildcard tests/emulator/*.cpp))
$(LIB): $(EMULATED_OBJECTS)

# Kernels read floats as vectors and as integers, which nvcc allows. Fibers have no shadow stack.
$(EMULATED_OBJECTS): $(BUILD)/obj/%.o: % $(BUILD)/flags
	@mkdir -p $(@D)
	$(LAUNCHER) $(CXX) -x c++ -std=c++17 -Itests/emulator $(GE_CPPFLAGS) $(CFLAGS) -pthread \
		-fno-strict-aliasing -fno-math-errno -fcf-protection=none -Wall -Wextra \
		-Wno-unknown-pragmas $(if $(WERROR),-Werror) $(SANITIZE_FLAGS) -MMD -MP -c $< -o $@
endif
