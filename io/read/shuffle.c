/* The byte moves that follow every decoder: byte order, predictors and de-interleaving. SSSE3's
 * shuffle takes its pattern at run time, so one loop serves every size of pixel, and at 16 bytes a
 * step these already cost little beside the decoder. Each vector loop returns how far it got, and
 * plain C does the rest. */
#include <string.h>

#include "io/read/samples.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#ifdef __x86_64__
#include <tmmintrin.h>

#define SSSE3 __attribute__((target("ssse3")))
#define VECTOR(call) (__builtin_cpu_supports("ssse3") ? (call) : 0)
#define LANES _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)

ALWAYS_INLINE __m128i load(const void *from)
{
    return _mm_loadu_si128(from);
}

ALWAYS_INLINE __m128i add(__m128i a, __m128i b, size_t size)
{
    return size == 1   ? _mm_add_epi8(a, b)
           : size == 2 ? _mm_add_epi16(a, b)
           : size == 4 ? _mm_add_epi32(a, b)
                       : _mm_add_epi64(a, b);
}

SSSE3 static size_t swap_vectors(uint8_t *data, size_t bytes, size_t size)
{
    __m128i pattern = _mm_xor_si128(LANES, _mm_set1_epi8((char)(size - 1)));
    size_t at = 0;
    for (; at + 16 <= bytes; at += 16)
        _mm_storeu_si128((void *)(data + at), _mm_shuffle_epi8(load(data + at), pattern));
    return at;
}

/* Prefix sums over the whole pixels in a vector, plus the last pixel of the vector before. */
SSSE3 ALWAYS_INLINE size_t sum_small_pixels(uint8_t *row, size_t bytes, size_t size, size_t pixel)
{
    size_t step = 16 / pixel * pixel, at = 0;
    __m128i shifts[4], carry = _mm_setzero_si128();
    for (int i = 0; i < 4; i++) /* a negative index gives 0 */
        shifts[i] = _mm_sub_epi8(LANES, _mm_set1_epi8((char)GE_MIN(pixel << i, 16)));
    uint8_t last[16];
    for (size_t i = 0, byte = 0; i < 16; i++, byte = byte + 1 < pixel ? byte + 1 : 0)
        last[i] = (uint8_t)(step - pixel + byte);
    __m128i spread = load(last), next = load(row);

    /* A store spills into the next step's bytes, so those are loaded first. */
    for (; at + step + 16 <= bytes; at += step) {
        __m128i sums = next;
        next = load(row + at + step);
        sums = add(sums, _mm_shuffle_epi8(sums, shifts[0]), size);
        sums = add(sums, _mm_shuffle_epi8(sums, shifts[1]), size);
        sums = add(sums, _mm_shuffle_epi8(sums, shifts[2]), size);
        if (size == 1)
            sums = add(sums, _mm_shuffle_epi8(sums, shifts[3]), size);
        sums = add(sums, carry, size);
        carry = _mm_shuffle_epi8(sums, spread);
        _mm_storeu_si128((void *)(row + at), sums);
    }
    _mm_storeu_si128((void *)(row + at), next);
    return at;
}

SSSE3 ALWAYS_INLINE size_t sum_pixels(uint8_t *row, size_t bytes, size_t size, size_t pixel)
{
    if (pixel <= 16)
        return bytes < 16 ? 0 : sum_small_pixels(row, bytes, size, pixel);
    size_t at = pixel;
    for (; at + 16 <= bytes; at += 16)
        _mm_storeu_si128((void *)(row + at), add(load(row + at), load(row + at - pixel), size));
    return at;
}

SSSE3 static size_t sum_vectors(uint8_t *row, size_t bytes, size_t size, size_t pixel)
{
    return size == 1   ? sum_pixels(row, bytes, 1, pixel)
           : size == 2 ? sum_pixels(row, bytes, 2, pixel)
           : size == 4 ? sum_pixels(row, bytes, 4, pixel)
                       : sum_pixels(row, bytes, 8, pixel);
}

static size_t interleave_vectors(uint8_t *to, const uint8_t *from, size_t count)
{
    size_t i = 0;
    for (; i + 16 <= count; i += 16, to += 64) {
        __m128i b3 = load(from + i), b2 = load(from + count + i);
        __m128i b1 = load(from + 2 * count + i), b0 = load(from + 3 * count + i);
        __m128i low[] = {_mm_unpacklo_epi8(b0, b1), _mm_unpackhi_epi8(b0, b1)};
        __m128i high[] = {_mm_unpacklo_epi8(b2, b3), _mm_unpackhi_epi8(b2, b3)};
        _mm_storeu_si128((void *)to, _mm_unpacklo_epi16(low[0], high[0]));
        _mm_storeu_si128((void *)(to + 16), _mm_unpackhi_epi16(low[0], high[0]));
        _mm_storeu_si128((void *)(to + 32), _mm_unpacklo_epi16(low[1], high[1]));
        _mm_storeu_si128((void *)(to + 48), _mm_unpackhi_epi16(low[1], high[1]));
    }
    return i;
}

/* Each vector of output takes its bytes from `stride` vectors of input. */
SSSE3 ALWAYS_INLINE size_t gather_from(uint8_t *to, const uint8_t *from, size_t bytes,
                                       __m128i sources, size_t stride)
{
    __m128i patterns[8];
    for (size_t k = 0; k < stride; k++) /* saturation sets the top bit outside 0..15 */
        patterns[k] = _mm_adds_epu8(_mm_sub_epi8(sources, _mm_set1_epi8((char)(16 * k))),
                                    _mm_set1_epi8(0x70));
    size_t at = 0;
    for (; at + 16 <= bytes; at += 16) {
        __m128i all = _mm_setzero_si128();
#pragma GCC unroll 4
        for (size_t k = 0; k < stride; k++, from += 16)
            all = _mm_or_si128(all, _mm_shuffle_epi8(load(from), patterns[k]));
        _mm_storeu_si128((void *)(to + at), all);
    }
    return at;
}

SSSE3 static size_t gather_vectors(uint8_t *to, const uint8_t *from, size_t bytes, size_t size,
                                   size_t stride, size_t index)
{
    uint8_t places[16];
    for (size_t i = 0; i < 16; i++)
        places[i] = (uint8_t)((i & ~(size - 1)) * stride + index * size + (i & (size - 1)));
    return stride == 3   ? gather_from(to, from, bytes, load(places), 3)
           : stride == 4 ? gather_from(to, from, bytes, load(places), 4)
                         : gather_from(to, from, bytes, load(places), stride);
}
#else
#define VECTOR(call) 0
#endif

void ge_swap_bytes(void *samples, size_t count, size_t size)
{
    uint8_t *data = samples;
    size_t bytes = count * size;
    for (size_t at = size == 3 ? 0 : VECTOR(swap_vectors(data, bytes, size)); at < bytes;
         at += size)
        for (size_t low = at, high = at + size - 1; low < high; low++, high--) {
            uint8_t byte = data[low];
            data[low] = data[high];
            data[high] = byte;
        }
}

/* Calls a function that takes the size last, with that as a constant. */
#define BY_SIZE(size, function, ...)                                                               \
    ((size) == 1   ? function(__VA_ARGS__, 1)                                                      \
     : (size) == 2 ? function(__VA_ARGS__, 2)                                                      \
     : (size) == 4 ? function(__VA_ARGS__, 4)                                                      \
                   : function(__VA_ARGS__, 8))

ALWAYS_INLINE void sum_samples(uint8_t *row, size_t at, size_t bytes, size_t pixel, size_t size)
{
    for (; at < bytes; at += size) {
        uint64_t sample = 0, before = 0;
        memcpy(&sample, row + at, size);
        memcpy(&before, row + at - pixel, size);
        sample += before;
        memcpy(row + at, &sample, size);
    }
}

void ge_undo_differences(void *row, size_t count, size_t size, size_t stride)
{
    size_t bytes = count * size, pixel = stride * size;
    size_t done = VECTOR(sum_vectors(row, bytes, size, pixel));
    BY_SIZE(size, sum_samples, row, GE_MAX(done, pixel), bytes, pixel);
}

/* The row holds the top byte of every sample, then the next byte of each, and so on. */
void ge_undo_float_differences(void *to, uint8_t *from, size_t count, size_t size, size_t stride)
{
    ge_undo_differences(from, count * size, 1, stride);
    for (size_t i = size == 4 ? VECTOR(interleave_vectors(to, from, count)) : 0; i < count; i++)
        for (size_t byte = 0; byte < size; byte++)
            ((uint8_t *)to)[i * size + byte] = from[(size - 1 - byte) * count + i];
}

ALWAYS_INLINE void gather_samples(uint8_t *to, const uint8_t *from, size_t at, size_t bytes,
                                  size_t stride, size_t size)
{
    for (; at < bytes; at += size)
        memcpy(to + at, from + at * stride, size);
}

void ge_gather(void *to, const void *pixels, size_t count, size_t size, size_t stride, size_t index)
{
    size_t bytes = count * size;
    if (stride == 1) {
        memcpy(to, pixels, bytes);
        return;
    }
    size_t done = stride <= 8 ? VECTOR(gather_vectors(to, pixels, bytes, size, stride, index)) : 0;
    BY_SIZE(size, gather_samples, to, (const uint8_t *)pixels + index * size, done, bytes, stride);
}
