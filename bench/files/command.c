/* gpuenh bench files: its options, and its table of rows. */
#include "base/span.h"
#include "bench/files/rows.h"
#include "tools/terminal.h"

static const struct file_bench_row {
    const char *name;
    ge_bench_row *run;
    bool everywhere; /* the row runs in every folder, not only the first */
} rows[] = {
    {"wallis", ge_row_wallis, true},
    {"write", ge_row_write, true},
    {"copy", ge_row_copy, false},
    {"cores", ge_row_cores, false},
    {"lzw", ge_row_lzw, false},
    {"chain", ge_row_chain, true},
    {"host", ge_row_host, false},
    {"host-cores", ge_row_host_cores, false},
    {"host-lzw", ge_row_host_lzw, false},
    {"auto", ge_row_auto, false},
    {"script", ge_row_script, false},
    {"small", ge_row_small, false},
    {"gdal", ge_row_gdal, false},
    {"archives", ge_row_archives, false},
    {"jpeg", ge_row_jpeg, false},
    {"pair", ge_row_pansharpen, false},
    {"masks", ge_row_masks, false},
    {"baseline", ge_row_baseline, false},
    {"large", ge_row_large, false},
    /* These start CUDA in this process, which would spare the programs above part of their start.
     */
    {"encoder", ge_row_encoder, false},
    {"decoder", ge_row_decoder, false},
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

/* The first folder stays until the end, since the others copy its scenes. */
static int run_in_folders(struct ge_file_bench bench, const struct ge_invocation *call,
                          unsigned chosen, struct ge_error *err)
{
    static const char *const usual[] = {"/dev/shm", "/var/tmp"};
    struct ge_workdir first = {0};
    int given = call->options.operands, status = 0;
    for (int k = 0; !status && k < (given ? given : GE_COUNT(usual)); k++) {
        const char *folder = given ? call->options.operand[k] : usual[k];
        if ((status = ge_workdir_open(&bench.dir, folder, call, err)))
            break;
        if (k == 0)
            first = bench.dir;
        bench.dir.first = k ? &first : NULL;
        bench.wallis.scenes = 0;
        printf("%sOn %s (%s)\n", k ? "\n" : "", bench.dir.medium, folder);
        for (int i = 0; !status && i < GE_COUNT(rows); i++) {
            if (chosen >> i & 1 && (k == 0 || rows[i].everywhere))
                status = rows[i].run(&bench, err);
            fflush(stdout);
        }
        if (k)
            ge_workdir_remove(&bench.dir, "");
    }
    if (first.medium)
        ge_workdir_remove(&first, "");
    return status;
}

static int bench_files(const struct ge_invocation *call, struct ge_error *err)
{
    const char *script = ge_flag_given(call, "script");
    struct ge_file_bench bench = {.side = 20000,
                                  .scenes = 12,
                                  .few_cores = 4,
                                  .small_scenes = 1000,
                                  .large_side = 64000,
                                  .tiff = ge_flag_given(call, "tiff"),
                                  .script = script ? script : "bench/wallis_script.py"};
    unsigned chosen;
    if (ge_flag_int(call, "size", 1, GE_MAX_SIDE, &bench.side, err) ||
        ge_flag_int(call, "scenes", 1, 1000, &bench.scenes, err) ||
        ge_flag_int(call, "cores", 1, 1024, &bench.few_cores, err) ||
        ge_flag_int(call, "small", 1, 50000, &bench.small_scenes, err) ||
        ge_flag_int(call, "large", 2, GE_MAX_SIDE, &bench.large_side, err) ||
        choose_rows(ge_flag_given(call, "rows"), &chosen, err))
        return (int)err->status;
    int status = run_in_folders(bench, call, chosen, err);
    ge_exit_if_interrupted();
    return status;
}

static const struct ge_flag flags[] = {
    {"rows", 0, "LIST", "which to measure, with commas (all)"},
    {"size", 0, "N", "the side of the scene (20000)"},
    {"scenes", 0, "N", "how many of them make a queue (12)"},
    {"cores", 0, "N", "the cores of the rows cores and host-cores (4)"},
    {"small", 0, "N", "how many small scenes make a queue (1000)"},
    {"large", 0, "N", "the side of the large scene (64000)"},
    {"script", 0, "FILE", "the peer (bench/wallis_script.py)"},

    {"tiff", 0, "FILE", "a scene of your own for the row decoder"},
    {0},
};

const struct ge_command ge_command_bench_files = {
    .name = "bench files",
    .operands = "[DIR]...",
    .most = GE_ANY_NUMBER,
    .summary = "time whole scenes from file to file",
    .details = "Makes uint16 scenes in each DIR (/dev/shm and /var/tmp), and removes them after.\n"
               "The first needs 16 GB. Inputs are in Deflate by libdeflate's level 6. Queues go\n"
               "through a running gpuenhd, from a cached input to a synced COG.\n\n"
               "Rows, of which only wallis, write and chain run beyond the first DIR:\n"
               "  wallis    a queue through wallis\n"
               "  write     plain synced writes of as many files as that queue makes\n"
               "  copy      cp of the input\n"
               "  cores     the queue on a few cores\n"
               "  lzw       the queue with inputs in LZW\n"
               "  chain     the queue through nlm, retinex, highboost, wallis\n"
               "  host, host-cores, host-lzw\n"
               "            wallis, cores and lzw with engine.decode = host\n"
               "  auto      one gpuenh run under auto and on each device, from 256 x 256 up\n"
               "  script    against a Python script with tifffile and CuPy\n"
               "  small     a queue of scenes of 1024 x 1024\n"
               "  gdal      the CPU back end against gdal_translate\n"
               "  archives  one gpuenh run from a tar and a tar.gz, against the plain file\n"
               "  jpeg      a JPEG COG with a mask on the CPU, against gdal_translate\n"
               "  pair      pansharpen on the CPU, at 4/5 of the size, against gdal_pansharpen.py\n"
               "  masks     one gpuenh run with a cloud mask, against one without\n"
               "  baseline  the cost and the error of log.baseline = sampled\n"
               "  large     a scene far beyond 1 GiB of memory, against one a quarter of its size\n"
               "  encoder   quantising, overviews and Deflate for one tile\n"
               "  decoder   inflate and LZW alone, within the GPU's memory\n\n"
               "Example:\n"
               "  gpuenh bench files /scratch --rows wallis,small --size 10000\n",
    .options = GE_OPTION_DEVICES | GE_OPTION_SET,
    .flags = flags,
    .run = bench_files,
};
