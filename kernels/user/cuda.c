/* Loads and launches a user's kernel, through the driver: older runtimes cannot load code. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/library.h"
#include "kernels/user/nvrtc.h"

#ifdef GE_HAVE_CUDA

/* The driver's numbers. */
enum { MAX_DYNAMIC_SHARED = 8 };
enum {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_IMAGE = 200,
    NO_BINARY_FOR_GPU = 209,
    INVALID_PTX = 218,
    JIT_COMPILER_NOT_FOUND = 221,
    UNSUPPORTED_PTX_VERSION = 222,
    JIT_COMPILATION_DISABLED = 223,
    LAUNCH_OUT_OF_RESOURCES = 701,
};

/* Calls return 0 for success. */
static struct {
    int (*load)(void **module, const void *code);
    int (*unload)(void *module);
    int (*function)(void **function, void *module, const char *name);
    int (*variable)(void **address, size_t *size, void *module, const char *name);
    int (*set)(void *function, int attribute, int value);
    int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                  void *stream, void **params, void **extra);
    int (*explain)(int code, const char **text);
} driver;

static bool loaded;

static void load_driver(void)
{
    const struct ge_symbol symbols[] = {
        {"cuModuleLoadData", &driver.load},        {"cuModuleUnload", &driver.unload},
        {"cuModuleGetFunction", &driver.function}, {"cuModuleGetGlobal_v2", &driver.variable},
        {"cuFuncSetAttribute", &driver.set},       {"cuLaunchKernel", &driver.launch},
        {"cuGetErrorString", &driver.explain},     {0},
    };
    loaded = ge_load_library(GE_WORDS("libcuda.so.1"), symbols, NULL);
}

/* Code that the driver refuses is the job's fault, and no reason to distrust the GPU. */
static enum ge_status status_of(int code)
{
    switch (code) {
    case OUT_OF_MEMORY:
        return GE_ERR_DEVICE_MEMORY;
    case INVALID_VALUE:
    case INVALID_IMAGE:
    case NO_BINARY_FOR_GPU:
    case INVALID_PTX:
    case JIT_COMPILER_NOT_FOUND:
    case UNSUPPORTED_PTX_VERSION:
    case JIT_COMPILATION_DISABLED:
    case LAUNCH_OUT_OF_RESOURCES:
        return GE_ERR_SETTING;
    default:
        return GE_ERR_DEVICE;
    }
}

/* A poisoned context shows when the worker next waits for the lane. */
static int check(int code, const struct ge_call *call)
{
    const char *text = NULL;
    if (!code)
        return 0;
    driver.explain(code, &text);
    return ge_fail(call->err, status_of(code), "%s: cannot run it on the GPU: %s",
                   ge_user_kernel_of(call->step)->path, text ? text : "unknown error");
}

struct cuda_program {
    void *module, *entry;
    void *link;                 /* the address of ge_link on the device */
    struct ge_user_link linked; /* what was last copied there */
};

static void unload(void *value)
{
    struct cuda_program *program = value;
    if (program->module)
        driver.unload(program->module);
    free(program);
}

static int load(struct cuda_program *program, const struct ge_call *call)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    if (!loaded)
        return ge_fail(call->err, GE_ERR_SETTING, "%s: cannot load libcuda.so.1 to run it",
                       ge_user_kernel_of(call->step)->path);
    const struct ge_device *device = call->lane->device;
    int shared = (int)ge_user_tile_bytes(call->step, device);
    struct ge_text code = {0};
    bool failed = ge_user_cuda_code(call->step, device, &code, call->err) ||
                  check(driver.load(&program->module, code.data), call) ||
                  check(driver.function(&program->entry, program->module, "ge_user_entry"), call) ||
                  check(driver.variable(&program->link, NULL, program->module, "ge_link"), call) ||
                  check(driver.set(program->entry, MAX_DYNAMIC_SHARED, shared), call);
    free(code.data);
    return failed ? (int)call->err->status : 0;
}

/* Each lane loads its own copy of a program, but jobs share it. */
static int link_to_call(struct cuda_program *program, const struct ge_call *call)
{
    struct ge_lane *lane = call->lane;
    unsigned timeout = (unsigned)(1000 * ge_user_kernel_of(call->step)->timeout);
    lane->explain_fault = ge_user_explain_fault;
    if (program->linked.faulty_step == call->step && program->linked.timeout == timeout)
        return 0;
    struct ge_user_link link = {
        .heartbeat = lane->heartbeat, .faulty_step = call->step, .timeout = timeout};
    int status = lane->device->backend->copy(lane, program->link, &link, sizeof link, call->err);
    if (!status)
        program->linked = link;
    return status;
}

int ge_user_cuda_run(const struct ge_call *call, const struct ge_image *in,
                     const struct ge_image *out)
{
    char key[32];
    snprintf(key, sizeof key, "user %016" PRIx64, ge_user_plan_of(call->step)->code_hash);
    struct cuda_program *program = ge_lane_cache_get(call->lane, key);
    if (!program) {
        program = calloc(1, sizeof *program);
        if (!program)
            return ge_fail_memory(call->err);
        if (load(program, call)) {
            unload(program);
            return (int)call->err->status;
        }
        ge_lane_cache_put(call->lane, key, program, unload);
    }
    if (link_to_call(program, call))
        return (int)call->err->status;
    struct ge_user_args args = ge_user_args_of(call, in, out);
    void *params[] = {&args};
    unsigned across = (unsigned)GE_DIV_UP(out->rect.w, GE_USER_COLUMNS);
    unsigned down = (unsigned)GE_DIV_UP(out->rect.h, GE_USER_THREAD_ROWS * GE_USER_ROWS);
    unsigned deep = (unsigned)ge_step_signals(call->step, in->bands);
    unsigned shared = (unsigned)ge_user_tile_bytes(call->step, call->lane->device);
    return check(driver.launch(program->entry, across, down, deep, GE_USER_COLUMNS,
                               GE_USER_THREAD_ROWS, 1, shared, call->lane->stream, params, NULL),
                 call);
}

#endif
