/* gpuenh bench files: its options, and its table of rows. */
#include "base/span.h"
#include "bench/files/rows.h"
#include "tools/terminal.h"

static const struct file_bench_row {
    const char *name;
    ge_bench_row *run;
    bool everywhere; /* the row runs in every folder, not only the first */
} rows[] = {
    {"encoder", ge_row_encoder, false},   {"wallis", ge_row_wallis, true},
    {"chain", ge_row_chain, true},        {"script", ge_row_script, false},
    {"small", ge_row_small, false},       {"gdal", ge_row_gdal, false},
    {"baseline", ge_row_baseline, false}, {"large", ge_row_large, false},
};

/* A bit for each row that --rows names. */
static int choose_rows(const char *list, unsigned *chosen, struct ge_error *err)
{
    *chosen = list ? 0 : ~0U;
    for (struct ge_span rest = ge_span_of(list ? list : ""), name;
         ge_span_token(&rest, ",", &name);) {
        int i = 0;
        while (i < GE_COUNT(rows) && !ge_span_is(name, rows[i].name))
            i++;
        if (i == GE_COUNT(rows))
            return ge_fail(err, GE_ERR_USAGE,
                           "--rows has no '%.*s'; `gpuenh bench files --help` lists them",
                           GE_SPAN_SHOWN(name));
        *chosen |= 1U << i;
    }
    return *chosen ? 0 : ge_fail(err, GE_ERR_USAGE, "--rows names no row");
}

static int run_in(struct ge_file_bench bench, const struct ge_invocation *call, const char *folder,
                  bool first, unsigned chosen, struct ge_error *err)
{
    int status = ge_workdir_open(&bench.dir, folder, call, err);
    if (status)
        return status;
    printf("%sOn %s (%s)\n", first ? "" : "\n", bench.dir.medium, folder);
    for (int i = 0; !status && i < GE_COUNT(rows); i++) {
        if (chosen >> i & 1 && (first || rows[i].everywhere))
            status = rows[i].run(&bench, err);
        fflush(stdout);
    }
    ge_workdir_remove(&bench.dir, "");
    return status;
}

static int bench_files(const struct ge_invocation *call, struct ge_error *err)
{
    static const char *const usual[] = {"/dev/shm", "/var/tmp"};
    const char *script = ge_flag_given(call, "script");
    struct ge_file_bench bench = {.side = 20000,
                                  .scenes = 12,
                                  .small_scenes = 1000,
                                  .large_side = 64000,
                                  .script = script ? script : "bench/wallis_script.py"};
    unsigned chosen;
    if (ge_flag_int(call, "size", 1, GE_MAX_SIDE, &bench.side, err) ||
        ge_flag_int(call, "scenes", 1, 1000, &bench.scenes, err) ||
        ge_flag_int(call, "small", 1, 50000, &bench.small_scenes, err) ||
        ge_flag_int(call, "large", 2, GE_MAX_SIDE, &bench.large_side, err) ||
        choose_rows(ge_flag_given(call, "rows"), &chosen, err))
        return (int)err->status;
    int given = call->options.operands, status = 0;
    for (int i = 0; !status && i < (given ? given : GE_COUNT(usual)); i++)
        status =
            run_in(bench, call, given ? call->options.operand[i] : usual[i], i == 0, chosen, err);
    ge_exit_if_interrupted();
    return status;
}

static const struct ge_flag flags[] = {
    {"rows", 0, "LIST", "which to measure, with commas (all)"},
    {"size", 0, "N", "the side of the scene (20000)"},
    {"scenes", 0, "N", "how many of them make a queue (12)"},
    {"small", 0, "N", "how many small scenes make a queue (1000)"},
    {"large", 0, "N", "the side of the large scene (64000)"},
    {"script", 0, "FILE", "the peer (bench/wallis_script.py)"},
    {0},
};

const struct ge_command ge_command_bench_files = {
    .name = "bench files",
    .operands = "[DIR]...",
    .most = GE_ANY_NUMBER,
    .summary = "time whole scenes from file to file",
    .details =
        "Makes uint16 scenes in each DIR (/dev/shm and /var/tmp), and removes them after.\n"
        "The first needs 16 GB. Queues go through a running gpuenhd, from a cached input\n"
        "to a synced COG.\n\n"
        "Rows, of which only wallis and chain run beyond the first DIR:\n"
        "  encoder   quantising, overviews and Deflate for one tile\n"
        "  wallis    a queue, beside bare decoding and bare writing\n"
        "  chain     the same with nlm, retinex, highboost, wallis\n"
        "  script    against a Python script with tifffile and CuPy\n"
        "  small     a queue of scenes of 1024 x 1024\n"
        "  gdal      the CPU back end against gdal_translate\n"
        "  baseline  the cost and the error of log.baseline = sampled\n"
        "  large     a scene far beyond 1 GiB of memory, against one a quarter of its size\n\n"
        "Example:\n"
        "  gpuenh bench files /scratch --rows wallis,small --size 10000\n",
    .options = GE_OPTION_DEVICES | GE_OPTION_SET,
    .flags = flags,
    .run = bench_files,
};
