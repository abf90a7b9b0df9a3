/* Unpacking and conversion, in buffers of exactly the promised size. */
#include <math.h>
#include <string.h>

#include "io/read/samples.h"
#include "tests/fuzz/fuzz.h"

struct header {
    uint8_t number, bits, stride, flags;
    double nodata;
};

static void check_nodata(const void *samples, const void *converted, size_t count,
                         const struct ge_conversion *conversion)
{
    size_t size = ge_unpacked_size(conversion->from);
    _Alignas(double) uint8_t marked[8];
    ge_store_sample(marked, conversion->from, conversion->nodata);
    float marker = ge_converted_nodata(conversion);

    /* Sparse blocks hold nodata even where the coding has too few bits to store it. */
    float sparse;
    ge_convert(&sparse, marked, 1, conversion);
    REQUIRE(isnan(marker) || ge_sample_at(&sparse, conversion->to, 0) == marker);

    for (size_t i = 0; i < count; i++) {
        bool is_nodata = !memcmp((const char *)samples + i * size, marked, size);
        float value = ge_sample_at(converted, conversion->to, i);
        if (!isnan(marker) && is_nodata)
            REQUIRE(value == marker);
        if (conversion->from.number != GE_REAL && size < 8 && !is_nodata)
            REQUIRE(value != marker);
    }
}

static void convert(const void *samples, size_t count, struct ge_coding coding,
                    const struct header *header)
{
    struct ge_conversion conversion = {
        .from = coding,
        .to = header->flags & 1 ? GE_FLOAT32 : ge_coding_type(coding),
        .invert = header->flags & 2,
        .has_nodata = ge_coding_holds(coding, header->nodata),
        .nodata = header->nodata,
    };
    void *converted = malloc(count * ge_type_size(conversion.to));
    REQUIRE(converted);
    bool exact = ge_convert(converted, samples, count, &conversion);
    REQUIRE(exact || coding.bits > 24 || coding.number == GE_REAL);
    if (conversion.has_nodata)
        check_nodata(samples, converted, count, &conversion);
    free(converted);
}

static void shuffle(uint8_t *samples, size_t count, size_t size, size_t stride)
{
    uint8_t *other = malloc(count * size);
    REQUIRE(other);
    ge_swap_bytes(samples, count, size);
    ge_undo_differences(samples, count, size, stride);
    ge_undo_float_differences(other, samples, count, size, stride);
    ge_gather(samples, other, count / stride, size, stride, stride - 1);
    REQUIRE(!memcmp(samples + (count / stride - 1) * size, other + (count - 1) * size, size));
    free(other);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct header header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, data, sizeof header);
    struct ge_coding coding = {header.number % 3, header.bits % 65};
    if (!ge_coding_valid(coding))
        return 0;
    size_t stride = header.stride % 20 + 1, width = ge_unpacked_size(coding);
    size_t count = (size - sizeof header) * 8 / (size_t)coding.bits / stride * stride;
    if (!count)
        return 0;

    const uint8_t *stored = data + size - GE_DIV_UP(count * (size_t)coding.bits, 8);
    uint8_t *samples = malloc(count * width);
    REQUIRE(samples);
    if ((size_t)coding.bits == 8 * width)
        memcpy(samples, stored, count * width);
    else
        ge_unpack_bits(samples, stored, count, coding);
    convert(samples, count, coding, &header);
    shuffle(samples, count, width, stride);
    free(samples);
    return 0;
}
