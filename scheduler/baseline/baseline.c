/* The sampled baseline: rates from short calibrations, remembered across jobs, times the work that
 * the job's plan for one CPU thread would do. Where the host decoded the scene, the job's own
 * thread time counts for that. */
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "scheduler/baseline/calibrate.h"

#define REMEMBERED 256
#define TYPICAL_SHARE 0.25 /* of valid samples; a tile with fewer says little of other scenes */
#define EMPTY_COST 0.35    /* of packing and encoding a collar, against imagery */

union rates {
    struct ge_step_rates step;
    struct ge_file_rates files;
    double decoding;
};

struct ge_rate_cache {
    pthread_mutex_t
        lock; /* held through a calibration, so that like jobs wait for it and share it */
    int next;
    struct {
        char *key;
        union rates rates;
    } at[REMEMBERED];
};

struct ge_rate_cache *ge_rate_cache_new(void)
{
    struct ge_rate_cache *rate_cache = calloc(1, sizeof *rate_cache);
    if (rate_cache)
        pthread_mutex_init(&rate_cache->lock, NULL);
    return rate_cache;
}

void ge_rate_cache_free(struct ge_rate_cache *rate_cache)
{
    if (!rate_cache)
        return;
    for (int i = 0; i < REMEMBERED; i++)
        free(rate_cache->at[i].key);
    pthread_mutex_destroy(&rate_cache->lock);
    free(rate_cache);
}

/* All that a rate depends on. Index chain->count stands for reading and writing, and the next for
 * decoding. */
static void make_key(const struct ge_plan *plan, int index, struct ge_text *key)
{
    const struct ge_chain *chain = plan->chain;
    const struct ge_output_settings *output = &chain->settings->output;
    ge_text_printf(key, "%d %d %d %dx%d %d", chain->scene->type, plan->band_group,
                   ilogb((double)ge_rect_area(chain->whole)), plan->tile_w, plan->tile_h,
                   chain->masks);
    if (index > chain->count) {
        ge_text_printf(key, " decoding %s", chain->scene->format);
        return;
    }
    if (index == chain->count) {
        ge_text_printf(key, " files %d %d %d %d %d %d %d %d", chain->settings->input.transform,
                       chain->format.type, chain->format.interleaved, output->format,
                       output->compress, output->level, output->quality, output->quicklook);
        if (chain->scene->resampled)
            ge_text_printf(key, " resampling %d %.1f", chain->settings->input.resample,
                           (double)ge_stored_samples(chain->scene) /
                               (double)ge_rect_area(chain->whole));
        return;
    }
    const struct ge_step *step = &chain->step[index];
    ge_text_printf(key, " %s %ju %d %d %d", step->stage->name, (uintmax_t)step->stage->revision,
                   step->halo, step->joint ? step->bands : 0, step->signals);
    ge_params_format(step->stage->params, step->params, key);
}

static int await_turn(struct ge_rate_cache *known, const struct ge_progress *progress,
                      struct ge_error *err)
{
    while (pthread_mutex_trylock(&known->lock) != 0) {
        if (progress->cancel)
            return ge_fail_cancelled(err);
        ge_sleep(1e-3);
    }
    return 0;
}

static int find_rates(const struct ge_calibration *calibration, int index, union rates *rates,
                      struct ge_error *err)
{
    struct ge_rate_cache *known = calibration->job->engine->rate_cache;
    struct ge_text key = {0};
    make_key(calibration->plan, index, &key);
    int status =
        key.failed ? ge_fail_memory(err) : await_turn(known, calibration->job->progress, err);
    if (status) {
        free(key.data);
        return status;
    }
    int at = 0;
    while (at < REMEMBERED && !(known->at[at].key && strcmp(known->at[at].key, key.data) == 0))
        at++;
    if (at < REMEMBERED)
        *rates = known->at[at].rates;
    else if (index > calibration->job->chain.count)
        status = ge_calibrate_decoding(calibration, &rates->decoding, err);
    else if (index == calibration->job->chain.count)
        status = ge_calibrate_files(calibration, &rates->files, err);
    else
        status = ge_calibrate_step(calibration, index, &rates->step, err);
    if (at == REMEMBERED && !status &&
        ge_valid_share(calibration->job, calibration->tile) >= TYPICAL_SHARE) {
        at = known->next++;
        known->next %= REMEMBERED;
        free(known->at[at].key);
        known->at[at].key = key.data;
        known->at[at].rates = *rates;
        key.data = NULL;
    }
    pthread_mutex_unlock(&known->lock);
    calibration->job->progress->beats++;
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

static double samples_read(const struct ge_plan *plan, const struct ge_pass *pass)
{
    const struct ge_chain *chain = plan->chain;
    int halo = ge_pass_halo(chain, pass, pass->first);
    if (!ge_pass_is_sparse(chain, pass))
        return samples_in(plan, pass, halo);
    struct ge_task_grid grid = ge_pass_task_grid(chain, pass);
    struct ge_rect each = ge_rect_grow(ge_pass_task_tile(chain, pass, 0), halo);
    return (double)ge_rect_area(each) * grid.columns * grid.rows * chain->scene->bands;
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

/* What a sample of the scene costs a codec, over one of the calibration's tile. */
static double against_tile(const struct ge_calibration *calibration, double valid)
{
    double tried = ge_valid_share(calibration->job, calibration->tile);
    return (valid + (1 - valid) * EMPTY_COST) / (tried + (1 - tried) * EMPTY_COST);
}

/* Replaces the time of decoding the scene once, if the host did not. */
static int decoding_seconds(const struct ge_calibration *calibration, double valid, double *seconds,
                            struct ge_error *err)
{
    const struct ge_active_job *job = calibration->job;
    if (job->decoder != GE_DECODER_DEVICE)
        return 0;
    /* A single tile of JPEG 2000 takes the host as long as the GPU takes for a scene. */
    union rates rates = {.decoding = 0};
    int status = ge_source_has_jpeg2000(job->spec->source)
                     ? find_rates(calibration, job->chain.count + 1, &rates, err)
                     : ge_calibrate_decoding(calibration, &rates.decoding, err);
    *seconds = rates.decoding * (double)ge_stored_samples(job->chain.scene) *
               against_tile(calibration, valid);
    return status;
}

static void file_seconds(const struct ge_calibration *calibration,
                         const struct ge_file_rates *rates, double valid, double decoding,
                         double *read, double *write)
{
    const struct ge_plan *plan = calibration->plan;
    *read = decoding * decodings(plan) + calibration->job->surveying;
    *write = 0;
    for (const struct ge_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++) {
        double samples = samples_in(plan, pass, 0);
        *read += rates->read * samples_read(plan, pass);
        if (pass->store)
            *write += rates->read * samples;
        if (pass->output)
            *write += rates->write * samples * (1 - pow(0.25, pass->levels)) / 0.75;
    }
    *write *= against_tile(calibration, valid);
}

static int estimate(struct ge_active_job *job, const struct ge_plan *plan, struct ge_timing *timing,
                    struct ge_error *err)
{
    double valid = ge_valid_share(job, job->chain.whole);
    double decoding = job->decoding / decodings(&job->plan);
    int steps = job->chain.count;
    for (int i = 0; i <= steps; i++) {
        struct ge_calibration calibration = ge_calibration_for(job, plan, i);
        union rates rates;
        int status = find_rates(&calibration, i, &rates, err);
        if (!status && i == steps)
            status = decoding_seconds(&calibration, valid, &decoding, err);
        if (status)
            return status;
        if (i < steps)
            timing[1 + i].baseline = step_seconds(plan, i, &rates.step, valid);
        else
            file_seconds(&calibration, &rates.files, valid, decoding, &timing[0].baseline,
                         &timing[1 + steps].baseline);
    }
    timing[steps + 2].baseline = job->drawing;
    for (int i = 0; i < steps + 2; i++)
        timing[steps + 2].baseline += timing[i].baseline;
    return 0;
}

int ge_baseline_sample(struct ge_active_job *job, struct ge_result *result, struct ge_error *err)
{
    struct ge_budget budget = {&ge_backend_cpu, 1, job->plan.budget.memory, 0};
    struct ge_plan *plan = malloc(sizeof *plan);
    if (!plan)
        return ge_fail_memory(err);
    int status = ge_plan_make(plan, &job->chain, &budget, job->chain.settings->engine.tile, err);
    if (!status)
        status = estimate(job, plan, result->timing, err);
    free(plan);
    return status;
}
