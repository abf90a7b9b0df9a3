/* gpuenh bench papers: the published workloads, beside the speed-ups that their authors print. */
#include "bench/table.h"

struct paper {
    const char *group, *title;
    int (*repeat)(struct ge_bench_table *table, const struct paper *paper, struct ge_error *err);
    const char *stage;
    bool copies;
    const char *columns[7]; /* if they are not those of add_row() */
};

static const char *const usual_columns[] = {"GPU ms",   "OpenCL ms", "thread ms", "serial ms",
                                            "x thread", "x serial",  "published", NULL};

static double ratio(struct ge_bench_time slower, struct ge_bench_time faster)
{
    return faster.seconds > 0 ? slower.seconds / faster.seconds : 0;
}

static void print_time(struct ge_bench_time timing)
{
    ge_bench_print_number(timing.seconds * 1e3, timing.sampled);
}

/* `published` is the paper's speed-up, or 0 to quote none. */
static void end_row(const struct ge_bench_table *table, const struct paper *paper,
                    const struct ge_workload *workload, const struct ge_bench_times *timings,
                    double published)
{
    ge_bench_print_number(published, false);
    putchar('\n');
    ge_bench_csv_row(table, workload, timings, published > 0 ? "%s,%g" : "%s,", paper->group,
                     published);
}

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
    const struct ge_bench_time others[] = {timings.one_thread, timings.serial};
    ge_bench_print_workload(&workload);
    print_time(timings.gpu);
    print_time(timings.opencl);
    for (int i = 0; i < GE_COUNT(others); i++)
        print_time(others[i]);
    for (int i = 0; i < GE_COUNT(others); i++)
        ge_bench_print_number(
            ratio(others[i], timings.gpu.seconds > 0 ? timings.gpu : timings.opencl),
            others[i].sampled);
    end_row(table, paper, &workload, &timings, published);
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

static const int hyperion_lines[] = {400, 1200, 6981};

static struct ge_workload nlm_workload(int lines, int bands, int patch, int search)
{
    struct ge_workload workload = {"nlm", .width = 256, .height = lines, .bands = bands,
                                   .reach = search};
    snprintf(workload.settings, sizeof workload.settings, "patch_radius=%d search_radius=%d", patch,
             search);
    return workload;
}

static int hyperion_row(struct ge_bench_table *table, const struct paper *paper, int lines,
                        int bands, int patch, int search, struct ge_error *err)
{
    const struct ge_workload workload = nlm_workload(lines, bands, patch, search);
    double published = patch == 2 && search == 8 ? 197 : patch == 1 && search == 128 ? 827 : 0;
    return add_row(table, paper, workload, lines == 6981 && bands == 1 ? published : 0, err);
}

static int hyperion(struct ge_bench_table *table, const struct paper *paper, struct ge_error *err)
{
    static const int searches[] = {3, 4, 8, 16, 32, 64, 128, 256};
    int status = 0;
    for (int i = 0; i < GE_COUNT(hyperion_lines); i++)
        for (int patch = 1; patch <= 2; patch++)
            for (int k = 0; k < GE_COUNT(searches) && !status; k++)
                status = hyperion_row(table, paper, hyperion_lines[i], 1, patch, searches[k], err);
    return status ? status : hyperion_row(table, paper, 6981, 242, 2, 8, err);
}

static int hyperion_cpu_row(struct ge_bench_table *table, const struct paper *paper,
                            struct ge_workload workload, struct ge_error *err)
{
    struct ge_bench_times timings;
    ge_bench_limit(table, &workload);
    if (ge_bench_measure(&table->bench, &workload, GE_ALL_THREADS | GE_SERIAL, &timings, err))
        return (int)err->status;
    ge_bench_print_workload(&workload);
    print_time(timings.opencl);
    print_time(timings.all_threads);
    print_time(timings.serial);
    ge_bench_print_number(ratio(timings.serial, timings.opencl), timings.serial.sampled);
    end_row(table, paper, &workload, &timings, 0);
    return 0;
}

/* Wide searches would take minutes. */
static int hyperion_cpu(struct ge_bench_table *table, const struct paper *paper,
                        struct ge_error *err)
{
    if (ge_bench_take_opencl_cpu(table, err)) {
        printf("OpenCL: none (%s)\n", err->text);
        return 0;
    }
    int status = 0;
    for (int i = 0; i < GE_COUNT(hyperion_lines); i++)
        for (int search = 4; search <= 16 && !status; search *= 2)
            status =
                hyperion_cpu_row(table, paper, nlm_workload(hyperion_lines[i], 1, 2, search), err);
    return status;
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

static const char *const boosts[] = {"ideal", "gaussian", "butterworth", "log"};

static struct ge_workload boost_workload(int filter, int distance)
{
    struct ge_workload workload = {"highboost", .width = 256, .height = 256, .bands = 3,
                                   .copies = true};
    snprintf(workload.settings, sizeof workload.settings, "filter=%s cutoff=%.4f%s", boosts[filter],
             distance / 256.0, filter == 2 && distance == 50 ? " order=2" : "");
    return workload;
}

static int satapathy(struct ge_bench_table *table, const struct paper *paper, struct ge_error *err)
{
    int status = 0;
    for (int i = 0; i < GE_COUNT(boosts); i++) {
        for (int distance = 30; distance <= 50 && !status; distance += 10) {
            double published = i == 1 && distance == 30 ? 16 : i == 3 && distance == 50 ? 21 : 0;
            status = add_row(table, paper, boost_workload(i, distance), published, err);
        }
    }
    return status;
}

/* Each filter has a row with its bands apart, and then one that is held against it. */
static int satapathy_bands(struct ge_bench_table *table, const struct paper *paper,
                           struct ge_error *err)
{
    struct ge_bench_times timings, apart = {0};
    for (int row = 0; row < 2 * GE_COUNT(boosts); row++) {
        struct ge_workload workload = boost_workload(row / 2, 30);
        workload.apart = row % 2 == 0;
        const bool is_theirs = !ge_bench_limit(table, &workload);
        if (ge_bench_measure(&table->bench, &workload, 0, &timings, err))
            return (int)err->status;
        ge_bench_print_workload(&workload);
        print_time(timings.gpu);
        print_time(timings.opencl);
        ge_bench_print_number(ratio(apart.gpu, timings.gpu), false);
        ge_bench_print_number(ratio(apart.opencl, timings.opencl), false);
        end_row(table, paper, &workload, &timings, is_theirs && !workload.apart ? 19 / 9.0 : 0);
        apart = workload.apart ? timings : (struct ge_bench_times){0};
    }
    return 0;
}

static const struct {
    struct ge_workload workload;
    double speedup;
} gpuip_filters[] = {
    {{.stage = "blend", .bands = 2}, 38 / 11.7},
    {{.stage = "box_blur", .settings = "radius=4", .bands = 1}, 3024 / 24.3},
    {{.stage = "gaussian_blur", .settings = "sigma=2", .bands = 1}, 7650 / 25.1},
    {{.stage = "gaussian_x", .then = "gaussian_y", .settings = "sigma=2", .bands = 1}, 1802 / 11.3},
};

static struct ge_workload gpuip_workload(int filter, int width, int height)
{
    struct ge_workload workload = gpuip_filters[filter].workload;
    workload.width = width, workload.height = height;
    return workload;
}

static int gpuip(struct ge_bench_table *table, const struct paper *paper, struct ge_error *err)
{
    int status = 0;
    for (int i = 0; i < GE_COUNT(gpuip_filters) && !status; i++)
        status =
            add_row(table, paper, gpuip_workload(i, 1920, 1080), gpuip_filters[i].speedup, err);
    return status;
}

static int languages_row(struct ge_bench_table *table, const struct paper *paper,
                         struct ge_workload workload, struct ge_error *err)
{
    if (!ge_bench_has(table, &workload))
        return 0;
    struct ge_bench_times timings;
    ge_bench_limit(table, &workload);
    if (ge_bench_measure(&table->bench, &workload, 0, &timings, err))
        return (int)err->status;
    const bool lacks_glsl = ge_bench_measure_shaders(&table->bench, &workload, &timings, err);
    ge_bench_print_workload(&workload);
    print_time(timings.gpu);
    print_time(timings.opencl);
    print_time(timings.glsl);
    ge_bench_print_number(100 * ratio(timings.gpu, timings.opencl), false);
    ge_bench_print_number(100 * ratio(timings.gpu, timings.glsl), false);
    end_row(table, paper, &workload, &timings, 0);
    if (lacks_glsl)
        printf("GLSL: none (%s)\n", err->text);
    return 0;
}

static int gpuip_languages(struct ge_bench_table *table, const struct paper *paper,
                           struct ge_error *err)
{
    static const int sizes[][2] = {{1920, 1080}, {8192, 8192}};
    int status = 0;
    for (int size = 0; size < GE_COUNT(sizes); size++)
        for (int i = 0; i < GE_COUNT(gpuip_filters) && !status; i++)
            status =
                languages_row(table, paper, gpuip_workload(i, sizes[size][0], sizes[size][1]), err);
    return status;
}

static const struct paper papers[] = {
    {"xiao-sizes", "Xiao, Song and Zhou, GTX 580, against DPGrid; copies included", xiao_sizes,
     "wallis", .copies = true},
    {"xiao-grids",
     "The same by grid. They give no window, so it is grid + 2. Their tables disagree at grid 3",
     xiao_grids, "wallis", .copies = true},
    {"hyperion",
     "NLM on Hyperion bands, GTX 1650, against plain loops; copies excluded. Their 827 is their\n"
     "best case",
     hyperion, "nlm", .copies = false},
    {"seo",
     "Seo and Kwon, GeForce 9500 GS. They time the pyramid alone, against a loop that averages\n"
     "every level from the original. Here it is the whole stage, against a loop that does not",
     seo, "retinex", .copies = false},
    {"satapathy",
     "Satapathy and Livingston, GTX 1050 Ti, against OpenCV; copies included. Their 21 for log is\n"
     "their best case. The serial loop here is not OpenCV",
     satapathy, "highboost", .copies = true},
    {"satapathy-bands",
     "High-boost with each band copied and filtered in its turn, and then with all together",
     satapathy_bands, "highboost",
     .columns = {"GPU ms", "OpenCL ms", "GPU gain", "CL gain", "published"}},
    {"gpuip",
     "Karlsson's gpuip, GTX 760, as the example kernel files; copies included. Its size and radii\n"
     "are not published, so these are ours",
     gpuip, "", .copies = true},
    {"gpuip-languages",
     "gpuip in its three languages; copies excluded. The percentages are of CUDA's speed",
     gpuip_languages, "", .columns = {"CUDA ms", "OpenCL ms", "GLSL ms", "OpenCL %", "GLSL %"}},
    /* Last, since it changes the OpenCL device. */
    {"hyperion-cpu",
     "NLM's OpenCL kernels on the CPU, beside the CPU back end. On six cores the paper has 19 to\n"
     "50 times its plain loops",
     hyperion_cpu, "nlm", .columns = {"OpenCL ms", "threads ms", "serial ms", "x serial"}},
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
        for (const char *const *column = *papers[i].columns ? papers[i].columns : usual_columns;
             *column; column++)
            printf(" %10s", *column);
        putchar('\n');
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
               "planes to and from pinned memory. Without CUDA, the speed-ups are OpenCL's.\n\n"
               "Groups: xiao-sizes, xiao-grids, hyperion, seo, satapathy, satapathy-bands, gpuip,\n"
               "gpuip-languages, hyperion-cpu.\n\n"
               "Example:\n"
               "  gpuenh bench papers --only wallis --csv papers.csv\n",
    .options = GE_OPTION_SET | GE_OPTION_KERNEL,
    .flags = ge_bench_flags,
    .run = bench_papers,
};
