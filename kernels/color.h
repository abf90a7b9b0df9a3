/* Which bands a stage treats together, as one colour, and which it treats alone. */
#ifndef GE_KERNELS_COLOR_H
#define GE_KERNELS_COLOR_H

#include "base/common.h"

struct ge_step;

enum ge_color_mode { GE_COLOR_AUTO, GE_COLOR_BANDS, GE_COLOR_PRESERVE };

#define GE_COLOR_PARAM(type_name)                                                                  \
    {                                                                                              \
        .name = "color", .type = GE_PARAM_CHOICE, .offset = offsetof(type_name, color),            \
        .def = "auto", .words = GE_WORDS("auto", "bands", "preserve"),                             \
        .help = "treat bands apart, or together to keep colour; auto keeps red, green and blue"    \
    }

/* All of a scene's bands, any three of them, or none. */
struct ge_color {
    int first, count;
    int second, third; /* counted from `first` */
};

/* The place of the colour's band `index`, counted from color.first. */
GE_INLINE int ge_color_band(struct ge_color color, int index)
{
    return index == 1 ? color.second : index == 2 ? color.third : index;
}

/* Sets step->color, joint and signals. The colour is signal 0, and the other bands follow in their
 * order. Replaces an auto in `mode` if another word would do the same. */
void ge_color_plan(struct ge_step *step, int *mode);

/* The signal that a band of the scene belongs to. */
int ge_color_signal(const struct ge_step *step, int band);

/* A piece of a call's work: the colour, with whatever lies between its bands, or a run of bands
 * that are each a signal. Both numbers count from the call's first. */
struct ge_color_part {
    bool joint;
    int band, bands;
    int signal, signals;
};

#define GE_COLOR_PARTS 5

/* Returns the number of parts in a call that brings `bands`. */
int ge_color_parts(const struct ge_step *step, int bands, struct ge_color_part *parts);

#endif
