/* What a GPU's long kernels and the host tell each other while they run, in pinned memory.
 * This text is also compiled with users' kernels, so it includes nothing. */
#ifndef GE_KERNELS_PULSE_H
#define GE_KERNELS_PULSE_H

struct ge_pulse {
    int stop;            /* the host no longer wants the result */
    unsigned beat;       /* changes while a kernel gets on */
    int fault;           /* a kernel gave up; the lane's `explain` knows what this means */
    const void *culprit; /* and this */
};

#endif
