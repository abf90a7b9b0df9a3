/* The bare steps that a queue is compared with. */
#ifndef GE_BENCH_FILES_FLOOR_H
#define GE_BENCH_FILES_FLOOR_H

#include "bench/files/workdir.h"

/* Decodes the scene on every core, and gives the best of three times. */
int ge_floor_decode(const char *scene, double *seconds, struct ge_error *err);

/* Writes and syncs that many files by plain calls, `at_once` at a time. Gives seconds a file. */
int ge_floor_write(const struct ge_workdir *dir, int files, size_t bytes, int at_once,
                   double *seconds, struct ge_error *err);

#endif
