/* A folder behind a URL. */
#ifndef GE_IO_REMOTE_STORAGE_H
#define GE_IO_REMOTE_STORAGE_H

#include "io/read/folder.h"

extern const struct ge_storage ge_remote_storage;

static inline bool ge_is_remote(const struct ge_folder *folder)
{
    return folder->storage == &ge_remote_storage;
}

/* Like ge_folder_open(). A URL that does not end in a slash is a file, or else `may_be_folder`.
 * One that leads into an archive stands for that, and sets *inner to the rest. */
int ge_remote_open(struct ge_folder *folder, const char *url, bool may_be_folder,
                   const char *scratch_dir, const char **name, const char **inner,
                   struct ge_error *err);

/* Readers take a failed read for damage, or pass over it, so their callers ask this afterwards. It
 * returns `status`, unless a transfer for the folder has failed. Any folder may be given. */
int ge_remote_status(const struct ge_folder *folder, int status, struct ge_error *err);

/* Opens a file that may well be absent, from any thread. `file` must hold the folder and the name.
 * Other failures are left to ge_remote_status(). */
bool ge_remote_find(struct ge_input *file);

#define GE_SHORT_LISTING 99 /* GDAL asks for pages of up to 100 names, or else of 1000 */

enum ge_listing_outcome { GE_LISTED, GE_TOO_LONG, GE_UNLISTED };

struct ge_remote_search {
    const char *subfolder, *prefix;
    int most;
    ge_entry_visitor *visit;
    void *context;
    enum ge_listing_outcome outcome;
};

/* Visits the names in a subfolder that start with `prefix`, and perhaps others. If there are `most`
 * or more (0 for no limit), it may visit none and say that the listing is too long. */
int ge_remote_search(const struct ge_folder *folder, struct ge_remote_search *search,
                     struct ge_error *err);

/* Whether `url` names one of the files that were opened. */
bool ge_remote_uses(const struct ge_folder *folder, const char *url);

/* Tells the state of those files, sidecars aside, from any other state and any other files. */
int ge_remote_fingerprint(const struct ge_folder *folder, uint64_t *fingerprint,
                          struct ge_error *err);

#endif
