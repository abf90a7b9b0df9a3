#include "io/read/samples.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define PAST_FLT_MAX 3.41e38 /* the other end of the spellings that GE_NEAR_FLT_MAX starts */

/* Conversions go through this many doubles at a time. */
#define RUN 256

bool ge_coding_valid(struct ge_coding coding)
{
    if (coding.number == GE_REAL && coding.bits < 32)
        return coding.bits == 16 || coding.bits == 24;
    return (coding.bits >= 1 && coding.bits <= 32) || coding.bits == 64;
}

size_t ge_unpacked_size(struct ge_coding coding)
{
    if (coding.bits > 16 || coding.number == GE_REAL)
        return coding.bits > 32 ? 8 : 4;
    return coding.bits > 8 ? 2 : 1;
}

enum ge_type ge_coding_type(struct ge_coding coding)
{
    if (ge_unpacked_size(coding) > 2)
        return GE_FLOAT32;
    return coding.number == GE_SIGNED ? GE_INT16 : coding.bits > 8 ? GE_UINT16 : GE_UINT8;
}

bool ge_coding_holds(struct ge_coding coding, double value)
{
    if (coding.number == GE_REAL)
        return coding.bits == 64 || !isfinite(value) || fabs(value) < PAST_FLT_MAX;
    double span = ldexp(1, 8 * (int)ge_unpacked_size(coding));
    double least = coding.number == GE_SIGNED ? -span / 2 : 0;
    return value == floor(value) && value >= least && value <= least + span - 1;
}

static float to_float(double value)
{
    return (float)(isfinite(value) ? GE_CLAMP(value, -FLT_MAX, FLT_MAX) : value);
}

void ge_store_sample(void *to, struct ge_coding coding, double value)
{
    if (coding.number != GE_REAL) {
        /* The largest 64-bit integers round up to a double that is just out of range. */
        uint64_t most = coding.number == GE_SIGNED ? INT64_MAX : UINT64_MAX;
        uint64_t bits = value >= (double)most ? most
                        : value < 0           ? (uint64_t)(int64_t)value
                                              : (uint64_t)value;
        memcpy(to, &bits, ge_unpacked_size(coding));
    } else if (coding.bits == 64) {
        memcpy(to, &value, sizeof value);
    } else {
        memcpy(to, &(float){to_float(value)}, sizeof(float));
    }
}

/* The bits of the float32 that equals a float of 16 or 24 bits. */
static uint32_t widen_float(uint32_t code, int bits)
{
    int fraction_bits = bits == 16 ? 10 : 16, top = bits == 16 ? 31 : 127;
    uint32_t fraction = code & ((1U << fraction_bits) - 1), sign = code >> (bits - 1) << 31;
    int exponent = (int)(code >> fraction_bits) & top;
    if (exponent == 0) {
        float tiny = (float)fraction * (bits == 16 ? 0x1p-24F : 0x1p-78F);
        memcpy(&code, &tiny, sizeof code);
        return sign | code;
    }
    exponent = exponent == top ? 255 : exponent - top / 2 + 127;
    return sign | (uint32_t)exponent << 23 | fraction << (23 - fraction_bits);
}

void ge_unpack_bits(void *to, const uint8_t *from, size_t count, struct ge_coding coding)
{
    const int bits = coding.bits;
    const size_t size = ge_unpacked_size(coding);
    const uint32_t mask = (1U << bits) - 1, sign = coding.number == GE_SIGNED ? mask / 2 + 1 : 0;
    uint64_t buffer = 0;
    int held = 0;
    for (size_t i = 0; i < count; i++) {
        for (; held < bits; held += 8)
            buffer = buffer << 8 | *from++;
        held -= bits;
        uint32_t code = (uint32_t)(buffer >> held) & mask;
        if (coding.number == GE_REAL)
            code = __builtin_bswap32(code) >> (32 - bits);
        code = coding.number == GE_REAL ? widen_float(code, bits) : (code ^ sign) - sign;
        if (size == 1)
            ((uint8_t *)to)[i] = (uint8_t)code;
        else if (size == 2)
            ((uint16_t *)to)[i] = (uint16_t)code;
        else
            memcpy((uint32_t *)to + i, &code, sizeof code);
    }
}

bool ge_has_extreme_nodata(const struct ge_conversion *conversion)
{
    double size = fabs(conversion->nodata);
    return conversion->has_nodata && size > GE_NEAR_FLT_MAX && size < PAST_FLT_MAX;
}

bool ge_conversion_is_copy(const struct ge_conversion *conversion)
{
    return !conversion->table && !conversion->invert && !ge_has_extreme_nodata(conversion) &&
           ge_coding_type(conversion->from) == conversion->to &&
           ge_unpacked_size(conversion->from) == ge_type_size(conversion->to) &&
           (conversion->to != GE_FLOAT32 || conversion->from.number == GE_REAL);
}

double ge_coding_white(struct ge_coding coding)
{
    return coding.number == GE_UNSIGNED ? ldexp(1, coding.bits) - 1
           : coding.number == GE_REAL   ? 1
                                        : -1;
}

/* Mirrors the range of the coding. Past an unsigned range lies only nodata, as 65535 does for
 * 12 bits: it stays, since its mirror image would fit no unsigned type. */
static void invert(double *values, size_t count, struct ge_coding coding)
{
    const bool is_unsigned = coding.number == GE_UNSIGNED;
    const double white = ge_coding_white(coding);
    for (size_t i = 0; i < count; i++)
        values[i] = is_unsigned && values[i] > white ? values[i] : white - values[i];
}

/* The nodata value as it compares with samples that are converted but not yet rounded. */
static double exact_nodata(const struct ge_conversion *conversion)
{
    if (!conversion->has_nodata)
        return NAN;
    bool single = conversion->from.number == GE_REAL && conversion->from.bits <= 32;
    double value = single ? to_float(conversion->nodata) : conversion->nodata;
    if (conversion->invert)
        invert(&value, 1, conversion->from);
    return value;
}

float ge_converted_nodata(const struct ge_conversion *conversion)
{
    double value = exact_nodata(conversion);
    bool too_large = isfinite(value) && fabs(value) >= PAST_FLT_MAX;
    return too_large ? NAN : to_float(value);
}

#define COPY(to_type, from_type)                                                                   \
    for (size_t i = 0; i < count; i++)                                                             \
    ((to_type *)to)[i] = (to_type)((const from_type *)from)[i]

static void load(double *to, const void *from, size_t count, struct ge_coding coding)
{
    size_t size = ge_unpacked_size(coding);
    if (coding.number == GE_REAL && size == 4)
        COPY(double, float);
    else if (coding.number == GE_REAL)
        COPY(double, double);
    else if (coding.number == GE_SIGNED && size == 1)
        COPY(double, int8_t);
    else if (coding.number == GE_SIGNED && size == 2)
        COPY(double, int16_t);
    else if (coding.number == GE_SIGNED && size == 4)
        COPY(double, int32_t);
    else if (coding.number == GE_SIGNED)
        COPY(double, int64_t);
    else if (size == 1)
        COPY(double, uint8_t);
    else if (size == 2)
        COPY(double, uint16_t);
    else if (size == 4)
        COPY(double, uint32_t);
    else
        COPY(double, uint64_t);
}

static void store_integers(void *to, const double *from, size_t count, enum ge_type type)
{
    if (type == GE_UINT8)
        COPY(uint8_t, double);
    else if (type == GE_UINT16)
        COPY(uint16_t, double);
    else
        COPY(int16_t, double);
}

/* Nodata is told apart before rounding, and a valid sample that rounds to it steps aside. */
static bool store_floats(float *to, const double *from, size_t count,
                         const struct ge_conversion *conversion)
{
    const float marker = ge_converted_nodata(conversion);
    const bool extreme = ge_has_extreme_nodata(conversion);
    const double nodata = exact_nodata(conversion);
    /* From here on, a 64-bit integer may have been rounded on its way to a double. */
    const double doubtful = conversion->from.number == GE_REAL ? INFINITY : 0x1p53;
    bool exact = true;
    for (size_t i = 0; i < count; i++) {
        double value = from[i];
        if (value == nodata || (extreme && (nodata < 0 ? -value : value) > GE_NEAR_FLT_MAX)) {
            to[i] = marker;
            continue;
        }
        to[i] = to_float(value);
        if (to[i] == marker)
            to[i] = nextafterf(marker, value > nodata ? FLT_MAX : -FLT_MAX);
        exact &= (to[i] == value && fabs(value) < doubtful) || !isfinite(value);
    }
    return exact;
}

/* Floats whose only fault is the spelling of their nodata, as ArcGIS's are by default. */
static void unify_extremes(float *to, const float *from, size_t count, float marker)
{
    typedef float floats __attribute__((vector_size(16)));
    typedef int32_t flags __attribute__((vector_size(16)));
    const float sign = copysignf(1, marker);
    const floats markers = marker - (floats){0};
    size_t i = 0;
    for (floats v; i + 4 <= count; i += 4) {
        memcpy(&v, from + i, sizeof v);
        flags extreme = v * sign > GE_NEAR_FLT_MAX;
        v = (floats)((extreme & (flags)markers) | (~extreme & (flags)v));
        memcpy(to + i, &v, sizeof v);
    }
    for (; i < count; i++)
        to[i] = from[i] * sign > GE_NEAR_FLT_MAX ? marker : from[i];
}

static void look_up(uint8_t *to, const void *from, size_t count, size_t size, const uint8_t *table)
{
    for (size_t i = 0; i < count; i++)
        to[i] = table[size == 1 ? ((const uint8_t *)from)[i] : ((const uint16_t *)from)[i]];
}

bool ge_convert(void *to, const void *from, size_t count, const struct ge_conversion *conversion)
{
    size_t size = ge_unpacked_size(conversion->from);
    if (conversion->table && conversion->to == GE_UINT8) {
        look_up(to, from, count, size, conversion->table);
        return true;
    }
    if (ge_has_extreme_nodata(conversion) && size == sizeof(float) && !conversion->invert) {
        unify_extremes(to, from, count, ge_converted_nodata(conversion));
        return true;
    }
    bool exact = true;
    for (size_t done = 0; done < count; done += RUN) {
        double values[RUN];
        size_t run = GE_MIN(count - done, RUN);
        void *out = (char *)to + done * ge_type_size(conversion->to);
        load(values, (const char *)from + done * size, run, conversion->from);
        for (size_t i = 0; conversion->table && i < run; i++)
            values[i] = conversion->table[(size_t)values[i]];
        if (conversion->invert)
            invert(values, run, conversion->from);
        if (conversion->to == GE_FLOAT32)
            exact &= store_floats(out, values, run, conversion);
        else
            store_integers(out, values, run, conversion->to);
    }
    return exact;
}
