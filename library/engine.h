/* What lies behind an engine's handle. */
#ifndef GE_LIBRARY_ENGINE_H
#define GE_LIBRARY_ENGINE_H

#include "job/settings.h"
#include "library/call.h"
#include "library/runners.h"
#include "scheduler/engine.h"

struct gpuenh_engine {
    unsigned made_at;   /* ge_fork_count() */
    atomic_int holders; /* its opener and its jobs */
    struct ge_setup setup;
    struct ge_engine *engine;
    struct ge_text info;
    struct ge_runners runners;
};

#endif
