/* Calls a stage's kernels on copies of their arguments that promise no more than the interface
 * does: rows aligned to just 16 bytes, poison in the padding, the outputs and the scratch memory,
 * and poisoned margins. A call fails if it changes its input or writes outside what it was given.
 */
#ifndef GE_TESTS_GUARD_H
#define GE_TESTS_GUARD_H

#include "kernels/stage.h"

/* Valid, so that it cannot pass for a hole, and large enough to spoil any sum. */
#define GUARD_POISON 7.7e17F

/* Forwards to the ops of the call's own stage. */
extern const struct ge_stage_ops guard_ops;

/* Fills device memory with a float, and waits. */
int guard_fill(struct ge_lane *lane, void *memory, size_t bytes, float value, struct ge_error *err);

#endif
