/* One image of one file, as its format's driver presents it. */
#ifndef GE_IO_READ_RASTER_H
#define GE_IO_READ_RASTER_H

#include "base/chunk_coding.h"
#include "base/jpeg2000_tile.h"
#include "base/placement.h"
#include "io/meta.h"
#include "io/read/folder.h"
#include "io/read/reader.h"
#include "io/read/samples.h"

/* The most that a piece of a file which can only be decoded whole may take. */
#define GE_MAX_UNIT_BYTES (512 * GE_MIB)

/* Red, green, blue and opacity for each value of the unpacked type. */
struct ge_palette {
    size_t size;
    uint8_t *table[4];
};

struct ge_raster {
    const struct ge_input *file;
    char format[96];
    const char *driver; /* GDAL's name for the format; NULL where GDAL has seen the real folder */
    bool by_gdal;       /* GDAL decodes it */
    uint64_t later_directory; /* offset of a TIFF's scene, if a thumbnail comes first */
    const char *dataset;      /* the fileset's, while the raster is being opened */
    bool later_page;          /* it is not a TIFF's first */
    int width, height;
    int samples; /* of a pixel. Those past meta.bands are padding, or masks */
    struct ge_coding coding;
    bool interleaved;   /* all samples decode together */
    bool sequential;    /* going back starts again, and only one thread may read at a time */
    int unit_w, unit_h; /* the least that can be decoded: a tile, a strip or a row */
    size_t work_bytes;  /* what a read holds besides its result */

    /* Set only if another decoder could take its blocks, which lie plane by plane in row order. */
    struct {
        struct ge_chunk_coding coding;
        const uint64_t *offsets, *sizes;
    } coded;

    /* Set only if another decoder could take its tiles. */
    const struct ge_jpeg2000_index *jpeg2000;

    bool lossy, white_is_zero;
    struct ge_palette palette; /* of the first sample, if it has a size */
    /* The raster, which may be this one, with samples that are 0 where this one's are invalid. */
    struct ge_raster *mask;
    int *mask_sample; /* for each band, the sample of `mask` that hides it; -1 for none */
    struct ge_meta meta;
    bool upside_down; /* the scene takes its rows from the last to the first, as `meta` says */
    struct ge_placement placement; /* of the whole finest file of a stack in this one */

    /* Decodes unpacked rows of unit_w pixels: every sample if interleaved, else just `sample`.
     * `area` starts at a unit's corner and is one unit wide. It ends at a unit's last row, or at
     * the raster's; `out` has room for whole units. */
    int (*read)(struct ge_raster *raster, struct ge_reader *reader, struct ge_rect area, int sample,
                void *out, struct ge_error *err);
    void (*close)(struct ge_raster *raster); /* may be NULL */
    void *state;

    struct ge_raster *next;
};

/* A scene's files, and what they share. */
struct ge_fileset {
    struct ge_arena arena;
    struct ge_folder folder;
    struct ge_warnings *warnings;
    const char *scratch_dir;   /* only while they are opened */
    bool probing;              /* only wholeness matters, not sidecars or the location */
    bool reads_all;            /* a job is about to read all of the area */
    bool nodata_is_set;        /* by input.nodata, so the files' own values do not matter */
    bool one_of_many;          /* one file, whose neighbours will be opened too */
    const char *dataset;       /* the page or array to open in each file; NULL for the first */
    struct ge_raster *rasters; /* every raster that must be closed */
    const char *listed;        /* the subfolder whose sidecars are in `sidecars`, or NULL */
    struct ge_listing sidecars;
    struct ge_jpeg2000_offload offload;
};

/* An empty raster that lasts as long as the file set, or NULL. */
struct ge_raster *ge_raster_new(struct ge_fileset *fileset, const struct ge_input *file);

/* Opens a file in whatever format it has, with its sidecars. */
int ge_raster_open(struct ge_fileset *fileset, const char *name, struct ge_raster **raster,
                   struct ge_error *err);
void ge_fileset_close(struct ge_fileset *fileset);

/* For drivers: checks a header's claims against the limits, and makes `meta`. */
int ge_raster_set_size(struct ge_raster *raster, int64_t width, int64_t height, int64_t samples,
                       struct ge_error *err);
int ge_check_size(const char *name, int64_t width, int64_t height, int64_t bands,
                  struct ge_error *err);
int ge_check_unit(const struct ge_raster *raster, double bytes, struct ge_error *err);

/* `count` samples of `mask`, from `first` on, serve a band each; or one serves all. */
int ge_raster_set_mask(struct ge_raster *raster, struct ge_raster *mask, int first, int count,
                       struct ge_error *err);

/* Gives the raster a black, opaque palette. */
int ge_raster_add_palette(struct ge_raster *raster, struct ge_error *err);

int ge_fail_one_image(const struct ge_raster *raster, struct ge_error *err);
int ge_fail_complex(const struct ge_input *file, struct ge_error *err);
int ge_fail_cmyk(const struct ge_input *file, struct ge_error *err);

/* Samples of a pixel that one read gives, and their size. */
static inline size_t ge_raster_stride(const struct ge_raster *raster)
{
    return raster->interleaved ? (size_t)raster->samples : 1;
}

static inline size_t ge_raster_pixel_bytes(const struct ge_raster *raster)
{
    return ge_raster_stride(raster) * ge_unpacked_size(raster->coding);
}

/* Where the file keeps what the scene sees at `rect`. It is its own inverse. */
static inline struct ge_rect ge_raster_stored_rect(const struct ge_raster *raster,
                                                   struct ge_rect rect)
{
    rect.y = raster->upside_down ? raster->height - rect.y - rect.h : rect.y;
    return rect;
}

/* The steps of ge_raster_open(): a driver, and then the sidecars. */
int ge_tiff_open(struct ge_fileset *fileset, struct ge_raster *raster, struct ge_error *err);
int ge_png_open(struct ge_fileset *fileset, struct ge_raster *raster, struct ge_error *err);
int ge_gdal_open(struct ge_fileset *fileset, struct ge_raster *raster, struct ge_error *err);
int ge_read_sidecars(struct ge_fileset *fileset, struct ge_raster *raster, struct ge_error *err);

#endif
