/* The rows that time one program on one scene. */
#include <stdlib.h>
#include <sys/wait.h>
#include <sysexits.h>

#include "base/system.h"
#include "bench/files/child.h"
#include "bench/files/rows.h"

#define TINY_SIDE 256

struct timed_run {
    enum ge_bench_input input;
    struct ge_path in, out;
    struct ge_child child;
    double output_bytes;
    struct ge_step_mean total; /* gpuenh's own time, which leaves out starting the devices */
};

/* `words` may point into `run`. */
static int time_program(const struct ge_file_bench *bench, int side, const char *const *words,
                        struct timed_run *run, struct ge_error *err)
{
    run->out = ge_workdir_path(&bench->dir, "out.tif");
    int status = ge_workdir_scene(&bench->dir, side, run->input, &run->in, err);
    if (!status)
        status = ge_child_run(&run->child, &bench->dir, words, err);
    run->output_bytes = ge_file_bytes(run->out.text);
    ge_workdir_remove(&bench->dir, "out.tif");
    return status;
}

static int time_gpuenh(const struct ge_file_bench *bench, int side, const char *pipeline,
                       const char *const options[3], struct timed_run *run, struct ge_error *err)
{
    struct ge_path log = ge_workdir_path(&bench->dir, "run.csv");
    struct ge_path key = ge_path_of("log.csv=%s", log.text);
    const char *words[] = {"gpuenh", "run",    run->in.text, run->out.text, "-p",       pipeline,
                           "-s",     key.text, options[0],   options[1],    options[2], NULL};
    struct ge_step_means steps;
    int status = time_program(bench, side, words, run, err);
    if (!status)
        status = ge_step_means_read(&steps, log.text, 0, err);
    if (!status)
        run->total = steps.at[steps.count - 1];
    ge_workdir_remove(&bench->dir, "run.csv");
    return status;
}

static double median_of_three(const double value[3])
{
    return fmax(fmin(value[0], value[1]), fmin(fmax(value[0], value[1]), value[2]));
}

int ge_row_copy(struct ge_file_bench *bench, struct ge_error *err)
{
    struct timed_run run = {0};
    const char *words[] = {"cp", "--reflink=never", run.in.text, run.out.text, NULL};
    double seconds[3];
    for (int i = 0; i < GE_COUNT(seconds); i++) {
        if (time_program(bench, bench->side, words, &run, err))
            return (int)err->status;
        seconds[i] = run.child.seconds;
    }
    ge_print_result("cp of the input", median_of_three(seconds), "s");
    printf("    %.1f MB, not synced\n", run.output_bytes / 1e6);
    return 0;
}

/* The devices take turns, so that a change in the machine's speed meets all three. */
static int compare_devices(const struct ge_file_bench *bench, int side, struct ge_error *err)
{
    enum { AUTO, CPU, CUDA, CHOICES };
    static const char *const choices[CHOICES] = {"auto", "cpu", "cuda"};
    double seconds[CHOICES][3];
    for (int i = 0; i < CHOICES * 3; i++) {
        int choice = i % CHOICES;
        struct timed_run run = {0};
        const char *words[] = {"gpuenh", "run",           run.in.text, run.out.text,
                               "-d",     choices[choice], NULL};
        int status = time_program(bench, side, words, &run, err);
        bool no_gpu = choice == CUDA && WEXITSTATUS(run.child.wait_status) == EX_UNAVAILABLE;
        if (status && !no_gpu)
            return status;
        seconds[choice][i / CHOICES] = status ? NAN : run.child.seconds;
    }
    double chosen = median_of_three(seconds[AUTO]), cpu = median_of_three(seconds[CPU]);
    double cuda = median_of_three(seconds[CUDA]);
    char work[64];
    snprintf(work, sizeof work, "One run under auto, %d x %d", side, side);
    ge_print_result(work, chosen / fmin(cpu, cuda), "x the faster device");
    printf(isnan(cuda) ? "    auto %.3g s, cpu %.3g s, and no GPU\n"
                       : "    auto %.3g s, cpu %.3g s, cuda %.3g s\n",
           chosen, cpu, cuda);
    return 0;
}

int ge_row_auto(struct ge_file_bench *bench, struct ge_error *err)
{
    int status = 0;
    for (int side = TINY_SIDE; !status && side < bench->side / 2; side *= 4)
        status = compare_devices(bench, side, err);
    if (!status)
        status = compare_devices(bench, GE_DIV_UP(bench->side, 2), err);
    return status ? status : compare_devices(bench, bench->side, err);
}

/* A peer that is missing or fails costs only its row. */
static int skip_peer(const char *work, const struct ge_error *err)
{
    if (err->status == GE_ERR_CANCELLED)
        return GE_ERR_CANCELLED;
    printf("%s: skipped: %s\n", work, err->text);
    return 0;
}

int ge_row_script(struct ge_file_bench *bench, struct ge_error *err)
{
    const char *work = "Against a tifffile + CuPy script";
    struct timed_run peer = {0};
    const char *words[] = {"python3", bench->script, peer.in.text, peer.out.text, NULL};
    if (time_program(bench, bench->side, words, &peer, err))
        return skip_peer(work, err);
    if (ge_need_wallis_queue(bench, err))
        return (int)err->status;
    char line[256];
    ge_last_line(peer.child.log.text, line, sizeof line);
    double seconds = strtod(line, NULL);
    ge_print_result(work, seconds / bench->wallis.seconds, "x faster");
    printf("    script: %s; %.3f Gpx/s, %.1f MB out, no overviews\n", line,
           1e-9 * bench->side * bench->side / seconds, peer.output_bytes / 1e6);
    return 0;
}

static void print_run(const char *name, const struct timed_run *run)
{
    printf("    %s: %.2f s, %.2f s of CPU, %.1f MB out\n", name, run->child.seconds,
           run->child.cpu_seconds, run->output_bytes / 1e6);
}

int ge_row_gdal(struct ge_file_bench *bench, struct ge_error *err)
{
    const char *work = "CPU wallis against gdal_translate";
    char threads[32];
    snprintf(threads, sizeof threads, "%d", ge_cpu_count());
    struct timed_run peer = {0}, ours = {0};
    /* clang-format off */
    const char *words[] = {"gdal_translate", "-q", "--config", "GDAL_NUM_THREADS", threads,
                           "-of", "COG", "-co", "COMPRESS=DEFLATE", "-co", "LEVEL=1",
                           "-co", "PREDICTOR=YES", "-co", "RESAMPLING=AVERAGE",
                           peer.in.text, peer.out.text, NULL};
    /* clang-format on */
    if (time_program(bench, bench->side, words, &peer, err))
        return skip_peer(work, err);
    const char *options[3] = {"--set=engine.devices=cpu", "--set=log.baseline=off"};
    if (time_gpuenh(bench, bench->side, "wallis", options, &ours, err))
        return (int)err->status;
    ge_print_result(work, peer.child.seconds / ours.child.seconds, "x faster");
    print_run("gpuenh run", &ours);
    print_run("gdal_translate, which enhances nothing", &peer);
    return 0;
}

int ge_row_jpeg(struct ge_file_bench *bench, struct ge_error *err)
{
    const char *work = "JPEG COG against gdal_translate";
    struct ge_path threads = ge_path_of("%d", ge_cpu_count());
    struct timed_run peer = {.input = GE_INPUT_PICTURE}, ours = peer;
    /* clang-format off */
    const char *theirs[] = {"gdal_translate", "-q", "--config", "GDAL_NUM_THREADS", threads.text,
                            "-of", "COG", "-co", "COMPRESS=JPEG", "-co", "QUALITY=85",
                            "-co", "RESAMPLING=AVERAGE", "-mask", "mask,1", "-a_nodata", "none",
                            peer.in.text, peer.out.text, NULL};
    const char *words[] = {"gpuenh", "run", ours.in.text, ours.out.text, "--pipeline=none",
                           "--devices=cpu", "--set=engine.threads=auto", "--set=output.quality=85",
                           "--set=output.compress=jpeg", "--set=log.baseline=off", NULL};
    /* clang-format on */
    if (time_program(bench, bench->side, theirs, &peer, err))
        return skip_peer(work, err);
    if (time_program(bench, bench->side, words, &ours, err))
        return (int)err->status;
    ge_print_result(work, peer.child.seconds / ours.child.seconds, "x faster");
    print_run("gpuenh run", &ours);
    print_run("gdal_translate", &peer);
    return 0;
}

/* Four bands at a quarter of the size, and as their pan the red one. */
static int make_pair(const struct ge_workdir *dir, int side, const char *bands, const char *pan,
                     struct ge_error *err)
{
    struct ge_path fine = ge_workdir_path(dir, "fine.tif"), size = ge_path_of("%d", side);
    /* clang-format off */
    const char *commands[][20] = {
        {"gpuenh", "generate", fine.text, "--size", size.text, "--bands=4", "--collar=0"},
        {"gdal_translate", "-q", "-co", "TILED=YES", "-co", "COMPRESS=DEFLATE", "-co", "PREDICTOR=2",
         "-co", "NUM_THREADS=ALL_CPUS", "-outsize", "25%", "25%", "-r", "average", fine.text, bands},
        {"gdal_translate", "-q", "-co", "TILED=YES", "-co", "COMPRESS=DEFLATE", "-co", "PREDICTOR=2",
         "-co", "NUM_THREADS=ALL_CPUS", "-b", "1", "-colorinterp", "gray", fine.text, pan}};
    /* clang-format on */
    struct ge_workdir plain = *dir;
    plain.call = NULL; /* generate takes no settings */
    struct ge_child child;
    int status = 0;
    for (int i = 0; i < GE_COUNT(commands) && !status; i++)
        status = ge_child_run(&child, &plain, commands[i], err);
    ge_workdir_remove(dir, "fine.tif");
    return status;
}

int ge_row_pansharpen(struct ge_file_bench *bench, struct ge_error *err)
{
    const char *work = "CPU pansharpen against gdal_pansharpen.py";
    const struct ge_workdir *dir = &bench->dir;
    struct ge_path threads = ge_path_of("%d", ge_cpu_count()),
                   out = ge_workdir_path(dir, "out.tif");
    struct ge_path bands = ge_workdir_path(dir, "ms.tif"), pan = ge_workdir_path(dir, "pan.tif");
    struct ge_path coders = ge_path_of("NUM_THREADS=%s", threads.text);
    /* clang-format off */
    const char *words[][20] = {
        {"gdal_pansharpen.py", "-q", "-threads", threads.text, "-of", "COG", "-co", coders.text,
         "-co", "COMPRESS=DEFLATE", "-co", "LEVEL=1", "-co", "PREDICTOR=YES",
         "-co", "RESAMPLING=AVERAGE", pan.text, bands.text, out.text},
        {"gpuenh", "run", dir->path.text, out.text, "--pipeline=pansharpen", "--devices=cpu",
         "--set=input.files=ms.tif,pan.tif", "--set=engine.threads=auto", "--set=log.baseline=off"}};
    /* clang-format on */
    struct timed_run runs[2] = {0};
    if (make_pair(dir, 4 * GE_DIV_UP(bench->side, 5), bands.text, pan.text, err))
        return skip_peer(work, err);
    for (int i = 0; i < 2; i++) {
        int status = ge_child_run(&runs[i].child, dir, words[i], err);
        runs[i].output_bytes = ge_file_bytes(out.text);
        ge_workdir_remove(dir, "out.tif");
        if (status)
            return i ? status : skip_peer(work, err);
    }
    ge_print_result(work, runs[0].child.seconds / runs[1].child.seconds, "x faster");
    print_run("gpuenh run", &runs[1]);
    print_run("gdal_pansharpen.py", &runs[0]);
    return 0;
}

int ge_row_large(struct ge_file_bench *bench, struct ge_error *err)
{
    const char *options[3] = {"--set=engine.memory=1G", "--set=engine.device_memory=2G",
                              "--set=log.baseline=off"};
    const int sides[] = {TINY_SIDE, bench->large_side / 2, bench->large_side};
    double rate[3], resident[3];
    for (int i = 0; i < GE_COUNT(sides); i++) {
        struct timed_run run = {.input = GE_INPUT_GENERATED}; /* a second copy might not fit */
        if (time_gpuenh(bench, sides[i], "retinex", options, &run, err))
            return (int)err->status;
        remove(run.in.text);
        rate[i] = 1e-9 * sides[i] * sides[i] / run.total.seconds;
        resident[i] = run.child.resident / GE_MIB;
    }
    ge_print_result("Streaming retinex, time for a pixel", rate[1] / rate[2], "x");
    ge_print_result("Streaming retinex, memory over idle", resident[2] - resident[0], "MiB");
    for (int i = 0; i < GE_COUNT(sides); i++)
        printf("    %d x %d: %.3f Gpx/s, %.0f MiB resident\n", sides[i], sides[i], rate[i],
               resident[i]);
    return 0;
}

static int compare_baselines(const struct ge_file_bench *bench, int side, const char *pipeline,
                             struct ge_error *err)
{
    struct timed_run sampled = {0}, full = {0};
    if (time_gpuenh(bench, side, pipeline, (const char *[3]){"--set=log.baseline=sampled"},
                    &sampled, err) ||
        time_gpuenh(bench, side, pipeline, (const char *[3]){"--set=log.baseline=full"}, &full,
                    err))
        return (int)err->status;
    ge_print_result("Sampled baseline against the full one",
                    100 * fabs(sampled.total.baseline / full.total.baseline - 1), "% off");
    printf("    %s on %d x %d: sampled %.3g s, full %.3g s\n", pipeline, side, side,
           sampled.total.baseline, full.total.baseline);
    return 0;
}

int ge_row_baseline(struct ge_file_bench *bench, struct ge_error *err)
{
    struct ge_timed_queue off = {"wallis", "--set=log.baseline=off", .side = bench->side,
                                 .scenes = bench->scenes};
    if (ge_need_wallis_queue(bench, err) || ge_time_queue(&off, &bench->dir, err))
        return (int)err->status;
    ge_print_result("Sampled baseline, added to a queue",
                    100 * (bench->wallis.seconds / off.seconds - 1), "%");
    int status = compare_baselines(bench, GE_DIV_UP(bench->side, 2), "wallis", err);
    return status ? status
                  : compare_baselines(bench, GE_DIV_UP(bench->side, 8), GE_FOUR_STAGES, err);
}
