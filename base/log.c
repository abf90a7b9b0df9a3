#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/text.h"

static const char *log_program; /* NULL unless the log goes to standard error */
static enum ge_log_level log_least = GE_LOG_INFO;
static bool log_journal;

/* Recursive, since a sink may replace itself. */
static pthread_mutex_t sink_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static ge_log_sink *log_sink;
static void *sink_context;

GE_AFTER_FORK(reset_sink_lock)
{
    sink_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

void ge_log_to(ge_log_sink *sink, void *context)
{
    pthread_mutex_lock(&sink_lock);
    log_sink = sink;
    sink_context = context;
    pthread_mutex_unlock(&sink_lock);
}

static void call_sink(enum ge_log_level level, const char *line)
{
    pthread_mutex_lock(&sink_lock);
    if (log_sink)
        log_sink(sink_context, (int)level, line);
    pthread_mutex_unlock(&sink_lock);
}

/* JOURNAL_STREAM is inherited, so it counts only if it names this very stream. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat info;
    char ours[48];
    if (!stream || fstat(STDERR_FILENO, &info) != 0)
        return false;
    snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
    return strcmp(stream, ours) == 0;
}

void ge_log_open(const char *program, enum ge_log_level least)
{
    log_program = program;
    log_least = least;
    log_journal = stderr_is_journal();
}

void ge_log(enum ge_log_level level, const char *format, ...)
{
    if (level > log_least)
        return;
    char raw[2048], line[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    ge_printable(line, sizeof line, raw);
    if (!log_program)
        call_sink(level, line);
    else if (log_journal)
        fprintf(stderr, "<%d>%s\n", (int)level, line);
    else
        fprintf(stderr, "%s: %s%s\n", log_program, level == GE_LOG_WARNING ? "warning: " : "",
                line);
}
