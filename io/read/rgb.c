#include "io/read/rgb.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define REACH 45 /* nanometres from a colour's own wavelength */

static const struct primary {
    const char *name;
    double wavelength;
} primaries[] = {{"Red", 650}, {"Green", 555}, {"Blue", 475}};

/* Each gives a band's distance from a colour; below 1 is a match. */
typedef double distance(const struct ge_band_meta *band, const struct primary *color);

static double by_tag(const struct ge_band_meta *band, const struct primary *color)
{
    return !ge_band_is(band, color->name);
}

static double by_name(const struct ge_band_meta *band, const struct primary *color)
{
    return !band->name || strcasecmp(band->name, color->name) != 0;
}

static double by_wavelength(const struct ge_band_meta *band, const struct primary *color)
{
    const char *text = ge_item_find(band->items, "", "wavelength");
    if (!text)
        text = ge_item_find(band->items, "IMAGERY", "CENTRAL_WAVELENGTH_UM");
    double wavelength = text ? strtod(text, NULL) : 0;
    return fabs(wavelength * (wavelength < 1 ? 1000 : 1) - color->wavelength) / REACH;
}

static bool find(const struct ge_band_meta *band, int bands, distance *measure, int rgb[3])
{
    for (int i = 0; i < 3; i++) {
        double least = 1;
        for (int at = 0; at < bands; at++) {
            double apart = measure(&band[at], &primaries[i]);
            if (apart < least)
                least = apart, rgb[i] = at;
        }
        if (least == 1)
            return false;
    }
    return rgb[0] != rgb[1] && rgb[1] != rgb[2];
}

/* Bands mostly come in the order of their wavelengths. */
static void guess(int bands, bool bytes, int rgb[3])
{
    static const int as_is[] = {0, 1, 2}, from_blue[] = {2, 1, 0}, from_coastal[] = {3, 2, 1},
                     with_yellow[] = {4, 2, 1};
    const int *usual = bands <= (bytes ? 4 : 3)   ? as_is /* aerial cameras put infrared last */
                       : bands <= (bytes ? 8 : 6) ? from_blue
                       : bands == 8               ? with_yellow
                                                  : from_coastal;
    memcpy(rgb, usual, 3 * sizeof *rgb);
    /* A cube is taken to run evenly from 400 nm to the end of silicon's reach, or to 2500. */
    for (int i = 0; bands > 16 && i < 3; i++)
        rgb[i] = (int)(bands * (primaries[i].wavelength - 400) / (bands < 180 ? 600 : 2100));
}

bool ge_find_rgb(const struct ge_band_meta *band, int bands, bool bytes, int rgb[3])
{
    if (find(band, bands, by_tag, rgb) || find(band, bands, by_name, rgb) ||
        find(band, bands, by_wavelength, rgb))
        return true;
    guess(bands, bytes, rgb);
    return false;
}
