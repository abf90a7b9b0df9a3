/* The library's calls: their order, their refusals, and jobs that share an engine. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/path.h"
#include "config/presets.h"
#include "tests/support/arrays.h"

#define ON_CPU "[engine]\ndevices = cpu\nthreads = 2\n"

enum { W = 64, H = 48 };
static const int64_t shape[] = {1, H, W};
static uint16_t pixels[H * W], result[H * W];

static int open_engine(void **state)
{
    for (int i = 0; i < H * W; i++)
        pixels[i] = (uint16_t)(500 + i * i % 977);
    *state = library_engine(ON_CPU);
    return 0;
}

static int close_engine(void **state)
{
    gpuenh_engine_close(*state);
    return 0;
}

static gpuenh_job *job_on_pixels(gpuenh_engine *engine, const char *settings)
{
    gpuenh_job *job = library_job(engine, settings);
    CALL(gpuenh_job_input_array(job, pixels, "uint16", shape, NULL, GPUENH_HOST));
    return job;
}

/* Frees the job. */
static int finish(gpuenh_job *job, void *out)
{
    int code = gpuenh_job_output_array(job, out, NULL, GPUENH_HOST);
    code = code ? code : library_run(job);
    gpuenh_job_free(job);
    return code;
}

static void null_is_refused_or_ignored(void **state)
{
    gpuenh_job *job = library_job(*state, ""), *other = job;
    const int refused[] = {
        gpuenh_engine_open(NULL, NULL),
        gpuenh_job_new(NULL, *state),
        gpuenh_job_new(&other, NULL),
        gpuenh_job_configure(NULL, "a", "", 0),
        gpuenh_job_configure(job, NULL, "", 0),
        gpuenh_job_configure(job, "a", NULL, 1),
        gpuenh_job_configure(job, "a", "", -1),
        gpuenh_job_set(job, NULL, "1"),
        gpuenh_job_set(job, "wallis.window", NULL),
        gpuenh_job_set(job, "window", "3"),
        gpuenh_job_add_kernel(job, NULL),
        gpuenh_job_input_file(job, NULL),
        gpuenh_job_output_file(job, "", 0),
        gpuenh_job_input_array(job, NULL, "uint8", shape, NULL, GPUENH_HOST),
        gpuenh_job_input_array(job, pixels, NULL, shape, NULL, GPUENH_HOST),
        gpuenh_job_input_array(job, pixels, "uint8", NULL, NULL, GPUENH_HOST),
        gpuenh_job_output_shape(NULL, NULL, NULL),
        gpuenh_job_output_array(NULL, result, NULL, GPUENH_HOST),
        gpuenh_job_start(NULL, NULL),
        gpuenh_job_wait(NULL, 0),
    };
    for (int i = 0; i < GE_COUNT(refused); i++)
        assert_int_equal(refused[i], 64);
    assert_true(!other && !gpuenh_engine_info(NULL) && !gpuenh_job_report(NULL) &&
                !gpuenh_job_warning(NULL, 0) && gpuenh_job_progress(NULL) == 0);
    gpuenh_job_cancel(NULL);
    gpuenh_job_free(NULL);
    gpuenh_engine_close(NULL);
    CALL(gpuenh_job_input_array(job, pixels, "uint16", shape, NULL, GPUENH_HOST));
    CALL(finish(job, result));
}

static void calls_out_of_order_change_nothing(void **state)
{
    gpuenh_job *job = library_job(*state, "");
    uint8_t mask[H * W];
    REFUSED(gpuenh_job_start(job, NULL), 64, "no input");
    REFUSED(gpuenh_job_input_mask(job, mask, NULL), 64, "input array first");
    REFUSED(gpuenh_job_output_array(job, result, NULL, GPUENH_HOST), 64, "input first");
    CALL(gpuenh_job_input_array(job, pixels, "uint16", shape, NULL, GPUENH_HOST));
    REFUSED(gpuenh_job_input_file(job, "a.tif"), 64, "an input already");
    REFUSED(gpuenh_job_input_band(job, 1, NULL, NULL, 1, 0), 64, "no band 1");
    REFUSED(gpuenh_job_output_mask(job, mask, NULL), 64, "output array first");
    REFUSED(gpuenh_job_start(job, NULL), 64, "no output");
    REFUSED(gpuenh_job_wait(job, 0), 64, "not been started");
    REFUSED(gpuenh_job_output_shape(job, NULL, NULL), 64, "is NULL");
    REFUSED(gpuenh_job_output_array(job, NULL, NULL, GPUENH_HOST), 64, "is NULL");
    CALL(gpuenh_job_set(job, "wallis.window", "5"));
    CALL(gpuenh_job_output_array(job, result, NULL, GPUENH_HOST));
    REFUSED(gpuenh_job_set(job, "wallis.window", "3"), 64, "shape is settled");
    REFUSED(gpuenh_job_output_file(job, "a.tif", 0), 64, "shape is settled");
    assert_null(gpuenh_job_report(job));
    CALL(gpuenh_job_start(job, NULL));
    REFUSED(gpuenh_job_start(job, NULL), 64, "has been started");
    CALL(gpuenh_job_wait(job, 1e300));
    CALL(gpuenh_job_wait(job, 0));
    assert_true(gpuenh_job_progress(job) == 1);
    assert_non_null(strstr(gpuenh_job_report(job), "\"version\": 1"));
    gpuenh_job_free(job);
}

static void absurd_arrays_are_refused(void **state)
{
    const struct {
        const char *type;
        int64_t shape[3], strides[3];
        int device, code;
        const char *words;
    } cases[] = {
        {"uint8", {1, 0, 4}, {0}, -1, 65, "no pixels"},
        {"uint8", {-1, 4, 4}, {0}, -1, 65, "no pixels"},
        {"uint8", {1, INT64_MAX, INT64_MAX}, {0}, -1, 65, "past the limit"},
        {"uint8", {4096, 1 << 20, 1 << 20}, {0}, -1, 65, "past the limit"},
        {"uint8", {1, 4, 4}, {0, INT64_MAX, 1}, -1, 64, "out of memory"},
        {"uint8", {1, 4, 4}, {0, 4, INT64_MIN}, -1, 64, "out of memory"},
        {"uint8", {1, 2, 4}, {0, -(INT64_C(1) << 55), 1}, -1, 64, "out of memory"},
        {"complex64", {1, 4, 4}, {0}, -1, 65, "amplitude"},
        {"f4\n", {1, 4, 4}, {0}, -1, 64, "'f4\\x0a'"},
        {"uint8", {1, 4, 4}, {0}, -2, 64, "GPUENH_HOST"},
        {"uint8", {1, 4, 4}, {0}, 0, 69, "this engine does not have"},
    };
    gpuenh_job *job = library_job(*state, "");
    for (int i = 0; i < GE_COUNT(cases); i++)
        REFUSED(gpuenh_job_input_array(job, pixels, cases[i].type, cases[i].shape, cases[i].strides,
                                       cases[i].device),
                cases[i].code, cases[i].words);
    CALL(gpuenh_job_input_array(job, pixels, "uint16", shape, NULL, GPUENH_HOST));
    REFUSED(gpuenh_job_output_array(job, &pixels[H * W - 1], NULL, -1), 64, "overlaps the input");
    REFUSED(gpuenh_job_output_array(job, result, (int64_t[]){0, W, 1}, -1), 64, "same place");
    REFUSED(gpuenh_job_output_array(job, result, (int64_t[]){0, 0, 2}, -1), 64, "same place");
    CALL(gpuenh_job_output_array(job, result, NULL, GPUENH_HOST));
    REFUSED(gpuenh_job_output_mask(job, (uint8_t *)result, NULL), 64, "overlaps the output mask");
    CALL(library_run(job));
    gpuenh_job_free(job);
}

static void bad_settings_fail_only_their_job(void **state)
{
    static const char *const cases[][2] = {
        {"wallis.windwo=3", "did you mean"},
        {"input.files=*.tif", "input.files is for files"},
        {"input.mask=qa.tif", "input.mask is for files"},
        {"input.dataset=2", "input.dataset is for files"},
        {"input.bounds=0 0 1 1", "input.window"},
        {"input.bands=2", "the scene has 1"},
        {"Engine.threads=2", "engine.threads cannot be set for one job"},
    };
    for (int i = 0; i < GE_COUNT(cases); i++)
        REFUSED(finish(job_on_pixels(*state, cases[i][0]), result), 78, cases[i][1]);
    gpuenh_job *job = job_on_pixels(*state, "");
    REFUSED(gpuenh_job_configure(job, "a.ini", "window = 3", 10), 78, "a.ini:1:");
    CALL(gpuenh_job_configure(job, "b.ini", "[engine]\ntile = 512", 19));
    REFUSED(finish(job, result), 78, "b.ini:2: engine.tile");
    gpuenh_engine *engine;
    REFUSED(gpuenh_engine_open(&engine, "[enigne]\n"), 78, "settings:1:");
    assert_null(engine);
    CALL(finish(job_on_pixels(*state, ""), result));
}

static void keys_lie_above_files_and_those_above_the_engine(void **state)
{
    (void)state;
    gpuenh_engine *engine = library_engine(ON_CPU "[wallis]\nwindow = 5\ngrid = 2\nmean = 40%\n");
    gpuenh_job *job = job_on_pixels(engine, "wallis.window=9");
    gpuenh_engine_close(engine); /* the job keeps it */
    const char file[] = "[wallis]\nwindow = 7\ngrid = 3\n[output]\ncompress = jpeg\nformat = png\n"
                        "quicklook = yes\ntype = float32";
    CALL(gpuenh_job_configure(job, "job.ini", file, sizeof file - 1));
    struct test_array output = library_give_output(job, NULL, NULL);
    CALL(library_run(job));
    for (const char *const *line = GE_WORDS("\"window\": \"9\"", "\"grid\": \"3\"", "\"40%\"");
         *line; line++)
        assert_non_null(strstr(gpuenh_job_report(job), *line));
    gpuenh_job_free(job);
    array_free(&output);
}

static void every_preset_takes_arrays_and_is_listed(void **state)
{
    json_t *reference = json_loads(gpuenh_reference(), 0, NULL), *preset;
    size_t count = 0;
    json_array_foreach(json_object_get(reference, "presets"), count, preset)
    {
        gpuenh_job *job = job_on_pixels(*state, "");
        CALL(gpuenh_job_set(job, "job.preset", ge_json_string_at(preset, "name")));
        CALL(finish(job, result));
    }
    assert_true(count > 1 && !ge_preset_names[count + 1]);
    assert_null(ge_stages[json_array_size(json_object_get(reference, "stages"))]);
    json_decref(reference);
}

/* It would take hours. */
static gpuenh_job *start_endless(gpuenh_engine *engine, struct test_array *output)
{
    gpuenh_job *job = library_job(engine, "job.pipeline=nlm;nlm.search_radius=200;nlm.h=9%");
    CALL(gpuenh_job_input_array(job, pixels, "uint16", (int64_t[]){1, 2000, 1000},
                                (int64_t[]){0, 2, 2}, GPUENH_HOST));
    *output = library_give_output(job, NULL, NULL);
    CALL(gpuenh_job_start(job, NULL));
    while (gpuenh_job_progress(job) == 0)
        assert_int_equal(gpuenh_job_wait(job, 0.001), GPUENH_RUNNING);
    return job;
}

static void jobs_can_be_cancelled_at_any_point(void **state)
{
    gpuenh_job *job = job_on_pixels(*state, "");
    gpuenh_job_cancel(job);
    REFUSED(finish(job, result), 75, "cancelled");
    for (int waits = 0; waits < 2; waits++) {
        struct test_array output;
        job = start_endless(*state, &output);
        if (waits) {
            gpuenh_job_cancel(job);
            REFUSED(gpuenh_job_wait(job, -1), 75, "cancelled");
            assert_null(gpuenh_job_report(job));
        }
        gpuenh_job_free(job);
        array_free(&output);
    }
    CALL(finish(job_on_pixels(*state, ""), result));
}

struct sharer {
    pthread_t thread;
    gpuenh_engine *engine;
    char settings[32];
    uint16_t alone[H * W];
    int wrong;
};

static void *share(void *argument)
{
    struct sharer *sharer = argument;
    uint16_t shared[H * W];
    for (int round = 0; round < 20; round++)
        sharer->wrong += finish(job_on_pixels(sharer->engine, sharer->settings), shared) ||
                         memcmp(shared, sharer->alone, sizeof shared) != 0;
    return NULL;
}

static void threads_share_an_engine(void **state)
{
    static struct sharer sharers[6];
    for (int i = 0; i < GE_COUNT(sharers); i++) {
        sharers[i].engine = *state;
        snprintf(sharers[i].settings, sizeof sharers[i].settings, "wallis.window=%d", 5 + 2 * i);
        CALL(finish(job_on_pixels(*state, sharers[i].settings), sharers[i].alone));
    }
    assert_memory_not_equal(sharers[0].alone, sharers[1].alone, sizeof result);
    for (int i = 0; i < GE_COUNT(sharers); i++)
        assert_int_equal(pthread_create(&sharers[i].thread, NULL, share, &sharers[i]), 0);
    for (int i = 0; i < GE_COUNT(sharers); i++) {
        pthread_join(sharers[i].thread, NULL);
        assert_int_equal(sharers[i].wrong, 0);
    }
}

/* An engine's first job sets its budgets, which the second reads. For ThreadSanitizer. */
static void a_job_is_bound_while_another_starts(void **state)
{
    (void)state;
    static uint16_t other[H * W];
    gpuenh_engine *engine = library_engine(ON_CPU);
    gpuenh_job *first = job_on_pixels(engine, ""), *second = job_on_pixels(engine, "");
    CALL(gpuenh_job_output_array(first, other, NULL, GPUENH_HOST));
    CALL(gpuenh_job_start(first, NULL));
    CALL(finish(second, result));
    CALL(gpuenh_job_wait(first, -1));
    assert_memory_equal(result, other, sizeof other);
    gpuenh_job_free(first);
    gpuenh_engine_close(engine);
}

static int save(gpuenh_job *job, const char *path, int replace)
{
    CALL(gpuenh_job_output_file(job, path, replace));
    int code = library_run(job);
    gpuenh_job_free(job);
    return code;
}

static void files_are_published_whole_and_protected(void **state)
{
    char folder[] = "/tmp/gpuenh-library-XXXXXX";
    struct ge_path out = ge_path_of("%s/out.tif", mkdtemp(folder));
    gpuenh_job *job = library_job(*state, "");
    CALL(gpuenh_job_input_file(job, out.text));
    REFUSED(save(job, GE_PATH("%s/other.tif", folder), 0), 66, "out.tif");
    CALL(save(job_on_pixels(*state, "job.pipeline=none"), out.text, 0));
    REFUSED(save(job_on_pixels(*state, ""), out.text, 0), 73, "allow replacing it");

    job = library_job(*state, "");
    CALL(gpuenh_job_input_file(job, out.text));
    REFUSED(save(job, out.text, 1), 73, "never overwritten");
    job = library_job(*state, "job.pipeline=none");
    CALL(gpuenh_job_input_file(job, out.text));
    CALL(finish(job, result));
    assert_memory_equal(result, pixels, sizeof pixels);
    CALL(save(job_on_pixels(*state, ""), out.text, 1));

    struct ge_path resumed = ge_path_of("%s/resumed.tif", folder);
    for (int again = 0; again < 2; again++) {
        job = library_job(*state, "");
        CALL(gpuenh_job_input_file(job, out.text));
        CALL(gpuenh_job_output_file(job, resumed.text, GPUENH_RESUME));
        CALL(library_run(job));
        assert_int_equal(strstr(gpuenh_job_report(job), "\"kept\": true") != NULL, again);
        assert_true(gpuenh_job_progress(job) == 1);
        gpuenh_job_free(job);
    }
    job = job_on_pixels(*state, "");
    CALL(gpuenh_job_output_file(job, resumed.text, GPUENH_RESUME));
    REFUSED(gpuenh_job_start(job, NULL), 64, "needs a file as input");
    gpuenh_job_free(job);
    assert_int_equal(unlink(resumed.text), 0);
    assert_true(unlink(out.text) == 0 && rmdir(folder) == 0);
}

static void write_kernel(const char *path, const char *name, int added)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "//! name: %s\nfloat pixel(PIXEL) { return in(0, 0) + %d; }\n", name, added);
    fclose(file);
}

static void a_jobs_kernel_replaces_the_engines_for_that_job(void **state)
{
    (void)state;
    char folder[] = "/tmp/gpuenh-library-XXXXXX";
    struct ge_path shared = ge_path_of("%s/a.kernel", mkdtemp(folder)),
                   own = ge_path_of("%s/own", folder);
    write_kernel(shared.text, "raise", 1);
    write_kernel(own.text, "raise", 2);
    gpuenh_engine *engine = library_engine(GE_PATH(ON_CPU "kernel_dir = %s", folder));
    assert_non_null(strstr(gpuenh_engine_info(engine), "\"raise\""));
    for (int added = 2; added > 0; added--) {
        gpuenh_job *job = job_on_pixels(engine, "job.pipeline=raise");
        REFUSED(gpuenh_job_add_kernel(job, "/no/such.kernel"), 66, "cannot read this kernel");
        for (int again = 0; added == 2 && again < 2; again++)
            CALL(gpuenh_job_add_kernel(job, own.text));
        CALL(finish(job, result));
        assert_int_equal(result[77], pixels[77] + added);
    }
    gpuenh_engine_close(engine);
    assert_true(unlink(shared.text) == 0 && unlink(own.text) == 0 && rmdir(folder) == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_is_refused_or_ignored),
        cmocka_unit_test(calls_out_of_order_change_nothing),
        cmocka_unit_test(absurd_arrays_are_refused),
        cmocka_unit_test(bad_settings_fail_only_their_job),
        cmocka_unit_test(keys_lie_above_files_and_those_above_the_engine),
        cmocka_unit_test(every_preset_takes_arrays_and_is_listed),
        cmocka_unit_test(jobs_can_be_cancelled_at_any_point),
        cmocka_unit_test(threads_share_an_engine),
        cmocka_unit_test(a_job_is_bound_while_another_starts),
        cmocka_unit_test(files_are_published_whole_and_protected),
        cmocka_unit_test(a_jobs_kernel_replaces_the_engines_for_that_job),
    };
    return cmocka_run_group_tests(tests, open_engine, close_engine);
}
