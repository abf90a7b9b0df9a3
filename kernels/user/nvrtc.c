#include "kernels/user/nvrtc.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/library.h"
#include "base/path.h"
#include "kernels/backend/toolkit.h"

/* One of the host's copies of NVRTC, and what it should make for a device. Calls return 0 for
 * success. Nothing is remembered, so a toolkit that is installed later needs no restart. */
struct nvrtc {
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

    const struct ge_device *device;
    int major, minor;
    int arch;
    bool machine_code;  /* or else PTX, for a card newer than NVRTC */
    char refusals[256]; /* why the copies that loaded would not do */
};

static bool load(struct nvrtc *nvrtc, const char *file)
{
    const struct ge_symbol symbols[] = {
        {"nvrtcVersion", &nvrtc->version},
        {"nvrtcGetNumSupportedArchs", &nvrtc->arch_count},
        {"nvrtcGetSupportedArchs", &nvrtc->archs},
        {"nvrtcCreateProgram", &nvrtc->create},
        {"nvrtcDestroyProgram", &nvrtc->destroy},
        {"nvrtcCompileProgram", &nvrtc->compile},
        {"nvrtcGetProgramLogSize", &nvrtc->log.size},
        {"nvrtcGetProgramLog", &nvrtc->log.get},
        {"nvrtcGetCUBINSize", &nvrtc->cubin.size},
        {"nvrtcGetCUBIN", &nvrtc->cubin.get},
        {"nvrtcGetPTXSize", &nvrtc->ptx.size},
        {"nvrtcGetPTX", &nvrtc->ptx.get},
        {0},
    };
    return ge_load_library(GE_WORDS(file), symbols, NULL) &&
           !nvrtc->version(&nvrtc->major, &nvrtc->minor);
}

/* NVRTC asks the linker for this library by name, which works once it is loaded from beside it. */
static bool load_builtins(const struct nvrtc *nvrtc)
{
    void *inside;
    Dl_info library;
    memcpy(&inside, &nvrtc->version, sizeof inside);
    const char *file = dladdr(inside, &library) ? library.dli_fname : "";
    struct ge_path path = ge_path_of("%s/libnvrtc-builtins.so.%d.%d", ge_folder_of(file).text,
                                     nvrtc->major, nvrtc->minor);
    const char *name = ge_base_name(path.text);
    return ge_load_library(GE_WORDS(strchr(file, '/') ? path.text : name, name),
                           &(struct ge_symbol){0}, NULL);
}

/* The newest architecture that both know, or 0. */
static int best_arch(const struct nvrtc *nvrtc, int card)
{
    int archs[128], count = 0, best = 0;
    if (nvrtc->arch_count(&count) || count > GE_COUNT(archs) || nvrtc->archs(archs))
        return 0;
    for (int i = 0; i < count; i++)
        best = archs[i] <= card ? GE_MAX(best, archs[i]) : best;
    return best;
}

/* A driver runs machine code from any toolkit of its own major version, but PTX only from one that
 * is no newer than itself. A card runs machine code for the earlier cards of its family. */
static bool try_file(const char *file, void *context)
{
    struct nvrtc *nvrtc = context;
    if (!load(nvrtc, file))
        return false;
    const struct ge_device *device = nvrtc->device;
    nvrtc->arch = best_arch(nvrtc, 10 * device->major + device->minor);
    nvrtc->machine_code = nvrtc->arch / 10 == device->major;
    int needed = 1000 * nvrtc->major + (nvrtc->machine_code ? 0 : 10 * nvrtc->minor);
    const char *flaw = !nvrtc->arch              ? "does not know this GPU"
                       : needed > device->driver ? "is too new for the driver"
                       : !load_builtins(nvrtc)   ? "lacks its libnvrtc-builtins.so"
                                                 : NULL;
    if (!flaw)
        return true;
    char refusal[64];
    size_t used = strlen(nvrtc->refusals);
    snprintf(refusal, sizeof refusal, "%d.%d %s; ", nvrtc->major, nvrtc->minor, flaw);
    if (!strstr(nvrtc->refusals, refusal))
        snprintf(nvrtc->refusals + used, sizeof nvrtc->refusals - used, "version %s", refusal);
    return false;
}

static int find_nvrtc(struct nvrtc *nvrtc, const struct ge_step *step,
                      const struct ge_device *device, struct ge_error *err)
{
    const char *const *names = GE_WORDS("libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2");
    const char *named = getenv("GPUENH_NVRTC");
    *nvrtc = (struct nvrtc){.device = device};
    if (named && *named ? try_file(named, nvrtc) : ge_toolkit_find(names, try_file, nvrtc))
        return 0;
    if (!*nvrtc->refusals)
        snprintf(nvrtc->refusals, sizeof nvrtc->refusals, "%.200s cannot be loaded; ",
                 named && *named ? named : "libnvrtc.so");
    return ge_fail(err, GE_ERR_SETTING,
                   "%s: a GPU needs NVRTC to run it, and %sinstall the CUDA Toolkit %d.%d "
                   "(or pip install 'gpuenh[cuda]'), set GPUENH_NVRTC to its libnvrtc.so, or set "
                   "engine.devices = cpu",
                   ge_user_kernel_of(step)->path, nvrtc->refusals, device->driver / 1000,
                   device->driver % 1000 / 10);
}

static void format_arch(const struct nvrtc *nvrtc, char option[32])
{
    snprintf(option, 32, "-arch=%s_%d", nvrtc->machine_code ? "sm" : "compute", nvrtc->arch);
}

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

static int compile_error(const struct nvrtc *nvrtc, void *program,
                         const struct ge_user_kernel *kernel, struct ge_error *err)
{
    struct ge_text log = {0};
    fetch(program, nvrtc->log, &log);
    int status = log.failed ? ge_fail_memory(err) : ge_user_compile_error(kernel, log.data, err);
    free(log.data);
    return status;
}

/* Whether any check is left after optimising. */
static bool can_fail(const struct nvrtc *nvrtc, void *program)
{
    struct ge_text ptx = {0};
    fetch(program, nvrtc->ptx, &ptx);
    bool found = ptx.failed || strstr(ptx.data, "ge_fail");
    free(ptx.data);
    return found;
}

/* Most kernels cannot fail, and are fastest if they compute invalid pixels too. The others are
 * compiled to leave those out, as are those with arrays, which a NaN could index anywhere. */
static int compile(const struct ge_compiler *compiler, const struct ge_user_kernel *kernel,
                   const char *source, struct ge_text *code, struct ge_error *err)
{
    const struct nvrtc *nvrtc = compiler->context;
    char arch[32];
    format_arch(nvrtc, arch);
    /* 940 is a missing return, which the CPU's compiler refuses too. */
    const char *options[] = {arch, "-default-device", "-diag-error=940", "-DGE_CAN_FAIL"};
    int status = 0;
    for (int count = GE_COUNT(options) - !kernel->traits.has_arrays, again = true; again; count++) {
        void *program;
        if (nvrtc->create(&program, source, "gpuenh.cu", 0, NULL, NULL))
            return ge_fail_memory(err);
        if (nvrtc->compile(program, count, options))
            status = compile_error(nvrtc, program, kernel, err);
        again = !status && count < GE_COUNT(options) && can_fail(nvrtc, program);
        if (!status && !again)
            fetch(program, nvrtc->machine_code ? nvrtc->cubin : nvrtc->ptx, code);
        nvrtc->destroy(&program);
    }
    return status;
}

size_t ge_user_tile_bytes(const struct ge_step *step, const struct ge_device *device)
{
    size_t bytes = ge_user_tile_size(step, GE_USER_ROWS);
    return step->halo && bytes <= device->shared_memory ? bytes : 0;
}

int ge_user_cuda_code(const struct ge_step *step, const struct ge_device *device,
                      struct ge_text *code, struct ge_error *err)
{
    struct nvrtc nvrtc;
    int status = find_nvrtc(&nvrtc, step, device, err);
    if (status)
        return status;
    char arch[32], identity[96];
    format_arch(&nvrtc, arch);
    snprintf(identity, sizeof identity, "NVRTC %d.%d %s", nvrtc.major, nvrtc.minor, arch);
    struct ge_compiler compiler = {
        identity, ge_user_tile_bytes(step, device) ? GE_TARGET_CUDA_TILED : GE_TARGET_CUDA_DIRECT,
        compile, &nvrtc};
    return ge_user_code(step, &compiler, code, err);
}
