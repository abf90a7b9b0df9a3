/* The rows that time a queue through the daemon. */
#include "base/system.h"
#include "bench/files/floor.h"
#include "bench/files/rows.h"

#define SMALL_SIDE 1024

static void print_queue(const struct ge_timed_queue *queue)
{
    const double *cpu = queue->cpu_seconds;
    double all = cpu[GE_READERS] + cpu[GE_FINISHERS] + cpu[GE_GPU_WORKERS] + cpu[GE_OTHERS];
    printf("    %d scenes of %d x %d: %.4g s each, %.3f Gpx/s, %.1f cores busy, %.1f MB out\n",
           queue->scenes, queue->side, queue->side, queue->seconds,
           1e-9 * queue->side * queue->side / queue->seconds, all / queue->seconds,
           queue->output_bytes / 1e6);
    if (cpu[GE_READERS] > 0)
        printf("    CPU seconds: reading %.3g, writing %.3g, driving GPUs %.3g, the rest %.3g\n",
               cpu[GE_READERS], cpu[GE_FINISHERS], cpu[GE_GPU_WORKERS], cpu[GE_OTHERS]);
    printf("    seconds in the log:");
    for (int i = 0; i < queue->steps.count; i++)
        printf("%s %s %.3g", i ? "," : "", queue->steps.at[i].name, queue->steps.at[i].seconds);
    printf("\n");
}

static int run_queue(const struct ge_file_bench *bench, const char *pipeline, const char *baseline,
                     struct ge_timed_queue *queue, struct ge_error *err)
{
    *queue = (struct ge_timed_queue){pipeline, baseline, bench->side, .scenes = bench->scenes};
    return ge_time_queue(queue, &bench->dir, err);
}

/* Several rows compare with this one. */
int ge_need_wallis_queue(struct ge_file_bench *bench, struct ge_error *err)
{
    return bench->wallis.scenes ? 0 : run_queue(bench, "wallis", "sampled", &bench->wallis, err);
}

static int need_floors(struct ge_file_bench *bench, double bytes, struct ge_error *err)
{
    struct ge_path scene;
    double seconds;
    if (bench->write_method)
        return 0;
    if (ge_workdir_scene(&bench->dir, bench->side, &scene, err) ||
        ge_floor_decode(scene.text, &bench->decode_seconds, err) ||
        ge_floor_write(&bench->dir, (size_t)bytes, &seconds, &bench->write_method, err))
        return (int)err->status;
    bench->write_rate = bytes / seconds;
    return 0;
}

static int against_floor(struct ge_file_bench *bench, const struct ge_timed_queue *queue,
                         struct ge_error *err)
{
    if (need_floors(bench, queue->output_bytes, err))
        return (int)err->status;
    double writing = queue->output_bytes / bench->write_rate;
    char work[128];
    snprintf(work, sizeof work, "Queue, %s", queue->pipeline);
    ge_print_result(work, queue->seconds, "s a scene");
    print_queue(queue);
    printf("    alone, decoding takes %.3f s on %d cores, and writing %.3f s (%.2f GB/s, %s)\n",
           bench->decode_seconds, ge_cpu_count(), writing, bench->write_rate / 1e9,
           bench->write_method);
    return 0;
}

int ge_row_wallis(struct ge_file_bench *bench, struct ge_error *err)
{
    int status = ge_need_wallis_queue(bench, err);
    return status ? status : against_floor(bench, &bench->wallis, err);
}

int ge_row_chain(struct ge_file_bench *bench, struct ge_error *err)
{
    struct ge_timed_queue queue;
    int status = run_queue(bench, GE_FOUR_STAGES, "sampled", &queue, err);
    return status ? status : against_floor(bench, &queue, err);
}

int ge_row_small(struct ge_file_bench *bench, struct ge_error *err)
{
    struct ge_timed_queue queue = {"wallis", "sampled", SMALL_SIDE, .scenes = bench->small_scenes};
    if (ge_time_queue(&queue, &bench->dir, err))
        return (int)err->status;
    ge_print_result("Small scenes, with quicklooks and reports", 1 / queue.seconds, "a second");
    print_queue(&queue);
    return 0;
}
