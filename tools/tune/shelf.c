#include "tools/tune/shelf.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static uint64_t stamp_file(int folder, const char *name)
{
    struct stat info = {0};
    fstatat(folder, name, &info, 0);
    const uint64_t facts[] = {ge_hash(name, strlen(name)), info.st_ino, (uint64_t)info.st_size,
                              (uint64_t)info.st_ctim.tv_sec, (uint64_t)info.st_ctim.tv_nsec};
    return ge_hash(facts, sizeof facts);
}

/* Looking, unlike inotify, also sees what another host saved on a shared disk. */
static uint64_t stamp_files(const struct ge_shelf *shelf)
{
    uint64_t stamp = 0;
    for (int i = 0; i < shelf->options->kernels; i++)
        stamp += stamp_file(AT_FDCWD, shelf->options->kernel[i]);
    DIR *folder = opendir(shelf->folder);
    if (!folder)
        return stamp;
    for (const struct dirent *file; (file = readdir(folder));)
        if (ge_is_kernel_name(file->d_name))
            stamp += stamp_file(dirfd(folder), file->d_name);
    closedir(folder);
    return stamp;
}

static void discard(struct ge_edition *edition)
{
    ge_catalog_close(&edition->catalog);
    free(edition);
}

void ge_edition_release(struct ge_edition *edition)
{
    if (edition && --edition->holders == 0)
        discard(edition);
}

static int read_edition(struct ge_shelf *shelf, struct ge_error *err)
{
    struct ge_edition *edition = calloc(1, sizeof *edition);
    if (!edition)
        return ge_fail_memory(err);
    edition->holders = 1;
    struct ge_config *config = ge_config_new(shelf->config);
    int status = config ? ge_catalog_open(&edition->catalog, config, shelf->options, false, err)
                        : ge_fail_memory(err);
    ge_config_free(config);
    if (status) {
        discard(edition);
        return status;
    }
    ge_edition_release(shelf->latest);
    shelf->latest = edition;
    return 0;
}

int ge_shelf_open(struct ge_shelf *shelf, struct ge_error *err)
{
    shelf->stamp = stamp_files(shelf);
    return read_edition(shelf, err);
}

void ge_shelf_close(struct ge_shelf *shelf)
{
    ge_edition_release(shelf->latest);
}

struct ge_offer ge_shelf_take(struct ge_shelf *shelf)
{
    pthread_mutex_lock(&shelf->lock);
    uint64_t stamp = stamp_files(shelf);
    if (stamp != shelf->stamp) {
        shelf->stamp = stamp;
        shelf->revision++;
        if (read_edition(shelf, &shelf->fault) == 0)
            shelf->fault.status = GE_OK;
    }
    struct ge_offer offer = {shelf->latest, shelf->revision, shelf->fault};
    shelf->latest->holders++;
    pthread_mutex_unlock(&shelf->lock);
    return offer;
}
