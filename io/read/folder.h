/* Finds and opens a scene's files. All access goes through here, and so does confinement. */
#ifndef GE_IO_READ_FOLDER_H
#define GE_IO_READ_FOLDER_H

#include "base/error.h"
#include "base/path.h"
#include "io/read/holes.h"

struct ge_folder;
struct ge_input;

/* Gets each name in a listing, without its folder. A status other than 0 ends the listing. */
typedef int ge_entry_visitor(const char *name, void *context, struct ge_error *err);

/* Where a folder's files are kept. */
struct ge_storage {
    /* Sets the size of the file input->name, and `within` or whatever `read` needs. */
    int (*open)(struct ge_input *input, struct ge_error *err);
    /* Thread-safe. The bytes lie inside the file. */
    int (*read)(const struct ge_input *input, void *data, size_t size, uint64_t offset,
                struct ge_error *err);
    /* May be NULL. See ge_input_expect(). */
    void (*expect)(const struct ge_input *input, uint64_t offset, uint64_t size);
    /* Visits the files and folders in "" or "sub/". A subfolder that is not there has none. */
    int (*list)(struct ge_folder *folder, const char *subfolder, ge_entry_visitor *visit,
                void *context, struct ge_error *err);
    /* Links do not count. May be NULL: then a subfolder is whatever has entries. */
    bool (*is_folder)(const struct ge_folder *folder, const char *name);
    void (*close)(struct ge_folder *folder); /* may be NULL */
};

extern const struct ge_storage ge_local_storage;

struct ge_input {
    struct ge_folder *folder;
    const char *path; /* for messages */
    const char *name; /* relative to the folder */
    uint64_t size, device, inode;
    int fd;                        /* or -1: a scene of many files opens them for each read */
    const void *bytes;             /* the contents, if they are in memory instead */
    struct ge_holes holes;         /* looked for only if the folder has no_holes */
    const struct ge_input *within; /* or NULL: the contents are that file's, from `start` on */
    uint64_t start;
    const struct ge_storage *storage; /* reads it otherwise; NULL to read `fd` */
    void *state;                      /* the storage's */
    struct ge_input *next;
};

static inline bool ge_input_is_local(const struct ge_input *file)
{
    return !file->bytes && !file->within && (!file->storage || file->storage == &ge_local_storage);
}

/* Bytes in memory, under the name of the file that they come from. */
static inline struct ge_input ge_input_over(const struct ge_input *file, const void *bytes,
                                            size_t size)
{
    return (struct ge_input){.folder = file->folder,
                             .path = file->path,
                             .name = file->name,
                             .size = size,
                             .fd = -1,
                             .bytes = bytes};
}

/* To start, zero it, set `arena` and the two rules, and set `fd` to -1. */
struct ge_folder {
    struct ge_arena *arena;
    bool confined, no_holes;
    const char *path;   /* with a slash at its end, or "" */
    const char *prefix; /* the same as messages show it */
    const struct ge_storage *storage;
    void *state;             /* the storage's */
    int fd;                  /* of a local folder */
    struct ge_input *inputs; /* every file that was opened */
    int descriptors;         /* how many of those keep one open */

    /* Where globs start: "", or an archive such as "a.zip/". NULL beside a scene that is one file.
     */
    const char *root;
    /* May be NULL. Gives the folder that stands for the archive that `name` leads into, if any. */
    int (*find_holder)(struct ge_folder *folder, const char *name, struct ge_folder **holder,
                       struct ge_error *err);
    struct ge_mounts *mounts;      /* find_holder's */
    const struct ge_folder *outer; /* of an archive, the folder that it lies in */
};

struct ge_listing {
    int count;
    const char **names; /* in natural order, in the folder's arena; the caller frees the array */
};

/* A NULL name stands for a failed allocation. */
int ge_listing_add(struct ge_listing *listing, const char *name, struct ge_error *err);

/* Opens `path` if that is a folder, and sets *name to NULL; else opens the one that it is in. */
int ge_folder_open(struct ge_folder *folder, const char *path, const char *display_name,
                   const char **name, struct ge_error *err);
void ge_folder_close(struct ge_folder *folder);

static inline int ge_folder_holder(struct ge_folder *folder, const char *name,
                                   struct ge_folder **holder, struct ge_error *err)
{
    *holder = folder;
    return folder->find_holder ? folder->find_holder(folder, name, holder, err) : 0;
}

/* Like openat(). When confined, no part of the name may be a link. */
int ge_folder_openat(const struct ge_folder *folder, const char *name, int flags);

/* When confined, fails if a name or glob leads out of the folder. */
int ge_folder_check_name(const struct ge_folder *folder, const char *name, struct ge_error *err);

/* Appends the entries of a subfolder ("" or "sub/") that `wanted` accepts, with that prefix.
 * A subfolder that cannot be listed has none. */
int ge_folder_list(struct ge_folder *folder, const char *subfolder,
                   bool (*wanted)(const char *name, const void *context), const void *context,
                   struct ge_listing *listing, struct ge_error *err);

/* Appends the scenes that a name or a glob stands for. Fails, blaming `key`, if a glob matches
 * none. What is not at the root is looked for in a folder's only archive, and in an archive's only
 * folder. */
int ge_folder_glob(struct ge_folder *folder, const char *key, const char *pattern,
                   struct ge_listing *listing, struct ge_error *err);

/* Opens a regular file, which lives as long as the folder. */
int ge_input_open(struct ge_folder *folder, const char *name, struct ge_input **input,
                  struct ge_error *err);

/* A new descriptor for the same local file, or -1 with errno set. */
int ge_input_reopen(const struct ge_input *input);

/* Thread-safe. Reading past the end gives GE_ERR_TRUNCATED. */
int ge_input_read(const struct ge_input *input, void *data, size_t size, uint64_t offset,
                  struct ge_error *err);

/* These bytes will be read, so a slow storage may fetch them together and ahead. */
void ge_input_expect(const struct ge_input *input, uint64_t offset, uint64_t size);

int ge_fail_truncated(const struct ge_input *input, struct ge_error *err);
int ge_fail_unwritten(const struct ge_input *input, struct ge_error *err);
int ge_fail_damaged(const struct ge_input *input, const char *cause, struct ge_error *err);

#endif
