/* A before-and-after picture. */
#ifndef GE_IO_WRITE_QUICKLOOK_H
#define GE_IO_WRITE_QUICKLOOK_H

#include "base/error.h"
#include "base/sample.h"
#include "base/text.h"

struct ge_thumbnail {
    int width, height;
    int bands;                /* 1 or 3 */
    float *samples;           /* packed planes, NaN where invalid */
    struct ge_range range[3]; /* drawn from black to white */
};

/* Turns a run of one band into shades, and clears `holes` where a sample is valid. */
void ge_shade(const float *restrict samples, int width, struct ge_range range,
              uint8_t *restrict shades, uint8_t *restrict holes);

/* Appends a PNG file with the two pictures side by side. */
int ge_quicklook_png(const struct ge_thumbnail *before, const struct ge_thumbnail *after,
                     struct ge_text *png, struct ge_error *err);

#endif
