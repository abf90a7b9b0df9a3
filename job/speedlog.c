#include "job/speedlog.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/fork.h"
#include "base/path.h"
#include "base/publish.h"
#include "base/system.h"

static const char header[] = "finished,job,scene,width,height,bands,devices,step,seconds,"
                             "mpix_per_s,msamples_per_s,baseline_seconds,baseline_method,"
                             "speedup\r\n";

enum { LONGEST_ROW = 8192, SEARCH_WINDOW = 8 * LONGEST_ROW };

static void add_cell(struct ge_text *rows, const char *text)
{
    char shown[4 * NAME_MAX + 8];
    ge_printable(shown, sizeof shown, text);
    bool quoted = strpbrk(shown, ",\"");
    char first = shown[strspn(shown, " ")];
    bool formula = first && strchr("=+-@", first);
    ge_text_printf(rows, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (const char *at = shown; *at; at++)
        ge_text_add(rows, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    ge_text_printf(rows, "%s,", quoted ? "\"" : "");
}

static void add_row(struct ge_text *rows, const struct ge_outcome *outcome,
                    const struct ge_timing *timing)
{
    const struct ge_result *result = outcome->result;
    double seconds = GE_MAX(timing->seconds, 1e-9); /* an empty scene still has a finite rate */
    double rate = (double)result->width * result->height / 1e6 / seconds;
    char finished[24];
    add_cell(rows, ge_format_time(finished, outcome->finished));
    add_cell(rows, outcome->job);
    add_cell(rows, ge_base_name(outcome->scene));
    ge_text_printf(rows, "%d,%d,%d,", result->width, result->height, result->bands);
    add_cell(rows, outcome->engine->devices);
    add_cell(rows, timing->step);
    ge_text_printf(rows, "%#.6g,%#.6g,%#.6g,", seconds, rate, rate * result->bands);
    if (result->baseline != GE_BASELINE_OFF && timing->baseline > 0)
        ge_text_printf(rows, "%#.6g,%s,%#.6g\r\n", timing->baseline,
                       result->baseline == GE_BASELINE_FULL ? "full" : "sampled",
                       timing->baseline / seconds);
    else
        ge_text_printf(rows, ",,\r\n");
}

int ge_speedlog_format(const struct ge_outcome *outcome, struct ge_text *rows, struct ge_error *err)
{
    ge_text_add(rows, "", 0);
    for (int i = 0; i < outcome->result->timings; i++)
        add_row(rows, outcome, &outcome->result->timing[i]);
    return rows->failed ? ge_fail_memory(err) : 0;
}

static pthread_mutex_t threads_lock = PTHREAD_MUTEX_INITIALIZER;

GE_AFTER_FORK(reset_threads_lock)
{
    pthread_mutex_init(&threads_lock, NULL);
}

/* Opening anew for each job is what lets logrotate move the file without a signal. Any reader can
 * take the file's lock, so that is waited for only as long as a writer could need it. */
static int open_locked(const char *path)
{
    pthread_mutex_lock(&threads_lock);
    int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    double give_up = ge_now() + 1;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           ge_now() < give_up)
        ge_sleep(0.001);
    return fd;
}

static int append_locked(int fd, const char *path, const char *rows)
{
    off_t size = lseek(fd, 0, SEEK_END);
    char last = '\n';
    if (size < 0 || (size > 0 && ge_pread_all(fd, &last, 1, (uint64_t)size - 1) != 0))
        return -1;
    const char *lead = size == 0 ? header : last == '\n' ? "" : "\r\n";
    if (ge_write_all(fd, lead, strlen(lead)) != 0 || ge_write_all(fd, rows, strlen(rows)) != 0) {
        int cause = errno;
        if (ftruncate(fd, size) == 0)
            errno = cause;
        return -1;
    }
    return size == 0 ? ge_sync_path(ge_folder_of(path).text) : 0;
}

/* The locks go before the sync, so that jobs which end together share one. */
static int finish(int fd, int failed, const char *path, struct ge_error *err)
{
    int status = 0;
    if (!failed)
        flock(fd, LOCK_UN);
    pthread_mutex_unlock(&threads_lock);
    if (failed || fdatasync(fd) != 0)
        status = ge_fail_errno(err, GE_ERR_IO, "%s: cannot write the speedup log", path);
    if (fd >= 0)
        close(fd);
    return status;
}

int ge_speedlog_append(const char *path, const char *rows, struct ge_error *err)
{
    int fd = open_locked(path);
    return finish(fd, fd < 0 || append_locked(fd, path, rows), path, err);
}

/* A power cut can leave part of a line at the end. */
static int drop_torn_line(int fd)
{
    char tail[LONGEST_ROW];
    off_t size = lseek(fd, 0, SEEK_END);
    if (size < 0)
        return -1;
    size_t length = (size_t)GE_MIN(size, LONGEST_ROW);
    off_t start = size - (off_t)length;
    if (ge_pread_all(fd, tail, length, (uint64_t)start) != 0)
        return -1;
    const char *newline = memrchr(tail, '\n', length);
    off_t whole = newline ? start + (newline + 1 - tail) : start == 0 ? 0 : size;
    return whole == size ? 0 : ftruncate(fd, whole);
}

static void drop_rows_in(char *rows, const char *window, size_t size)
{
    for (char *row = rows, *end; (end = strchr(row, '\n'));) {
        if (memmem(window, size, row, (size_t)(end + 1 - row)))
            memmove(row, end + 1, strlen(end + 1) + 1);
        else
            row = end + 1;
    }
}

/* Removes from `rows` those that the file holds. From the end, which is where they will be. */
static int drop_rows_of_file(char *rows, int folder, const char *name)
{
    struct stat info;
    if (fstatat(folder, name, &info, 0) != 0 || !S_ISREG(info.st_mode))
        return 0;
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC), status = 0;
    if (fd < 0)
        return errno == EACCES || errno == ENOENT ? 0 : -1;
    char window[SEARCH_WINDOW];
    for (off_t end = info.st_size; *rows && end > 0 && !status;) {
        off_t start = GE_MAX(end - SEARCH_WINDOW, 0);
        status = ge_pread_all(fd, window, (size_t)(end - start), (uint64_t)start);
        if (!status)
            drop_rows_in(rows, window, (size_t)(end - start));
        end = start ? start + LONGEST_ROW : 0;
    }
    close(fd);
    return status;
}

static int drop_logged_rows(char *rows, const char *path)
{
    const char *name = ge_base_name(path);
    DIR *folder = opendir(ge_folder_of(path).text);
    if (!folder)
        return -1;
    int status = drop_rows_of_file(rows, dirfd(folder), name);
    for (struct dirent *entry; *rows && !status && (entry = readdir(folder));)
        if (strncmp(entry->d_name, name, strlen(name)) == 0 && entry->d_name[strlen(name)])
            status = drop_rows_of_file(rows, dirfd(folder), entry->d_name);
    closedir(folder);
    return status;
}

int ge_speedlog_complete(const char *path, const char *rows, struct ge_error *err)
{
    char *missing = strdup(rows);
    if (!missing)
        return ge_fail_memory(err);
    int fd = open_locked(path);
    bool failed = fd < 0 || drop_torn_line(fd) || drop_logged_rows(missing, path) ||
                  append_locked(fd, path, missing);
    int status = finish(fd, failed, path, err);
    free(missing);
    return status;
}
