/* An input scene, whatever its files: planes of one sample type, read in chunks. */
#ifndef GE_IO_SOURCE_H
#define GE_IO_SOURCE_H

#include <stdatomic.h>

#include "base/chunk_coding.h"
#include "base/error.h"
#include "base/jpeg2000_tile.h"
#include "base/placement.h"
#include "base/progress.h"
#include "base/strided.h"
#include "config/settings.h"

struct ge_source;
struct ge_archive; /* io/archive/index.h */
struct ge_meta;    /* io/meta.h */

/* Consecutive planes on one grid, in the pixels of their own files. Its chunks are the cells of a
 * grid from (0, 0), cut to `rect`. */
struct ge_part {
    int plane, planes;
    struct ge_rect rect; /* all that the scene needs */
    int chunk_w, chunk_h, chunk_planes;
};

/* The room that a plane of any of its chunks has. */
static inline struct ge_rect ge_part_chunk_room(const struct ge_part *part)
{
    return (struct ge_rect){0, 0, GE_MIN(part->chunk_w, part->rect.w),
                            GE_MIN(part->chunk_h, part->rect.h)};
}

static inline struct ge_rect ge_part_chunk(const struct ge_part *part, int column, int row)
{
    struct ge_rect cell = {column * part->chunk_w, row * part->chunk_h, part->chunk_w,
                           part->chunk_h};
    return ge_rect_clip(cell, part->rect);
}

static inline int ge_part_layers(const struct ge_part *part)
{
    return GE_DIV_UP(part->planes, part->chunk_planes);
}

/* The scene after input.files, bands, nodata and alpha. Its planes are the bands, then alpha if
 * there is one, then the mask if there is one (see GE_UNCOUNTED), all of `type`. */
struct ge_scene {
    const char *name;   /* for messages: the path as it was given, or its display name */
    const char *format; /* such as "TIFF, Deflate, predictor 2, tiles 512x512" */
    int width, height;
    int bands; /* alpha aside */
    enum ge_type type;
    /* What output.type = same means. `type` is wider where a band with a mask of its own needs a
     * nodata value that no sample can have. */
    enum ge_type sample_type;
    int bits;      /* of a sample as stored, after palettes are expanded */
    bool verbatim; /* every band's samples are as stored, so input.nodata can name any of them */
    bool lossy;    /* some file is coded in JPEG or WebP, which rings around edges */
    bool alpha, mask;
    bool mask_is_quality; /* only input.mask fills that plane, and the output gets nodata for it */
    bool has_uncounted;   /* that plane may hold GE_UNCOUNTED */
    float alpha_max;      /* the value of opaque */
    bool has_nodata;      /* some band has a nodata value, if only NaN */
    const float *nodata;  /* for each band; NaN where there is none */
    bool nodata_differs;  /* what marks one band's invalid samples may be valid in another */
    bool has_spare;       /* `spare`, which may be NaN, is known to be no band's valid sample */
    float spare;
    /* input.nodata and alpha as they came out. Auto stays where no other value would do the same.
     */
    struct ge_nodata nodata_setting;
    enum ge_alpha_mode alpha_setting;
    int rgb[3]; /* the bands to show as red, green and blue; all the same for grey */
    const struct ge_meta *meta;
    const struct ge_array *array; /* NULL for files; see io/array.h */
    /* For each plane, where the scene lies in its file. NULL if every file is just the scene. */
    const struct ge_placement *placement;
    bool resampled; /* some band is */
    /* Only with placements. Their chunks then count, and the three below are just the largest. */
    int parts;
    const struct ge_part *part;

    /* Chunks form a grid from (0, 0). Each is at most a few MiB a plane where the file allows. */
    int chunk_w, chunk_h;
    int chunk_planes; /* planes that decode together: chunk k holds those from k * chunk_planes */
    bool sequential;  /* chunks must be read one at a time, by plane and then in row order */
    size_t reader_bytes; /* memory that each thread in ge_source_read() may hold */
};

static inline int ge_scene_planes(const struct ge_scene *scene)
{
    return scene->bands + scene->alpha + scene->mask;
}

/* A scene without placements is one part. */
static inline struct ge_part ge_scene_part(const struct ge_scene *scene, int index)
{
    struct ge_part whole = {0,
                            ge_scene_planes(scene),
                            {0, 0, scene->width, scene->height},
                            scene->chunk_w,
                            scene->chunk_h,
                            scene->chunk_planes};
    return scene->parts ? scene->part[index] : whole;
}

static inline int ge_scene_parts(const struct ge_scene *scene)
{
    return GE_MAX(scene->parts, 1);
}

static inline struct ge_part ge_scene_part_of(const struct ge_scene *scene, int plane)
{
    int index = 0;
    while (index + 1 < scene->parts && scene->part[index + 1].plane <= plane)
        index++;
    return ge_scene_part(scene, index);
}

enum ge_open_flag {
    /* For the spool: regular files in the scene's own folder only, reached by no link. */
    GE_OPEN_CONFINED = 1,
    /* For asking whether a scene is whole: finding sidecars in any letter case lists its folder. */
    GE_OPEN_NO_SIDECARS = 2,
    /* For a file that may be preallocated: samples in a hole give GE_ERR_TRUNCATED. */
    GE_OPEN_NO_HOLES = 4,
    /* For scenes at rest: their folder is listed again only if its time of change has moved. */
    GE_OPEN_ONE_OF_MANY = 8,
};

/* `path` is a scene, or the folder or archive in which input->files are found. Unless confined, it
 * may be a URL. Reads headers and sidecars, and fails with GE_ERR_TRUNCATED if a block lies past
 * the end of its file. `warnings` must outlive the source. */
int ge_source_open(struct ge_source **source, const char *path,
                   const struct ge_input_settings *input, unsigned flags,
                   struct ge_warnings *warnings, struct ge_error *err);

struct ge_scene_path {
    const char *path;
    const char *below; /* the scene within the folder `path`, which then confines it; or NULL */
    const char *display_name; /* what messages call `path`; NULL for itself */

    /* For expanding an archive's members, and for a URL's copy. Each may be NULL. */
    const char *scratch_dir;      /* ge_scratch_folder() if it is that, or empty */
    struct ge_progress *progress; /* gets beats, and can cancel */
    struct ge_archive **kept; /* a list, so that opening the unchanged file again expands nothing */
};

/* The same, with more ways to say where the scene is. Messages name its other files, such as
 * sidecars, relative to the display name. */
int ge_source_open_at(struct ge_source **source, struct ge_scene_path where,
                      const struct ge_input_settings *input, unsigned flags,
                      struct ge_warnings *warnings, struct ge_error *err);

void ge_source_close(struct ge_source *source);

const struct ge_scene *ge_source_scene(const struct ge_source *source);

/* Decodes one chunk of a part into `samples`: up to chunk_planes planes, each laid out as
 * ge_part_chunk_room(). Layers count on from part to part. What lies outside the chunk is
 * undefined. Any number of threads may call it at once. */
int ge_source_read(struct ge_source *source, int column, int row, int layer, void *samples,
                   struct ge_error *err);

/* For another decoder: consecutive planes that one grid of a file's tiles or strips holds. */
struct ge_coded_layer {
    struct ge_chunk_coding coding;
    int plane, planes;
    const int32_t *plane_samples; /* for each plane, which of a pixel's samples it gets */
};

/* Returns how many layers there are: 0 unless every plane is samples of the scene's type, in
 * Deflate, LZW or uncompressed, that need no conversion. */
int ge_source_coded_layers(const struct ge_source *source, const struct ge_coded_layer **layers);

/* Chunks count in row order of the layer's own grid. A sparse one has size 0, and is left to
 * ge_source_read(), which alone explains damage too. Any number of threads may call these. */
size_t ge_source_coded_size(const struct ge_source *source, int layer, int64_t chunk);
int ge_source_read_coded(const struct ge_source *source, int layer, int64_t chunk, void *bytes,
                         struct ge_error *err);

/* Whether some file is lossless JPEG 2000 whose tiles another decoder could take. */
bool ge_source_has_jpeg2000(const struct ge_source *source);

/* From now on, ge_source_read() offers it those tiles; or none, if `decode` is NULL. No read may be
 * under way. */
void ge_source_offload_jpeg2000(struct ge_source *source, struct ge_jpeg2000_offload offload);

/* Has the kernel start to cache the scene's files, up to 1 GiB or until `stop` is set. */
void ge_source_read_ahead(const struct ge_source *source, const atomic_bool *stop);

/* From now on, a read that would round a valid sample fails. */
void ge_source_forbid_rounding(struct ge_source *source);

/* Sets the scene's spare value, and a sample type that holds it. No read may be under way. */
void ge_source_set_spare(struct ge_source *source, enum ge_type type, float spare);

/* Whether input.bands = rgb has passed over a band that is finer than all the others. */
bool ge_source_leaves_out_pan(const struct ge_source *source);

/* Frees what its readers keep between reads. No read may be under way. */
void ge_source_drop_readers(struct ge_source *source);

/* The name of the file that input.mask chose, from the scene's folder; or NULL. */
const char *ge_source_mask_name(const struct ge_source *source);

/* Whether the file with this device and inode is one of the scene's, sidecars included. */
bool ge_source_uses(const struct ge_source *source, uint64_t device, uint64_t inode);

/* The same for a path or a URL. */
bool ge_source_uses_path(const struct ge_source *source, const char *path);

/* For a scene that was opened by a URL: a hash of its files' addresses, sizes and versions. */
int ge_source_fingerprint_url(const struct ge_source *source, uint64_t *fingerprint,
                              struct ge_error *err);

#endif
