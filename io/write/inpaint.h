/* Paints over a block's invalid pixels, so that a lossy codec finds no edge to ring along. */
#ifndef GE_IO_WRITE_INPAINT_H
#define GE_IO_WRITE_INPAINT_H

#include <stdint.h>

#define GE_MAX_PICTURE_BANDS 4

struct ge_canvas {
    uint8_t *pixels; /* interleaved */
    uint8_t *known;  /* for each pixel, 1 if it is valid and else 0; painting overwrites this */
    int side, bands; /* the side is a block's */
};

/* Valid pixels stay. The others continue their neighbours as far as a codec can mix them with valid
 * ones, and are black from there on, which is what a viewer that ignores the mask then shows. */
void ge_inpaint(const struct ge_canvas *canvas);

#endif
