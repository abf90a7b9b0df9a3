/* A file that a command is asked to write: checked first, and then published whole. */
#ifndef GE_JOB_TARGET_H
#define GE_JOB_TARGET_H

#include "base/error.h"
#include "base/path.h"
#include "base/publish.h"

/* Zero it to start. */
struct ge_target {
    const char *path, *name; /* `name` is the end of `path` */
    struct ge_path folder;
    bool force, existed;
    bool remote; /* a URL: the draft lies in `folder`, a scratch folder, until it is uploaded */
    bool open, uploaded;
    struct ge_draft draft; /* write to draft.fd */
};

/* Refuses anything but a regular file, and that too without `force`. Keeps `path`. The draft's tag
 * is ge_target_tag(). `scratch_dir` is for a URL's draft, and may be empty. */
int ge_target_open(struct ge_target *target, const char *path, bool force, const char *scratch_dir,
                   struct ge_error *err);
int ge_target_publish(struct ge_target *target, struct ge_error *err);

/* For a scene that has been published: see io/stale.h. */
void ge_target_clear_sidecars(const struct ge_target *target, struct ge_warnings *warnings);

/* Leaves nothing behind unless the file was published. Call it also after a failure. */
void ge_target_close(struct ge_target *target);

uint64_t ge_target_tag(const char *path);

#endif
