/* A temporary folder of the benchmark's. */
#ifndef GE_BENCH_FILES_WORKDIR_H
#define GE_BENCH_FILES_WORKDIR_H

#include "base/path.h"
#include "scheduler/engine.h"
#include "tools/command.h"

struct ge_workdir {
    struct ge_path path;
    const char *medium;               /* "tmpfs" or "disk" */
    struct ge_progress *progress;     /* cancelled by an interrupt */
    const struct ge_invocation *call; /* whose -d and -s go to the programs run here, or NULL */
    const struct ge_workdir *first;   /* an earlier folder, whose scenes are copied here; or NULL */
};

/* Makes the folder in `parent`. Removing the name "" deletes it. */
int ge_workdir_open(struct ge_workdir *dir, const char *parent, const struct ge_invocation *call,
                    struct ge_error *err);

static inline struct ge_path ge_workdir_path(const struct ge_workdir *dir, const char *name)
{
    return ge_path_of("%s/%s", dir->path.text, name);
}

/* Removes a file, or a folder with all in it. */
void ge_workdir_remove(const struct ge_workdir *dir, const char *name);

/* 0 if there is no such file. */
double ge_file_bytes(const char *path);

#endif
