/* How well one job fills eight simulated devices of unequal speed. Efficiency is the time that
 * the tiles would take if no device ever waited, over the job's whole time. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/rig.h"
#include "tests/support/simulator.h"

#define REQUIRED 0.9

static const double tile_seconds[SIMULATOR_DEVICES] = {0.004, 0.005, 0.006, 0.008,
                                                       0.010, 0.012, 0.016, 0.032};

static double report(const struct ge_result *result)
{
    double rate = 0, tiles = 0, wall = result->timing[result->timings - 1].seconds;
    printf("device  ms a tile  tiles  busy\n");
    for (int i = 0; i < SIMULATOR_DEVICES; i++) {
        double own = (double)result->tiles_per_worker[i];
        printf("%6d %10.0f %6.0f %4.0f%%\n", i, 1e3 * tile_seconds[i], own,
               100 * own * tile_seconds[i] / wall);
        rate += 1 / tile_seconds[i];
        tiles += own;
    }
    printf("%.0f tiles in %.3f s, ideally %.3f s: %.1f%% efficient\n", tiles, wall, tiles / rate,
           100 * tiles / rate / wall);
    return tiles / rate / wall;
}

int main(void)
{
    struct rig_scene scene = {12288, 12288, 1, RIG_TILES, ""};
    struct rig_job job;
    if (!rig_scene_write(&scene))
        return 1;
    bool opened = rig_job_open(&job, &scene,
                               "job.pipeline=wallis;input.range=2000 5400;"
                               "output.format=gtiff;engine.tile=256;engine.threads=auto");
    rig_scene_remove(&scene);
    if (!opened)
        return 1;
    close(job.fd);
    job.fd = memfd_create("scaling", 0); /* the disk is not on trial */

    const struct ge_backend *gpus = simulator_start(SIMULATOR_DEVICES);
    for (int i = 0; i < SIMULATOR_DEVICES; i++)
        simulator.device[i].seconds = tile_seconds[i];
    int status = rig_job_run_on(&job, gpus);
    if (status)
        fprintf(stderr, "%s\n", job.err.text);
    bool met = !status && report(&job.result) >= REQUIRED;
    rig_job_close(&job);
    return !met;
}
