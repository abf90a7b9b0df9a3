/* Whole reads and writes, and scratch files. These return 0, or -1 with errno set. */
#ifndef GE_BASE_FILE_H
#define GE_BASE_FILE_H

#include "base/common.h"

/* A file that ends early gives ENODATA. */
int ge_pread_all(int fd, void *data, size_t size, uint64_t offset);
int ge_pwrite_all(int fd, const void *data, size_t size, uint64_t offset);
int ge_write_all(int fd, const void *data, size_t size);

/* Returns the descriptor of a file in `folder` that has no name, so no crash leaves it behind. */
int ge_scratch_file(const char *folder);

#endif
