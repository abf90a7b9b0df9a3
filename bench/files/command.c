/* gpuenh bench files: whole scenes from file to file, against the floor and against peers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "bench/files/bench.h"
#include "tools/terminal.h"

#define SMALL_SIDE 1024
#define TINY_SIDE 256
#define CHAIN "nlm,retinex,highboost,wallis"

struct bench {
    const struct ge_invocation *call;
    int side, scenes, small_scenes, large_side;

    /* What has been measured on this site so far. */
    struct ge_site site;
    double decode_seconds, write_rate;
    const char *write_method;
    struct ge_queue wallis;
};

enum sense { AT_MOST, AT_LEAST };

static void report(const char *work, double value, const char *unit, enum sense sense,
                   double required, double goal)
{
    double sign = sense == AT_LEAST ? 1 : -1;
    const char *verdict = sign * value >= sign * goal       ? "goal met"
                          : sign * value >= sign * required ? "met"
                                                            : "MISSED";
    printf("%-42s %7.*f %-9s %8g %6g  %s\n", work, value < 100 ? 2 : 0, value, unit, required, goal,
           verdict);
}

static double gigapixels(int side)
{
    return 1e-9 * side * side;
}

static void print_queue(const struct ge_queue *queue)
{
    const double *cpu = queue->cpu_seconds;
    double all = cpu[GE_READERS] + cpu[GE_FINISHERS] + cpu[GE_GPU_WORKERS] + cpu[GE_OTHERS];
    printf("    %d scenes of %d x %d: %.4g s each, %.3f Gpx/s, %.1f cores busy, %.1f MB out\n",
           queue->scenes, queue->side, queue->side, queue->seconds,
           gigapixels(queue->side) / queue->seconds, all / queue->seconds, queue->bytes / 1e6);
    if (cpu[GE_READERS] > 0)
        printf("    CPU seconds: reading %.3g, writing %.3g, driving GPUs %.3g, the rest %.3g\n",
               cpu[GE_READERS], cpu[GE_FINISHERS], cpu[GE_GPU_WORKERS], cpu[GE_OTHERS]);
    printf("    seconds in the log:");
    for (int i = 0; i < queue->steps.count; i++)
        printf("%s %s %.3g", i ? "," : "", queue->steps.at[i].name, queue->steps.at[i].seconds);
    printf("\n");
}

static int row_encoder(struct bench *bench, struct ge_error *err)
{
    (void)bench;
    const struct ge_backend *cuda = ge_backend_cuda();
    struct ge_encoder_rate rate;
    if (!cuda || cuda->count(err) <= 0) {
        printf("Deflate on the GPU: skipped: %s\n", cuda ? err->text : "built without CUDA");
    } else {
        if (ge_time_encoder(cuda, 0, &rate, err))
            return (int)err->status;
        report("Deflate on the GPU", 1e-9 * (double)rate.raw / rate.seconds, "GB/s", AT_LEAST, 20,
               20);
        printf("    %s: %.0f us from a tile of floats to its blocks on the host, %.1f%% of raw\n",
               rate.device, 1e6 * rate.seconds, 100.0 * (double)rate.encoded / (double)rate.raw);
    }
    if (ge_time_encoder(&ge_backend_cpu, 0, &rate, err))
        return (int)err->status;
    printf("    %s, one thread: %.2f GB/s, %.1f%% of raw\n", rate.device,
           1e-9 * (double)rate.raw / rate.seconds, 100.0 * (double)rate.encoded / (double)rate.raw);
    return 0;
}

static int run_queue(const struct bench *bench, const char *pipeline, const char *baseline,
                     struct ge_queue *queue, struct ge_error *err)
{
    *queue = (struct ge_queue){pipeline, baseline, bench->side, .scenes = bench->scenes};
    return ge_queue_run(queue, &bench->site, bench->call, err);
}

/* Several rows compare with this one. */
static int need_wallis(struct bench *bench, struct ge_error *err)
{
    return bench->wallis.scenes ? 0 : run_queue(bench, "wallis", "sampled", &bench->wallis, err);
}

static int need_floors(struct bench *bench, double bytes, struct ge_error *err)
{
    char scene[PATH_MAX];
    double seconds;
    if (bench->write_method)
        return 0;
    if (ge_site_scene(scene, &bench->site, bench->side, err) ||
        ge_floor_decode(scene, &bench->decode_seconds, err) ||
        ge_floor_write(&bench->site, (size_t)bytes, &seconds, &bench->write_method, err))
        return (int)err->status;
    bench->write_rate = bytes / seconds;
    return 0;
}

static int against_floor(struct bench *bench, const struct ge_queue *queue, double required,
                         double goal, struct ge_error *err)
{
    if (need_floors(bench, queue->level_1_bytes, err))
        return (int)err->status;
    double writing = queue->level_1_bytes / bench->write_rate;
    char work[128];
    snprintf(work, sizeof work, "Queue, %s", queue->pipeline);
    report(work, queue->seconds / fmax(bench->decode_seconds, writing), "x floor", AT_MOST,
           required, goal);
    print_queue(queue);
    printf("    floor: decoding %.3f s on %d cores; writing %.1f MB %.3f s (%.2f GB/s, %s)\n",
           bench->decode_seconds, ge_cpu_count(), queue->level_1_bytes / 1e6, writing,
           bench->write_rate / 1e9, bench->write_method);
    return 0;
}

static int row_wallis(struct bench *bench, struct ge_error *err)
{
    int status = need_wallis(bench, err);
    return status ? status : against_floor(bench, &bench->wallis, 1.5, 1.1, err);
}

static int row_chain(struct bench *bench, struct ge_error *err)
{
    struct ge_queue queue;
    int status = run_queue(bench, CHAIN, "sampled", &queue, err);
    return status ? status : against_floor(bench, &queue, 2, 1.2, err);
}

static int row_small(struct bench *bench, struct ge_error *err)
{
    struct ge_queue queue = {"wallis", "sampled", SMALL_SIDE, .scenes = bench->small_scenes};
    if (ge_queue_run(&queue, &bench->site, bench->call, err))
        return (int)err->status;
    report("Small scenes, with quicklooks and reports", 1 / queue.seconds, "a second", AT_LEAST,
           100, 300);
    print_queue(&queue);
    return 0;
}

/* One program on one scene. */
struct single {
    char in[PATH_MAX], out[PATH_MAX];
    struct ge_child child;
    double bytes;
    struct ge_step_mean total; /* of `gpuenh run`, which leaves out starting the devices */
};

/* `words` may point into `single`. */
static int run_single(const struct bench *bench, int side, const char *const *words,
                      struct single *single, struct ge_error *err)
{
    ge_site_path(single->out, &bench->site, "out.tif");
    int status = ge_site_scene(single->in, &bench->site, side, err);
    if (!status)
        status = ge_child_run(&single->child, &bench->site, bench->call, words, err);
    single->bytes = ge_file_bytes(single->out);
    ge_site_remove(&bench->site, "out.tif");
    return status;
}

static int run_gpuenh(const struct bench *bench, int side, const char *pipeline,
                      const char *const options[3], struct single *single, struct ge_error *err)
{
    char log[PATH_MAX], key[PATH_MAX + 16];
    snprintf(key, sizeof key, "log.csv=%s", ge_site_path(log, &bench->site, "run.csv"));
    const char *words[] = {"gpuenh", "run", single->in, single->out, "-p",       pipeline,
                           "-s",     key,   options[0], options[1],  options[2], NULL};
    struct ge_steps steps;
    int status = run_single(bench, side, words, single, err);
    if (!status)
        status = ge_steps_read(&steps, log, 0, err);
    if (!status)
        single->total = steps.at[steps.count - 1];
    ge_site_remove(&bench->site, "run.csv");
    return status;
}

/* A peer that is missing or fails costs only its row. */
static int skip_peer(const char *work, const struct ge_error *err)
{
    if (err->status == GE_ERR_CANCELLED)
        return GE_ERR_CANCELLED;
    printf("%s: skipped: %s\n", work, err->text);
    return 0;
}

static int row_script(struct bench *bench, struct ge_error *err)
{
    const char *work = "Against a tifffile + CuPy script";
    const char *script = ge_flag_given(bench->call, "script");
    struct single peer;
    const char *words[] = {"python3", script ? script : "bench/wallis_script.py", peer.in, peer.out,
                           NULL};
    if (run_single(bench, bench->side, words, &peer, err))
        return skip_peer(work, err);
    if (need_wallis(bench, err))
        return (int)err->status;
    char line[256];
    ge_last_line(peer.child.log, line, sizeof line);
    double seconds = strtod(line, NULL);
    report(work, seconds / bench->wallis.seconds, "x faster", AT_LEAST, 8, 20);
    printf("    script: %s; %.3f Gpx/s, %.1f MB out, no overviews\n", line,
           gigapixels(bench->side) / seconds, peer.bytes / 1e6);
    return 0;
}

static void print_single(const char *name, const struct single *single)
{
    printf("    %s: %.2f s, %.2f s of CPU, %.1f MB out\n", name, single->child.seconds,
           single->child.cpu_seconds, single->bytes / 1e6);
}

static int row_gdal(struct bench *bench, struct ge_error *err)
{
    const char *work = "CPU wallis against gdal_translate";
    char threads[32];
    snprintf(threads, sizeof threads, "%d", ge_cpu_count());
    struct single peer, ours;
    /* clang-format off */
    const char *words[] = {"gdal_translate", "-q", "--config", "GDAL_NUM_THREADS", threads,
                           "-of", "COG", "-co", "COMPRESS=DEFLATE", "-co", "LEVEL=1",
                           "-co", "PREDICTOR=YES", "-co", "RESAMPLING=AVERAGE",
                           peer.in, peer.out, NULL};
    /* clang-format on */
    if (run_single(bench, bench->side, words, &peer, err))
        return skip_peer(work, err);
    const char *options[3] = {"--set=engine.devices=cpu", "--set=log.baseline=off"};
    if (run_gpuenh(bench, bench->side, "wallis", options, &ours, err))
        return (int)err->status;
    report(work, peer.child.seconds / ours.child.seconds, "x faster", AT_LEAST, 1, 2);
    print_single("gpuenh run", &ours);
    print_single("gdal_translate, which enhances nothing", &peer);
    return 0;
}

static int row_large(struct bench *bench, struct ge_error *err)
{
    const char *options[3] = {"--set=engine.memory=1G", "--set=engine.device_memory=2G",
                              "--set=log.baseline=off"};
    const int sides[] = {TINY_SIDE, bench->large_side / 2, bench->large_side};
    double rate[3], resident[3];
    for (int i = 0; i < GE_COUNT(sides); i++) {
        struct single single;
        if (run_gpuenh(bench, sides[i], "retinex", options, &single, err))
            return (int)err->status;
        remove(single.in);
        rate[i] = gigapixels(sides[i]) / single.total.seconds;
        resident[i] = single.child.resident / GE_MIB;
    }
    report("Streaming retinex, time for a pixel", rate[1] / rate[2], "x", AT_MOST, 1.3, 1.3);
    report("Streaming retinex, memory over idle", resident[2] - resident[0], "MiB", AT_MOST, 1024,
           1024);
    for (int i = 0; i < GE_COUNT(sides); i++)
        printf("    %d x %d: %.3f Gpx/s, %.0f MiB resident\n", sides[i], sides[i], rate[i],
               resident[i]);
    return 0;
}

static int compare_baselines(const struct bench *bench, int side, const char *pipeline,
                             struct ge_error *err)
{
    struct single sampled, full;
    if (run_gpuenh(bench, side, pipeline, (const char *[3]){"--set=log.baseline=sampled"}, &sampled,
                   err) ||
        run_gpuenh(bench, side, pipeline, (const char *[3]){"--set=log.baseline=full"}, &full, err))
        return (int)err->status;
    report("Sampled baseline against the full one",
           100 * fabs(sampled.total.baseline / full.total.baseline - 1), "% off", AT_MOST, 25, 25);
    printf("    %s on %d x %d: sampled %.3g s, full %.3g s\n", pipeline, side, side,
           sampled.total.baseline, full.total.baseline);
    return 0;
}

static int row_baseline(struct bench *bench, struct ge_error *err)
{
    struct ge_queue off;
    if (need_wallis(bench, err) || run_queue(bench, "wallis", "off", &off, err))
        return (int)err->status;
    report("Sampled baseline, added to a queue", 100 * (bench->wallis.seconds / off.seconds - 1),
           "%", AT_MOST, 3, 3);
    int status = compare_baselines(bench, GE_DIV_UP(bench->side, 2), "wallis", err);
    return status ? status : compare_baselines(bench, GE_DIV_UP(bench->side, 8), CHAIN, err);
}

static const struct row {
    const char *name;
    int (*run)(struct bench *bench, struct ge_error *err);
    bool everywhere; /* else only in the first folder */
} rows[] = {
    {"encoder", row_encoder, false},   {"wallis", row_wallis, true}, {"chain", row_chain, true},
    {"script", row_script, false},     {"small", row_small, false},  {"gdal", row_gdal, false},
    {"baseline", row_baseline, false}, {"large", row_large, false},
};

/* A bit for each row that --rows names. */
static int choose_rows(const char *list, unsigned *chosen, struct ge_error *err)
{
    *chosen = list ? 0 : ~0U;
    for (const char *name = list; name; name = strchr(name, ',') ? strchr(name, ',') + 1 : NULL) {
        size_t length = strcspn(name, ",");
        int i = 0;
        while (i < GE_COUNT(rows) &&
               (strlen(rows[i].name) != length || strncmp(rows[i].name, name, length) != 0))
            i++;
        if (i == GE_COUNT(rows))
            return ge_fail(err, GE_ERR_USAGE,
                           "--rows has no '%.*s'; `gpuenh bench files --help` lists them",
                           (int)length, name);
        *chosen |= 1U << i;
    }
    return 0;
}

static int run_in(struct bench bench, const char *folder, bool first, unsigned chosen,
                  struct ge_error *err)
{
    int status = ge_site_open(&bench.site, folder, err);
    if (status)
        return status;
    char title[64];
    snprintf(title, sizeof title, "On %s (%s)", bench.site.medium, folder);
    printf("%s%-42s %-17s %8s %6s\n", first ? "" : "\n", title, "measured", "required", "goal");
    for (int i = 0; !status && i < GE_COUNT(rows); i++) {
        if (chosen >> i & 1 && (first || rows[i].everywhere))
            status = rows[i].run(&bench, err);
        fflush(stdout);
    }
    ge_site_close(&bench.site);
    return status;
}

static int bench_files(const struct ge_invocation *call, struct ge_error *err)
{
    static const char *const usual[] = {"/dev/shm", "/var/tmp"};
    struct bench bench = {call, 20000, .scenes = 12, .small_scenes = 1000, .large_side = 64000};
    unsigned chosen;
    if (ge_flag_int(call, "size", 1, GE_MAX_SIDE, &bench.side, err) ||
        ge_flag_int(call, "scenes", 1, 1000, &bench.scenes, err) ||
        ge_flag_int(call, "small", 1, 50000, &bench.small_scenes, err) ||
        ge_flag_int(call, "large", 2, GE_MAX_SIDE, &bench.large_side, err) ||
        choose_rows(ge_flag_given(call, "rows"), &chosen, err))
        return (int)err->status;
    int given = call->options.operands, status = 0;
    for (int i = 0; !status && i < (given ? given : GE_COUNT(usual)); i++)
        status = run_in(bench, given ? call->options.operand[i] : usual[i], i == 0, chosen, err);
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
        "to a synced COG. The floor is the slower of decoding the input on every core\n"
        "and writing what libdeflate's level 1 would make of the output.\n\n"
        "Rows, of which only wallis and chain run beyond the first DIR:\n"
        "  encoder   quantising, overviews and Deflate for one tile\n"
        "  wallis    a queue, against the floor\n"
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
