/* A lane on OpenCL: a queue in order, whose commands' events tell its progress and its times. */
#ifndef GE_KERNELS_OPENCL_QUEUE_H
#define GE_KERNELS_OPENCL_QUEUE_H

#include "kernels/opencl/devices.h"

#define GE_CL_LANE_KERNELS 64

/* A lane's backend_data. */
struct ge_cl_queue {
    cl_command_queue commands; /* NULL in a rehearsal, which only builds programs */
    cl_event latest;           /* of the latest command */
    cl_event last;             /* the same, until it is seen to be done */
    cl_event paced;            /* `last` as ge_cl_pace() last saw it */
    bool unflushed;
    cl_int failure; /* of queued work, after which the lane is of no use */

    /* The end of the command before a mark; or on an idle lane, the start of any after it. */
    struct ge_cl_mark {
        cl_event event;
        cl_profiling_info moment;
    } marks[GE_MAX_MARKS];
    uint64_t waiting_marks; /* a bit for each that waits for that command */

    void *heartbeat; /* in device memory */
    bool heartbeat_is_out;

    /* A kernel holds its arguments, so each lane has its own. */
    struct ge_cl_kernel {
        uint64_t key, used;
        cl_kernel kernel;
        size_t group[3];
    } kernels[GE_CL_LANE_KERNELS];
    uint64_t launches;
};

static inline struct ge_cl_queue *ge_cl_queue_of(const struct ge_lane *lane)
{
    return lane->backend_data;
}

/* Takes the result of queueing a command, and its event. */
int ge_cl_queued(struct ge_lane *lane, cl_int code, cl_event event, const char *what,
                 struct ge_error *err);

/* As those of ge_backend. */
int ge_cl_lane_open(struct ge_lane *lane, struct ge_error *err);
void ge_cl_lane_close(struct ge_lane *lane);
int ge_cl_copy(struct ge_lane *lane, void *to, const void *from, size_t size, struct ge_error *err);
int ge_cl_mark(struct ge_lane *lane, int index, struct ge_error *err);
double ge_cl_elapsed(struct ge_lane *lane, int from, int to);
int ge_cl_poll(struct ge_lane *lane, bool *idle, struct ge_error *err);
int ge_cl_wait(struct ge_lane *lane, struct ge_error *err);

#endif
