/* OpenCL's library, which is loaded on first use, and its errors as ours. */
#ifndef GE_KERNELS_OPENCL_DRIVER_H
#define GE_KERNELS_OPENCL_DRIVER_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "base/error.h"

// clang-format off
#define GE_CL_FUNCTIONS(F)                                                                         \
    F(GetPlatformIDs) F(GetPlatformInfo) F(GetDeviceIDs) F(GetDeviceInfo)                          \
    F(CreateContext) F(ReleaseContext) F(CreateCommandQueue) F(ReleaseCommandQueue)                \
    F(CreateBuffer) F(ReleaseMemObject) F(EnqueueMapBuffer) F(EnqueueUnmapMemObject)               \
    F(EnqueueReadBuffer) F(EnqueueWriteBuffer) F(EnqueueCopyBuffer) F(EnqueueFillBuffer)           \
    F(EnqueueReadBufferRect) F(EnqueueWriteBufferRect)                                             \
    F(CreateProgramWithSource) F(CreateProgramWithBinary) F(BuildProgram) F(GetProgramInfo)        \
    F(GetProgramBuildInfo) F(RetainProgram) F(ReleaseProgram)                                      \
    F(CreateKernel) F(GetKernelWorkGroupInfo) F(SetKernelArg) F(EnqueueNDRangeKernel)              \
    F(ReleaseKernel) F(Flush) F(Finish) F(WaitForEvents) F(GetEventInfo)                           \
    F(GetEventProfilingInfo) F(RetainEvent) F(ReleaseEvent)
// clang-format on

#define GE_CL_MEMBER(name) __typeof__(cl##name) *name; // NOLINT(bugprone-macro-parentheses)
struct ge_cl_functions {
    GE_CL_FUNCTIONS(GE_CL_MEMBER)
};

extern struct ge_cl_functions ge_cl;

/* Fills ge_cl. Call it once. */
int ge_cl_load(struct ge_error *err);

/* Returns 0, or the ge_status that fits an OpenCL error. */
int ge_cl_check(cl_int code, const char *what, struct ge_error *err);

/* The same for work that was queued. Its failure leaves the context in any state. */
int ge_cl_check_work(cl_int code, struct ge_error *err);

#endif
