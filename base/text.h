/* Growing strings, and making any bytes safe to show. */
#ifndef GE_BASE_TEXT_H
#define GE_BASE_TEXT_H

#include "base/common.h"

/* Zero it to start; free(data) to end. After a failed allocation, adding does nothing. */
struct ge_text {
    char *data; /* NUL-terminated; NULL until something is added */
    size_t length, capacity;
    bool failed;
};

void ge_text_add(struct ge_text *text, const void *bytes, size_t length);
void ge_text_printf(struct ge_text *text, const char *format, ...) GE_PRINTF(2, 3);

/* The length of the valid UTF-8 character that starts a NUL-terminated string, or 0. */
int ge_utf8_length(const char *text);

/* Copies `text` as one line of valid UTF-8: control characters and stray bytes become \xNN. */
void ge_printable(char *out, size_t size, const char *text);

/* Whether `name` is something and then `suffix`, in any letter case. */
bool ge_has_suffix(const char *name, const char *suffix);

/* FNV-1a: for names and checksums, not against forgery. */
uint64_t ge_hash(const void *bytes, size_t length);

/* SplitMix64's last step: every bit of the result depends on every bit of `x`. */
static inline uint64_t ge_hash_mix(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* "512 MiB", "1.5 GiB". Returns `out`. */
const char *ge_format_bytes(char out[16], uint64_t bytes);

#endif
