#include "base/error.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sysexits.h>

#include "base/fork.h"
#include "base/url.h"

void ge_error_set(struct ge_error *err, enum ge_status status, const char *format, ...)
{
    char text[sizeof err->text]; /* the arguments may point into err */
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    ge_hide_secrets(text);
    memcpy(err->text, text, strlen(text) + 1);
    err->status = status;
}

int ge_fail_errno(struct ge_error *err, enum ge_status status, const char *format, ...)
{
    int code = errno;
    char what[sizeof err->text], cause[128];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    if (code == ENOSPC || code == EDQUOT)
        status = GE_ERR_NOSPACE;
    else if (code == ENOMEM || code == EMFILE || code == ENFILE)
        status = GE_ERR_NOMEM;
    return ge_fail(err, status, "%s: %s", what, strerror_r(code, cause, sizeof cause));
}

int ge_error_prefix(struct ge_error *err, const char *prefix)
{
    struct ge_path shown = ge_shown_path(prefix);
    prefix = shown.text;
    size_t length = strlen(prefix);
    if (strncmp(err->text, prefix, length) != 0 || err->text[length] != ':')
        ge_error_set(err, err->status, "%s: %s", prefix, err->text);
    return (int)err->status;
}

int ge_exit_code(int status)
{
    switch ((enum ge_status)status) {
    case GE_OK:
        return EX_OK;
    case GE_ERR_USAGE:
        return EX_USAGE;
    case GE_ERR_SCENE:
    case GE_ERR_TRUNCATED:
        return EX_DATAERR;
    case GE_ERR_NOINPUT:
        return EX_NOINPUT;
    case GE_ERR_DEVICE:
    case GE_ERR_DEVICE_MEMORY:
        return EX_UNAVAILABLE;
    case GE_ERR_CREATE:
        return EX_CANTCREAT;
    case GE_ERR_IO:
    case GE_ERR_NOSPACE:
        return EX_IOERR;
    case GE_ERR_NOMEM:
    case GE_ERR_RESTART:
    case GE_ERR_CANCELLED:
    case GE_ERR_TRANSFER:
        return EX_TEMPFAIL;
    case GE_ERR_SETTING:
        return EX_CONFIG;
    }
    return EX_SOFTWARE;
}

static pthread_mutex_t warnings_lock = PTHREAD_MUTEX_INITIALIZER;

GE_AFTER_FORK(reset_warnings_lock)
{
    pthread_mutex_init(&warnings_lock, NULL);
}

void ge_warn(struct ge_warnings *warnings, const char *format, ...)
{
    char text[sizeof warnings->text[0]];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    ge_hide_secrets(text);

    pthread_mutex_lock(&warnings_lock);
    int at = 0;
    while (at < warnings->count && strcmp(warnings->text[at], text) != 0)
        at++;
    if (at == warnings->count && at < GE_MAX_WARNINGS)
        memcpy(warnings->text[warnings->count++], text, strlen(text) + 1);
    pthread_mutex_unlock(&warnings_lock);
}
