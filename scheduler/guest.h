/* An engine in a host's process shares the machine: it gives back its memory when it has been idle,
 * and takes of each GPU only what is free at the time. Each call takes NULL, for other engines. */
#ifndef GE_SCHEDULER_GUEST_H
#define GE_SCHEDULER_GUEST_H

#include "scheduler/engine.h"
#include "scheduler/plan/plan.h"

struct ge_guest_engine;

/* `device_memory` is the setting. */
int ge_guest_engine_open(struct ge_guest_engine **guest, struct ge_engine *engine,
                         size_t device_memory, struct ge_error *err);
void ge_guest_engine_close(struct ge_guest_engine *guest);

/* The engine's budget, for use outside a job. */
struct ge_budget ge_guest_engine_budget(struct ge_engine *engine);

/* Around each job. Budgets change only at the start of one that is alone. */
void ge_guest_engine_begin_job(struct ge_guest_engine *guest);
void ge_guest_engine_end_job(struct ge_guest_engine *guest, int status);

#endif
