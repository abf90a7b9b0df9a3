#include "kernels/opencl/driver.h"

#include "base/library.h"

struct ge_cl_functions ge_cl;

int ge_cl_load(struct ge_error *err)
{
#define SYMBOL(name) {"cl" #name, (void *)&ge_cl.name},
    const struct ge_symbol symbols[] = {GE_CL_FUNCTIONS(SYMBOL){0}};
    struct ge_error why = {0};
    if (ge_load_library(GE_WORDS("libOpenCL.so.1"), symbols, &why))
        return 0;
    return ge_fail(err, GE_ERR_DEVICE, "OpenCL is not installed: %s", why.text);
}

static const char *name_of(cl_int code)
{
#define NAME(code)                                                                                 \
    case code:                                                                                     \
        return #code
    switch (code) {
        NAME(CL_DEVICE_NOT_AVAILABLE);
        NAME(CL_COMPILER_NOT_AVAILABLE);
        NAME(CL_OUT_OF_RESOURCES);
        NAME(CL_BUILD_PROGRAM_FAILURE);
        NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        NAME(CL_INVALID_VALUE);
        NAME(CL_INVALID_CONTEXT);
        NAME(CL_INVALID_COMMAND_QUEUE);
        NAME(CL_INVALID_MEM_OBJECT);
        NAME(CL_INVALID_KERNEL_NAME);
        NAME(CL_INVALID_ARG_INDEX);
        NAME(CL_INVALID_ARG_SIZE);
        NAME(CL_INVALID_KERNEL_ARGS);
        NAME(CL_INVALID_WORK_GROUP_SIZE);
    default:
        return "an error of OpenCL";
    }
}

int ge_cl_check(cl_int code, const char *what, struct ge_error *err)
{
    if (code == CL_SUCCESS)
        return 0;
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_INVALID_BUFFER_SIZE)
        return ge_fail(err, GE_ERR_DEVICE_MEMORY,
                       "%s: out of GPU memory; lower engine.device_memory or engine.tile", what);
    if (code == CL_OUT_OF_HOST_MEMORY)
        return ge_fail(err, GE_ERR_NOMEM, "%s: out of memory; lower engine.memory", what);
    return ge_fail(err, GE_ERR_DEVICE, "%s: %s (%d); check the device with clinfo", what,
                   name_of(code), code);
}

int ge_cl_check_work(cl_int code, struct ge_error *err)
{
    if (ge_cl_check(code, "running kernels", err) != GE_ERR_DEVICE)
        return code ? (int)err->status : 0;
    return ge_fail(err, GE_ERR_RESTART,
                   "running kernels: the GPU failed: %s (%d); restart the program", name_of(code),
                   code);
}
