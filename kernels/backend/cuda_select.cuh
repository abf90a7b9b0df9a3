/* Makes a GPU current, in a process whose host may use CUDA too. */
#ifndef GE_KERNELS_CUDA_SELECT_CUH
#define GE_KERNELS_CUDA_SELECT_CUH

#include <cuda_runtime.h>

/* Until further notice. A host's thread gets its own context back as it leaves its scope. */
cudaError_t ge_cuda_use(int ordinal);

/* Makes a device current for one scope, and then the one that the thread was using. */
struct device_scope {
    int ordinal;
    cudaError_t code;

    explicit device_scope(int to);
    ~device_scope();
};

#endif
