/* Lets a folder's archives stand as its subfolders, so that "a.zip/b.tif" names a file. */
#ifndef GE_IO_ARCHIVE_MOUNT_H
#define GE_IO_ARCHIVE_MOUNT_H

#include "io/archive/choice.h"

/* Fill in the first part, and zero the rest. */
struct ge_mounts {
    struct ge_member_forecast forecast;
    const char *scratch_dir;
    struct ge_progress *progress; /* may be NULL */
    struct ge_archive **kept;     /* a list that outlives the folder, or NULL */
    struct ge_warnings *warnings;

    struct ge_mount *first;
    struct ge_archive *own; /* the archives, if they are not kept */
};

/* From now on, a name that leads through an archive opens that archive. */
void ge_mounts_attach(struct ge_mounts *mounts, struct ge_folder *folder);
void ge_mounts_close(struct ge_mounts *mounts);

/* The length of the part of a local path that names an archive, if more follows it; else 0. */
size_t ge_archive_in_path(const char *path);

/* If the file *name is an archive, makes it the folder's root, and sets *name to the scene in it:
 * NULL if input.files is to say. `inner` may lead on to a member or a subfolder. */
int ge_mount_scene(struct ge_folder *folder, const char **name, const char *inner,
                   struct ge_error *err);

#endif
