/* Rows of samples, from how files store them to how the engine takes them. Hosts are
 * little-endian. */
#ifndef GE_IO_READ_SAMPLES_H
#define GE_IO_READ_SAMPLES_H

#include "base/number.h"
#include "base/sample.h"

bool ge_coding_valid(struct ge_coding coding);

/* Unpacked, a sample is the smallest C type that holds it. This is its size. */
size_t ge_unpacked_size(struct ge_coding coding);

/* The smallest of the engine's types for it. */
enum ge_type ge_coding_type(struct ge_coding coding);

/* Whether the unpacked type can hold a nodata value. */
bool ge_coding_holds(struct ge_coding coding, double value);

/* A white-is-zero sample x becomes this less x. */
double ge_coding_white(struct ge_coding coding);

/* Writes one unpacked sample, which must be able to hold the value. */
void ge_store_sample(void *to, struct ge_coding coding, double value);

/* For samples narrower than their unpacked type. Reals are in the host's byte order; integers are
 * packed from the high bit down. For 24 bits that is GDAL's reading, and not every program's. */
void ge_unpack_bits(void *to, const uint8_t *from, size_t count, struct ge_coding coding);

static inline uint64_t ge_big_endian(const uint8_t *bytes, int count)
{
    uint64_t value = 0;
    for (int i = 0; i < count; i++)
        value = value << 8 | bytes[i];
    return value;
}

void ge_swap_bytes(void *samples, size_t count, size_t size);

/* Undoes TIFF's predictor 2 in place. A pixel has `stride` samples of 1, 2, 4 or 8 bytes. */
void ge_undo_differences(void *row, size_t count, size_t size, size_t stride);

/* Undoes predictor 3, spoiling `from`. */
void ge_undo_float_differences(void *to, uint8_t *from, size_t count, size_t size, size_t stride);

/* Copies sample `index` of each of `count` pixels. */
void ge_gather(void *to, const void *pixels, size_t count, size_t size, size_t stride,
               size_t index);

struct ge_conversion {
    struct ge_coding from;
    enum ge_type to;
    const uint8_t *table; /* a value for each that the unpacked, unsigned type has; or NULL */
    bool invert;          /* white is zero */
    bool has_nodata;
    double nodata; /* as it is stored */
};

/* Whether nodata stands for all values of its sign beyond GE_NEAR_FLT_MAX. */
bool ge_has_extreme_nodata(const struct ge_conversion *conversion);

/* Whether ge_convert() would only copy. */
bool ge_conversion_is_copy(const struct ge_conversion *conversion);

/* What nodata samples become: no other sample does. NaN if there is no nodata. */
float ge_converted_nodata(const struct ge_conversion *conversion);

/* Converts unpacked samples. Returns false if it had to round a valid one. */
bool ge_convert(void *to, const void *from, size_t count, const struct ge_conversion *conversion);

#endif
