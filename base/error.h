/* Errors with a cause. A function that can fail returns 0 or a ge_status, and fills `err`. */
#ifndef GE_BASE_ERROR_H
#define GE_BASE_ERROR_H

#include "base/common.h"

enum ge_status {
    GE_OK,
    GE_ERR_USAGE,
    GE_ERR_SCENE,     /* damaged, unsupported or past a limit */
    GE_ERR_TRUNCATED, /* the scene ends early, so it may still be arriving */
    GE_ERR_NOINPUT,
    GE_ERR_DEVICE,        /* a device is missing or has failed */
    GE_ERR_DEVICE_MEMORY, /* smaller tiles may help */
    GE_ERR_CREATE,
    GE_ERR_IO,
    GE_ERR_NOSPACE, /* a full or read-only disk: waiting may help */
    GE_ERR_NOMEM,   /* a failed allocation: waiting may help */
    GE_ERR_RESTART, /* the GPU context is poisoned; only a new process recovers */
    GE_ERR_SETTING,
    GE_ERR_CANCELLED,
    GE_ERR_TRANSFER, /* from or to a URL: trying again may help */
};

struct ge_error {
    enum ge_status status;
    char text[1024]; /* one line: the file, the cause and the remedy */
};

/* Here and in warnings, URLs lose their secrets: see base/url.h. */
void ge_error_set(struct ge_error *err, enum ge_status status, const char *format, ...)
    GE_PRINTF(3, 4);

/* Fills `err` and is `status`. A macro, so that static analysis sees the result is not 0. */
#define ge_fail(err, status, ...) (ge_error_set(err, status, __VA_ARGS__), (int)(status))
#define ge_fail_memory(err) ge_fail(err, GE_ERR_NOMEM, "out of memory; lower engine.memory")
#define ge_fail_cancelled(err) ge_fail(err, GE_ERR_CANCELLED, "cancelled")

/* Appends ": strerror(errno)". A full disk or lack of memory overrides `status`. */
int ge_fail_errno(struct ge_error *err, enum ge_status status, const char *format, ...)
    GE_PRINTF(3, 4) __attribute__((cold));

/* Puts "PREFIX: " before the text, unless it starts so already. Returns the status. */
int ge_error_prefix(struct ge_error *err, const char *prefix);

/* The sysexits code for a status. */
int ge_exit_code(int status);

/* A job's warnings. Zero it to start. ge_warn() is thread-safe and drops repeats. */
#define GE_MAX_WARNINGS 32
struct ge_warnings {
    int count;
    char text[GE_MAX_WARNINGS][512];
};

void ge_warn(struct ge_warnings *warnings, const char *format, ...) GE_PRINTF(2, 3);

#endif
