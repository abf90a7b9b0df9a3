#include "config/sections.h"

#include <math.h>

#include "config/presets.h"
#include "config/settings.h"
#include "config/syntax.h"

#define KEY(section, key, kind, value)                                                             \
    .name = #key, .type = GE_PARAM_##kind, .def = (value),                                         \
    .offset = offsetof(struct ge_##section##_settings, key)

enum { YEAR = 365 * 24 * 3600 };

static const struct ge_param job_params[] = {
    {KEY(job, preset, CHOICE, "none"), .words = ge_preset_names,
     .help = "a ready-made job to start from; see gpuenh presets"},
    {KEY(job, pipeline, CUSTOM, "wallis"), .syntax = &ge_syntax_pipeline, .words = GE_WORDS("none"),
     .help = "the stages to run; none only converts"},
    {KEY(job, priority, INT, "0"), .help = "in the spool, higher overtakes running jobs"},
    {0},
};

static const struct ge_param input_params[] = {
    {KEY(input, files, CUSTOM, ""), .syntax = &ge_syntax_files,
     .help = "files of a folder or an archive to stack as bands"},
    {KEY(input, dataset, TEXT, "first"), .words = GE_WORDS("first"),
     .help = "a TIFF's page by number, or an array of an HDF5 or netCDF file by name"},
    {KEY(input, bands, CUSTOM, "all"), .syntax = &ge_syntax_bands, .words = GE_WORDS("all", "rgb"),
     .help = "which bands to keep, in this order; rgb finds red, green and blue"},
    {KEY(input, nodata, CUSTOM, "auto"), .syntax = &ge_syntax_nodata,
     .words = GE_WORDS("auto", "none"),
     .help = "the value of missing samples; auto is the file's, and finds undeclared fill"},
    {KEY(input, alpha, CHOICE, "auto"), .words = GE_WORDS("auto", "none"),
     .help = "none treats an alpha band as data"},
    {KEY(input, resample, CHOICE, "cubic"), .words = GE_WORDS("cubic", "bilinear", "nearest"),
     .help = "how coarser bands are brought to the finest grid"},
    {KEY(input, window, CUSTOM, "all"), .syntax = &ge_syntax_window, .words = GE_WORDS("all"),
     .help = "the part to keep, in pixels of the finest grid"},
    {KEY(input, bounds, CUSTOM, "all"), .syntax = &ge_syntax_bounds, .words = GE_WORDS("all"),
     .help = "the part to keep, in the scene's coordinate system"},
    {KEY(input, mask, TEXT, "none"), .words = GE_WORDS("none"),
     .help = "the file of a cloud or quality mask, by name or glob"},
    {KEY(input, mask_band, INT, "only"), .words = GE_WORDS("only"), .min = 1, .max = GE_MAX_BANDS,
     .help = "which band of that file, if it has several"},
    {KEY(input, mask_values, CUSTOM, "nonzero"), .syntax = &ge_syntax_intervals,
     .words = GE_WORDS("nonzero"), .help = "the values that mask a pixel"},
    {KEY(input, mask_bits, CUSTOM, "none"), .syntax = &ge_syntax_intervals,
     .words = GE_WORDS("none"), .max = 63, .help = "the bits, from 0, any of which masks a pixel"},
    {KEY(input, mask_hides, CHOICE, "pixels"), .words = GE_WORDS("pixels", "statistics"),
     .help = "statistics keeps masked pixels in the picture, but out of all that is measured"},
    {KEY(input, transform, CHOICE, "none"), .words = GE_WORDS("none", "db", "sqrt"),
     .help = "taken before anything else, for radar power"},
    {KEY(input, range, LEVEL_PAIRS, "auto"), .words = GE_WORDS("auto", "shared"),
     .flags = GE_NO_SHARE, .help = "the values that count as black and white"},
    {0},
};

static const struct ge_param output_params[] = {
    {KEY(output, type, CHOICE, "same"),
     .words = GE_WORDS("uint8", "uint16", "int16", "float32", "same"), .help = "the sample type"},
    {KEY(output, rescale, CHOICE, "auto"), .words = GE_WORDS("auto", "yes", "no"),
     .help = "map the range onto all of the output type"},
    {KEY(output, format, CHOICE, "cog"), .words = GE_WORDS("cog", "gtiff", "png"),
     .help = "the file format"},
    {KEY(output, compress, CHOICE, "deflate"),
     .words = GE_WORDS("deflate", "zstd", "lzw", "none", "jpeg", "webp"),
     .help = "the TIFF codec; jpeg and webp are lossy, and for uint8"},
    {KEY(output, level, INT, "auto"), .words = GE_WORDS("auto"), .min = 1, .max = 22,
     .help = "higher is smaller and slower; Deflate stops at 12"},
    {KEY(output, quality, INT, "85"), .min = 1, .max = 100,
     .help = "of JPEG and WebP; higher is truer and larger"},
    {KEY(output, block, CUSTOM, "512"), .syntax = &ge_syntax_block,
     .help = "the side of the file's blocks, in pixels"},
    {KEY(output, overviews, CHOICE, "average"), .words = GE_WORDS("average", "nearest"),
     .help = "how a COG's overviews are made; nearest is for class maps"},
    {KEY(output, interleave, CHOICE, "auto"), .words = GE_WORDS("auto", "pixel", "band"),
     .help = "auto is band above four bands"},
    {KEY(output, color, CHOICE, "auto"), .words = GE_WORDS("auto", "rgb", "keep"),
     .help = "how bands are tagged; auto is RGB for three bands of uint8"},
    {KEY(output, exists, CHOICE, "number"), .words = GE_WORDS("number", "replace", "fail"),
     .help = "in the spool, what to do when the name is taken"},
    {KEY(output, quicklook, BOOL, "yes"), .help = "also write a before-and-after PNG"},
    {0},
};

static const struct ge_param engine_params[] = {
    {KEY(engine, devices, CUSTOM, "auto"), .syntax = &ge_syntax_devices,
     .words = GE_WORDS("auto", "cuda", "cpu", "opencl"),
     .help = "auto is every usable GPU, else the CPU"},
    {KEY(engine, threads, INT, "auto"), .words = GE_WORDS("auto"), .min = 1, .max = 1024,
     .help = "CPU threads"},
    {KEY(engine, tile, CUSTOM, "auto"), .syntax = &ge_syntax_tile, .words = GE_WORDS("auto"),
     .help = "the pixels that a worker takes at once"},
    {KEY(engine, decode, CHOICE, "auto"), .words = GE_WORDS("auto", "host", "device"),
     .help = "where a scene is decoded; auto is the GPU where that is faster"},
    {KEY(engine, memory, BYTES, "auto"), .help = "the budget of host memory"},
    {KEY(engine, device_memory, BYTES, "auto"), .help = "the budget of GPU memory"},
    {KEY(engine, scratch_dir, TEXT, "auto"), .words = GE_WORDS("auto"),
     .help = "for what exceeds the budget; auto is beside the output"},
    {KEY(engine, kernel_dir, TEXT, "/etc/gpuenhd/kernels"), .help = "the folder of users' kernels"},
    {0},
};

static const struct ge_param log_params[] = {
    {KEY(log, csv, TEXT, "speedup.csv"), .words = GE_WORDS("off", "none", "no"),
     .help = "the speedup log"},
    {KEY(log, baseline, CHOICE, "sampled"), .words = GE_WORDS("sampled", "full", "off"),
     .help = "how the log's time on one CPU thread is measured"},
    {0},
};

static const struct ge_param spool_params[] = {
    {KEY(spool, dir, TEXT, "/var/spool/gpuenhd"), .help = "the spool's folder"},
    {KEY(spool, settle, REAL, "2"), .max = YEAR, .unit = "s",
     .help = "how long a delivery must be unchanged"},
    {KEY(spool, scan_interval, REAL, "10"), .max = YEAR, .flags = GE_ABOVE_MIN, .unit = "s",
     .help = "the longest time between scans of incoming/"},
    {KEY(spool, incomplete_timeout, REAL, "600"), .max = YEAR, .unit = "s",
     .help = "how long an unchanged, cut-off file is waited for"},
    {KEY(spool, require_ready, BOOL, "no"), .help = "wait for NAME.ready"},
    {KEY(spool, allow_replace, BOOL, "no"), .help = "let senders set output.exists = replace"},
    {KEY(spool, attempts, INT, "3"), .min = 1, .max = INFINITY,
     .help = "crashes before a job is set aside"},
    {KEY(spool, keep_done, REAL, "forever"), .words = GE_WORDS("forever"), .max = 36500,
     .unit = "days", .help = "how long originals stay in done/"},
    {KEY(spool, jobs, INT, "auto"), .words = GE_WORDS("auto"), .min = 1, .max = 256,
     .help = "how many jobs run at once"},
    {0},
};

static const struct ge_param http_params[] = {
    {KEY(http, listen, CUSTOM, "off"), .syntax = &ge_syntax_listen, .words = GE_WORDS("off"),
     .help = "where to serve the status page"},
    {0},
};

const struct ge_section ge_sections[] = {
    {"job", job_params, offsetof(struct ge_settings, job), GE_TRUST_JOB},
    {"input", input_params, offsetof(struct ge_settings, input), GE_TRUST_JOB},
    {"output", output_params, offsetof(struct ge_settings, output), GE_TRUST_JOB},
    {"engine", engine_params, offsetof(struct ge_settings, engine), GE_TRUST_ADMIN},
    {"log", log_params, offsetof(struct ge_settings, log), GE_TRUST_ADMIN},
    {"spool", spool_params, offsetof(struct ge_settings, spool), GE_TRUST_ADMIN},
    {"http", http_params, offsetof(struct ge_settings, http), GE_TRUST_ADMIN},
    {0},
};

const struct ge_section *ge_section_find(const char *name)
{
    for (const struct ge_section *section = ge_sections; section->name; section++)
        if (strcmp(section->name, name) == 0)
            return section;
    return NULL;
}
