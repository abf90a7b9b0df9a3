#include "kernels/user/nvrtc.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/library.h"

/* Calls return 0 for success. */
static struct nvrtc {
    int (*version)(int *major, int *minor);
    int (*arch_count)(int *count);
    int (*archs)(int *archs);
    int (*create)(void **program, const char *source, const char *name, int headers,
                  const char *const *texts, const char *const *names);
    int (*destroy)(void **program);
    int (*compile)(void *program, int count, const char *const *options);
    struct output {
        int (*size)(void *program, size_t *size);
        int (*get)(void *program, char *bytes);
    } log, cubin, ptx;
} nvrtc;

static bool loaded;
static int major, minor, archs[128], arch_count;

static void load_nvrtc(void)
{
    static const char *const files[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2",
                                        "/usr/local/cuda/lib64/libnvrtc.so", NULL};
    const struct ge_symbol symbols[] = {
        {"nvrtcVersion", &nvrtc.version},
        {"nvrtcGetNumSupportedArchs", &nvrtc.arch_count},
        {"nvrtcGetSupportedArchs", &nvrtc.archs},
        {"nvrtcCreateProgram", &nvrtc.create},
        {"nvrtcDestroyProgram", &nvrtc.destroy},
        {"nvrtcCompileProgram", &nvrtc.compile},
        {"nvrtcGetProgramLogSize", &nvrtc.log.size},
        {"nvrtcGetProgramLog", &nvrtc.log.get},
        {"nvrtcGetCUBINSize", &nvrtc.cubin.size},
        {"nvrtcGetCUBIN", &nvrtc.cubin.get},
        {"nvrtcGetPTXSize", &nvrtc.ptx.size},
        {"nvrtcGetPTX", &nvrtc.ptx.get},
        {0},
    };
    loaded = ge_load_library(files, symbols) && !nvrtc.version(&major, &minor) &&
             !nvrtc.arch_count(&arch_count) && arch_count > 0 && arch_count <= GE_COUNT(archs) &&
             !nvrtc.archs(archs);
}

struct target {
    char option[32];
    bool exact; /* machine code; else PTX, for a card newer than NVRTC */
};

static void fetch(void *program, struct output output, struct ge_text *out)
{
    size_t size = 0;
    char *bytes = output.size(program, &size) ? NULL : malloc(size + 1);
    if (bytes && !output.get(program, bytes))
        ge_text_add(out, bytes, size);
    else
        out->failed = true;
    free(bytes);
}

static int compile(const struct ge_compiler *compiler, const struct ge_user_kernel *kernel,
                   const char *source, struct ge_text *code, struct ge_error *err)
{
    const struct target *target = compiler->context;
    /* 940 is a missing return, which the CPU's compiler refuses too. */
    const char *options[] = {target->option, "-default-device", "-diag-error=940"};
    void *program;
    if (nvrtc.create(&program, source, "gpuenh.cu", 0, NULL, NULL))
        return ge_fail_memory(err);
    int status = 0;
    if (nvrtc.compile(program, GE_COUNT(options), options)) {
        struct ge_text log = {0};
        fetch(program, nvrtc.log, &log);
        status = log.failed ? ge_fail_memory(err) : ge_user_blame(kernel, log.data, err);
        free(log.data);
    } else {
        fetch(program, target->exact ? nvrtc.cubin : nvrtc.ptx, code);
    }
    nvrtc.destroy(&program);
    return status;
}

size_t ge_user_tile_bytes(const struct ge_step *step, const struct ge_device *device)
{
    const struct ge_user_plan *plan = ge_user_plan_of(step);
    size_t width = GE_USER_COLUMNS + 2 * (size_t)GE_ROUND_UP(plan->reach_x, 4);
    size_t height = (size_t)GE_USER_THREAD_ROWS * GE_USER_ROWS + 2 * (size_t)plan->reach_y;
    size_t bytes = sizeof(float) * width * height * (size_t)plan->planes;
    return step->halo && bytes <= device->shared_memory ? bytes : 0;
}

int ge_user_cuda_code(const struct ge_step *step, const struct ge_device *device,
                      struct ge_text *code, struct ge_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_nvrtc);
    if (!loaded)
        return ge_fail(err, GE_ERR_DEVICE,
                       "%s: NVRTC (libnvrtc.so) is needed to run it on a GPU; install the CUDA "
                       "Toolkit, or set engine.devices = cpu",
                       ge_user_kernel_of(step)->path);
    int card = 10 * device->major + device->minor, arch = archs[0];
    for (int i = 0; i < arch_count; i++)
        arch = archs[i] <= card ? GE_MAX(arch, archs[i]) : arch;
    struct target target = {.exact = arch == card};
    snprintf(target.option, sizeof target.option, "-arch=%s_%d", target.exact ? "sm" : "compute",
             arch);
    char identity[96];
    snprintf(identity, sizeof identity, "NVRTC %d.%d %s", major, minor, target.option);
    struct ge_compiler compiler = {
        identity, ge_user_tile_bytes(step, device) ? GE_TARGET_CUDA_TILED : GE_TARGET_CUDA_DIRECT,
        compile, &target};
    return ge_user_code(step, &compiler, code, err);
}
