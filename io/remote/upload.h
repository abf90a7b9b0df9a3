/* Publishes a local file to object storage. */
#ifndef GE_IO_REMOTE_UPLOAD_H
#define GE_IO_REMOTE_UPLOAD_H

#include "io/remote/cache.h"

/* Fails if nothing can be uploaded there. With `force`, it needs no right to read. */
int ge_upload_check(const char *url, bool force, bool *exists, struct ge_error *err);

/* The object appears whole or not at all, and takes the place of any other. */
int ge_upload(int fd, const char *url, struct ge_error *err);

/* As ge_clear_stale_sidecars() does, but what that would rename only gets a warning. */
void ge_upload_clear_sidecars(const char *url, bool replaced, struct ge_warnings *warnings);

/* A result that may have been uploaded before. */
struct ge_uploaded {
    struct ge_remote_file remote;
    struct ge_remote_cache *cache;
    struct ge_cached_file *file; /* NULL if there is none */
};

/* `scratch_dir` may be empty. Close it also after a failure. */
int ge_uploaded_open(struct ge_uploaded *uploaded, const char *url, const char *scratch_dir,
                     struct ge_error *err);
void ge_uploaded_close(struct ge_uploaded *uploaded);

#endif
