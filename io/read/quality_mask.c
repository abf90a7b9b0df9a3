#include "io/read/quality_mask.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "io/mask_names.h"
#include "io/meta/parse.h"
#include "io/read/same_grid.h"

#define ROWS_BYTES GE_MIB      /* thin strips are decoded up to this much at a time */
#define MOST_UNIT (4 * GE_MIB) /* pixels */
#define NUDGE 1e-6             /* a centre on the line between two samples takes the later one */

/* Leaves *name NULL if none of the files is named after the scene. */
static void choose_by_scene(const struct ge_listing *files, const char *pattern, const char *scene,
                            const char **name)
{
    struct ge_path narrowed;
    for (int length = GE_WHOLE_NAME, found = 0;
         !found && ge_next_mask_pattern(pattern, scene, &length, &narrowed);)
        for (int i = 0; i < files->count; i++)
            if (ge_is_mask_name(narrowed.text, files->names[i]))
                *name = found++ ? NULL : files->names[i];
}

static int match_glob(struct ge_folder *folder, const char *pattern, const char *scene,
                      bool among_others, const char **name, struct ge_error *err)
{
    struct ge_listing files = {0};
    int status = ge_folder_glob(folder, "input.mask", pattern, &files, err), count = 0;
    for (int i = 0; i < files.count; i++)
        if (!scene || strcmp(files.names[i], scene) != 0 || !strpbrk(pattern, GE_WILDCARDS))
            files.names[count++] = files.names[i];
    files.count = count;
    *name = count == 1 && !among_others ? files.names[0] : NULL;
    if (!status && !*name && scene)
        choose_by_scene(&files, pattern, ge_base_name(scene), name);
    if (!status && !count)
        status = ge_fail(err, GE_ERR_NOINPUT, "%s%s: no file matches; check input.mask",
                         folder->prefix, pattern);
    else if (!status && !*name && among_others)
        status = ge_fail(err, GE_ERR_NOINPUT,
                         "%s%s: no one file that input.mask (%s) matches is named after it; the * "
                         "must stand for the start of the scene's name",
                         folder->prefix, scene, pattern);
    else if (!status && !*name)
        status = ge_fail(err, GE_ERR_SETTING,
                         "%s%s: %d files match (%s, %s%s); name one in input.mask", folder->prefix,
                         pattern, count, files.names[0], files.names[1], count > 2 ? ", ..." : "");
    free(files.names);
    return status;
}

static int open_file(struct ge_quality_mask *mask, struct ge_fileset *fileset, const char *pattern,
                     const char *scene, bool among_others, struct ge_error *err)
{
    const char *name;
    bool by_scene = among_others && strpbrk(pattern, GE_WILDCARDS);
    /* Listing the folder for each of its scenes would take quadratic time. */
    struct ge_path guess;
    for (int length = GE_WHOLE_NAME;
         by_scene && ge_next_mask_pattern(pattern, ge_base_name(scene), &length, &guess) &&
         !strpbrk(guess.text, GE_WILDCARDS);) {
        int status = strcmp(guess.text, scene)
                         ? ge_raster_open(fileset, guess.text, &mask->raster, err)
                         : GE_ERR_NOINPUT;
        if (status != GE_ERR_NOINPUT)
            return status;
    }
    if (match_glob(&fileset->folder, pattern, scene, by_scene, &name, err))
        return (int)err->status;
    int status = ge_raster_open(fileset, name, &mask->raster, err);
    return status == GE_ERR_NOINPUT ? ge_error_prefix(err, "input.mask") : status;
}

static int choose_band(struct ge_quality_mask *mask, int band, struct ge_error *err)
{
    const struct ge_raster *raster = mask->raster;
    int bands = raster->meta.bands;
    mask->sample = GE_MAX(band, 1) - 1;
    if (band > 0 ? band <= bands : bands == 1)
        return 0;
    return ge_fail(err, GE_ERR_SETTING, "%s: has %d band%s; choose one in input.mask_band",
                   raster->file->path, bands, bands == 1 ? "" : "s");
}

static int choose_bits(struct ge_quality_mask *mask, struct ge_intervals bits, struct ge_error *err)
{
    struct ge_coding coding = mask->raster->coding;
    for (int i = 0; i < bits.count; i++) {
        if (coding.number == GE_REAL)
            return ge_fail(err, GE_ERR_SETTING,
                           "%s: holds floats, which have no bits to test; use input.mask_values",
                           mask->raster->file->path);
        if (bits.at[i].last >= coding.bits)
            return ge_fail(err, GE_ERR_SETTING,
                           "%s: input.mask_bits asks for bit %d, but its samples have bits 0 to %d",
                           mask->raster->file->path, bits.at[i].last, coding.bits - 1);
        for (int bit = bits.at[i].first; bit <= bits.at[i].last; bit++)
            mask->bits |= UINT64_C(1) << bit;
    }
    return 0;
}

/* `stored` has an unpacked sample in its low bytes. */
static double value_of(uint64_t stored, struct ge_coding coding)
{
    int unused = 64 - 8 * (int)ge_unpacked_size(coding);
    union {
        uint64_t stored;
        float single;
        double twice;
    } real = {stored};
    return coding.number == GE_UNSIGNED ? (double)stored
           : coding.number == GE_SIGNED ? (double)((int64_t)(stored << unused) >> unused)
           : unused                     ? real.single
                                        : real.twice;
}

static bool is_masked(const struct ge_quality_mask *mask, uint64_t stored)
{
    double value = value_of(stored, mask->raster->coding);
    bool masked = mask->bits || mask->values.count ? stored & mask->bits : value != 0;
    for (int i = 0; i < mask->values.count; i++)
        masked |= value >= mask->values.at[i].first && value <= mask->values.at[i].last;
    return masked;
}

int ge_quality_mask_open(struct ge_quality_mask *mask, struct ge_fileset *fileset,
                         const struct ge_input_settings *input, const char *scene,
                         bool among_others, struct ge_error *err)
{
    *mask = (struct ge_quality_mask){
        .values = {input->mask_values.count, NULL},
        .masked = input->mask_hides == GE_HIDES_STATISTICS ? GE_UNCOUNTED : 0};
    /* The source may outlive the settings. */
    size_t bytes = sizeof *mask->values.at * (size_t)mask->values.count;
    if (bytes && !(mask->values.at = ge_arena_copy(&fileset->arena, input->mask_values.at, bytes)))
        return ge_fail_memory(err);
    if (open_file(mask, fileset, input->mask, scene, among_others, err) ||
        choose_band(mask, input->mask_band, err) || choose_bits(mask, input->mask_bits, err))
        return (int)err->status;
    size_t size = ge_unpacked_size(mask->raster->coding);
    if (size > 2)
        return 0;
    if (!(mask->table = ge_arena_alloc(&fileset->arena, (size_t)1 << 8 * size)))
        return ge_fail_memory(err);
    for (uint64_t stored = 0; stored < (uint64_t)1 << 8 * size; stored++)
        mask->table[stored] = is_masked(mask, stored);
    return 0;
}

static void invert(const double t[6], double inverse[6])
{
    double area = t[1] * t[5] - t[2] * t[4];
    inverse[1] = t[5] / area, inverse[2] = -t[2] / area;
    inverse[4] = -t[4] / area, inverse[5] = t[1] / area;
    for (int i = 0; i < 6; i += 3)
        inverse[i] = -inverse[i + 1] * t[0] - inverse[i + 2] * t[3];
}

/* The pixels, among `within`, that hold all to which a transform takes `rect`. */
static struct ge_rect image_of(const double t[6], struct ge_rect rect, struct ge_rect within)
{
    int low[2], high[2];
    for (int axis = 0; axis < 2; axis++, t += 3) {
        double corner = t[0] + t[1] * rect.x + t[2] * rect.y;
        double across = t[1] * rect.w, down = t[2] * rect.h;
        double least = floor(corner + fmin(across, 0) + fmin(down, 0) + 10 * NUDGE);
        double most = ceil(corner + fmax(across, 0) + fmax(down, 0) - 10 * NUDGE);
        low[axis] = (int)fmin(fmax(least, 0), GE_MAX_SIDE);
        high[axis] = (int)fmin(fmax(most, 0), GE_MAX_SIDE);
    }
    return ge_rect_clip((struct ge_rect){low[0], low[1], high[0] - low[0], high[1] - low[1]},
                        within);
}

static struct ge_rect whole_of(const struct ge_raster *raster)
{
    return (struct ge_rect){0, 0, raster->width, raster->height};
}

static int place_by_transforms(struct ge_quality_mask *mask, const struct ge_raster *grid,
                               struct ge_error *err)
{
    const struct ge_raster *raster = mask->raster;
    double scene[6], own[6], back[6];
    bool same;
    if (ge_compare_systems(grid, raster, &same, err))
        return (int)err->status;
    if (!same)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: its coordinate system differs from that of %s; reproject the mask",
                       raster->file->path, grid->file->name);
    ge_geo_get_transform(&grid->meta.geo, scene);
    ge_geo_get_transform(&raster->meta.geo, own);
    scene[0] -= own[0], scene[3] -= own[3];
    own[0] = own[3] = 0;
    invert(own, back);
    for (int i = 0; i < 6; i++)
        mask->place[i] =
            back[i / 3 * 3 + 1] * scene[i % 3] + back[i / 3 * 3 + 2] * scene[3 + i % 3];
    return 0;
}

static int place_by_rpcs(struct ge_quality_mask *mask, const struct ge_raster *grid,
                         struct ge_error *err)
{
    double scale[2], shift[2];
    if (!(ge_rpc_fit(grid->meta.geo.rpc, mask->raster->meta.geo.rpc, scale, shift) <= 0.5))
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: its RPCs disagree with those of %s; check input.mask",
                       mask->raster->file->path, grid->file->name);
    mask->place[0] = shift[0], mask->place[1] = scale[0];
    mask->place[3] = shift[1], mask->place[5] = scale[1];
    return 0;
}

/* With no map grid to go by, the two are taken to show the same ground. */
static int place_by_sizes(struct ge_quality_mask *mask, const struct ge_raster *grid,
                          struct ge_error *err)
{
    const struct ge_raster *raster = mask->raster;
    double across = (double)raster->width / grid->width;
    double down = (double)raster->height / grid->height;
    /* A mask in whole multiples of the scene's pixels may stick out by part of one. */
    int factor = (int)GE_MAX(lround(1 / across), 1);
    if (raster->width == GE_DIV_UP(grid->width, factor) &&
        raster->height == GE_DIV_UP(grid->height, factor))
        across = down = 1.0 / factor;
    if (fabs(across - down) * GE_MIN(grid->width, grid->height) > 1)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: its %d x %d px are not in proportion to the %d x %d of %s, and they do "
                       "not both lie on a map grid; check input.mask",
                       raster->file->path, raster->width, raster->height, grid->width, grid->height,
                       grid->file->name);
    mask->place[1] = across;
    mask->place[5] = down;
    return 0;
}

static int rows_at_once(const struct ge_raster *raster)
{
    size_t unit = (size_t)raster->unit_w * (size_t)raster->unit_h * ge_raster_pixel_bytes(raster);
    return raster->unit_h * (int)GE_MAX(ROWS_BYTES / unit, 1);
}

/* In whole units of the scene, whose decoding costs more. A sequential mask starts again wherever
 * two chunks share a row of it, so it asks for high ones. */
static void choose_unit(struct ge_quality_mask *mask, const struct ge_raster *grid)
{
    const struct ge_raster *raster = mask->raster;
    double w = fmin(raster->unit_w / hypot(mask->place[1], mask->place[4]), grid->width);
    double h = fmin(raster->unit_h / hypot(mask->place[2], mask->place[5]), grid->height);
    mask->unit_w = raster->unit_w >= raster->width
                       ? grid->width
                       : GE_MAX((int)w / grid->unit_w, 1) * grid->unit_w;
    int most = (int)(MOST_UNIT / (size_t)mask->unit_w);
    int rows = raster->sequential ? GE_MIN(most, grid->height) : GE_MIN(most, (int)h);
    mask->unit_h = GE_MAX(rows / grid->unit_h, 1) * grid->unit_h;
    mask->reader_bytes = raster->work_bytes + (size_t)raster->unit_w *
                                                  (size_t)rows_at_once(raster) *
                                                  ge_raster_pixel_bytes(raster);
}

int ge_quality_mask_place(struct ge_quality_mask *mask, const struct ge_raster *grid,
                          struct ge_warnings *warnings, struct ge_error *err)
{
    const struct ge_raster *raster = mask->raster;
    const struct ge_geo *scene = &grid->meta.geo, *own = &raster->meta.geo;
    int status = scene->has_transform && own->has_transform ? place_by_transforms(mask, grid, err)
                 : scene->rpc && own->rpc                   ? place_by_rpcs(mask, grid, err)
                                                            : place_by_sizes(mask, grid, err);
    if (status)
        return status;
    double back[6];
    invert(mask->place, back);
    struct ge_rect covered = image_of(back, whole_of(raster), whole_of(grid));
    if (ge_rect_empty(covered))
        return ge_fail(err, GE_ERR_SCENE, "%s: does not overlap %s; check input.mask",
                       raster->file->path, grid->file->name);
    if ((double)ge_rect_area(covered) < 0.95 * (double)ge_rect_area(whole_of(grid)))
        ge_warn(warnings, "%s: covers only part of %s, and masks nothing of the rest",
                raster->file->path, grid->file->name);
    choose_unit(mask, grid);
    return 0;
}

/* Turns decoded pixels, in place, into a byte each: whether it is masked. */
static void classify(const struct ge_quality_mask *mask, uint8_t *pixels, size_t count)
{
    const struct ge_raster *raster = mask->raster;
    size_t size = ge_unpacked_size(raster->coding), stride = ge_raster_pixel_bytes(raster);
    const uint8_t *from = pixels + (raster->interleaved ? (size_t)mask->sample * size : 0);
    const uint8_t *table = mask->table;
    for (size_t i = 0; size == 1 && i < count; i++, from += stride)
        pixels[i] = table[from[0]];
    for (size_t i = 0; size == 2 && i < count; i++, from += stride)
        pixels[i] = table[from[0] | from[1] << 8];
    for (size_t i = 0; size > 2 && i < count; i++, from += stride) {
        uint64_t stored = 0;
        memcpy(&stored, from, size);
        pixels[i] = is_masked(mask, stored);
    }
}

/* Masks the valid pixels of a row whose centres lie in `block`, which has rows of `pitch`. */
static void mask_row(const struct ge_quality_mask *mask, const uint8_t *restrict classes,
                     struct ge_rect block, int pitch, struct ge_rect row, uint8_t *restrict plane)
{
    const double *t = mask->place, across = t[1], down = t[4];
    const double left = t[0] + t[2] * (row.y + 0.5) + NUDGE,
                 top = t[3] + t[5] * (row.y + 0.5) + NUDGE;
    const uint8_t masked = mask->masked;
    if (across == 1 && down == 0) {
        struct ge_rect under = {(int)floor(left + row.x + 0.5), (int)floor(top), row.w, 1};
        struct ge_rect both = ge_rect_clip(under, block);
        if (ge_rect_empty(both))
            return;
        classes += (size_t)(both.y - block.y) * (size_t)pitch + (size_t)(both.x - block.x);
        plane += both.x - under.x;
        for (int i = 0; i < both.w; i++)
            plane[i] = classes[i] & plane[i] ? masked : plane[i];
        return;
    }
    for (int i = 0; i < row.w; i++) {
        double x = left + across * (row.x + i + 0.5), y = top + down * (row.x + i + 0.5);
        if (x >= block.x && x < block.x + block.w && y >= block.y && y < block.y + block.h) {
            size_t at = (size_t)((int)y - block.y) * (size_t)pitch + (size_t)((int)x - block.x);
            plane[i] = classes[at] & plane[i] ? masked : plane[i];
        }
    }
}

int ge_quality_mask_apply(const struct ge_quality_mask *mask, struct ge_reader *reader,
                          struct ge_rect rect, uint8_t *plane, size_t pitch, struct ge_error *err)
{
    struct ge_raster *raster = mask->raster;
    struct ge_rect needed = image_of(mask->place, rect, whole_of(raster));
    if (ge_rect_empty(needed))
        return 0;
    struct ge_rect units = ge_rect_cover(needed, raster->unit_w, raster->unit_h);
    int rows = rows_at_once(raster);
    int bottom = GE_MIN((units.y + units.h) * raster->unit_h, raster->height);
    uint8_t *pixels = ge_read_buffer_reserve(
        &reader->unpacked, (size_t)raster->unit_w * (size_t)rows * ge_raster_pixel_bytes(raster));
    if (!pixels)
        return ge_fail_memory(err);
    double back[6];
    invert(mask->place, back);
    for (int y = units.y * raster->unit_h; y < bottom; y += rows) {
        for (int column = units.x; column < units.x + units.w; column++) {
            struct ge_rect area = {column * raster->unit_w, y, raster->unit_w,
                                   GE_MIN(rows, bottom - y)};
            if (raster->read(raster, reader, area, raster->interleaved ? 0 : mask->sample, pixels,
                             err))
                return (int)err->status;
            classify(mask, pixels, (size_t)ge_rect_area(area));
            struct ge_rect block = ge_rect_clip(area, whole_of(raster));
            struct ge_rect part = image_of(back, block, rect);
            for (int row = part.y; row < part.y + part.h; row++)
                mask_row(mask, pixels, block, area.w, (struct ge_rect){part.x, row, part.w, 1},
                         plane + (size_t)(row - rect.y) * pitch + (part.x - rect.x));
        }
    }
    return 0;
}
