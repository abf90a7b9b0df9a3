/* The values of every section but the stages' own. */
#ifndef GE_CONFIG_SETTINGS_H
#define GE_CONFIG_SETTINGS_H

#include "base/placement.h"
#include "config/config.h"

struct ge_names {
    int count;
    const char *const *at;
};

struct ge_indices {
    int count;
    const int *at;
};

/* Runs of whole numbers, with both ends. Empty for a keyword. */
struct ge_intervals {
    int count;
    const struct ge_interval {
        int first, last;
    } * at;
};

struct ge_job_settings {
    int preset;               /* an index of ge_preset_names; the config has its keys already */
    struct ge_names pipeline; /* "wallis" or "wallis:fine", in lower case; empty for none */
    int priority;
};

enum ge_nodata_mode { GE_NODATA_AUTO, GE_NODATA_NONE, GE_NODATA_VALUE };
enum ge_alpha_mode { GE_ALPHA_AUTO, GE_ALPHA_NONE };
enum ge_range_word { GE_RANGE_GIVEN, GE_RANGE_AUTO, GE_RANGE_SHARED };
enum ge_mask_hides { GE_HIDES_PIXELS, GE_HIDES_STATISTICS };

struct ge_input_settings {
    struct ge_names files; /* names or globs; empty for the scene itself */
    struct ge_band_choice {
        int count;      /* 0 for a keyword */
        const int *at;  /* from 0 */
        bool rgb;       /* the keyword is rgb, and not all */
        bool with_last; /* the pipeline needs the last band, so rgb takes that too */
    } bands;
    struct ge_nodata {
        enum ge_nodata_mode mode;
        double value; /* may be NaN or infinite */
    } nodata;
    enum ge_alpha_mode alpha;
    enum ge_resampling resample;
    struct ge_rect window; /* empty for all */
    struct ge_map_bounds {
        bool given;
        double at[4]; /* west, south, east, north */
    } bounds;
    const char *dataset, *mask; /* empty or NULL for a keyword */
    int mask_band;              /* from 1; less for the only one */
    struct ge_intervals mask_values, mask_bits;
    enum ge_mask_hides mask_hides;
    enum ge_transform transform;
    struct ge_levels range; /* word is a ge_range_word; pairs of plain numbers */
};

static inline bool ge_input_has_mask(const struct ge_input_settings *input)
{
    return input->mask && *input->mask;
}

#define GE_TYPE_SAME 4 /* follows enum ge_type */
enum ge_rescale { GE_RESCALE_AUTO, GE_RESCALE_YES, GE_RESCALE_NO };
enum ge_format { GE_FORMAT_COG, GE_FORMAT_GTIFF, GE_FORMAT_PNG };
enum ge_interleave { GE_INTERLEAVE_AUTO, GE_INTERLEAVE_PIXEL, GE_INTERLEAVE_BAND };
enum ge_overviews { GE_OVERVIEWS_AVERAGE, GE_OVERVIEWS_NEAREST };
enum ge_tagging { GE_TAG_AUTO, GE_TAG_RGB, GE_TAG_KEEP };
enum ge_exists { GE_EXISTS_NUMBER, GE_EXISTS_REPLACE, GE_EXISTS_FAIL };

struct ge_output_settings {
    int type; /* enum ge_type, or GE_TYPE_SAME */
    enum ge_rescale rescale;
    enum ge_format format;
    enum ge_compress compress;
    int level; /* GE_AUTO: the fastest encoder, on the GPU where there is one */
    int quality;
    int block; /* pixels */
    enum ge_overviews overviews;
    enum ge_interleave interleave;
    enum ge_tagging color;
    enum ge_exists exists;
    bool quicklook;
};

/* PNG has its own codec. */
static inline bool ge_is_lossy(enum ge_format format, enum ge_compress compress)
{
    return format != GE_FORMAT_PNG && (compress == GE_JPEG || compress == GE_WEBP);
}

#define GE_MAX_DEVICE_LIST 64
enum ge_device_mode {
    GE_DEVICES_AUTO,
    GE_DEVICES_CUDA,
    GE_DEVICES_CPU,
    GE_DEVICES_OPENCL,
    GE_DEVICES_LIST
};

enum ge_decoder { GE_DECODER_AUTO, GE_DECODER_HOST, GE_DECODER_DEVICE };

struct ge_engine_settings {
    struct ge_device_list {
        enum ge_device_mode mode;
        struct ge_indices list; /* a worker for each entry: CUDA's, unless the mode is OpenCL */
    } devices;
    int threads; /* or GE_AUTO */
    struct ge_size {
        int w, h; /* 0 for auto */
    } tile;
    enum ge_decoder decode;
    size_t memory, device_memory; /* 0 for auto */
    const char *scratch_dir;      /* empty: beside the output */
    const char *kernel_dir;
};

enum ge_baseline { GE_BASELINE_SAMPLED, GE_BASELINE_FULL, GE_BASELINE_OFF };

struct ge_log_settings {
    const char *csv; /* empty for none */
    enum ge_baseline baseline;
};

struct ge_spool_settings {
    const char *dir;
    double settle, scan_interval, incomplete_timeout; /* seconds */
    bool require_ready, allow_replace;
    int attempts;
    double keep_done; /* days; negative for forever */
    int jobs;         /* running at once, or GE_AUTO */
};

struct ge_http_settings {
    const char *listen; /* "off", or ADDRESS:PORT */
};

/* Points into its ge_config. */
struct ge_settings {
    struct ge_job_settings job;
    struct ge_input_settings input;
    struct ge_output_settings output;
    struct ge_engine_settings engine;
    struct ge_log_settings log;
    struct ge_spool_settings spool;
    struct ge_http_settings http;
};

int ge_settings_bind(struct ge_config *config, struct ge_settings *settings, struct ge_error *err);

#endif
