/* Adds up the parts of a sweep, and takes the statistics as far as they go without another.
 *
 * Surveys are settled by the code that does so for any job. Where that wants a census, it is
 * stopped, and started again once the regions have answered. */
#include <stdlib.h>
#include <string.h>

#include "scheduler/fill/fill.h"
#include "scheduler/plan/range.h"
#include "scheduler/regions/region_job.h"

struct merging {
    struct ge_region_job *r;
    struct ge_text lattice, answers, question; /* the memory behind the job's */
    struct ge_wire answered;                   /* the answers that the survey has yet to ask for */
    int censuses;                              /* how many it has had */
};

static struct ge_bytes bytes_of(const struct ge_text *text)
{
    return (struct ge_bytes){text->data, text->length};
}

/* For the corners, only their tiles need be there. */
static int check_cover(const struct ge_region_job *r, const struct ge_region_part *parts, int count,
                       struct ge_error *err)
{
    const struct ge_plan *plan = &r->job->plan;
    struct ge_rect all = ge_rect_cover(plan->chain->whole, plan->tile_w, plan->tile_h);
    int *times = calloc((size_t)ge_rect_area(all), sizeof *times), status = 0;
    if (!times)
        return ge_fail_memory(err);
    for (int i = 0; i < count; i++) {
        struct ge_rect tiles = ge_rect_cover(parts[i].region, plan->tile_w, plan->tile_h);
        for (ptrdiff_t y = tiles.y; y < tiles.y + tiles.h; y++)
            for (int x = tiles.x; x < tiles.x + tiles.w; x++)
                times[y * all.w + x]++;
    }
    for (int64_t i = 0; i < ge_rect_area(all) && !status; i++) {
        int x = (int)(i % all.w), y = (int)(i / all.w);
        bool corner = (x == 0 || x == all.w - 1) && (y == 0 || y == all.h - 1);
        if (times[i] != 1 && (corner || r->sweep[r->next].kind != GE_SWEEP_CORNERS))
            status = ge_fail(err, GE_ERR_USAGE,
                             "row %d, column %d is in %d parts of this sweep; add one part for "
                             "each region",
                             y * plan->tile_h, x * plan->tile_w, times[i]);
    }
    free(times);
    return status;
}

static int merge_census(struct merging *m, struct ge_region_part *parts, int count,
                        struct ge_error *err)
{
    struct ge_region_job *r = m->r;
    struct ge_census census;
    int status = ge_census_open_asked(&census, r->question, err);
    for (int i = 0; i < count && !status; i++)
        ge_census_add_answer(&census, &parts[i].wire);
    struct ge_wire answers = {.out = &m->answers};
    ge_wire_move(&answers, (void *)r->answers.at, r->answers.length);
    if (!status)
        ge_census_answer(&census, &answers);
    ge_census_close_asked(&census);
    r->answers = bytes_of(&m->answers);
    memcpy(r->job->summary.data, r->lattice.at, r->lattice.length);
    return !status && m->answers.failed ? ge_fail_memory(err) : status;
}

static int merge_parts(struct merging *m, struct ge_region_part *parts, int count,
                       struct ge_error *err)
{
    struct ge_region_job *r = m->r;
    const struct ge_sweep *sweep = &r->sweep[r->next];
    if (sweep->kind == GE_SWEEP_CENSUS)
        return merge_census(m, parts, count, err);
    if (sweep->kind == GE_SWEEP_PROBES && r->lattice.length)
        memcpy(r->job->summary.data, r->lattice.at, r->lattice.length);
    for (int i = 0; i < count; i++) {
        if (!sweep->pass) {
            ge_move_input_part(r, &parts[i].wire, parts[i].region);
            continue;
        }
        struct ge_image all = ge_region_summary(r->job, sweep->pass, r->job->chain.whole);
        struct ge_patch cells = ge_patch_of(&all, 0);
        ge_wire_move_patch(&parts[i].wire, &cells, GE_FLOAT32,
                           ge_region_summary(r->job, sweep->pass, parts[i].region).rect);
    }
    return 0;
}

/* Settling overwrites the summary, so a census needs a copy. */
static int keep_lattice(struct merging *m, size_t bytes, struct ge_error *err)
{
    ge_wire_move(&(struct ge_wire){.out = &m->lattice}, m->r->job->summary.data, bytes);
    m->r->lattice = bytes_of(&m->lattice);
    return m->lattice.failed ? ge_fail_memory(err) : 0;
}

static int answer_or_ask(void *context, struct ge_census *census, struct ge_error *err)
{
    struct merging *m = context;
    if (m->answered.rest.length) {
        ge_census_add_answer(census, &m->answered);
        m->censuses++;
        return 0;
    }
    ge_census_ask(census, &m->question);
    return m->question.failed ? ge_fail_memory(err) : ge_fail_cancelled(err);
}

/* The first sweep of this kind for a pass, or else the first for a later one. */
static int sweep_of(const struct ge_region_job *r, const struct ge_pass *pass,
                    enum ge_sweep_kind kind)
{
    int i = 0;
    while (r->sweep[i].pass == pass ? r->sweep[i].kind != kind
                                    : !r->sweep[i].pass || (pass && r->sweep[i].pass < pass))
        i++;
    return i;
}

static int finish_table(struct ge_active_job *job, const struct ge_pass *pass, struct ge_error *err)
{
    struct ge_pass_io io = {
        .plan = &job->plan, .pass = pass, .summary = ge_region_summary(job, pass, pass->whole)};
    int status = job->chain.step[pass->last].reduction[pass->reduction].survey
                     ? ge_finish_survey(job, &io, job->chain.scene->bands, err)
                     : ge_finish_summary(job, &io, err);
    if (!status)
        ge_complete_table(job, pass);
    return status;
}

/* Makes the range, or a pass's table, from the whole summary. */
static int settle(struct merging *m, const struct ge_pass *pass, struct ge_error *err)
{
    struct ge_region_job *r = m->r;
    struct ge_active_job *job = r->job;
    int census = sweep_of(r, pass, GE_SWEEP_CENSUS);
    if (r->sweep[census].kind == GE_SWEEP_CENSUS && !r->lattice.length &&
        keep_lattice(m, ge_region_summary_bytes(job, pass, job->chain.whole), err))
        return (int)err->status;
    m->answered = (struct ge_wire){.rest = r->answers};
    job->remote_census = (struct ge_remote_census){answer_or_ask, m};
    int status = pass ? finish_table(job, pass, err) : ge_survey_input(job, err);
    r->question = bytes_of(&m->question);
    if (status == GE_ERR_CANCELLED && r->question.length) {
        r->next = census + m->censuses;
        return 0;
    }
    r->lattice = r->answers = (struct ge_bytes){0};
    r->next = sweep_of(r, pass, GE_SWEEP_RESULT);
    if (status || pass)
        return status;
    job->surveyed = true;
    return ge_load_steps(job, err);
}

static int after_corners(struct merging *m, struct ge_error *err)
{
    struct ge_region_job *r = m->r;
    if (r->job->chain.seeks_fill && ge_region_open_fill(r, err))
        return (int)err->status;
    if (!ge_region_scans_fill(r) && !ge_input_lattice_bytes(&r->job->chain))
        return settle(m, NULL, err);
    r->next = sweep_of(r, NULL, GE_SWEEP_SCAN);
    return 0;
}

static int after_scan(struct merging *m, struct ge_error *err)
{
    struct ge_region_job *r = m->r;
    bool undecided = false;
    for (int band = 0; ge_region_scans_fill(r) && band < r->job->chain.scene->bands; band++)
        undecided |= ge_fill_find_sentinels(r->job->fill, band);
    if (!undecided)
        return settle(m, NULL, err);
    r->next = sweep_of(r, NULL, GE_SWEEP_PROBES);
    return keep_lattice(m, ge_input_lattice_bytes(&r->job->chain), err);
}

static int after_probes(struct merging *m, struct ge_error *err)
{
    for (int band = 0; band < m->r->job->chain.scene->bands; band++)
        if (ge_fill_judge(m->r->job->fill, band, err))
            return (int)err->status;
    return settle(m, NULL, err);
}

static int advance(struct merging *m, struct ge_region_part *parts, int count, struct ge_error *err)
{
    const struct ge_sweep *sweep = &m->r->sweep[m->r->next];
    if (!count)
        return sweep->kind == GE_SWEEP_CORNERS ? 0 : after_corners(m, err);
    if (check_cover(m->r, parts, count, err) || merge_parts(m, parts, count, err))
        return (int)err->status;
    return sweep->kind == GE_SWEEP_CORNERS  ? after_corners(m, err)
           : sweep->kind == GE_SWEEP_SCAN   ? after_scan(m, err)
           : sweep->kind == GE_SWEEP_PROBES ? after_probes(m, err)
                                            : settle(m, sweep->pass, err);
}

int ge_merge_sweep(struct ge_region_job *r, struct ge_region_part *parts, int count,
                   struct ge_wire *next, struct ge_error *err)
{
    struct merging m = {.r = r};
    int status = advance(&m, parts, count, err);
    if (!status) {
        ge_statistics_write_plan(r, next);
        status = ge_statistics_move(r, next, err);
    }
    free(m.lattice.data);
    free(m.answers.data);
    free(m.question.data);
    return status;
}
