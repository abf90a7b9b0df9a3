/* Steps on a scene with uncounted pixels: valid ones, such as cloud, that no statistic may see.
 *
 * A gather gets them as NaN. So does the run of a step that measures each pixel's surroundings,
 * which leaves holes. Those are filled by carrying on what the step did to the other pixels:
 *
 *   sum     in each cell, the moments of input x and result y over the counted pixels
 *   blur    along the rows of cells, with weights that fall off quickly
 *   fit     down the columns, and then y = a x + b at each node, by least squares
 *   fill    each hole with its own x on the lines of the four nodes around it
 *
 * As the share of counted pixels around a node goes to zero, its line gives way to the scene's.
 * That one takes the mean and deviation of x to those of y, and comes from one more reduction:
 *
 *   pool    the cells' moments into the summary
 *   finish  all of those into the line */
#ifndef GE_KERNELS_UNCOUNTED_H
#define GE_KERNELS_UNCOUNTED_H

#include "kernels/stage.h"

#ifndef __OPENCL_VERSION__
/* Wraps the ops of a step that has been planned. Its calls then need a mask. */
void ge_uncounted_plan(struct ge_step *step);

/* After the stage's own load. */
void ge_uncounted_load(const struct ge_step *step, float *constants);
#endif

#endif
