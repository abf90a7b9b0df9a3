/* Tells a scene from others of the same name, wherever it has moved, without reading all of it. */
#ifndef GE_JOB_RECORD_FINGERPRINT_H
#define GE_JOB_RECORD_FINGERPRINT_H

#include "io/source.h"

struct ge_fingerprint {
    uint64_t content; /* it is stored in results, so how it is made can never change */
    bool sampled;     /* some bytes were left out */
    double changed;   /* when its files last changed */
};

/* `source` is needed only for a folder, to know which files count. */
int ge_fingerprint_take(struct ge_fingerprint *fingerprint, const char *scene,
                        const struct ge_source *source, struct ge_error *err);

/* Of inodes, sizes and times. While it stays the same, nothing need be read. 0 if unknown. */
uint64_t ge_scene_stamp(const char *scene);

/* Whether they differ in size, or in their place on Earth. */
bool ge_scenes_differ_in_extent(const struct ge_scene *a, const struct ge_scene *b);

#endif
