#include "bench/files/workdir.h"

#include <ftw.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>

#include "tools/terminal.h"

int ge_workdir_open(struct ge_workdir *dir, const char *parent, const struct ge_invocation *call,
                    struct ge_error *err)
{
    struct statfs system;
    *dir = (struct ge_workdir){ge_path_of("%s/gpuenh-bench-XXXXXX", parent), .call = call};
    if (statfs(parent, &system) != 0 || !mkdtemp(dir->path.text))
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot make a folder here", parent);
    dir->progress = ge_catch_interrupts();
    dir->medium = system.f_type == TMPFS_MAGIC ? "tmpfs" : "disk";
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void ge_workdir_remove(const struct ge_workdir *dir, const char *name)
{
    nftw(ge_workdir_path(dir, name).text, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

double ge_file_bytes(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? (double)status.st_size : 0;
}
