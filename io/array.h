/* An array as a source. It is the scene that a TIFF of the same samples would be, but has no
 * chunks to decode: its rows are read where they lie. */
#ifndef GE_IO_ARRAY_H
#define GE_IO_ARRAY_H

#include "io/read/samples.h"
#include "io/source.h"

#define GE_ARRAY_NAME "array" /* for messages */

/* What a file would declare about a band. Zero it for nothing. */
struct ge_array_band {
    const char *name; /* or NULL */
    bool has_nodata, has_scale;
    double nodata, scale, offset;
};

/* `bands` may be NULL. Reads no sample. The scene's own `array` is cut to input.window. */
int ge_source_open_array(struct ge_source **source, const struct ge_array *array,
                         const struct ge_array_band *bands, const struct ge_input_settings *input,
                         struct ge_warnings *warnings, struct ge_error *err);

/* The part of the given array that the scene is. */
struct ge_rect ge_array_window(const struct ge_source *source);

/* Which of the array's bands a plane is, and how its samples become the scene's. */
int ge_array_band_of(const struct ge_source *source, int plane);
const struct ge_conversion *ge_array_conversion(const struct ge_source *source, int plane);

/* Whether a plane's rows are the scene's as they lie: aligned, in order and with no gaps. */
bool ge_array_is_plain(const struct ge_source *source, int plane);

/* For an array on the host: converts a part of a plane into rows `pitch` samples apart, with
 * nodata where the mask says so. Any number of threads may call it at once. */
int ge_array_read(struct ge_source *source, int plane, struct ge_rect rect, void *to, size_t pitch,
                  struct ge_error *err);

/* For another reader, which has rounded a valid sample: warns, or fails if that is forbidden. */
int ge_array_was_rounded(struct ge_source *source, struct ge_error *err);

#endif
