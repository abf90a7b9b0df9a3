/* Cuts the scene out of the finest file, and finds where it lies in each plane's own. */
#ifndef GE_IO_READ_PLACE_H
#define GE_IO_READ_PLACE_H

#include "io/read/stack.h"

/* Once the bands are stacked: applies input.window or bounds, and sets the scene's size, location,
 * placements and parts. The parts' chunks are left to ge_plan_chunks(). */
int ge_place_planes(struct ge_source *source, const struct ge_raster *finest,
                    const struct ge_input_settings *input, struct ge_error *err);

/* The first step of that: the part of the finest raster that the settings keep. */
int ge_choose_window(struct ge_source *source, const struct ge_raster *finest,
                     const struct ge_input_settings *input, struct ge_rect *window,
                     struct ge_error *err);

#endif
