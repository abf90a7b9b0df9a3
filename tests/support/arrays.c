#include "tests/support/arrays.h"

#include <stdlib.h>
#include <string.h>

static int draw(struct harness_case *random, int most)
{
    return random ? harness_int(random, 0, most) : 0;
}

struct test_array array_new(struct harness_case *random, const int64_t shape[3], size_t size)
{
    static const int orders[][3] = {{2, 1, 0}, {0, 2, 1}, {2, 0, 1}, {1, 2, 0}}; /* fastest first */
    struct test_array array = {.shape = {shape[0], shape[1], shape[2]}, .size = size};
    random = draw(random, 2) ? random : NULL;
    const int *order = orders[draw(random, 1) ? draw(random, 3) : 0];
    int64_t unit = draw(random, 3) == 3 ? 1 : (int64_t)size, span = (int64_t)size;
    array.first = (size_t)(unit * draw(random, 3));
    array.bytes = array.first;
    for (const int *axis = order; axis < order + 3; axis++) {
        int64_t step = span + (draw(random, 2) == 2 ? unit * draw(random, 8) : 0);
        bool reversed = draw(random, 3) == 3;
        array.strides[*axis] = reversed ? -step : step;
        array.first += reversed ? (size_t)(step * (shape[*axis] - 1)) : 0;
        span += step * (shape[*axis] - 1);
    }
    array.bytes += (size_t)span;
    array.memory = malloc(array.bytes);
    assert_non_null(array.memory);
    memset(array.memory, ARRAY_GAP, array.bytes);
    return array;
}

void array_free(struct test_array *array)
{
    if (array->gpu)
        array->gpu->backend->free(array->gpu, array->copy);
    free(array->memory);
}

int64_t array_count(const struct test_array *array)
{
    return array->shape[0] * array->shape[1] * array->shape[2];
}

char *array_item(const struct test_array *array, int64_t index)
{
    int64_t at = (int64_t)array->first;
    for (int axis = 2; axis >= 0; index /= array->shape[axis--])
        at += index % array->shape[axis] * array->strides[axis];
    return array->memory + at;
}

static void copy(const struct test_array *array, void *to, const void *from)
{
    const struct ge_backend *backend = array->gpu->backend;
    struct ge_lane lane;
    struct ge_error err;
    if (backend->use(array->gpu, &err) || ge_lane_open(&lane, array->gpu, &err) ||
        backend->copy(&lane, to, from, array->bytes, &err) || backend->wait(&lane, &err))
        fail_msg("%s", err.text);
    ge_lane_close(&lane);
}

void array_send(struct test_array *array, const struct ge_device *gpu)
{
    struct ge_error err;
    if (!(array->gpu = gpu))
        return;
    assert_int_equal(gpu->backend->alloc(gpu, array->bytes, &array->copy, &err), 0);
    copy(array, array->copy, array->memory);
}

void array_fetch(struct test_array *array)
{
    if (array->gpu)
        copy(array, array->memory, array->copy);
}

void *array_data(const struct test_array *array)
{
    return (array->gpu ? (char *)array->copy : array->memory) + array->first;
}

int array_device(const struct test_array *array)
{
    return array->gpu ? array->gpu->ordinal : GPUENH_HOST;
}

void array_check_gaps(struct test_array *array)
{
    for (int64_t i = 0; i < array_count(array); i++)
        memset(array_item(array, i), ARRAY_GAP, array->size);
    for (size_t i = 0; i < array->bytes; i++)
        if ((uint8_t)array->memory[i] != ARRAY_GAP)
            fail_msg("byte %zu, which is no sample's, was written", i);
}

void library_expect(int got, int code, const char *words, const char *file, int line)
{
    if (got != code || !strstr(gpuenh_last_error(), words))
        fail_msg("%s:%d: got %d, not %d with '%s': %s", file, line, got, code, words,
                 gpuenh_last_error());
}

gpuenh_engine *library_engine(const char *settings)
{
    gpuenh_engine *engine;
    CALL(gpuenh_engine_open(&engine, settings));
    return engine;
}

gpuenh_job *library_job(gpuenh_engine *engine, const char *settings)
{
    gpuenh_job *job;
    CALL(gpuenh_job_new(&job, engine));
    char *text = strdup(settings), *rest = text;
    for (char *value; (value = strsep(&rest, ";"));) {
        const char *key = strsep(&value, "=");
        if (value)
            CALL(gpuenh_job_set(job, key, value));
    }
    free(text);
    return job;
}

int library_run(gpuenh_job *job)
{
    int code = gpuenh_job_start(job, NULL);
    return code ? code : gpuenh_job_wait(job, -1);
}

void library_give_input(gpuenh_job *job, const struct test_array *array, const char *type)
{
    CALL(gpuenh_job_input_array(job, array_data(array), type, array->shape, array->strides,
                                array_device(array)));
}

struct test_array library_give_output(gpuenh_job *job, struct harness_case *random,
                                      const struct ge_device *gpu)
{
    const char *type;
    int64_t shape[3];
    CALL(gpuenh_job_output_shape(job, &type, shape));
    struct test_array array = array_new(random, shape, strtoul(strpbrk(type, "138"), NULL, 10) / 8);
    array_send(&array, gpu);
    CALL(gpuenh_job_output_array(job, array_data(&array), array.strides, array_device(&array)));
    return array;
}
