#include <fcntl.h>
#include <ftw.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "bench/files/bench.h"
#include "tools/generate/scene.h"
#include "tools/terminal.h"

int ge_site_open(struct ge_site *site, const char *parent, struct ge_error *err)
{
    struct statfs system;
    snprintf(site->folder, sizeof site->folder, "%s/gpuenh-bench-XXXXXX", parent);
    if (statfs(parent, &system) != 0 || !mkdtemp(site->folder))
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot make a folder here", parent);
    site->progress = ge_catch_interrupts();
    site->medium = system.f_type == TMPFS_MAGIC ? "tmpfs" : "disk";
    return 0;
}

void ge_site_close(struct ge_site *site)
{
    ge_site_remove(site, "");
}

const char *ge_site_path(char path[PATH_MAX], const struct ge_site *site, const char *format, ...)
{
    char name[120];
    va_list args;
    va_start(args, format);
    vsnprintf(name, sizeof name, format, args);
    va_end(args);
    snprintf(path, PATH_MAX, "%s/%s", site->folder, name);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    remove(path);
    return 0;
}

void ge_site_remove(const struct ge_site *site, const char *name)
{
    char path[PATH_MAX];
    nftw(ge_site_path(path, site, "%s", name), remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

int ge_site_scene(char path[PATH_MAX], const struct ge_site *site, int side, struct ge_error *err)
{
    if (ge_file_bytes(ge_site_path(path, site, "scene-%d.tif", side)) > 0)
        return 0;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot create", path);
    fchmod(fd, 0644); /* whatever the umask: a spool takes hard links only to public files */
    struct ge_synthetic scene = {1, side, side, .bands = 1, .type = GE_UINT16};
    int status = ge_synthetic_write(&scene, fd, path, site->folder, site->progress, err);
    close(fd);
    return status;
}

double ge_file_bytes(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? (double)status.st_size : 0;
}
