#include "scheduler/plan/range.h"

#include "kernels/survey/survey.h"

const struct ge_percents ge_range_percents = {1, {0.1, 99.9}};

bool ge_range_is_bytes(const struct ge_scene *scene, const struct ge_input_settings *input)
{
    return scene->sample_type == GE_UINT8 && scene->bits == 8 &&
           input->transform == GE_TRANSFORM_NONE;
}

bool ge_range_needs_survey(const struct ge_chain *chain)
{
    return chain->needs_range && chain->settings->input.range.word != GE_RANGE_GIVEN &&
           !ge_range_is_bytes(chain->scene, &chain->settings->input);
}

bool ge_opaque_needs_survey(const struct ge_chain *chain)
{
    return ge_chain_scales_alpha(chain) && chain->scene->sample_type != GE_UINT8;
}

/* Bytes are searched for fill only if their corners suggest a collar. */
bool ge_input_needs_survey(const struct ge_chain *chain)
{
    return ge_range_needs_survey(chain) || ge_opaque_needs_survey(chain) ||
           (chain->seeks_fill && chain->scene->sample_type != GE_UINT8);
}

struct ge_image ge_range_lattice(const struct ge_scene *scene)
{
    struct ge_rect whole = {0, 0, scene->width, scene->height};
    return ge_image_over(NULL, ge_rect_cells(whole, ge_survey_step(whole.w, whole.h)), 1);
}

size_t ge_range_lattice_bytes(const struct ge_scene *scene)
{
    return (size_t)ge_range_lattice(scene).plane * ge_type_size(scene->type);
}

static struct ge_bounds percentiles(const struct ge_image *lattice, double low, double high,
                                    void *scratch)
{
    float ends[2];
    ge_percentiles_cpu(&(struct ge_percentiles){*lattice, ends, 2, scratch},
                       &(struct ge_percents){1, {low, high}});
    return (struct ge_bounds){ends[0], ends[1]};
}

struct ge_bounds ge_range_percentiles(const struct ge_image *lattice, void *scratch)
{
    return percentiles(lattice, ge_range_percents.at[0], ge_range_percents.at[1], scratch);
}

struct ge_range ge_range_between(struct ge_bounds ends)
{
    float lo = ends.least, hi = ends.most;
    if (!(lo <= hi))
        return (struct ge_range){0, 1};
    /* Past 2^53, adding 1 changes nothing. */
    return (struct ge_range){lo, hi > lo ? hi : fmax(lo + 1.0, nextafter((double)lo, INFINITY))};
}

struct ge_range ge_range_measure(const struct ge_image *lattice, void *scratch)
{
    struct ge_bounds ends = ge_range_percentiles(lattice, scratch);
    return ge_range_between(ends.least == ends.most ? percentiles(lattice, 0, 100, scratch) : ends);
}

void ge_range_share(struct ge_range *range, int bands)
{
    struct ge_range all = range[0];
    for (int band = 1; band < bands; band++)
        all = (struct ge_range){fmin(all.lo, range[band].lo), fmax(all.hi, range[band].hi)};
    for (int band = 0; band < bands; band++)
        range[band] = all;
}

void ge_range_preset(const struct ge_levels *given, struct ge_range *range, int bands)
{
    for (int band = 0; band < bands; band++) {
        range[band] = (struct ge_range){0, 255};
        if (given->word == GE_RANGE_GIVEN) {
            const struct ge_level *pair = given->at + 2 * (size_t)ge_levels_index(given, band);
            range[band] = (struct ge_range){pair[0].value, pair[1].value};
        }
    }
}
