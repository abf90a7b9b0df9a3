#include "tools/tune/live_catalog.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/path.h"

static uint64_t stamp_file(const char *path)
{
    struct stat info = {0};
    stat(path, &info);
    const uint64_t facts[] = {ge_hash(path, strlen(path)), info.st_ino, (uint64_t)info.st_size,
                              (uint64_t)info.st_ctim.tv_sec, (uint64_t)info.st_ctim.tv_nsec};
    return ge_hash(facts, sizeof facts);
}

/* Polling, unlike inotify, also sees what another host saved on a shared disk. */
static uint64_t stamp_files(const struct ge_live_catalog *catalog)
{
    uint64_t stamp = 0;
    for (int i = 0; i < catalog->setup->options.kernels; i++)
        stamp += stamp_file(catalog->setup->options.kernel[i]);
    struct ge_entries files = {0};
    ge_list(AT_FDCWD, catalog->setup->recipe.settings.engine.kernel_dir, &files);
    for (int i = 0; i < files.count; i++)
        if (ge_is_kernel_name(files.name[i]))
            stamp += stamp_file(
                GE_PATH("%s/%s", catalog->setup->recipe.settings.engine.kernel_dir, files.name[i]));
    ge_entries_free(&files);
    return stamp;
}

void ge_catalog_version_release(struct ge_catalog_version *version)
{
    if (version && --version->references == 0) {
        ge_catalog_close(&version->catalog);
        free(version);
    }
}

static int read_version(struct ge_live_catalog *catalog, struct ge_error *err)
{
    struct ge_catalog_version *version = calloc(1, sizeof *version);
    if (!version)
        return ge_fail_memory(err);
    version->references = 1;
    const struct ge_setup *setup = catalog->setup;
    int status =
        ge_catalog_open(&version->catalog, &setup->recipe.settings, &setup->options, false, err);
    if (status) {
        ge_catalog_version_release(version);
        return status;
    }
    ge_catalog_version_release(catalog->latest);
    catalog->latest = version;
    return 0;
}

int ge_live_catalog_open(struct ge_live_catalog *catalog, struct ge_error *err)
{
    catalog->stamp = stamp_files(catalog);
    return read_version(catalog, err);
}

void ge_live_catalog_close(struct ge_live_catalog *catalog)
{
    ge_catalog_version_release(catalog->latest);
}

struct ge_catalog_snapshot ge_live_catalog_take(struct ge_live_catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    uint64_t stamp = stamp_files(catalog);
    if (stamp != catalog->stamp) {
        catalog->stamp = stamp;
        catalog->revision++;
        if (read_version(catalog, &catalog->fault) == 0)
            catalog->fault.status = GE_OK;
    }
    struct ge_catalog_snapshot snapshot = {catalog->latest, catalog->revision, catalog->fault};
    catalog->latest->references++;
    pthread_mutex_unlock(&catalog->lock);
    return snapshot;
}
