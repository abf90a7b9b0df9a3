/* The sampled baseline: rates from short trials, remembered across jobs, times the work that the
 * job's plan for one CPU thread would do. Decoding is the same code whatever runs the stages, so
 * there the job's own thread time counts. */
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "scheduler/baseline/calibrate.h"

#define REMEMBERED 256
#define TYPICAL_SHARE                                                                              \
    0.25                /* a trial on less valid data than this says little about other scenes     \
                         */
#define EMPTY_COST 0.35 /* of packing and encoding a collar, against imagery */

union rates {
    struct ge_step_rates step;
    struct ge_file_rates files;
};

struct ge_calibrations {
    pthread_mutex_t lock; /* held through a trial, so that like jobs wait for it and share it */
    int next;
    struct {
        char *key;
        union rates rates;
    } at[REMEMBERED];
};

struct ge_calibrations *ge_calibrations_new(void)
{
    struct ge_calibrations *calibrations = calloc(1, sizeof *calibrations);
    if (calibrations)
        pthread_mutex_init(&calibrations->lock, NULL);
    return calibrations;
}

void ge_calibrations_free(struct ge_calibrations *calibrations)
{
    if (!calibrations)
        return;
    for (int i = 0; i < REMEMBERED; i++)
        free(calibrations->at[i].key);
    pthread_mutex_destroy(&calibrations->lock);
    free(calibrations);
}

/* All that a rate depends on. Index chain->count stands for reading and writing. */
static void make_key(const struct ge_plan *plan, int index, struct ge_text *key)
{
    const struct ge_chain *chain = plan->chain;
    const struct ge_output_settings *output = &chain->settings->output;
    ge_text_printf(key, "%d %d %d %dx%d %d", chain->scene->type, plan->group,
                   ilogb((double)ge_rect_area(chain->whole)), plan->tile_w, plan->tile_h,
                   chain->masks);
    if (index == chain->count) {
        ge_text_printf(key, " files %d %d %d %d %d %d %d", chain->settings->input.transform,
                       chain->format.type, chain->format.interleaved, output->format,
                       output->compress, output->level, output->quicklook);
        return;
    }
    const struct ge_step *step = &chain->step[index];
    ge_text_printf(key, " %s %ju %d %d %d", step->stage->name, (uintmax_t)step->stage->revision,
                   step->halo, step->joint ? step->bands : 0, step->signals);
    ge_params_format(step->stage->params, step->params, key);
}

static int await_turn(struct ge_calibrations *known, const struct ge_progress *progress,
                      struct ge_error *err)
{
    while (pthread_mutex_trylock(&known->lock) != 0) {
        if (progress->cancel)
            return ge_fail(err, GE_ERR_CANCELLED, "cancelled");
        ge_sleep(1e-3);
    }
    return 0;
}

static int find_rates(const struct ge_trial *trial, int index, union rates *rates,
                      struct ge_error *err)
{
    struct ge_calibrations *known = trial->run->engine->calibrations;
    struct ge_text key = {0};
    make_key(trial->plan, index, &key);
    int status = key.failed ? ge_fail_memory(err) : await_turn(known, trial->run->progress, err);
    if (status) {
        free(key.data);
        return status;
    }
    int at = 0;
    while (at < REMEMBERED && !(known->at[at].key && strcmp(known->at[at].key, key.data) == 0))
        at++;
    if (at < REMEMBERED)
        *rates = known->at[at].rates;
    else if (index == trial->run->chain.count)
        status = ge_calibrate_files(trial, &rates->files, err);
    else
        status = ge_calibrate_step(trial, index, &rates->step, err);
    if (at == REMEMBERED && !status && ge_valid_share(trial->run, trial->tile) >= TYPICAL_SHARE) {
        at = known->next++;
        known->next %= REMEMBERED;
        free(known->at[at].key);
        known->at[at].key = key.data;
        known->at[at].rates = *rates;
        key.data = NULL;
    }
    pthread_mutex_unlock(&known->lock);
    trial->run->progress->beats++;
    free(key.data);
    return status;
}

/* The summed lengths of a row of tiles, each with its halo. */
static double length_with_halos(int whole, int tile, int halo)
{
    double sum = 0;
    for (int at = 0; at < whole; at += tile)
        sum += GE_MIN(at + tile + halo, whole) - GE_MAX(at - halo, 0);
    return sum;
}

static double samples_in(const struct ge_plan *plan, const struct ge_pass *pass, int halo)
{
    return length_with_halos(pass->whole.w, pass->tile_w, halo) *
           length_with_halos(pass->whole.h, pass->tile_h, halo) * plan->chain->scene->bands;
}

static double step_seconds(const struct ge_plan *plan, int index, const struct ge_step_rates *rates,
                           double valid)
{
    const struct ge_chain *chain = plan->chain;
    const struct ge_step *step = &chain->step[index];
    double seconds = 0;
    for (const struct ge_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++) {
        if (pass->first <= index && index < pass->last)
            seconds += rates->run * samples_in(plan, pass, ge_pass_halo(chain, pass, index + 1));
        if (pass->last != index || pass->reduction < 0)
            continue;
        struct ge_rect cells = ge_chain_summary(chain, index, pass->reduction, 1).rect;
        seconds += rates->gather[pass->reduction] * samples_in(plan, pass, 0) +
                   rates->finish[pass->reduction] * (double)ge_rect_area(cells) *
                       ge_step_signals(step, step->bands);
    }
    return seconds * valid;
}

static int decodings(const struct ge_plan *plan)
{
    int count = plan->survey;
    for (int i = 0; i < plan->passes; i++)
        count += plan->pass[i].from == GE_FROM_SOURCE;
    return plan->reading == GE_READ_STREAM ? count : 1;
}

static void file_seconds(const struct ge_trial *trial, const struct ge_file_rates *rates,
                         double valid, double decoding, double *read, double *write)
{
    const struct ge_plan *plan = trial->plan;
    *read = decoding / decodings(&trial->run->plan) * decodings(plan) + trial->run->surveying;
    *write = 0;
    for (const struct ge_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++) {
        double samples = samples_in(plan, pass, 0);
        *read += rates->read * samples_in(plan, pass, ge_pass_halo(plan->chain, pass, pass->first));
        if (pass->store)
            *write += rates->read * samples;
        if (pass->output)
            *write += rates->write * samples * (1 - pow(0.25, pass->levels)) / 0.75;
    }
    double tried = ge_valid_share(trial->run, trial->tile);
    *write *= (valid + (1 - valid) * EMPTY_COST) / (tried + (1 - tried) * EMPTY_COST);
}

static int estimate(struct ge_run *run, const struct ge_plan *plan, struct ge_timing *timing,
                    struct ge_error *err)
{
    double valid = ge_valid_share(run, run->chain.whole), decoding = ge_run_decoding(run);
    int steps = run->chain.count;
    for (int i = 0; i <= steps; i++) {
        struct ge_trial trial = ge_trial_choose(run, plan, i);
        union rates rates;
        int status = find_rates(&trial, i, &rates, err);
        if (status)
            return status;
        if (i < steps)
            timing[1 + i].baseline = step_seconds(plan, i, &rates.step, valid);
        else
            file_seconds(&trial, &rates.files, valid, decoding, &timing[0].baseline,
                         &timing[1 + steps].baseline);
    }
    timing[steps + 2].baseline = run->drawing;
    for (int i = 0; i < steps + 2; i++)
        timing[steps + 2].baseline += timing[i].baseline;
    return 0;
}

int ge_baseline_sample(struct ge_run *run, struct ge_result *result, struct ge_error *err)
{
    struct ge_budget budget = {&ge_backend_cpu, 1, run->plan.budget.memory, 0};
    struct ge_plan *plan = malloc(sizeof *plan);
    if (!plan)
        return ge_fail_memory(err);
    int status = ge_plan_make(plan, &run->chain, &budget, run->chain.settings->engine.tile, err);
    if (!status)
        status = estimate(run, plan, result->timing, err);
    free(plan);
    return status;
}
