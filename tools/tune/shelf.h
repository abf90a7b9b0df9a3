/* The stages on offer, read again whenever a kernel's file changes. Thread-safe. */
#ifndef GE_TOOLS_TUNE_SHELF_H
#define GE_TOOLS_TUNE_SHELF_H

#include <pthread.h>
#include <stdatomic.h>

#include "job/catalog.h"

/* A catalog that stays as it is for whoever holds it. */
struct ge_edition {
    struct ge_catalog catalog;
    atomic_int holders;
};

/* Fill in the first part, and zero the rest. */
struct ge_shelf {
    const struct ge_config *config;
    const struct ge_options *options;
    const char *folder;
    pthread_mutex_t lock;

    uint64_t stamp; /* of the files */
    int revision;
    struct ge_edition *latest;
    struct ge_error fault; /* why `latest` is not that of the files as they are */
};

int ge_shelf_open(struct ge_shelf *shelf, struct ge_error *err);
void ge_shelf_close(struct ge_shelf *shelf);

/* What a request sees of the shelf. */
struct ge_offer {
    struct ge_edition *edition;
    int revision; /* rises with every change to a file */
    struct ge_error fault;
};

struct ge_offer ge_shelf_take(struct ge_shelf *shelf);
void ge_edition_release(struct ge_edition *edition);

#endif
