#include "tools/terminal.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/system.h"
#include "base/thread.h"
#include "io/remote/transfer.h"

static struct ge_progress interruptible;
static atomic_int caught;

static void on_signal(int number)
{
    caught = number;
    interruptible.cancel = true;
    ge_transfers_cancel();
}

struct ge_progress *ge_catch_interrupts(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (int i = 0; i < GE_COUNT(numbers); i++) {
        struct sigaction before, action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
        if (numbers[i] == SIGINT)
            action.sa_flags |= SA_RESETHAND;
        /* What nohup ignores stays ignored. */
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
    return &interruptible;
}

void ge_exit_if_interrupted(void)
{
    if (!caught)
        return;
    signal(caught, SIG_DFL);
    raise(caught);
}

/* One short of the edge, where some terminals wrap. */
static int line_width(void)
{
    struct winsize size;
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return (known ? GE_MIN(size.ws_col, 80) : 80) - 1;
}

static void format_time(char *out, size_t size, double seconds, const char *suffix)
{
    int whole = (int)ceil(GE_MIN(seconds, 1e6));
    if (seconds < 10)
        snprintf(out, size, "%.1f s%s", seconds, suffix);
    else if (whole < 3600)
        snprintf(out, size, "%d:%02d%s", whole / 60, whole % 60, suffix);
    else
        snprintf(out, size, "%d:%02d:%02d%s", whole / 3600, whole / 60 % 60, whole % 60, suffix);
}

static void draw(const struct ge_bar *bar, bool finished)
{
    static const char full[] = "########################################";
    double done = finished ? 1 : bar->progress->done, elapsed = ge_now() - bar->start;
    done = GE_CLAMP(done, 0, 1);
    char figures[64] = "", time[32], line[160];
    if (done > 0 && elapsed > 0) {
        double rate = done * bar->amount / elapsed;
        format_time(time, sizeof time, finished ? elapsed : elapsed * (1 - done) / done,
                    finished ? " in all" : " left");
        snprintf(figures, sizeof figures, "%.*f %s/s  %s", (rate < 100) + (rate < 10), rate,
                 bar->unit, time);
    }
    int width = line_width();
    int cells = GE_CLAMP(width - 36 - (int)strlen(bar->unit), 0, (int)strlen(full));
    snprintf(line, sizeof line, "[%-*.*s] %3d%%  %s", cells, (int)(done * cells), full,
             (int)(100 * done), figures);
    fprintf(stderr, "\r%-*.*s%s", width, width, cells ? line : line + 3, finished ? "\n" : "");
}

static void *keep_drawing(void *argument)
{
    struct ge_bar *bar = argument;
    pthread_mutex_lock(&bar->lock);
    while (!bar->stop) {
        draw(bar, false);
        ge_cond_wait_for(&bar->wake, &bar->lock, 0.1);
    }
    pthread_mutex_unlock(&bar->lock);
    return NULL;
}

void ge_bar_start(struct ge_bar *bar, const struct ge_progress *progress, double pixels)
{
    ge_bar_start_counting(bar, progress, pixels / 1e6, "Mpx");
}

void ge_bar_start_counting(struct ge_bar *bar, const struct ge_progress *progress, double amount,
                           const char *unit)
{
    *bar = (struct ge_bar){.progress = progress, .amount = amount, .start = ge_now(), .unit = unit};
    ge_cond_init(&bar->wake);
    pthread_mutex_init(&bar->lock, NULL);
    struct ge_error ignored; /* the work goes on without a bar */
    bar->shown =
        isatty(STDERR_FILENO) && !ge_thread_start(&bar->thread, "bar", keep_drawing, bar, &ignored);
}

static void erase(void)
{
    fprintf(stderr, "\r%*s\r", line_width(), "");
}

void ge_bar_hide(struct ge_bar *bar)
{
    pthread_mutex_lock(&bar->lock);
    if (bar->shown)
        erase();
}

void ge_bar_show(struct ge_bar *bar)
{
    pthread_mutex_unlock(&bar->lock);
}

void ge_bar_stop(struct ge_bar *bar, bool finished)
{
    pthread_mutex_lock(&bar->lock);
    bar->stop = true;
    pthread_cond_signal(&bar->wake);
    pthread_mutex_unlock(&bar->lock);
    if (bar->shown) {
        pthread_join(bar->thread, NULL);
        if (finished)
            draw(bar, true);
        else
            erase();
    }
    pthread_cond_destroy(&bar->wake);
    pthread_mutex_destroy(&bar->lock);
}
