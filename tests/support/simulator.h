/* A back end of make-believe GPUs for the scheduler. The CPU's kernels do the work, but memory is
 * apart from the host's, tasks end only when the device would have had time, and faults can be
 * ordered. There is one simulator in a process. */
#ifndef GE_TESTS_SIMULATOR_H
#define GE_TESTS_SIMULATOR_H

#include <stdatomic.h>

#include "kernels/backend/backend.h"

#define SIMULATOR_DEVICES 8

enum simulator_fault {
    SIMULATOR_SOUND,
    SIMULATOR_REFUSES, /* launches fail, but the lane stays usable */
    SIMULATOR_BREAKS,  /* queued work is lost, the lane reports it, and pinning fails */
    SIMULATOR_POISONS,
    SIMULATOR_LACKS_LIBRARY, /* which is no fault of the device */
};

struct simulator_meter {
    atomic_size_t now, peak;
};

struct simulator_device {
    _Atomic double seconds; /* for each tile */
    size_t room;        /* what can really be allocated; 0 for all that the device claims to have */
    size_t free_memory; /* what it claims, if it is busy */
    bool has_no_lanes;
    enum simulator_fault fault;
    int fault_after;         /* tiles that go well first */
    bool faults_in_decoding; /* the fault comes before any tile */

    atomic_int tiles, chunks; /* unpacked, and decoded */
    atomic_size_t copied;     /* bytes, to and from resident stripes */
    struct simulator_meter memory;
    double busy_until;
};

extern struct simulator {
    int count;
    struct simulator_device device[SIMULATOR_DEVICES];
    struct simulator_meter pinned;
    int rejects_every; /* chunk of a call to decode, if not 0 */
} simulator;

/* Resets the simulator to this many sound devices that take no time. Their decoder rejects
 * every compressed chunk. */
const struct ge_backend *simulator_start(int count);

#endif
