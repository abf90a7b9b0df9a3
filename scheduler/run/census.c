#include "scheduler/run/census.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kernels/survey/select.h"
#include "scheduler/fill/scan.h"

#define ENOUGH_POINTS 1024 /* for percentile 0.1 to differ from the least */

int ge_census_open(struct ge_census *census, int first, int signals, struct ge_error *err)
{
    *census = (struct ge_census){.first = first, .signals = signals};
    pthread_mutex_init(&census->lock, NULL);
    census->signal = calloc((size_t)signals, sizeof *census->signal);
    return census->signal ? 0 : ge_fail_memory(err);
}

void ge_census_close(struct ge_census *census)
{
    pthread_mutex_destroy(&census->lock);
    free(census->signal);
}

void ge_census_want(struct ge_census *census, int signal, void *memory, size_t bytes)
{
    census->signal[signal - census->first] =
        (struct ge_census_signal){.wanted = true,
                                  .extremes = ge_no_bounds(),
                                  .kept = memory,
                                  .room = bytes / sizeof(uint64_t)};
}

bool ge_census_wants(const struct ge_census *census, int signal, int count)
{
    for (int i = signal - census->first; i < signal - census->first + count; i++)
        if (census->signal[i].wanted)
            return true;
    return false;
}

/* An entry is a hash of the pixel's place, and then its value. Any lattice could fall in step with
 * stripes of valid pixels, so the share that is kept goes by the hash. */
static bool is_in_share(const struct ge_census_signal *count, uint64_t entry)
{
    return entry <= UINT64_MAX >> count->halvings;
}

void ge_census_halve(struct ge_census_signal *count)
{
    size_t left = 0;
    count->halvings++;
    for (size_t i = 0; i < count->count; i++)
        if (is_in_share(count, count->kept[i]))
            count->kept[left++] = count->kept[i];
    count->count = left;
}

void ge_census_keep(struct ge_census_signal *count, uint64_t entry)
{
    while (count->count == count->room && is_in_share(count, entry))
        ge_census_halve(count);
    if (is_in_share(count, entry))
        count->kept[count->count++] = entry;
}

static void keep_valid(struct ge_census_signal *count, const struct ge_image *plane, uint64_t scene)
{
    struct ge_rect rect = plane->rect;
    for (int y = rect.y; y < rect.y + rect.h; y++) {
        const float *row = ge_image_at(plane, 0, rect.x, y);
        uint64_t line = ge_hash_mix((scene + 1) << 32 | (uint64_t)y);
        for (int x = 0; x < rect.w; x++)
            if (!isnan(row[x]))
                ge_census_keep(count, ge_hash_mix(line + (uint64_t)(rect.x + x)) << 32 |
                                          ge_key_of(row[x]));
    }
}

static struct ge_bounds extremes_of(const struct ge_image *plane)
{
    struct ge_plane all = {(const char *)plane->data, GE_FLOAT32, (size_t)plane->pitch,
                           plane->rect};
    return GE_ISA_PICK(ge_scan_extremes)(&all, (struct ge_bounds){-FLT_MAX, FLT_MAX},
                                         (float[]){NAN, NAN});
}

void ge_census_add(struct ge_census *census, int signal, const struct ge_image *image)
{
    for (int i = 0; i < image->bands; i++) {
        struct ge_census_signal *count = &census->signal[signal + i - census->first];
        struct ge_image plane = ge_image_view(image, image->rect, i, 1);
        struct ge_bounds extremes = count->wanted ? extremes_of(&plane) : ge_no_bounds();
        if (extremes.least > extremes.most)
            continue;
        pthread_mutex_lock(&census->lock);
        count->extremes = ge_bounds_join(count->extremes, extremes);
        if (count->room)
            keep_valid(count, &plane, census->scene);
        pthread_mutex_unlock(&census->lock);
    }
}

bool ge_census_is_settled(struct ge_census *census, int signal, struct ge_bounds bounds)
{
    const struct ge_census_signal *count = &census->signal[signal - census->first];
    pthread_mutex_lock(&census->lock);
    bool settled = !count->room && bounds.least >= count->extremes.least &&
                   bounds.most <= count->extremes.most;
    pthread_mutex_unlock(&census->lock);
    return settled;
}

static int ascending(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

struct ge_image ge_census_samples(struct ge_census *census, int signal)
{
    struct ge_census_signal *count = &census->signal[signal - census->first];
    if (count->count) /* sums depend on the order */
        qsort(count->kept, count->count, sizeof *count->kept, ascending);
    for (size_t i = 0; i < count->count; i++) {
        float value = ge_key_value((uint32_t)count->kept[i]);
        memcpy((char *)count->kept + i * sizeof value, &value, sizeof value);
    }
    return ge_image_over(count->kept, (struct ge_rect){0, 0, (int)count->count, 1}, 1);
}

static float *point_of(const struct ge_image *lattice, int64_t index)
{
    return lattice->data + index / lattice->rect.w * lattice->pitch + index % lattice->rect.w;
}

bool ge_lattice_is_sparse(const struct ge_image *lattice)
{
    int64_t missing = GE_MIN(ENOUGH_POINTS, ge_rect_area(lattice->rect) / 8);
    for (ptrdiff_t y = 0; y < lattice->rect.h && missing > 0; y++)
        for (int x = 0; x < lattice->rect.w; x++)
            missing -= !isnan(lattice->data[y * lattice->pitch + x]);
    return missing > 0;
}

static bool has_one_value(const struct ge_image *lattice)
{
    struct ge_bounds extremes = extremes_of(lattice);
    return extremes.least == extremes.most;
}

static void replace_points(const struct ge_image *lattice, struct ge_image samples)
{
    /* Backwards, as both lie in the same memory. */
    for (int64_t i = ge_rect_area(lattice->rect) - 1; i >= 0; i--)
        *point_of(lattice, i) = i < samples.rect.w ? samples.data[i] : NAN;
}

static void add_extremes(const struct ge_image *lattice, struct ge_bounds extremes)
{
    const float values[] = {extremes.least, extremes.most};
    for (int64_t i = 0, added = 0; i < ge_rect_area(lattice->rect) && added < 2; i++)
        if (!isnan(*point_of(lattice, i)))
            *point_of(lattice, i) = values[added++];
}

static struct ge_image lattice_of(const struct ge_survey *survey, int signal)
{
    return ge_image_view(&survey->lattices, survey->lattices.rect, signal - survey->first, 1);
}

static int mend_lattices(const struct ge_survey *survey, struct ge_census *census,
                         struct ge_error *err)
{
    int end = census->first + census->signals;
    for (int signal = census->first; signal < end; signal++) {
        struct ge_image lattice = lattice_of(survey, signal);
        if (ge_lattice_is_sparse(&lattice))
            ge_census_want(census, signal, lattice.data,
                           sizeof(float) * (size_t)ge_rect_area(lattice.rect));
        else if (has_one_value(&lattice))
            ge_census_want(census, signal, NULL, 0);
    }
    if (!ge_census_wants(census, census->first, census->signals))
        return 0;
    int status = survey->count(survey->context, census, err);
    for (int signal = census->first; signal < end && !status; signal++) {
        struct ge_image lattice = lattice_of(survey, signal);
        struct ge_census_signal *count = &census->signal[signal - census->first];
        if (count->room)
            replace_points(&lattice, ge_census_samples(census, signal));
        else if (count->wanted)
            add_extremes(&lattice, count->extremes);
    }
    return status;
}

static float *limits_of(const struct ge_survey *survey, int signal)
{
    return survey->table + (size_t)(signal - survey->first) * survey->stride;
}

static bool has_flat_limits(const struct ge_survey *survey, int signal)
{
    const float *limits = limits_of(survey, signal);
    return !isnan(limits[0]) && survey->is_flat(survey->context, signal, limits, false);
}

/* `counted` has the extremes of some signals already. */
static int widen_limits(const struct ge_survey *survey, const struct ge_census *counted,
                        struct ge_error *err)
{
    struct ge_census census;
    int status = ge_census_open(&census, counted->first, counted->signals, err);
    int end = census.first + census.signals;
    for (int signal = census.first; signal < end && !status; signal++)
        if (has_flat_limits(survey, signal) && !ge_census_wants(counted, signal, 1))
            ge_census_want(&census, signal, NULL, 0);
    if (!status && ge_census_wants(&census, census.first, census.signals))
        status = survey->count(survey->context, &census, err);
    for (int signal = census.first; signal < end && !status; signal++) {
        if (!has_flat_limits(survey, signal))
            continue;
        struct ge_bounds all =
            ge_census_extremes(ge_census_wants(counted, signal, 1) ? counted : &census, signal);
        const float extremes[] = {all.least, all.most};
        if (!survey->is_flat(survey->context, signal, extremes, true))
            memcpy(limits_of(survey, signal), extremes, sizeof extremes);
    }
    ge_census_close(&census);
    return status;
}

int ge_survey_settle(const struct ge_survey *survey, struct ge_error *err)
{
    struct ge_census census;
    bool failed = ge_census_open(&census, survey->first, survey->lattices.bands, err) ||
                  (!survey->complete && mend_lattices(survey, &census, err)) ||
                  survey->finish(survey->context, err) ||
                  (survey->is_flat && widen_limits(survey, &census, err));
    ge_census_close(&census);
    return failed ? (int)err->status : 0;
}
