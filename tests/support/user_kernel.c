#include "tests/support/user_kernel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/path.h"
#include "base/system.h"
#include "config/config.h"
#include "kernels/runner.h"
#include "tests/support/guard.h"

#define MOST_BANDS 8

struct ge_user_kernel *user_kernel_parse(const char *path, const char *text)
{
    struct ge_user_kernel *kernel = NULL;
    struct ge_error err;
    if (ge_user_kernel_parse(&kernel, path, text, strlen(text), &err))
        fail_msg("%s", err.text);
    return kernel;
}

struct ge_user_kernel *user_kernel_example(const char *name)
{
    struct ge_text text = {0};
    assert_int_equal(ge_read_file(AT_FDCWD, GE_PATH("kernels/examples/%s", name), GE_MIB, &text),
                     0);
    struct ge_user_kernel *kernel = user_kernel_parse(name, text.data);
    free(text.data);
    return kernel;
}

static size_t samples_of(const struct user_run *run, int bands)
{
    return (size_t)run->width * (size_t)run->height * (size_t)bands;
}

void user_run_paint(struct user_run *run)
{
    free(run->in);
    run->in = malloc(sizeof(float) * samples_of(run, run->bands));
    assert_non_null(run->in);
    for (size_t i = 0; i < samples_of(run, run->bands); i++) {
        uint64_t random = ge_hash_mix(i + 1);
        bool hole = i % (size_t)run->width < 40 && random % 11 == 0;
        run->in[i] = hole ? NAN : 20 + (float)(random >> 40) * (200.0F / (1 << 24));
    }
}

static struct ge_image image_of(const struct user_run *run, float *planes, int bands)
{
    return (struct ge_image){
        planes, {0, 0, run->width, run->height}, bands, run->width, (int64_t)samples_of(run, 1)};
}

static void bind_settings(struct user_run *run, const struct ge_user_kernel *kernel, void *params)
{
    struct ge_config *config = ge_config_new(NULL);
    const struct ge_path text = ge_path_of("[k]\n%s\n", run->settings ? run->settings : "");
    if (ge_config_parse(config, text.text, strlen(text.text), "settings", GE_TRUST_JOB,
                        &run->err) ||
        ge_config_bind(config, "k", kernel->param, params, &run->err))
        fail_msg("%s", run->err.text);
    ge_config_free(config);
}

static bool count_down(void *beats)
{
    return --*(int *)beats > 0;
}

static int run_open(struct user_run *run, struct ge_runner *runner)
{
    struct ge_lane *lane = runner->lane;
    run->out_bands = runner->step.out_bands;
    free(run->out);
    run->out = malloc(sizeof(float) * samples_of(run, run->out_bands));
    struct ge_image in = image_of(run, run->in, run->bands);
    struct ge_image out = image_of(run, run->out, run->out_bands);
    runner->ops = run->guarded ? &guard_ops : runner->ops;
    int beats = run->beats, status = ge_runner_upload(runner, &in, &run->err);
    ge_lane_watch(lane, beats ? count_down : NULL, &beats);
    if (!status)
        status = ge_runner_run(runner, &run->err);
    for (bool idle = false; !status && !idle; ge_sleep(idle ? 0 : 1e-3)) {
        ge_lane_relay_beats(lane);
        status = lane->device->backend->poll(lane, &idle, &run->err);
    }
    lane->watcher = NULL;
    return status ? status : ge_runner_download(runner, &out, &run->err);
}

int user_run_on(struct user_run *run, struct ge_lane *lane, const struct ge_user_kernel *kernel)
{
    union ge_user_value params[GE_USER_MAX_PARAMS] = {0};
    struct ge_range range[MOST_BANDS];
    for (int band = 0; band < MOST_BANDS; band++)
        range[band] = (struct ge_range){0, 255};
    assert_in_range(run->bands, 1, MOST_BANDS);
    bind_settings(run, kernel, params);
    struct ge_runner_setup setup = {&kernel->stage,
                                    params,
                                    run->width,
                                    run->height,
                                    run->bands,
                                    range,
                                    .tile_width = run->tile,
                                    .tile_height = run->tile,
                                    .group = run->tile != 0};
    struct ge_runner runner;
    run->err.text[0] = 0;
    int status = ge_runner_open(&runner, lane, &setup, &run->err);
    if (!status)
        status = ge_step_prepare(&runner.step, lane->device, &run->err);
    if (!status)
        status = run_open(run, &runner);
    ge_runner_close(&runner);
    return status;
}

void user_run_succeeds(struct user_run *run, struct ge_lane *lane,
                       const struct ge_user_kernel *kernel)
{
    if (user_run_on(run, lane, kernel))
        fail_msg("%s", run->err.text);
}

void user_run_fails(struct user_run *run, struct ge_lane *lane, const struct ge_user_kernel *kernel,
                    const char *message)
{
    if (user_run_on(run, lane, kernel) != GE_ERR_SETTING || !strstr(run->err.text, message))
        fail_msg("\"%s\" for \"%s\"", run->err.text, message);
}

void user_run_compare(struct user_run *run, struct ge_lane *lane,
                      const struct ge_user_kernel *kernel, const struct ge_user_kernel *model,
                      double bound)
{
    struct user_run want = {run->width, run->height, run->bands, run->settings, .in = run->in};
    user_run_succeeds(&want, harness_lane(&(void *){&harness_kinds[GE_CPU]}), model);
    user_run_succeeds(run, lane, kernel);
    assert_int_equal(run->out_bands, want.out_bands);
    for (size_t i = 0; i < samples_of(run, run->out_bands); i++)
        if (isnan(want.out[i]) ? !isnan(run->out[i]) : !(fabsf(run->out[i] - want.out[i]) <= bound))
            fail_msg("%s gives %.9g for %.9g at x %zu, row %zu", kernel->path, run->out[i],
                     want.out[i], i % (size_t)run->width, i / (size_t)run->width);
    free(want.out);
}

void user_run_free(struct user_run *run)
{
    free(run->in);
    free(run->out);
}
