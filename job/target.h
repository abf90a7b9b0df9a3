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
    bool open;
    struct ge_draft draft; /* write to draft.fd */
};

/* Refuses anything but a regular file, and that too without `force`. Keeps `path`. The draft's tag
 * is ge_target_tag(). */
int ge_target_open(struct ge_target *target, const char *path, bool force, struct ge_error *err);
int ge_target_publish(struct ge_target *target, struct ge_error *err);

/* Leaves nothing behind unless the file was published. Call it also after a failure. */
void ge_target_close(struct ge_target *target);

uint64_t ge_target_tag(const char *path);

#endif
