#include "io/array.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "io/read/place.h"

enum { CHUNK_W = 1024, CHUNK_H = 256 }; /* what one thread surveys at a time */
enum { RUN = 512 };                     /* samples that are converted at a time */

static int refuse_file_keys(const struct ge_input_settings *input, struct ge_error *err)
{
    const char *key = input->files.count                  ? "files"
                      : input->dataset && *input->dataset ? "dataset"
                      : ge_input_has_mask(input)          ? "mask"
                                                          : NULL;
    return key ? ge_fail(err, GE_ERR_SETTING,
                         "input.%s is for files, and this input is an array; leave it out", key)
               : 0;
}

static void declare_bands(struct ge_meta *meta, const struct ge_array_band *given)
{
    for (struct ge_band_meta *band = meta->band; band < meta->band + meta->bands; band++, given++) {
        band->name = given->name;
        band->has_nodata = given->has_nodata;
        band->nodata = given->nodata;
        if (given->has_scale)
            band->scale = given->scale, band->offset = given->offset;
    }
}

static int make_raster(struct ge_source *source, const struct ge_array_band *bands,
                       struct ge_raster **made, struct ge_error *err)
{
    const struct ge_array *array = &source->array;
    struct ge_input *file = ge_arena_alloc(&source->fileset.arena, sizeof *file);
    struct ge_raster *raster = *made = ge_raster_new(&source->fileset, file);
    if (!file || !raster)
        return ge_fail_memory(err);
    *file = (struct ge_input){&source->fileset.folder, GE_ARRAY_NAME, GE_ARRAY_NAME, .fd = -1};
    raster->coding = (struct ge_coding){array->coding.number, GE_MIN(array->coding.bits, 64)};
    if (ge_raster_set_size(raster, array->width, array->height, array->bands, err))
        return (int)err->status;
    if (bands)
        declare_bands(&raster->meta, bands);
    return array->mask.data ? ge_raster_set_mask(raster, raster, 0, 1, err) : 0;
}

static int open_scene(struct ge_source *source, const struct ge_array_band *bands,
                      const struct ge_input_settings *input, struct ge_error *err)
{
    struct ge_array *array = &source->array;
    struct ge_scene *scene = &source->scene;
    struct ge_rect *window = &source->array_window;
    struct ge_raster *raster;
    *scene = (struct ge_scene){GE_ARRAY_NAME, GE_ARRAY_NAME, .meta = &source->meta, .array = array};
    if (refuse_file_keys(input, err) || make_raster(source, bands, &raster, err) ||
        ge_choose_window(source, raster, input, window, err))
        return (int)err->status;
    array->samples = ge_strided_from(array->samples, 0, window->x, window->y);
    array->mask = ge_strided_from(array->mask, 0, window->x, window->y);
    scene->width = array->width = window->w;
    scene->height = array->height = window->h;
    scene->chunk_w = GE_MIN(window->w, CHUNK_W);
    scene->chunk_h = GE_MIN(window->h, CHUNK_H);
    scene->chunk_planes = 1;
    return ge_stack_bands(source, &raster, 1, input, err);
}

int ge_source_open_array(struct ge_source **source, const struct ge_array *array,
                         const struct ge_array_band *bands, const struct ge_input_settings *input,
                         struct ge_warnings *warnings, struct ge_error *err)
{
    struct ge_source *made = ge_source_new(warnings);
    *source = NULL;
    if (!made)
        return ge_fail_memory(err);
    made->array = *array;
    int status = open_scene(made, bands, input, err);
    if (status)
        ge_source_close(made);
    else
        *source = made;
    return status;
}

struct ge_rect ge_array_window(const struct ge_source *source)
{
    return source->array_window;
}

int ge_array_band_of(const struct ge_source *source, int plane)
{
    return source->picks[plane].sample;
}

const struct ge_conversion *ge_array_conversion(const struct ge_source *source, int plane)
{
    return &source->picks[plane].conversion;
}

/* Bools and half floats must be unpacked first. */
static bool needs_only_copying(const struct ge_source *source, int plane)
{
    return (size_t)source->array.coding.bits == 8 * ge_type_size(source->scene.type) &&
           ge_conversion_is_copy(ge_array_conversion(source, plane));
}

bool ge_array_is_plain(const struct ge_source *source, int plane)
{
    const struct ge_array *array = &source->array;
    size_t size = ge_type_size(source->scene.type);
    return needs_only_copying(source, plane) && !array->mask.data &&
           ge_strided_is_aligned(&array->samples, size) && array->samples.column == (int64_t)size &&
           array->samples.row >= array->width * array->samples.column;
}

static double to_double(long double value)
{
    return (double)(isfinite(value) ? GE_CLAMP(value, -DBL_MAX, DBL_MAX) : value);
}

/* Brings samples side by side, each in the type that a file's would be unpacked to. */
static void unpack_run(void *to, const char *from, int64_t step, int count, struct ge_coding coding)
{
    size_t size = ge_array_item_size(coding);
    if (coding.bits == 1) {
        for (int i = 0; i < count; i++)
            ((uint8_t *)to)[i] = from[i * step] != 0;
    } else if (coding.bits > 64) {
        for (int i = 0; i < count; i++) {
            long double value;
            memcpy(&value, from + i * step, sizeof value);
            ((double *)to)[i] = to_double(value);
        }
    } else if (coding.number == GE_REAL && coding.bits == 16) {
        uint8_t halves[2 * RUN];
        ge_copy_strided(halves, 2, from, step, count, 2);
        ge_unpack_bits(to, halves, (size_t)count, coding);
    } else {
        ge_copy_strided(to, (int64_t)size, from, step, count, size);
    }
}

/* Inlined for each size, so that the copies become plain moves. */
static inline void put_where(char *samples, const char *mask, int64_t step, int count,
                             const void *value, size_t size)
{
    for (int i = 0; i < count; i++)
        if (mask[i * step])
            memcpy(samples + (size_t)i * size, value, size);
}

static void hide(void *samples, const char *mask, int64_t step, int count, enum ge_type type,
                 float nodata)
{
    if (type == GE_FLOAT32)
        put_where(samples, mask, step, count, &nodata, 4);
    else if (type == GE_UINT8)
        put_where(samples, mask, step, count, &(uint8_t){(uint8_t)nodata}, 1);
    else
        put_where(samples, mask, step, count, &(uint16_t){(uint16_t)(int)nodata}, 2);
}

/* Returns false if it had to round a valid sample. */
static bool read_run(const struct ge_source *source, int plane, int x, int y, int count, void *to)
{
    const struct ge_array *array = &source->array;
    const struct ge_conversion *conversion = ge_array_conversion(source, plane);
    int band = ge_array_band_of(source, plane);
    const char *mask = ge_strided_from(array->mask, band, x, y).data;
    bool copies = needs_only_copying(source, plane), exact = true;
    double unpacked[RUN];
    unpack_run(copies ? to : unpacked, ge_strided_at(&array->samples, band, x, y),
               array->samples.column, count, array->coding);
    if (!copies)
        exact = ge_convert(to, unpacked, (size_t)count, conversion);
    if (mask && !exact) { /* what is masked may be rounded */
        put_where((char *)unpacked, mask, array->mask.column, count, &(uint64_t){0},
                  ge_unpacked_size(conversion->from));
        exact = ge_convert(to, unpacked, (size_t)count, conversion);
    }
    if (mask)
        hide(to, mask, array->mask.column, count, source->scene.type, source->scene.nodata[plane]);
    return exact;
}

int ge_array_read(struct ge_source *source, int plane, struct ge_rect rect, void *to, size_t pitch,
                  struct ge_error *err)
{
    size_t size = ge_type_size(source->scene.type);
    bool exact = true;
    for (int y = 0; y < rect.h; y++)
        for (int x = 0; x < rect.w; x += RUN)
            exact &= read_run(source, plane, rect.x + x, rect.y + y, GE_MIN(RUN, rect.w - x),
                              (char *)to + ((size_t)y * pitch + (size_t)x) * size);
    return exact ? 0 : ge_array_was_rounded(source, err);
}

int ge_array_was_rounded(struct ge_source *source, struct ge_error *err)
{
    ge_note_rounding(source, source->picks->raster);
    return ge_check_rounding(source, err);
}
