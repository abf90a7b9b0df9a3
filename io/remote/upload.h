/* Publishes a local file to object storage. */
#ifndef GE_IO_REMOTE_UPLOAD_H
#define GE_IO_REMOTE_UPLOAD_H

#include "base/error.h"

/* Fails if nothing can be uploaded there. With `force`, it needs no right to read. */
int ge_upload_check(const char *url, bool force, bool *exists, struct ge_error *err);

/* The object appears whole or not at all, and takes the place of any other. */
int ge_upload(int fd, const char *url, struct ge_error *err);

/* As ge_clear_stale_sidecars() does, but what that would rename only gets a warning. */
void ge_upload_clear_sidecars(const char *url, bool replaced, struct ge_warnings *warnings);

#endif
