/* Whole reads and writes, and scratch files. These return 0, or -1 with errno set. */
#ifndef GE_BASE_FILE_H
#define GE_BASE_FILE_H

#include "base/text.h"

/* A file that ends early gives ENODATA. */
int ge_pread_all(int fd, void *data, size_t size, uint64_t offset);
int ge_pwrite_all(int fd, const void *data, size_t size, uint64_t offset);
int ge_write_all(int fd, const void *data, size_t size);

/* Returns `result`. */
int ge_close_keeping_errno(int fd, int result);

/* Returns the descriptor of a file in `folder` that has no name, so no crash leaves it behind. */
int ge_scratch_file(const char *folder);

/* For scratch files with no output to lie beside: TMPDIR, or /var/tmp, as /tmp is often memory. */
const char *ge_scratch_folder(void);

/* Opens a regular file for reading; anything else gives EINVAL. Returns its descriptor. */
int ge_open_regular(int folder, const char *name);

/* Append the rest of a file or a pipe, or all of a regular file. More than `limit` gives EFBIG. */
int ge_read_all(int fd, size_t limit, struct ge_text *out);
int ge_read_file(int folder, const char *name, size_t limit, struct ge_text *out);

#endif
