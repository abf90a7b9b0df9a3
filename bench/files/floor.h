/* The bare steps that a queue is compared with. Each gives the best of several tries. */
#ifndef GE_BENCH_FILES_FLOOR_H
#define GE_BENCH_FILES_FLOOR_H

#include "bench/files/workdir.h"

/* Decodes the scene on every core. */
int ge_floor_decode(const char *scene, double *seconds, struct ge_error *err);

/* Writes and syncs that many bytes, and names the fastest method. */
int ge_floor_write(const struct ge_workdir *dir, size_t bytes, double *seconds, const char **method,
                   struct ge_error *err);

#endif
