/* gpuenh bench: each stage's kernels, on scenes that are resident on the device. */
#include <string.h>

#include "bench/table.h"

#define SIDE 8192
#define EVERY_CPU (GE_ONE_THREAD | GE_ALL_THREADS | GE_SERIAL)

/* The least that a stage must do for a sample: move its bytes, or take NLM's exponentials. */
static const struct stage_cost {
    const char *stage;
    int bytes; /* one read and one write, and another read if statistics must come first */
    int reach; /* NLM's default search radius */
} costs[] = {
    {"nlm", 0, 8},  {"wallis", 12, 0},    {"retinex", 12, 0},
    {"msr", 12, 0}, {"highboost", 8, 0},  {"stretch", 8, 0},
    {"tone", 8, 0}, {"despeckle", 12, 0}, {"denoise", 8, 0},
};

static const struct ge_workload variants[] = {
    {.stage = "nlm", .settings = "patch_radius=1", .reach = 8},
    {.stage = "nlm", .settings = "patch_radius=3 search_radius=10", .reach = 10},
    {.stage = "nlm", .settings = "patch_radius=7", .reach = 8},
    {.stage = "nlm", .settings = "h=adaptive", .reach = 8},
    {.stage = "denoise", .bands = 3},
    {.stage = "denoise", .settings = "sigma=1% sigma_white=3%"},
    {.stage = "despeckle", .settings = "units=power looks=4 correlation=0 floor=0"},
    {.stage = "wallis", .settings = "color=preserve", .bands = 3},
    {.stage = "wallis", .settings = "window=5 grid=3"},
    {.stage = "wallis", .settings = "window=1023", .reach = 511},
    {.stage = "wallis", .settings = "window=1023 grid=3", .reach = 511},
    {.stage = "wallis", .settings = "window=1023 grid=1", .reach = 511},
    {.stage = "retinex", .settings = "iterations=1"},
    {.stage = "retinex", .settings = "iterations=32"},
    {.stage = "retinex", .settings = "color=preserve", .bands = 3},
    {.stage = "msr", .settings = "scales=2"},
    {.stage = "msr", .settings = "scales=1000"},
    {.stage = "msr", .settings = "color=preserve", .bands = 3},
    {.stage = "highboost", .settings = "filter=ideal"},
    {.stage = "highboost", .settings = "filter=gaussian"},
    {.stage = "highboost", .settings = "filter=log"},
    {.stage = "highboost", .settings = "order=4"},
    {.stage = "highboost", .settings = "cutoff=0.05"},
    {.stage = "highboost", .settings = "cutoff=0.02"},
    {.stage = "highboost", .settings = "filter=ideal cutoff=0.02"},
    {.stage = "highboost", .settings = "cutoff=0.008"},
    {.stage = "stretch", .settings = "gamma=2.2"},
    {.stage = "tone", .bands = 3},
};

/* Four bands and a pan, from uint16. */
static const struct ge_workload pairs[] = {
    {.stage = "pansharpen", .bands = 5, .ratio = 4},
    {.stage = "pansharpen", .settings = "blur=0.4 shift=0", .bands = 5, .ratio = 4},
};

/* The kernel files in kernels/examples. */
static const struct ge_workload examples[] = {
    {.stage = "ndvi", .bands = 2},
    {.stage = "blend", .bands = 2},
    {.stage = "box_blur"},
    {.stage = "gaussian_blur"},
    {.stage = "gaussian_x"},
    {.stage = "gaussian_y"},
    {.stage = "gaussian_x", .then = "gaussian_y"},
    {.stage = "unsharp"},
    {.stage = "lee"},
    {.stage = "refined_lee"},
    {.stage = "gamma_map"},
};

struct stage_table {
    struct ge_bench_table base;
    const char *group;             /* the last row's group */
    double plain[GE_COUNT(costs)]; /* each stage's rate with its defaults, once measured */
};

/* -1 for a kernel file. */
static int cost_index(const char *stage)
{
    int i = GE_COUNT(costs) - 1;
    while (i >= 0 && strcmp(costs[i].stage, stage) != 0)
        i--;
    return i;
}

/* Samples a second that the GPU could reach at best. */
static double ceiling_of(const struct ge_bench *bench, const struct ge_workload *workload)
{
    int cost = cost_index(workload->stage), side = 2 * workload->reach + 1;
    if (workload->ratio) /* only the result has to be written */
        return bench->bandwidth / 4;
    if (cost < 0) /* each pass reads every band and writes one */
        return bench->bandwidth / (4 + 4.0 / workload->bands) / (workload->then ? 2 : 1);
    return costs[cost].bytes ? bench->bandwidth / costs[cost].bytes
                             : bench->exponentials / (side * side);
}

static double rate_of(const struct ge_workload *workload, struct ge_bench_time timing)
{
    return timing.seconds > 0 ? ge_workload_samples(workload) / timing.seconds : 0;
}

static void print_row(struct stage_table *table, const char *group,
                      const struct ge_workload *workload, const struct ge_bench_times *timings)
{
    int cost = cost_index(workload->stage);
    double rate = rate_of(workload, timings->gpu);
    double share = rate > 0 ? rate / ceiling_of(&table->base.bench, workload) : 0;
    if (cost >= 0 && strcmp(group, "defaults") == 0)
        table->plain[cost] = rate;
    double plain = cost >= 0 ? table->plain[cost] : 0;
    ge_bench_print_workload(workload);
    ge_bench_print_number(rate * 1e-9, false);
    ge_bench_print_number(100 * share, false);
    ge_bench_print_number(plain > 0 ? 100 * rate / plain : 0, false);
    if (table->base.bench.opencl_lane.device) {
        double opencl = rate_of(workload, timings->opencl);
        ge_bench_print_number(opencl * 1e-9, false);
        ge_bench_print_number(rate > 0 ? 100 * opencl / rate : 0, false);
    }
    const struct ge_bench_time others[] = {timings->one_thread, timings->all_threads,
                                           timings->serial};
    for (int i = 0; i < GE_COUNT(others); i++)
        ge_bench_print_number(rate_of(workload, others[i]) * 1e-9, others[i].sampled);
    putchar('\n');
    ge_bench_csv_row(&table->base, workload, timings, rate > 0 ? "%s,%.4g,%.4g" : "%s,,", group,
                     rate * 1e-9, share);
}

static int add_row(struct stage_table *table, const char *group, struct ge_workload workload,
                   unsigned others, struct ge_error *err)
{
    if (!ge_bench_wants(&table->base, group, workload.stage))
        return 0;
    if (table->group != group)
        printf("\n%s\n", group);
    table->group = group;
    if (!ge_bench_has(&table->base, &workload))
        return 0;
    workload.width = workload.width ? workload.width : SIDE;
    workload.height = workload.height ? workload.height : workload.width;
    workload.bands = GE_MAX(workload.bands, 1);
    ge_bench_limit(&table->base, &workload);
    struct ge_bench_times timings;
    int status = ge_bench_measure(&table->base.bench, &workload, others, &timings, err);
    if (!status)
        print_row(table, group, &workload, &timings);
    return status;
}

static int add_stages(struct stage_table *table, const char *group, struct ge_workload workload,
                      unsigned others, struct ge_error *err)
{
    int status = 0;
    for (int i = 0; i < GE_COUNT(costs) && !status; i++) {
        workload.stage = costs[i].stage;
        workload.reach = costs[i].reach;
        /* The CPU is timed on one band of a cube, which says nothing of work across bands. */
        const bool across = workload.bands > 1 && !strcmp(workload.stage, "denoise");
        status = add_row(table, group, workload, across ? 0 : others, err);
    }
    return status;
}

static int add_sweeps(struct stage_table *table, struct ge_error *err)
{
    static const int grids[] = {1, 2, 3, 5, 8, 16, 32, 63};
    const unsigned others = GE_ONE_THREAD | GE_SERIAL;
    int status = 0;
    for (int i = 0; i < GE_COUNT(grids) && !status; i++) {
        struct ge_workload wallis = {.stage = "wallis", .reach = grids[i] < 16 ? 31 : 0};
        snprintf(wallis.settings, sizeof wallis.settings, "grid=%d", grids[i]);
        status = add_row(table, "grid", wallis, others, err);
    }
    for (int radius = 1; radius <= 256 && !status; radius *= 2) {
        struct ge_workload nlm = {.stage = "nlm", .reach = radius};
        nlm.width = radius <= 16 ? SIDE : radius <= 64 ? SIDE / 2 : SIDE / 4;
        snprintf(nlm.settings, sizeof nlm.settings, "search_radius=%d", radius);
        status = add_row(table, "radius", nlm, others, err);
    }
    for (int side = 256; side < GE_MIN(SIDE, table->base.size) && !status; side *= 2)
        status =
            add_stages(table, "sizes", (struct ge_workload){.width = side}, GE_ONE_THREAD, err);
    return status;
}

static int add_rows(struct stage_table *table, struct ge_error *err)
{
    const struct ge_workload cube = {.width = 256, .height = 6981, .bands = 242};
    const bool has_gpu = table->base.bench.lane.device || table->base.bench.opencl_lane.device;
    const unsigned others = has_gpu ? 0 : GE_ONE_THREAD;
    int status = add_stages(table, "defaults", (struct ge_workload){0}, EVERY_CPU, err);
    for (int i = 0; i < GE_COUNT(variants) && !status; i++)
        status = add_row(table, "variants", variants[i], GE_ONE_THREAD, err);
    for (enum ge_gaps gaps = GE_COLLAR; gaps <= GE_HOLES && !status; gaps++)
        status = add_stages(table, "nodata", (struct ge_workload){.gaps = gaps}, others, err);
    if (!status)
        status = add_stages(table, "cube", cube, others, err);
    if (!status)
        status = add_sweeps(table, err);
    for (int i = 0; i < GE_COUNT(pairs) && !status && has_gpu; i++)
        status = add_row(table, "pairs", pairs[i], 0, err);
    for (int i = 0; i < GE_COUNT(examples) && !status; i++)
        status = add_row(table, "kernels", examples[i], GE_ONE_THREAD, err);
    return status;
}

static int bench(const struct ge_invocation *call, struct ge_error *err)
{
    static const char *const groups[] = {"defaults", "variants", "nodata", "cube",    "grid",
                                         "radius",   "sizes",    "pairs",  "kernels", NULL};
    struct stage_table table = {0};
    int status =
        ge_bench_begin(&table.base, call, groups, "group,gpu_gpx_per_s,ceiling_share", err);
    if (!status) {
        puts("Rates are in Gpx/s, counting every band of the input; for pairs, of the output.\n");
        ge_bench_print_workload(NULL);
        printf(" %10s %10s %10s", "GPU", "% ceiling", "% default");
        if (table.base.bench.opencl_lane.device)
            printf(" %10s %10s", "OpenCL", "% of CUDA");
        printf(" %10s %10s %10s\n", "1 thread", "threads", "serial");
        status = add_rows(&table, err);
    }
    return ge_bench_end(&table.base, status, err);
}

const struct ge_command ge_command_bench = {
    .name = "bench",
    .operands = "",
    .summary = "time each stage on the GPU and the CPU",
    .details =
        "Times every kernel and reduction of a stage on float32 planes that are already on\n"
        "the device. The ceiling is measured first. For nlm it is one exponential for each\n"
        "pixel and offset. For the others it is the copy bandwidth, at 8 bytes a pixel for\n"
        "highboost, stretch, tone and denoise, and 12 for the rest. The serial loop is the\n"
        "stage's definition in double precision.\n\n"
        "Groups: defaults, variants, nodata, cube, grid, radius, sizes; pairs, which count the\n"
        "output of pansharpen on the GPU, with its unpacking and resampling; and kernels, which\n"
        "are the example kernel files if engine.kernel_dir holds them.\n\n"
        "Examples:\n"
        "  gpuenh bench --csv bench.csv\n"
        "  gpuenh bench --only defaults,nodata,wallis --threads 0\n",
    .options = GE_OPTION_SET | GE_OPTION_KERNEL,
    .flags = ge_bench_flags,
    .run = bench,
};
