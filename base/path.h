/* Paths: building them, taking them apart, comparing them, and listing a folder. */
#ifndef GE_BASE_PATH_H
#define GE_BASE_PATH_H

#include <limits.h>
#include <sys/stat.h>

#include "base/common.h"

struct ge_path {
    char text[PATH_MAX];
};

/* A path that is too long comes out empty, so whatever uses it fails. */
struct ge_path ge_path_of(const char *format, ...) GE_PRINTF(1, 2);

/* For use as an argument: it lasts until the end of the statement. */
#define GE_PATH(...) (ge_path_of(__VA_ARGS__).text)

/* What follows the last slash, so "" for "a/". Points into `path`. */
const char *ge_base_name(const char *path);

/* The base name from its last dot on, or the "" at its end. A leading dot starts no extension,
 * and .tar.gz is one. */
const char *ge_extension(const char *path);

/* The length of a name or path without its extension. */
int ge_stem_length(const char *path);

/* The folder that holds the base name: "a" for "a/b" and "a/", "." for "b", "/" for "/b". */
struct ge_path ge_folder_of(const char *path);

/* "a" for "a//", but "/" for "/". */
struct ge_path ge_without_final_slashes(const char *path);

/* Whether `name` is something and then one of `suffixes`, which NULL ends, in any letter case. */
bool ge_has_any_suffix(const char *name, const char *const *suffixes);

/* Links count, and are not followed. If this is false, errno tells why. */
bool ge_exists(int folder, const char *name);

static inline bool ge_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether both exist, and lead to one file. */
bool ge_same_path(const char *a, const char *b);

/* The names in a folder but . and .., in the order of strcasecmp(). Zero it to start. */
struct ge_entries {
    int count;
    char **name;
};

/* Lists `name` in `folder`, as openat() finds it. Returns 0, or -1 with errno set. */
int ge_list(int folder, const char *name, struct ge_entries *listing);
void ge_entries_free(struct ge_entries *listing);

/* The names that start with `prefix`, in any letter case, follow each other from this index on. */
int ge_entries_first(const struct ge_entries *listing, const char *prefix);
bool ge_entry_starts_with(const struct ge_entries *listing, int index, const char *prefix);

#endif
