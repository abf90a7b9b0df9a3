/* gpuenh bench papers: the published workloads, beside the speed-ups that their authors print. */
#include "bench/table.h"

struct paper {
    const char *group, *title;
    int (*repeat)(struct ge_bench_table *table, const struct paper *paper, struct ge_error *err);
    const char *stage;
    bool copies;
};

/* `published` is the paper's speed-up, or 0 to quote none. */
static int add_row(struct ge_bench_table *table, const struct paper *paper,
                   struct ge_workload workload, double published, struct ge_error *err)
{
    workload.stage = workload.stage ? workload.stage : paper->stage;
    if (!ge_bench_has(table, &workload))
        return 0;
    workload.copies = paper->copies;
    workload.bands = GE_MAX(workload.bands, 1);
    if (ge_bench_limit(table, &workload))
        published = 0; /* it is no longer their workload */
    struct ge_bench_times timings;
    int status =
        ge_bench_measure(&table->bench, &workload, GE_ONE_THREAD | GE_SERIAL, &timings, err);
    if (status)
        return status;
    double gpu = timings.gpu.seconds;
    const struct ge_bench_time others[] = {timings.one_thread, timings.serial};
    ge_bench_print_workload(&workload);
    ge_bench_print_number(gpu * 1e3, false);
    for (int i = 0; i < GE_COUNT(others); i++)
        ge_bench_print_number(others[i].seconds * 1e3, others[i].sampled);
    for (int i = 0; i < GE_COUNT(others); i++)
        ge_bench_print_number(gpu > 0 ? others[i].seconds / gpu : 0, others[i].sampled);
    ge_bench_print_number(published, false);
    putchar('\n');
    ge_bench_csv_row(table, &workload, &timings, published > 0 ? "%s,%g" : "%s,", paper->group,
                     published);
    return 0;
}

static struct ge_workload wallis_workload(int width, int height, int grid)
{
    struct ge_workload workload = {.width = width, .height = height};
    snprintf(workload.settings, sizeof workload.settings, "window=%d grid=%d", grid + 2, grid);
    return workload;
}

static int xiao_sizes(struct ge_bench_table *table, const struct paper *paper, struct ge_error *err)
{
    static const struct {
        int width, height;
        double speedup;
    } sizes[] = {
        {734, 876, 2.26},    {1230, 1388, 5.83},  {1564, 1652, 7.23},  {2135, 2467, 10.94},
        {2814, 3028, 14.43}, {3724, 4126, 18.74}, {4893, 5321, 22.62}, {5868, 6083, 24.77},
        {7145, 7267, 26.70}, {8745, 9258, 28.38}, {9165, 9730, 29.06}, {9465, 10530, 29.31},
    };
    int status = 0;
    for (int i = 0; i < GE_COUNT(sizes) && !status; i++)
        status = add_row(table, paper, wallis_workload(sizes[i].width, sizes[i].height, 3),
                         sizes[i].speedup, err);
    return status;
}

static int xiao_grids(struct ge_bench_table *table, const struct paper *paper, struct ge_error *err)
{
    static const double speedups[] = {15.34, 24.87, 36.65, 45.67, 56.76,
                                      67.56, 78.67, 87.45, 97.84, 107.24};
    int status = 0;
    for (int i = 0; i < GE_COUNT(speedups) && !status; i++)
        status = add_row(table, paper, wallis_workload(5868, 6083, 3 + 2 * i), speedups[i], err);
    return status;
}

static int hyperion_row(struct ge_bench_table *table, const struct paper *paper, int lines,
                        int bands, int patch, int search, struct ge_error *err)
{
    struct ge_workload workload = {.width = 256, .height = lines, .bands = bands, .reach = search};
    snprintf(workload.settings, sizeof workload.settings, "patch_radius=%d search_radius=%d", patch,
             search);
    double published = patch == 2 && search == 8 ? 197 : patch == 1 && search == 128 ? 827 : 0;
    return add_row(table, paper, workload, lines == 6981 && bands == 1 ? published : 0, err);
}

static int hyperion(struct ge_bench_table *table, const struct paper *paper, struct ge_error *err)
{
    static const int lines[] = {400, 1200, 6981}, searches[] = {3, 4, 8, 16, 32, 64, 128, 256};
    int status = 0;
    for (int i = 0; i < GE_COUNT(lines); i++)
        for (int patch = 1; patch <= 2; patch++)
            for (int k = 0; k < GE_COUNT(searches) && !status; k++)
                status = hyperion_row(table, paper, lines[i], 1, patch, searches[k], err);
    return status ? status : hyperion_row(table, paper, 6981, 242, 2, 8, err);
}

/* They give 8948 ms against about 0.9 ms, which is good for one digit. */
static int seo(struct ge_bench_table *table, const struct paper *paper, struct ge_error *err)
{
    int status = 0;
    for (int side = 256; side <= 2048 && !status; side *= 2)
        status = add_row(table, paper, (struct ge_workload){.width = side, .height = side},
                         side == 1024 ? 1e4 : 0, err);
    return status;
}

static int satapathy(struct ge_bench_table *table, const struct paper *paper, struct ge_error *err)
{
    static const char *const filters[] = {"ideal", "gaussian", "butterworth", "log"};
    int status = 0;
    for (int i = 0; i < GE_COUNT(filters); i++) {
        for (int distance = 30; distance <= 50 && !status; distance += 10) {
            struct ge_workload workload = {.width = 256, .height = 256, .bands = 3};
            snprintf(workload.settings, sizeof workload.settings, "filter=%s cutoff=%.4f%s",
                     filters[i], distance / 256.0, i == 2 && distance == 50 ? " order=2" : "");
            double published = i == 1 && distance == 30 ? 16 : i == 3 && distance == 50 ? 21 : 0;
            status = add_row(table, paper, workload, published, err);
        }
    }
    return status;
}

static int gpuip(struct ge_bench_table *table, const struct paper *paper, struct ge_error *err)
{
    static const struct {
        struct ge_workload workload;
        double speedup;
    } filters[] = {
        {{.stage = "blend", .bands = 2}, 38 / 11.7},
        {{.stage = "box_blur", .settings = "radius=4"}, 3024 / 24.3},
        {{.stage = "gaussian_blur", .settings = "sigma=2"}, 7650 / 25.1},
        {{.stage = "gaussian_x", .then = "gaussian_y", .settings = "sigma=2"}, 1802 / 11.3},
    };
    int status = 0;
    for (int i = 0; i < GE_COUNT(filters) && !status; i++) {
        struct ge_workload workload = filters[i].workload;
        workload.width = 1920, workload.height = 1080;
        status = add_row(table, paper, workload, filters[i].speedup, err);
    }
    return status;
}

static const struct paper papers[] = {
    {"xiao-sizes", "Xiao, Song and Zhou, GTX 580, against DPGrid; copies included", xiao_sizes,
     "wallis", true},
    {"xiao-grids",
     "The same by grid. They give no window, so it is grid + 2. Their tables disagree at grid 3",
     xiao_grids, "wallis", true},
    {"hyperion",
     "NLM on Hyperion bands, GTX 1650, against plain loops; copies excluded. Their 827 is their\n"
     "best case",
     hyperion, "nlm", false},
    {"seo",
     "Seo and Kwon, GeForce 9500 GS. They time the pyramid alone, against a loop that averages\n"
     "every level from the original. Here it is the whole stage, against a loop that does not",
     seo, "retinex", false},
    {"satapathy",
     "Satapathy and Livingston, GTX 1050 Ti, against OpenCV; copies included. Their 21 for log is\n"
     "their best case. The serial loop here is not OpenCV",
     satapathy, "highboost", true},
    {"gpuip",
     "Karlsson's gpuip, GTX 760, as the example kernel files; copies included. Its size and radii\n"
     "are not published, so these are ours",
     gpuip, "", true},
};

static int bench_papers(const struct ge_invocation *call, struct ge_error *err)
{
    const char *groups[GE_COUNT(papers) + 1] = {0};
    for (int i = 0; i < GE_COUNT(papers); i++)
        groups[i] = papers[i].group;
    struct ge_bench_table table;
    int status = ge_bench_begin(&table, call, groups, "group,published_speedup", err);
    for (int i = 0; i < GE_COUNT(papers) && !status; i++) {
        if (!ge_bench_wants(&table, papers[i].group, papers[i].stage))
            continue;
        printf("\n%s.\n", papers[i].title);
        ge_bench_print_workload(NULL);
        printf(" %10s %10s %10s %10s %10s %10s\n", "GPU ms", "thread ms", "serial ms", "x thread",
               "x serial", "published");
        status = papers[i].repeat(&table, &papers[i], err);
    }
    return ge_bench_end(&table, status, err);
}

const struct ge_command ge_command_bench_papers = {
    .name = "bench papers",
    .operands = "",
    .summary = "repeat the published workloads",
    .details = "Prints the GPU's speed-up over one thread of the CPU back end, and over a plain\n"
               "serial loop, which is nearer to the papers' baselines. Copies move float32\n"
               "planes to and from pinned memory.\n\n"
               "Groups: xiao-sizes, xiao-grids, hyperion, seo, satapathy, gpuip.\n\n"
               "Example:\n"
               "  gpuenh bench papers --only wallis --csv papers.csv\n",
    .options = GE_OPTION_SET | GE_OPTION_KERNEL,
    .flags = ge_bench_flags,
    .run = bench_papers,
};
