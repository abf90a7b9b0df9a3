#include "bench/table.h"

#include <stdarg.h>
#include <string.h>

#include "base/system.h"
#include "config/hint.h"
#include "kernels/opencl/choice.h"

const struct ge_flag ge_bench_flags[] = {
    {"only", 0, "NAMES", "only these groups and stages, separated by commas"},
    {"csv", 0, "FILE", "also write the results as CSV"},
    {"gpu", 0, "N", "which GPU to time (the first, if there is one)"},
    {"opencl", 0, "N|off", "which OpenCL device to time (the first, if it is a GPU)"},
    {"threads", 0, "N", "CPU threads (all); 0 times only the GPU"},
    {"size", 0, "N", "cut scenes down to N pixels a side"},
    {"time", 0, "MS", "milliseconds to spend on each timing (40)"},
    {0},
};

static bool lists(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ',') && (at[length] == ',' || !at[length]))
            return true;
    return false;
}

static int check_name(struct ge_bench_table *table, const char *name, const char *const *groups,
                      struct ge_error *err)
{
    struct ge_hint hint = {.typed = name};
    if (ge_stage_among(table->bench.stages, name)) {
        table->some_stages = true;
        return 0;
    }
    for (; *groups; groups++) {
        if (strcmp(*groups, name) == 0) {
            table->some_groups = true;
            return 0;
        }
        ge_hint_offer(&hint, *groups);
    }
    for (const struct ge_stage *const *stage = table->bench.stages; *stage; stage++)
        ge_hint_offer(&hint, (*stage)->name);
    return ge_fail(err, GE_ERR_USAGE, "--only: there is no group or stage '%s'; %s", name,
                   ge_hint_text(&hint));
}

static int check_names(struct ge_bench_table *table, const char *const *groups,
                       struct ge_error *err)
{
    int status = 0;
    for (const char *rest = table->only; rest && !status;) {
        char name[64];
        size_t length = strcspn(rest, ",");
        snprintf(name, sizeof name, "%.*s", (int)length, rest);
        rest = rest[length] ? rest + length + 1 : NULL;
        status = check_name(table, name, groups, err);
    }
    return status;
}

bool ge_bench_wants(const struct ge_bench_table *table, const char *group, const char *stage)
{
    return (!table->some_groups || lists(table->only, group)) &&
           (!table->some_stages || lists(table->only, stage));
}

static int open_gpu(struct ge_bench *bench, int ordinal, struct ge_error *err)
{
    const struct ge_backend *cuda = ge_backend_cuda();
    if (!cuda)
        return ge_fail(err, GE_ERR_DEVICE, "this build has no CUDA");
    if (cuda->count(err) == 0)
        return GE_ERR_DEVICE;
    int status = cuda->open(&bench->gpu, ordinal, err);
    if (!status)
        status = cuda->use(&bench->gpu, err);
    return status ? status : ge_lane_open(&bench->lane, &bench->gpu, err);
}

static int open_opencl_lane(struct ge_bench *bench, int ordinal, struct ge_error *err)
{
    ge_lane_close(&bench->opencl_lane);
    int status = ge_backend_opencl.open(&bench->opencl, ordinal, err);
    if (!status && !(status = ge_lane_open(&bench->opencl_lane, &bench->opencl, err)))
        printf("OpenCL: %s\n", bench->opencl.name);
    return status;
}

static int take_opencl_gpu(struct ge_bench *bench, struct ge_error *err)
{
    const bool may = ge_cl_may_have_gpu();
    if (may && !ge_backend_opencl.count(err))
        return GE_ERR_DEVICE;
    if (!may || !ge_cl_is_gpu(0) || ge_cl_is_barred(0, false))
        return ge_fail(err, GE_ERR_DEVICE, "no GPU that may be used; --opencl N takes any device");
    return open_opencl_lane(bench, 0, err);
}

int ge_bench_take_opencl_cpu(struct ge_bench_table *table, struct ge_error *err)
{
    if (table->shuns_opencl)
        return ge_fail(err, GE_ERR_DEVICE, "--opencl is off");
    const int count = ge_backend_opencl.count(err);
    for (int ordinal = 0; ordinal < count; ordinal++)
        if (ge_cl_is_cpu(ordinal))
            return open_opencl_lane(&table->bench, ordinal, err);
    return count ? ge_fail(err, GE_ERR_DEVICE, "OpenCL offers no CPU; PoCL is a driver for one")
                 : GE_ERR_DEVICE;
}

static int open_opencl(struct ge_bench_table *table, const struct ge_invocation *call,
                       struct ge_error *err)
{
    const char *given = ge_flag_given(call, "opencl");
    table->shuns_opencl = given && strcmp(given, "off") == 0;
    if (table->shuns_opencl)
        return 0;
    if (given) {
        int ordinal = 0, status = ge_flag_int(call, "opencl", 0, 63, &ordinal, err);
        return status ? status : open_opencl_lane(&table->bench, ordinal, err);
    }
    if (take_opencl_gpu(&table->bench, err))
        printf("OpenCL: none (%s)\n", err->text);
    return 0;
}

static int open_devices(struct ge_bench *bench, int ordinal, struct ge_error *err)
{
    int status = open_gpu(bench, GE_MAX(ordinal, 0), err);
    if (status && (ordinal >= 0 || (!bench->threads && !bench->opencl_lane.device)))
        return status;
    if (status)
        printf("GPU: none (%s)\n", err->text);
    else if ((status = ge_bench_ceilings(bench, err)))
        return status;
    else
        printf("GPU: %s; it copies %.0f GB/s, read plus written, and takes %.0f G exponentials/s\n",
               bench->gpu.name, bench->bandwidth * 1e-9, bench->exponentials * 1e-9);
    status = ge_backend_cpu.open(&bench->cpu, 0, err);
    if (!status && bench->threads)
        printf("%s, %d threads. A ~ marks what was timed on a piece and scaled up.\n",
               bench->cpu.name, bench->threads);
    return status;
}

static int open_csv(struct ge_bench_table *table, const char *columns, struct ge_error *err)
{
    table->csv = fopen(table->csv_name, "we");
    if (!table->csv)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot create it", table->csv_name);
    fprintf(table->csv,
            "%s,stage,settings,width,height,bands,gaps,copies,gpu_seconds,one_thread_seconds,"
            "all_threads_seconds,serial_seconds,sampled,gpu,cpu,threads,opencl_seconds,opencl,"
            "glsl_seconds,apart\n",
            columns);
    return 0;
}

int ge_bench_begin(struct ge_bench_table *table, const struct ge_invocation *call,
                   const char *const *groups, const char *columns, struct ge_error *err)
{
    *table = (struct ge_bench_table){.bench.threads = ge_cpu_count(),
                                     .only = ge_flag_given(call, "only"),
                                     .size = GE_MAX_SIDE,
                                     .csv_name = ge_flag_given(call, "csv")};
    int ordinal = -1, milliseconds = 40,
        status = ge_setup_load(&table->setup, &call->options, 0, err);
    table->bench.stages = table->setup.catalog.stages;
    if (!status)
        status = check_names(table, groups, err);
    if (!status)
        status = ge_flag_int(call, "gpu", 0, 63, &ordinal, err);
    if (!status)
        status = ge_flag_int(call, "threads", 0, 1024, &table->bench.threads, err);
    if (!status)
        status = ge_flag_int(call, "size", 16, GE_MAX_SIDE, &table->size, err);
    if (!status)
        status = ge_flag_int(call, "time", 1, 60000, &milliseconds, err);
    table->bench.budget = milliseconds * 1e-3;
    if (!status && table->csv_name)
        status = open_csv(table, columns, err);
    if (!status)
        status = open_opencl(table, call, err);
    return status ? status : open_devices(&table->bench, ordinal, err);
}

int ge_bench_end(struct ge_bench_table *table, int status, struct ge_error *err)
{
    ge_bench_close(&table->bench);
    ge_setup_close(&table->setup);
    if (!table->csv)
        return status;
    bool failed = ferror(table->csv);
    if ((fclose(table->csv) || failed) && !status)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot write it", table->csv_name);
    return status;
}

bool ge_bench_has(const struct ge_bench_table *table, const struct ge_workload *workload)
{
    const char *const names[] = {workload->stage, workload->then};
    for (int i = 0; i < GE_COUNT(names) && names[i]; i++) {
        if (!ge_stage_among(table->bench.stages, names[i])) {
            printf("%s is not in engine.kernel_dir; try -s engine.kernel_dir=kernels/examples\n",
                   names[i]);
            return false;
        }
    }
    return true;
}

bool ge_bench_limit(const struct ge_bench_table *table, struct ge_workload *workload)
{
    double before = ge_workload_samples(workload);
    workload->width = GE_MIN(workload->width, table->size);
    workload->height = GE_MIN(workload->height, table->size);
    workload->bands = GE_MIN(workload->bands, GE_MAX(table->size / 16, 3));
    return ge_workload_samples(workload) < before;
}

static const char *const gap_names[] = {"", "30% collar", "1% holes"};

static const char *name_of(char name[64], const struct ge_workload *workload)
{
    snprintf(name, 64, "%s%s%s", workload->stage, workload->then ? "+" : "",
             workload->then ? workload->then : "");
    return name;
}

void ge_bench_print_workload(const struct ge_workload *workload)
{
    char name[64], what[192] = "stage", scene[48] = "scene";
    if (workload) {
        snprintf(what, sizeof what, "%s %s%s%s", name_of(name, workload), workload->settings,
                 *workload->settings ? " " : "", gap_names[workload->gaps]);
        snprintf(scene, sizeof scene, workload->bands > 1 ? "%dx%dx%d" : "%dx%d", workload->width,
                 workload->height, workload->bands);
        if (workload->apart)
            snprintf(scene, sizeof scene, "%d of %dx%d", workload->bands, workload->width,
                     workload->height);
    }
    printf("%-41s %13s", what, scene);
}

void ge_bench_print_number(double value, bool sampled)
{
    char text[32] = "";
    /* Three significant digits, with an exponent only where that is shorter. */
    if (value > 0)
        snprintf(text, sizeof text, value >= 100 && value < 1e7 ? "%s%.0f" : "%s%#.3g",
                 sampled ? "~" : "", value);
    printf(" %10s", text);
}

static void write_seconds(FILE *csv, struct ge_bench_time timing)
{
    fputc(',', csv);
    if (timing.seconds > 0)
        fprintf(csv, "%.6g", timing.seconds);
}

void ge_bench_csv_row(const struct ge_bench_table *table, const struct ge_workload *workload,
                      const struct ge_bench_times *timings, const char *format, ...)
{
    fflush(stdout); /* rows are slow in coming */
    if (!table->csv)
        return;
    va_list args;
    va_start(args, format);
    vfprintf(table->csv, format, args);
    va_end(args);
    char name[64];
    fprintf(table->csv, ",%s,%s,%d,%d,%d,%s,%s", name_of(name, workload), workload->settings,
            workload->width, workload->height, workload->bands, gap_names[workload->gaps],
            workload->copies ? "yes" : "no");
    const struct ge_bench_time each[] = {timings->gpu, timings->one_thread, timings->all_threads,
                                         timings->serial};
    static const char *const names[] = {"gpu", "one_thread", "all_threads", "serial"};
    for (int i = 0; i < GE_COUNT(each); i++)
        write_seconds(table->csv, each[i]);
    fputc(',', table->csv);
    for (int i = 0, listed = 0; i < GE_COUNT(each); i++)
        if (each[i].sampled)
            fprintf(table->csv, "%s%s", listed++ ? " " : "", names[i]);
    fprintf(table->csv, ",\"%s\",%s,%d", table->bench.gpu.name, table->bench.cpu.name,
            table->bench.threads);
    write_seconds(table->csv, timings->opencl);
    fprintf(table->csv, ",\"%s\"", table->bench.opencl.name);
    write_seconds(table->csv, timings->glsl);
    fprintf(table->csv, ",%s\n", workload->apart ? "yes" : "no");
}
