/* input.bands = rgb: which of a scene's bands make a picture in true colour. */
#ifndef GE_IO_READ_RGB_H
#define GE_IO_READ_RGB_H

#include "io/meta.h"

/* Finds red, green and blue among three or more bands, from their colours, names or wavelengths.
 * Returns false if those say nothing, and `rgb` is only what is usual for so many bands. */
bool ge_find_rgb(const struct ge_band_meta *band, int bands, bool bytes, int rgb[3]);

#endif
