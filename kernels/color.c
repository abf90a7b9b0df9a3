#include "kernels/color.h"

#include "kernels/stage.h"

static struct ge_color color_of(const int *rgb)
{
    int first = GE_MIN(rgb[0], GE_MIN(rgb[1], rgb[2]));
    int last = GE_MAX(rgb[0], GE_MAX(rgb[1], rgb[2]));
    int middle = rgb[0] + rgb[1] + rgb[2] - first - last;
    return (struct ge_color){first, 3, middle - first, last - first};
}

void ge_color_plan(struct ge_step *step, int *mode)
{
    if (*mode == GE_COLOR_AUTO && !(step->rgb && step->bands > 3))
        *mode = step->bands == 3 ? GE_COLOR_PRESERVE : GE_COLOR_BANDS;
    step->joint = *mode != GE_COLOR_BANDS && step->bands > 1;
    if (!step->joint)
        return;
    step->color =
        *mode == GE_COLOR_AUTO ? color_of(step->rgb) : (struct ge_color){0, step->bands, 1, 2};
    step->signals = 1 + step->bands - step->color.count;
}

static int member(struct ge_color color, int index)
{
    return color.first + ge_color_band(color, index);
}

int ge_color_signal(const struct ge_step *step, int band)
{
    int before = 0;
    while (before < step->color.count && member(step->color, before) < band)
        before++;
    if (before < step->color.count && member(step->color, before) == band)
        return 0;
    return step->joint + band - before;
}

int ge_color_parts(const struct ge_step *step, int bands, struct ge_color_part *parts)
{
    struct ge_color color = step->color;
    int count = 0, band = 0;
    if (step->joint)
        parts[count++] = (struct ge_color_part){true, color.first,
                                                ge_color_band(color, color.count - 1) + 1, 0, 1};
    for (int before = 0; before <= color.count; before++) {
        int end = before < color.count ? member(color, before) : bands;
        if (end > band)
            parts[count++] = (struct ge_color_part){false, band, end - band,
                                                    step->joint + band - before, end - band};
        band = end + 1;
    }
    return count;
}
