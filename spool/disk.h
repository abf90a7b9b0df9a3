/* The few file operations that the spool is built from. They return 0, or -1 with errno set. */
#ifndef GE_SPOOL_DISK_H
#define GE_SPOOL_DISK_H

#include "base/array.h"
#include "base/file.h"
#include "base/file_stats.h"
#include "base/path.h"
#include "base/publish.h"

/* A rename that fails with EEXIST rather than replace. Unlike ge_rename(), it is one step on every
 * file system, so no crash leaves both names; in return, on NFS only the daemon may write to `to`.
 */
int ge_move(int from_folder, const char *from, int to_folder, const char *to);

/* Makes a folder and its parents, durably, unless it is there. */
int ge_make_folders(const char *path);

/* Opens the folder `below` `top`, following no link on the way down. Returns its descriptor. */
int ge_open_below(const char *top, const char *below);

/* Writes, syncs and closes `fd`, which may be the -1 of a failed open. */
int ge_fill_file(int fd, const void *data, size_t size);
int ge_write_file(const char *path, const void *data, size_t size);

/* Makes `to` a synced copy of `from`, with its time of modification. */
int ge_copy_file(int from, int to_folder, const char *to);

/* Removes a file, or a folder with all that is in it. What is missing counts as removed. */
int ge_remove(int folder, const char *name);

#endif
