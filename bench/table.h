/* The table that `gpuenh bench` and `bench papers` print: its options, devices, cells and CSV. */
#ifndef GE_BENCH_TABLE_H
#define GE_BENCH_TABLE_H

#include <stdio.h>

#include "bench/measure.h"
#include "tools/command.h"

extern const struct ge_flag ge_bench_flags[];

struct ge_bench_table {
    struct ge_bench bench;
    struct ge_setup setup;         /* for users' kernels */
    const char *only;              /* the names in --only, separated by commas */
    bool some_groups, some_stages; /* whether `only` names any */
    bool shuns_opencl;             /* --opencl off */
    int size;                      /* the most that a side of a scene may be */
    const char *csv_name;
    FILE *csv;
};

/* `groups` are the words that --only takes besides stages, NULL-terminated. The CSV's header is
 * `columns`, and then those of ge_bench_csv_row(). Call ge_bench_end() also after a failure. */
int ge_bench_begin(struct ge_bench_table *table, const struct ge_invocation *call,
                   const char *const *groups, const char *columns, struct ge_error *err);
int ge_bench_end(struct ge_bench_table *table, int status, struct ge_error *err);

/* Has OpenCL's first CPU take the place of the OpenCL device, for the rest of the table. */
int ge_bench_take_opencl_cpu(struct ge_bench_table *table, struct ge_error *err);

/* Whether --only lets a row through. */
bool ge_bench_wants(const struct ge_bench_table *table, const char *group, const char *stage);

/* Whether the workload's kernel files were found. If not, a note says how to offer them. */
bool ge_bench_has(const struct ge_bench_table *table, const struct ge_workload *workload);

/* Cuts the workload down to --size, and says whether it had to. */
bool ge_bench_limit(const struct ge_bench_table *table, struct ge_workload *workload);

/* Starts a line of the table with the workload, or with its headings if that is NULL. */
void ge_bench_print_workload(const struct ge_workload *workload);

/* A cell of the table: blank for 0, and marked if it is `sampled`. */
void ge_bench_print_number(double value, bool sampled);

/* Writes the command's own cells, and then the workload, its timings and the hardware. */
void ge_bench_csv_row(const struct ge_bench_table *table, const struct ge_workload *workload,
                      const struct ge_bench_times *timings, const char *format, ...)
    GE_PRINTF(4, 5);

#endif
