/* Whole jobs through the engine, on scenes made for the test and with results read by libtiff. */
#ifndef GE_TESTS_RIG_H
#define GE_TESTS_RIG_H

#include "scheduler/engine.h"

/* A PNG has one band, and can only be read in order. */
enum rig_layout { RIG_TILES, RIG_STRIPS, RIG_PLANAR_TILES, RIG_PNG };

/* Textured uint16 samples with specks of nodata 0, and a collar over the top left corner. */
struct rig_scene {
    int width, height, bands;
    enum rig_layout layout;
    char path[64]; /* set by rig_scene_write() */
};

uint16_t rig_sample(const struct rig_scene *scene, int band, int x, int y);

/* These return false after printing why. */
bool rig_scene_write(struct rig_scene *scene);
void rig_scene_remove(const struct rig_scene *scene);

struct rig_job {
    struct ge_config *config;
    struct ge_recipe recipe;
    struct ge_source *source;
    struct ge_warnings warnings;
    struct ge_progress progress;
    struct ge_result result;
    struct ge_error err;
    int fd;
    const char *only_gpu;
};

/* `settings` are SECTION.KEY=VALUE, separated by semicolons. */
bool rig_job_open(struct rig_job *job, const struct rig_scene *scene, const char *settings);
void rig_job_close(struct rig_job *job);

int rig_job_run(struct rig_job *job, struct ge_engine *engine);

/* The same, on an engine of its own that takes its GPUs from `gpus`. */
int rig_job_run_on(struct rig_job *job, const struct ge_backend *gpus);

/* The output as floats: each level in turn, as dense planes. The caller frees it. */
float *rig_job_pixels(const struct rig_job *job, size_t *count);

#endif
