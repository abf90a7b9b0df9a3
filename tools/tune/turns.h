/* Lends the viewer to one request at a time, and drops those that a newer one has overtaken. */
#ifndef GE_TOOLS_TUNE_TURNS_H
#define GE_TOOLS_TUNE_TURNS_H

#include <pthread.h>

#include "scheduler/engine.h"

struct ge_turns {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t round;
    bool taken, closed;
    struct ge_progress progress; /* of the request whose turn it is */
};

/* Waits for a turn, or returns false once overtaken. Unless it is `patient`, a request overtakes
 * all that came before it. */
bool ge_turn_begin(struct ge_turns *turns, bool patient);
void ge_turn_end(struct ge_turns *turns);

/* Overtakes every request, for good. */
void ge_turns_close(struct ge_turns *turns);

#endif
