/* Running in a process that is someone else's, the host's. */
#ifndef GE_BASE_GUEST_H
#define GE_BASE_GUEST_H

#include <fenv.h>
#include <locale.h>
#include <signal.h>

#include "base/common.h"

/* What the host had set for its thread. */
struct ge_guest_scope {
    bool outermost;
    locale_t locale;
    fenv_t floating_point;
    sigset_t mask;
    int cancel_state;
};

/* Between these, a host's thread is like one of ours: it has the C locale and the default
 * floating-point mode, cannot be cancelled, and gets errors in place of SIGPIPE and SIGXFSZ.
 * Leaving restores all that, and the current CUDA context. Scopes may nest. */
void ge_guest_enter(struct ge_guest_scope *scope);
void ge_guest_leave(struct ge_guest_scope *scope);

/* Enters a scope that lasts to the end of the block. */
#define GE_GUEST_SCOPE                                                                             \
    __attribute__((cleanup(ge_guest_leave))) struct ge_guest_scope guest_scope;                    \
    ge_guest_enter(&guest_scope)

/* Whether this thread is in a scope, or was started from one. An engine that it opens gives back
 * idle memory, and follows what is free on its GPUs. */
bool ge_is_guest(void);

/* Runs what starts a driver, and in a guest then undoes the signal handlers that it installed.
 * Drivers that are built on LLVM take most signals, also if none of their devices is used. */
void ge_guest_start_driver(void (*start)(void));

/* For ge_thread_start(): sets up a new thread for good. */
void ge_guest_init_thread(bool guest);

/* Whether this is a host's thread. */
bool ge_guest_in_scope(void);

/* Whether this is a host's thread in a scope that has no `undo` yet; and sets what leaving calls.
 */
bool ge_guest_lacks_undo(void);
void ge_guest_set_undo(void (*undo)(void *state), void *state);

#endif
