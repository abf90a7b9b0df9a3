/* The rows of `gpuenh bench files`, and what they share. */
#ifndef GE_BENCH_FILES_ROWS_H
#define GE_BENCH_FILES_ROWS_H

#include <stdio.h>

#include "bench/files/queue.h"

#define GE_FOUR_STAGES "nlm,retinex,highboost,wallis"

struct ge_file_bench {
    struct ge_workdir dir;
    int side, scenes, few_cores, small_scenes, large_side;
    const char *script;
    const char *tiff;             /* for the row decoder, or NULL */
    struct ge_timed_queue wallis; /* measured once in each folder, for the rows that need it */
};

/* A row's main line. The lines that explain it are indented by four. */
static inline void ge_print_result(const char *work, double value, const char *unit)
{
    printf("%-46s %8.*f %s\n", work, value < 1 ? 3 : value < 100 ? 2 : 0, value, unit);
}

/* Fills bench->wallis, unless an earlier row has. */
int ge_need_wallis_queue(struct ge_file_bench *bench, struct ge_error *err);

typedef int ge_bench_row(struct ge_file_bench *bench, struct ge_error *err);

ge_bench_row ge_row_archives, ge_row_masks, ge_row_encoder, ge_row_decoder;
ge_bench_row ge_row_wallis, ge_row_cores, ge_row_lzw, ge_row_chain, ge_row_write, ge_row_small;
ge_bench_row ge_row_host, ge_row_host_cores, ge_row_host_lzw;
ge_bench_row ge_row_copy, ge_row_auto, ge_row_script, ge_row_gdal, ge_row_baseline, ge_row_large;
ge_bench_row ge_row_jpeg, ge_row_pansharpen;

#endif
