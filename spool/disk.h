/* The few file operations that the spool is built from. They return 0, or -1 with errno set. */
#ifndef GE_SPOOL_DISK_H
#define GE_SPOOL_DISK_H

#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

struct ge_path {
    char text[PATH_MAX];
};

/* A path that is too long comes out empty, so whatever uses it fails. */
struct ge_path ge_path_of(const char *format, ...) GE_PRINTF(1, 2);

/* For use as an argument: it lasts until the end of the statement. */
#define GE_PATH(...) (ge_path_of(__VA_ARGS__).text)

/* Links count, and are not followed. If this is false, errno tells why. */
bool ge_exists(int folder, const char *name);

static inline bool ge_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether both exist, and lead to one file. */
bool ge_same_path(const char *a, const char *b);

/* A rename that fails with EEXIST rather than replace. Unlike ge_rename(), it is one step on every
 * file system, so no crash leaves both names; in return, on NFS only the daemon may write to `to`.
 */
int ge_move(int from_folder, const char *from, int to_folder, const char *to);

/* Makes the entries of the folder at `path` durable. */
int ge_sync_path(const char *path);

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

/* The names in a folder, in the order of strcasecmp(). Zero it to start. */
struct ge_entries {
    int count;
    char **name;
};

int ge_list(int folder, const char *name, struct ge_entries *listing);
void ge_entries_free(struct ge_entries *listing);

/* Makes room for one more item at the end of an array, and returns the array. Without memory it
 * returns NULL and the array stays as it was. */
void *ge_grow(void *array, int count, size_t item_size);

#endif
