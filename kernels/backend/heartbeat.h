/* What a GPU's long kernels and the host tell each other while they run, in pinned memory.
 * This text is also compiled with users' kernels, so it includes nothing. */
#ifndef GE_KERNELS_HEARTBEAT_H
#define GE_KERNELS_HEARTBEAT_H

struct ge_heartbeat {
    int stop;                /* the host no longer wants the result */
    unsigned beat;           /* changes while a kernel makes progress */
    int fault;               /* why a kernel gave up, for the lane's `explain_fault`; or 0 */
    const void *faulty_step; /* the step whose kernel gave up */
};

#endif
