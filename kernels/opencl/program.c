#include "kernels/opencl/program.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/backend/code_cache.h"
#include "kernels/opencl/build_log.h"

#define KEPT 256 /* programs, of all devices */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kept_program {
    const struct ge_cl_device *device;
    uint64_t key, used;
    cl_program built;
} kept[KEPT];
static uint64_t uses;

/* One program on its way to one device. */
struct cl_build {
    const struct ge_cl_device *device;
    const struct ge_cl_program *program;
    char options[512];
    cl_program built;
};

struct ge_cl_program ge_cl_program_with(const char *source, const char *options, ...)
{
    struct ge_cl_program program = {.source = source};
    va_list args;
    va_start(args, options);
    vsnprintf(program.options, sizeof program.options, options, args);
    va_end(args);
    return program;
}

uint64_t ge_cl_program_key(const struct ge_cl_program *program)
{
    return ge_hash_mix((uintptr_t)program->source + program->hash) +
           ge_hash(program->options, strlen(program->options));
}

static cl_int finish_build(struct cl_build *build)
{
    return ge_cl.BuildProgram(build->built, 1, &build->device->id, build->options, NULL, NULL);
}

static void drop(struct cl_build *build)
{
    if (build->built)
        ge_cl.ReleaseProgram(build->built);
    build->built = NULL;
}

static int fail_build(const struct cl_build *build, char *log, struct ge_error *err)
{
    char *first = strstr(log, "error");
    while (first && first > log && first[-1] != '\n')
        first--;
    first = first ? first : log;
    for (char *end = first; (end = strchr(end, '\n'));)
        *end = end[1] ? ' ' : '\0';
    char errors[768];
    ge_printable(errors, sizeof errors, first);
    return ge_fail(err, GE_ERR_DEVICE, "the driver of %s cannot build a kernel: %s",
                   build->device->name, errors);
}

static int explain_build(const struct cl_build *build, const char *source, struct ge_error *err)
{
    const struct ge_cl_program *program = build->program;
    size_t size = 0;
    ge_cl.GetProgramBuildInfo(build->built, build->device->id, CL_PROGRAM_BUILD_LOG, 0, NULL,
                              &size);
    char *log = calloc(1, size + 1);
    if (!log)
        return ge_fail_memory(err);
    ge_cl.GetProgramBuildInfo(build->built, build->device->id, CL_PROGRAM_BUILD_LOG, size, log,
                              NULL);
    struct ge_text placed = {0};
    ge_cl_add_log(log, source, &placed);
    int status = placed.failed      ? ge_fail_memory(err)
                 : program->explain ? program->explain(program->context, placed.data, err)
                                    : fail_build(build, placed.data, err);
    free(placed.data);
    free(log);
    return status;
}

/* A driver that gives no binary leaves `code` empty, and so builds again in the next process. */
static void add_binary(cl_program built, struct ge_text *code)
{
    size_t size = 0;
    ge_cl.GetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    unsigned char *binary = size ? malloc(size) : NULL;
    if (binary && !ge_cl.GetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL))
        ge_text_add(code, binary, size);
    free(binary);
}

static int compile(void *context, const char *source, struct ge_text *code, struct ge_error *err)
{
    struct cl_build *build = context;
    cl_int result;
    build->built = ge_cl.CreateProgramWithSource(build->device->context, 1, &source, NULL, &result);
    /* NVIDIA's assembler fails with other codes than its compiler, and has a log as well. */
    if (!result && (result = finish_build(build)) && result != CL_OUT_OF_HOST_MEMORY)
        return explain_build(build, source, err);
    if (!result)
        add_binary(build->built, code);
    return ge_cl_check(result, "building a kernel", err);
}

static bool load_binary(struct cl_build *build, const struct ge_text *code)
{
    const unsigned char *binary = (const unsigned char *)code->data;
    cl_int result = CL_INVALID_BINARY;
    if (code->length)
        build->built = ge_cl.CreateProgramWithBinary(build->device->context, 1, &build->device->id,
                                                     &code->length, &binary, NULL, &result);
    if (result || finish_build(build))
        drop(build);
    return build->built;
}

static int make(struct cl_build *build, struct ge_error *err)
{
    const struct ge_cl_program *program = build->program;
    snprintf(build->options, sizeof build->options, "%s %s", build->device->options,
             program->options);
    struct ge_text key = {0}, code = {0};
    ge_text_printf(&key, "// %s\n// %s\n", build->device->driver, build->options);
    if (program->source)
        ge_text_add(&key, program->source, strlen(program->source));
    else
        program->write(program->context, &key);
    struct ge_code_request request = {&key, compile, build, .afresh = false};
    int status = ge_cached_code(&request, &code, err);
    /* A driver can change and keep its version, and then refuse its own binaries. */
    request.afresh = !status && !build->built && !load_binary(build, &code);
    if (request.afresh)
        status = ge_cached_code(&request, &code, err);
    if (status)
        drop(build);
    free(key.data);
    free(code.data);
    return status;
}

static cl_program find_kept(const struct ge_cl_device *device, uint64_t key)
{
    cl_program built = NULL;
    pthread_mutex_lock(&lock);
    for (struct kept_program *at = kept; at < kept + KEPT && !built; at++) {
        if (at->device == device && at->key == key) {
            at->used = ++uses;
            ge_cl.RetainProgram(built = at->built);
        }
    }
    pthread_mutex_unlock(&lock);
    return built;
}

static void keep(const struct ge_cl_device *device, uint64_t key, cl_program built)
{
    ge_cl.RetainProgram(built);
    pthread_mutex_lock(&lock);
    struct kept_program *oldest = kept;
    for (struct kept_program *at = kept; at < kept + KEPT; at++)
        oldest = at->used < oldest->used ? at : oldest;
    if (oldest->built)
        ge_cl.ReleaseProgram(oldest->built);
    *oldest = (struct kept_program){device, key, ++uses, built};
    pthread_mutex_unlock(&lock);
}

int ge_cl_program_get(const struct ge_device *device, const struct ge_cl_program *program,
                      cl_program *built, struct ge_error *err)
{
    static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;
    struct cl_build build = {.device = ge_cl_device_of(device), .program = program};
    const uint64_t key = ge_cl_program_key(program);
    if ((*built = find_kept(build.device, key)))
        return 0;
    int status = 0;
    pthread_mutex_lock(&building);
    if (!(build.built = find_kept(build.device, key)) && !(status = make(&build, err)))
        keep(build.device, key, build.built);
    pthread_mutex_unlock(&building);
    *built = build.built;
    return status;
}

int ge_cl_build(const struct ge_device *device, const struct ge_cl_program *program,
                struct ge_error *err)
{
    cl_program built;
    int status = ge_cl_program_get(device, program, &built, err);
    if (!status)
        ge_cl.ReleaseProgram(built);
    return status;
}
