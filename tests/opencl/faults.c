/* A layer under libOpenCL that disguises devices and makes them fail. Name it in OPENCL_LAYERS.
 *
 *   CL_FAULT_DEVICE=N   the rest is for device N of its platform alone
 *   CL_POSE=WORDS       gpu, nvidia, single (no doubles), small (buffers of at most 8 MiB)
 *   CL_BAD_SOURCE=WORD  programs that hold the word do not compile
 *   CL_BUILD_ERROR=N    with the code -N
 *   CL_BAD_BINARY=WORD  and such binaries are refused
 *   CL_REFUSE=1         no kernel can be queued
 *   CL_LOSE=N           all fails from the Nth kernel on
 *   CL_FULL=N           the Nth kernel finds no memory, which drivers may allocate that late
 *
 * Each program that is made from source is told of on standard output, with the thread that did it.
 *
 * It also refuses what PoCL forgives and others do not: a variadic macro, and a launch while a
 * blocking write of the same thread may still be under way on another queue. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_icd_dispatch next, own;
static atomic_long launches;
static _Thread_local cl_command_queue writing; /* with no event to wait for */

static long number(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : -1;
}

static bool is_chosen(cl_device_id device)
{
    cl_platform_id platform;
    cl_device_id all[8] = {0};
    next.clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof(void *), (void *)&platform, NULL);
    next.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 8, all, NULL);
    return number("CL_FAULT_DEVICE") < 0 || all[number("CL_FAULT_DEVICE")] == device;
}

static bool is_on_chosen(cl_command_queue queue)
{
    cl_device_id device;
    next.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(void *), (void *)&device, NULL);
    return is_chosen(device);
}

static bool poses(const char *word)
{
    const char *words = getenv("CL_POSE");
    return words && strstr(words, word);
}

static cl_int device_info(cl_device_id device, cl_device_info what, size_t size, void *value,
                          size_t *used)
{
    cl_int code = next.clGetDeviceInfo(device, what, size, value, used);
    if (code || !value)
        return code;
    if (what == CL_DEVICE_TYPE && poses("gpu"))
        *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    if (what == CL_DEVICE_VENDOR_ID && poses("nvidia") && is_chosen(device))
        *(cl_uint *)value = 0x10de;
    if (what == CL_DEVICE_DOUBLE_FP_CONFIG && poses("single") && is_chosen(device))
        *(cl_device_fp_config *)value = 0;
    if (what == CL_DEVICE_MAX_MEM_ALLOC_SIZE && poses("small") && is_chosen(device))
        *(cl_ulong *)value = 8 << 20;
    return code;
}

static bool holds(const void *bytes, size_t size, const char *variable)
{
    const char *word = getenv(variable);
    return word && memmem(bytes, size, word, strlen(word));
}

static cl_program from_source(cl_context context, cl_uint count, const char **sources,
                              const size_t *sizes, cl_int *code)
{
    const char *broken = "#error planted";
    bool breaks =
        holds(*sources, strlen(*sources), "CL_BAD_SOURCE") || strstr(*sources, "__VA_ARGS__");
    char thread[16] = "";
    pthread_getname_np(pthread_self(), thread, sizeof thread);
    printf("compiling on %s\n", thread);
    return next.clCreateProgramWithSource(context, count, breaks ? &broken : sources, sizes, code);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *context)
{
    cl_int code = next.clBuildProgram(program, count, devices, options, notify, context);
    return code && number("CL_BUILD_ERROR") > 0 ? (cl_int)-number("CL_BUILD_ERROR") : code;
}

static cl_program from_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                              const size_t *sizes, const unsigned char **binaries, cl_int *each,
                              cl_int *code)
{
    if (!holds(*binaries, *sizes, "CL_BAD_BINARY") && !holds(*binaries, *sizes, "CL_BAD_SOURCE"))
        return next.clCreateProgramWithBinary(context, count, devices, sizes, binaries, each, code);
    *code = CL_INVALID_BINARY;
    return NULL;
}

static bool is_lost(cl_command_queue queue)
{
    return number("CL_LOSE") > 0 && launches >= number("CL_LOSE") && is_on_chosen(queue);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                     const size_t *offset, const size_t *items, const size_t *group, cl_uint count,
                     const cl_event *after, cl_event *event)
{
    if (is_on_chosen(queue) && ++launches == number("CL_FULL"))
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    if (writing && writing != queue)
        return CL_INVALID_OPERATION;
    if (is_lost(queue) || (number("CL_REFUSE") > 0 && is_on_chosen(queue)))
        return CL_OUT_OF_RESOURCES;
    return next.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, items, group, count,
                                       after, event);
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                           size_t size, const void *from, cl_uint count, const cl_event *after,
                           cl_event *event)
{
    writing = event ? writing : queue;
    return next.clEnqueueWriteBuffer(queue, buffer, blocking, offset, size, from, count, after,
                                     event);
}

static cl_int finish(cl_command_queue queue)
{
    writing = writing == queue ? NULL : writing;
    cl_int code = next.clFinish(queue);
    return is_lost(queue) ? CL_INVALID_COMMAND_QUEUE : code;
}

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                      size_t *param_value_size_ret)
{
    if (param_name != CL_LAYER_API_VERSION)
        return CL_INVALID_VALUE;
    if (param_value_size >= sizeof(cl_layer_api_version))
        *(cl_layer_api_version *)param_value = CL_LAYER_API_VERSION_100;
    if (param_value_size_ret)
        *param_value_size_ret = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                   cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
    size_t size = num_entries * sizeof(void *);
    size = size < sizeof next ? size : sizeof next;
    memcpy(&next, target_dispatch, size);
    own = next;
    own.clGetDeviceInfo = device_info;
    own.clCreateProgramWithSource = from_source;
    own.clCreateProgramWithBinary = from_binary;
    own.clBuildProgram = build;
    own.clEnqueueWriteBuffer = write_buffer;
    own.clEnqueueNDRangeKernel = launch;
    own.clFinish = finish;
    *num_entries_ret = (cl_uint)(size / sizeof(void *));
    *layer_dispatch_ret = &own;
    return CL_SUCCESS;
}
