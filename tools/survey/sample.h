/* A sample of many scenes' surveys in which every pixel has the same chance. Its size does not
 * grow with the number of scenes. */
#ifndef GE_TOOLS_SURVEY_SAMPLE_H
#define GE_TOOLS_SURVEY_SAMPLE_H

#include "scheduler/viewer.h"

struct ge_stratum {
    int width, height; /* of the scene; 0 if it is left out */
    int cell;          /* of its lattice */
    int first, count;  /* its points in each plane of the sample */
};

/* Gives each scene its part, in proportion to its area, and allocates a plane for each signal,
 * with no valid point yet. A few scenes of one size keep all of their surveys. free() the data. */
int ge_sample_open(struct ge_image *sample, struct ge_stratum *strata, int scenes, int signals,
                   size_t budget, struct ge_error *err);

/* Where one scene's points go. */
struct ge_sample_part {
    const struct ge_image *sample;
    const struct ge_stratum *stratum;
};

/* For a ge_lattice_sink whose context is the part. */
void ge_sample_part_take(void *context, int signal, const struct ge_image *lattice);

/* Takes back whatever the sink was given. */
void ge_sample_part_clear(const struct ge_sample_part *part);

#endif
