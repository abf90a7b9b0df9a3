/* What the person at the terminal sees of a long job, and how they stop it. */
#ifndef GE_TOOLS_TERMINAL_H
#define GE_TOOLS_TERMINAL_H

#include <pthread.h>

#include "scheduler/engine.h"

/* Makes SIGINT, SIGTERM and SIGHUP cancel the work that watches the progress returned. A second
 * Ctrl-C ends the process at once. */
struct ge_progress *ge_catch_interrupts(void);

/* After cleaning up: ends the process by the signal that was caught, if one was, so that a
 * shell's loop stops too. */
void ge_exit_if_interrupted(void);

/* A line on standard error with the share done, the rate and the time left. */
struct ge_bar {
    const struct ge_progress *progress;
    double amount, start;
    const char *unit;
    bool shown, stop;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
};

/* Shows nothing unless standard error is a terminal. */
void ge_bar_start(struct ge_bar *bar, const struct ge_progress *progress, double pixels);

/* The same for work that is counted in something else, such as "scenes". */
void ge_bar_start_counting(struct ge_bar *bar, const struct ge_progress *progress, double amount,
                           const char *unit);

/* Between these two the bar is out of the way, and lines can be logged. */
void ge_bar_hide(struct ge_bar *bar);
void ge_bar_show(struct ge_bar *bar);

/* Leaves the final rate standing if the work was `finished`, and else erases the line. */
void ge_bar_stop(struct ge_bar *bar, bool finished);

#endif
