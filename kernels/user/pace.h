/* Runs a kernel that may be slow or endless where the host can neither hear from it nor stop it.
 * Its work-groups go in short slices, with a beat after each, and each pixel has a budget of turns
 * of its loops. A group that spends a budget is run alone on ever larger ones, until it either ends
 * or has taken too long. */
#ifndef GE_KERNELS_USER_PACE_H
#define GE_KERNELS_USER_PACE_H

#include "kernels/stage.h"

/* What earlier calls of a program showed. Zero it to start. */
struct ge_pace {
    int groups; /* in a slice */
    int turns;  /* the budget */
};

/* The first fault of a slice, as the kernel writes it. Once there is one, no thread starts. */
struct ge_slice_fault {
    int fault, group;
};

struct ge_paced_kernel {
    int groups;
    int most_groups, most_turns; /* that the driver allows */
    /* Runs some groups, and waits for them. */
    int (*run)(void *context, int first, int count, int turns, struct ge_slice_fault *fault);
    void *context;
};

int ge_pace_run(struct ge_pace *pace, const struct ge_call *call,
                const struct ge_paced_kernel *kernel);

#endif
