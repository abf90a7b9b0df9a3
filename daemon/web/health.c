#include "daemon/web/health.h"

#include <systemd/sd-daemon.h>

#include "base/system.h"

#define STALL_SECONDS 300.

struct ge_health ge_health_new(void)
{
    /* Under systemd's watchdog, a stall shows here well before it ends the process. */
    uint64_t micros = 0;
    bool watched = sd_watchdog_enabled(0, &micros) > 0;
    double now = ge_now();
    return (struct ge_health){
        .stall_seconds = watched ? 0.5e-6 * (double)micros : STALL_SECONDS,
        .checked = now,
        .progressed = now,
    };
}

/* Unlike a scene that is still arriving, these need an administrator. */
static bool is_held_up(const struct ge_job_entry *entry)
{
    enum ge_status why = entry->why.status;
    return (why == GE_ERR_NOSPACE || why == GE_ERR_CREATE || why == GE_ERR_IO) &&
           (!entry->running || entry->progress.done == 0);
}

void ge_health_check(struct ge_health *health, const struct ge_daemon *daemon)
{
    const struct ge_job_entry *held_up = NULL;
    double now = health->checked = ge_now(), scan_began = daemon->scan_began;
    uint64_t work = daemon->ended;
    bool running = false;
    for (const struct ge_job_entry *entry = daemon->table.first; entry; entry = entry->next) {
        work += entry->progress.beats;
        running |= entry->running;
        if (!held_up && is_held_up(entry))
            held_up = entry;
    }
    if (!running || work != health->work)
        health->progressed = now;
    health->work = work;

    struct ge_error *fault = &health->fault;
    if (daemon->fatal.status || daemon->spool_error.status)
        *fault = daemon->fatal.status ? daemon->fatal : daemon->spool_error;
    else if (daemon->stopping)
        ge_error_set(fault, GE_ERR_CANCELLED, "stopping");
    else if (held_up)
        ge_error_set(fault, GE_ERR_IO, "%s waits: %s", held_up->path.text, held_up->why.text);
    else if (now - health->progressed > health->stall_seconds)
        ge_error_set(fault, GE_ERR_IO, "no running job has made progress for %.0f s",
                     now - health->progressed);
    else if (scan_began != 0 && now - scan_began > health->stall_seconds)
        ge_error_set(fault, GE_ERR_IO, "a scan of the spool has hung for %.0f s", now - scan_began);
    else
        fault->status = GE_OK;
}

const char *ge_health_fault(const struct ge_health *health)
{
    if (ge_now() - health->checked > GE_MAX(health->stall_seconds, 5))
        return "the status is out of date; the spool's disk may have hung";
    return health->fault.status ? health->fault.text : NULL;
}
