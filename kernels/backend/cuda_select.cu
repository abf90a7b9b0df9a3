#include "kernels/backend/cuda_select.cuh"

extern "C" {
#include "base/guest.h"
#include "base/library.h"
}

namespace
{

/* Only the driver can tell that a thread has no context, or one that is not a GPU's primary one.
 * To select GPU 0 instead would start it, and take its memory. */
struct Contexts {
    int (*get)(void **context);
    int (*set)(void *context);
};

Contexts find_contexts()
{
#ifdef GE_EMULATED
    return {cuCtxGetCurrent, cuCtxSetCurrent};
#else
    Contexts found = {};
    const char *const files[] = {"libcuda.so.1", nullptr};
    const ge_symbol symbols[] = {
        {"cuCtxGetCurrent", &found.get}, {"cuCtxSetCurrent", &found.set}, {}};
    return ge_load_library(files, symbols, nullptr) ? found : Contexts{};
#endif
}

const Contexts &contexts()
{
    static const Contexts found = find_contexts();
    return found;
}

thread_local int used_ordinal = -1;

void restore(void *context)
{
    used_ordinal = -1;
    contexts().set(context);
}

/* While a host records a graph, CUDA would otherwise fail our allocations, and its graph too. */
void ignore_captures()
{
    static thread_local bool done;
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    if (!done)
        cudaThreadExchangeStreamCaptureMode(&mode);
    done = true;
}

cudaError_t make_current(int ordinal)
{
    void *context = nullptr;
    if (ge_guest_lacks_undo() && contexts().get && contexts().get(&context) == 0)
        ge_guest_set_undo(restore, context);
    cudaError_t code = cudaSetDevice(ordinal);
    if (code == cudaSuccess && ge_is_guest() && !ge_guest_in_scope())
        ignore_captures();
    return code;
}

} // namespace

cudaError_t ge_cuda_use(int ordinal)
{
    used_ordinal = ordinal;
    return make_current(ordinal);
}

device_scope::device_scope(int to) : ordinal(to), code(make_current(to))
{
}

device_scope::~device_scope()
{
    if (used_ordinal >= 0 && used_ordinal != ordinal)
        cudaSetDevice(used_ordinal);
}
