/* The benchmark's scenes: square, uint16, in 512 px tiles with the horizontal predictor. */
#ifndef GE_BENCH_FILES_INPUTS_H
#define GE_BENCH_FILES_INPUTS_H

#include "bench/files/workdir.h"

enum ge_bench_input {
    GE_INPUT_DEFLATE, /* by libdeflate at level 6, with as many matches as real scenes have */
    GE_INPUT_LZW,
    GE_INPUT_LARGE_TILES, /* as the first, but 1024 px a side */
    GE_INPUT_GENERATED, /* quick to make, but its Deflate has runs only, which flatters a decoder */
    GE_INPUT_PICTURE,   /* as the first, but RGB of uint8, and a fifth is collar */
};

/* Makes the scene on first use. */
int ge_workdir_scene(const struct ge_workdir *dir, int side, enum ge_bench_input input,
                     struct ge_path *path, struct ge_error *err);

#endif
