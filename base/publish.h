/* Making a file appear whole: write it out of sight, sync, rename, and sync the folder.
 * These return 0, or -1 with errno set. Folders are descriptors, open for reading. */
#ifndef GE_BASE_PUBLISH_H
#define GE_BASE_PUBLISH_H

#include "base/common.h"

/* Every temporary name starts so. A draft's goes on with its tag and a random number, each as
 * 16 hexadecimal digits. */
#define GE_DRAFT_PREFIX ".gpuenh-draft-"

/* With GE_KEEP_EXISTING a name that is taken gives EEXIST, even in a race. */
enum ge_clash { GE_KEEP_EXISTING, GE_REPLACE_EXISTING };

/* A file being written. Where the file system allows, it has no name until it is published, so
 * that not even a kill leaves it behind. */
struct ge_draft {
    int fd;        /* open for reading and writing */
    int folder;    /* the caller's, and must stay open */
    uint64_t tag;  /* names its owner, for whoever clears up after a kill */
    char name[48]; /* the temporary name, while it has one */
};

int ge_draft_open(struct ge_draft *draft, int folder, uint64_t tag);

/* After EEXIST, it may be called again with another name. */
int ge_draft_publish(struct ge_draft *draft, const char *name, enum ge_clash clash);

/* Discards the file unless it was published. Keeps errno; safe after a failed open. */
void ge_draft_close(struct ge_draft *draft);

/* All three steps, for a small file. */
int ge_publish_bytes(int folder, const char *name, const void *data, size_t size,
                     enum ge_clash clash);

/* Renames a file or a folder, without syncing. */
int ge_rename(int from_folder, const char *from, int to_folder, const char *to,
              enum ge_clash clash);

/* Makes the folder's entries durable. */
int ge_sync_folder(int folder);
int ge_sync_path(const char *path);

#endif
