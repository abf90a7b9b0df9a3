/* Which device is faster for a single job. The figures are from an H200 with 16 Xeon cores. */
#include <stdlib.h>
#include <unistd.h>

#include "base/system.h"
#include "kernels/decode/jpeg2000.h"
#include "scheduler/devices.h"
#include "scheduler/engine.h"
#include "scheduler/plan/stripes.h"

#define GPU_START 0.33  /* seconds, for the context and pinned memory */
#define GPU_SAMPLE 0.5  /* nanoseconds for each sample, as a lone job overlaps little */
#define GPU_THREADS 500 /* as many CPU threads as run the steps as fast */

/* Nanoseconds of one CPU thread for each sample. */
#define PACKING 5 /* unpacking and packing it, with its overviews */
#define DEFLATING 5
#define DECODING 9
#define DECODING_JPEG2000 300

/* As far as can be told without starting a driver. */
static bool would_be_opencl(void)
{
    return (!ge_backend_cuda() || access("/dev/nvidiactl", F_OK) != 0) && ge_auto_tries_opencl();
}

/* What a GPU takes off the host besides the steps. */
static double work_around_steps(const struct ge_settings *settings, const struct ge_source *source)
{
    if (would_be_opencl()) /* the codecs stay on the host */
        return PACKING;
    const struct ge_output_settings *output = &settings->output;
    const struct ge_coded_layer *layer;
    bool decodes =
        settings->engine.decode != GE_DECODER_HOST && ge_source_suits_device_decoding(source) &&
        ge_source_coded_layers(source, &layer) && layer->coding.compress != GE_UNCOMPRESSED;
    bool offloads = settings->engine.decode != GE_DECODER_HOST && ge_source_has_jpeg2000(source) &&
                    ge_jpeg2000_installed();
    return PACKING + (ge_device_can_encode(output) ? DEFLATING : 0) + (decodes ? DECODING : 0) +
           (offloads ? DECODING_JPEG2000 : 0);
}

bool ge_cpu_is_faster(const struct ge_recipe *recipe, const struct ge_source *source)
{
    if (!ge_recipe_is_built_in(recipe)) /* the CPU may have no compiler for a user's kernel */
        return false;
    const struct ge_scene *scene = ge_source_scene(source);
    struct ge_chain *chain = malloc(sizeof *chain);
    if (!chain)
        return true;
    struct ge_warnings ignored = {0};
    struct ge_error err; /* the job itself will meet it again */
    bool failed = ge_chain_make(chain, recipe, scene, GE_GIB, &ignored, &err);
    double steps = 0;
    for (int i = 0; i < chain->count; i++)
        steps += chain->step[i].work * chain->step[i].bands;
    ge_chain_free(chain);
    free(chain);

    int threads = ge_cpu_count(), set = recipe->settings.engine.threads;
    threads = set > 0 ? GE_MIN(set, threads) : threads;
    double host = steps + work_around_steps(&recipe->settings, source) * scene->bands;
    double pixels = (double)scene->width * scene->height;
    double gpu = steps / GPU_THREADS + GPU_SAMPLE * scene->bands;
    return failed || 1e-9 * pixels * (host / threads - gpu) < GPU_START;
}
