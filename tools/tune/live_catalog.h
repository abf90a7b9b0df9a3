/* The catalog of stages, read again whenever a kernel's file changes. Thread-safe. */
#ifndef GE_TOOLS_TUNE_LIVE_CATALOG_H
#define GE_TOOLS_TUNE_LIVE_CATALOG_H

#include <pthread.h>
#include <stdatomic.h>

#include "job/settings.h"

/* A catalog that stays as it is for whoever holds it. */
struct ge_catalog_version {
    struct ge_catalog catalog;
    atomic_int references;
};

/* Fill in the first part, and zero the rest. */
struct ge_live_catalog {
    const struct ge_setup *setup;
    pthread_mutex_t lock;

    uint64_t stamp; /* of the kernels' files */
    int revision;
    struct ge_catalog_version *latest;
    struct ge_error fault; /* why `latest` is out of date: the files do not load */
};

int ge_live_catalog_open(struct ge_live_catalog *catalog, struct ge_error *err);
void ge_live_catalog_close(struct ge_live_catalog *catalog);

/* What one request sees. Release its version. */
struct ge_catalog_snapshot {
    struct ge_catalog_version *version;
    int revision; /* rises with every change to a file */
    struct ge_error fault;
};

struct ge_catalog_snapshot ge_live_catalog_take(struct ge_live_catalog *catalog);
void ge_catalog_version_release(struct ge_catalog_version *version);

#endif
