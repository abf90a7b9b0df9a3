/* An archive's members by name, and the scratch file that holds those which were expanded. */
#ifndef GE_IO_ARCHIVE_INDEX_H
#define GE_IO_ARCHIVE_INDEX_H

#include "io/archive/walk.h"

struct ge_archive {
    enum ge_archive_kind kind;
    uint64_t size, device, inode; /* of its file */
    int count;
    struct ge_archive_member *members; /* in the order of strcmp(), by their tidy names */
    const char *outside;               /* the first name that leads out of the archive, or NULL */
    struct ge_input scratch;           /* its descriptor is -1 until something is expanded */
    struct ge_arena arena;
    struct ge_archive *next;
};

struct ge_expansion {
    const char *scratch_dir;
    struct ge_progress *progress; /* may be NULL */
    /* Whether a member will be opened, and so should be expanded while it is passed. A wrong
     * answer costs only time or space. */
    bool (*expected)(const char *name, enum ge_archive_kind kind, void *context);
    void *context;
};

/* Lists the members. A tar.gz must be inflated for that, so those expected are expanded now. */
int ge_archive_index(struct ge_archive **archive, const struct ge_input *file,
                     enum ge_archive_kind kind, const struct ge_expansion *expansion,
                     struct ge_error *err);

/* Expands a packed member, and with it any others that are expected. */
int ge_archive_expand(struct ge_archive *archive, const struct ge_input *file,
                      const struct ge_archive_member *member, const struct ge_expansion *expansion,
                      struct ge_error *err);

/* The first member whose name is not before `name`, or `count`. */
int ge_archive_search(const struct ge_archive *archive, const char *name);

/* The member of this tidy name, or NULL. */
struct ge_archive_member *ge_archive_find(const struct ge_archive *archive, const char *name);

/* Spells a name with single slashes between its parts, and no part "."; backslashes count as
 * slashes. Returns false if it is absolute, has a part "..", or is too long. */
bool ge_tidy_member_name(const char *name, struct ge_path *tidy);

/* Frees it, and those that follow it. */
void ge_archive_free(struct ge_archive *archive);

#endif
