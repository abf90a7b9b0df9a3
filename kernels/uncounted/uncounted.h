/* Steps on a scene with uncounted pixels: valid ones, such as cloud, that no statistic may see.
 *
 * A gather gets them as NaN. So does the run of a step that measures each pixel's surroundings,
 * which leaves holes. Those are filled by carrying on what the step did beside them:
 *
 *   sum     in each cell, the moments of input x and result y over the counted pixels
 *   blur    along the rows of cells, with weights that fall off quickly
 *   fit     down the columns, and then y = a x + b at each node, by least squares
 *   fill    each hole with its own x on the lines of the four nodes around it
 *
 * A line gives way to y = x as the share of counted pixels around its node goes to zero. */
#ifndef GE_KERNELS_UNCOUNTED_H
#define GE_KERNELS_UNCOUNTED_H

#include "kernels/stage.h"

#define GE_UNCOUNTED_CELL 8   /* pixels; nodes lie at the cells' corners */
#define GE_UNCOUNTED_RADIUS 8 /* cells on each side of a node */
#define GE_UNCOUNTED_REACH (GE_UNCOUNTED_CELL * (GE_UNCOUNTED_RADIUS + 1))

/* These wrap a step that has been planned and loaded. */
void ge_uncounted_plan(struct ge_step *step);
void ge_uncounted_load(const struct ge_step *step, float *constants);

/* In place of the stage's ops. `mask` is the scene's mask plane, over at least in->rect. */
size_t ge_uncounted_scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase,
                            int which, int width, int height, int bands);
int ge_uncounted_gather(struct ge_call call, int which, const struct ge_image *mask,
                        const struct ge_image *in, struct ge_rect tile,
                        const struct ge_image *part);
int ge_uncounted_run(struct ge_call call, const struct ge_image *mask, const struct ge_image *in,
                     const struct ge_image *out);

#endif
