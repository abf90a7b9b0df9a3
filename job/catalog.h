/* The stages that a job may name: the built-in ones, and kernels read from files. */
#ifndef GE_JOB_CATALOG_H
#define GE_JOB_CATALOG_H

#include <limits.h>

#include "config/options.h"
#include "config/settings.h"
#include "kernels/stage.h"

/* Only read once it is open, and must outlive the recipes bound from it. Zero it to start. */
struct ge_catalog {
    const struct ge_stage **stages; /* NULL-terminated */
    int count, built_in;
    char folder[PATH_MAX];       /* engine.kernel_dir's real path; empty if it does not exist */
    struct ge_warnings left_out; /* what is wrong with each of its faulty kernels */
};

/* Whether a file of engine.kernel_dir that is so called is read. */
bool ge_is_kernel_name(const char *name);

/* Reads each kernel in engine.kernel_dir, leaving out faulty ones with a warning in the log; then
 * each --kernel, which must be sound and replaces one of its name. `options` may be NULL.
 * For the daemon, `guarded` refuses code that the spool's users, or just anyone, could have
 * written. Close it also after a failure. */
int ge_catalog_open(struct ge_catalog *catalog, const struct ge_settings *settings,
                    const struct ge_options *options, bool guarded, struct ge_error *err);

/* In place of that, starts with the stages of `lender`, which must outlive it and count as built
 * in. Adding a kernel to it is as --kernel. */
int ge_catalog_borrow(struct ge_catalog *catalog, const struct ge_catalog *lender,
                      struct ge_error *err);
int ge_catalog_add(struct ge_catalog *catalog, const char *path, struct ge_error *err);

void ge_catalog_close(struct ge_catalog *catalog);

#endif
