/* The rows that time a queue through the daemon. */
#include "base/system.h"
#include "bench/files/floor.h"
#include "bench/files/rows.h"

#define SMALL_SIDE 1024
#define ON_HOST "--set=engine.decode=host"

static void print_queue(const struct ge_timed_queue *queue)
{
    const double *cpu = queue->cpu_seconds;
    double all = cpu[GE_READERS] + cpu[GE_FINISHERS] + cpu[GE_GPU_WORKERS] + cpu[GE_OTHERS];
    printf("    %d scenes of %d x %d: %.4g s each, %.3f Gpx/s, %.1f cores busy, %.1f MB out\n",
           queue->scenes, queue->side, queue->side, queue->seconds,
           1e-9 * queue->side * queue->side / queue->seconds, all / queue->seconds,
           queue->output_bytes / 1e6);
    printf("    CPU seconds a scene: %.3g", all);
    if (cpu[GE_READERS] > 0)
        printf(" (reading %.3g, writing %.3g, driving GPUs %.3g, the rest %.3g)", cpu[GE_READERS],
               cpu[GE_FINISHERS], cpu[GE_GPU_WORKERS], cpu[GE_OTHERS]);
    printf("\n    seconds in the log:");
    for (int i = 0; i < queue->steps.count; i++)
        printf("%s %s %.3g", i ? "," : "", queue->steps.at[i].name, queue->steps.at[i].seconds);
    printf("\n");
}

int ge_need_wallis_queue(struct ge_file_bench *bench, struct ge_error *err)
{
    if (bench->wallis.scenes)
        return 0;
    bench->wallis = (struct ge_timed_queue){"wallis", .side = bench->side, .scenes = bench->scenes};
    return ge_time_queue(&bench->wallis, &bench->dir, err);
}

int ge_row_wallis(struct ge_file_bench *bench, struct ge_error *err)
{
    if (ge_need_wallis_queue(bench, err))
        return (int)err->status;
    ge_print_result("Queue, wallis", bench->wallis.seconds, "s a scene");
    print_queue(&bench->wallis);
    return 0;
}

/* Times a queue that differs from that of the row `wallis`, and compares them if that row ran. */
static int time_variant(const struct ge_file_bench *bench, struct ge_timed_queue queue,
                        struct ge_error *err)
{
    queue.side = bench->side;
    queue.scenes = bench->scenes;
    queue.cores = GE_MIN(queue.cores, ge_cpu_count());
    if (ge_time_queue(&queue, &bench->dir, err))
        return (int)err->status;
    char cores[32] = "", work[128];
    if (queue.cores)
        snprintf(cores, sizeof cores, ", %d %s", queue.cores, queue.cores > 1 ? "cores" : "core");
    snprintf(work, sizeof work, "Queue, %s%s%s%s", queue.pipeline,
             queue.input == GE_INPUT_LZW ? ", LZW" : "", cores,
             queue.setting ? ", decoded on the host" : "");
    ge_print_result(work, queue.seconds, "s a scene");
    if (bench->wallis.scenes)
        printf("    %.2f times the wallis queue's time\n", queue.seconds / bench->wallis.seconds);
    print_queue(&queue);
    return 0;
}

int ge_row_cores(struct ge_file_bench *bench, struct ge_error *err)
{
    return time_variant(bench, (struct ge_timed_queue){"wallis", .cores = bench->few_cores}, err);
}

int ge_row_lzw(struct ge_file_bench *bench, struct ge_error *err)
{
    return time_variant(bench, (struct ge_timed_queue){"wallis", .input = GE_INPUT_LZW}, err);
}

int ge_row_chain(struct ge_file_bench *bench, struct ge_error *err)
{
    return time_variant(bench, (struct ge_timed_queue){.pipeline = GE_FOUR_STAGES}, err);
}

int ge_row_host(struct ge_file_bench *bench, struct ge_error *err)
{
    struct ge_path scene;
    double seconds;
    if (time_variant(bench, (struct ge_timed_queue){"wallis", .setting = ON_HOST}, err) ||
        ge_workdir_scene(&bench->dir, bench->side, GE_INPUT_DEFLATE, &scene, err) ||
        ge_floor_decode(scene.text, &seconds, err))
        return (int)err->status;
    printf("    decoding alone takes %.3g s on %d cores\n", seconds, ge_cpu_count());
    return 0;
}

int ge_row_host_cores(struct ge_file_bench *bench, struct ge_error *err)
{
    return time_variant(bench,
                        (struct ge_timed_queue){"wallis", ON_HOST, .cores = bench->few_cores}, err);
}

int ge_row_host_lzw(struct ge_file_bench *bench, struct ge_error *err)
{
    return time_variant(bench, (struct ge_timed_queue){"wallis", ON_HOST, .input = GE_INPUT_LZW},
                        err);
}

/* A few writers suit a disk, and many suit tmpfs. The faster way counts. */
int ge_row_write(struct ge_file_bench *bench, struct ge_error *err)
{
    if (ge_need_wallis_queue(bench, err))
        return (int)err->status;
    const int at_once[] = {GE_MIN(bench->scenes, 4), GE_MIN(bench->scenes, ge_cpu_count())};
    const double bytes = bench->wallis.output_bytes;
    double seconds[2];
    for (int i = 0; i < GE_COUNT(at_once); i++)
        if (ge_floor_write(&bench->dir, bench->scenes, (size_t)bytes, at_once[i], &seconds[i], err))
            return (int)err->status;
    double best = fmin(seconds[0], seconds[1]);
    ge_print_result("Plain synced writes of as many files", best, "s a file");
    printf("    the wallis queue takes %.2f times as long\n", bench->wallis.seconds / best);
    printf("    %.2f GB/s with %d at once, and %.2f with %d\n", 1e-9 * bytes / seconds[0],
           at_once[0], 1e-9 * bytes / seconds[1], at_once[1]);
    return 0;
}

int ge_row_small(struct ge_file_bench *bench, struct ge_error *err)
{
    struct ge_timed_queue queue = {"wallis", .side = SMALL_SIDE, .scenes = bench->small_scenes};
    if (ge_time_queue(&queue, &bench->dir, err))
        return (int)err->status;
    ge_print_result("Small scenes, with quicklooks and reports", 1 / queue.seconds, "a second");
    print_queue(&queue);
    return 0;
}
