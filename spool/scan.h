/* Sorts what lies in incoming/ into deliveries. It opens no file itself. */
#ifndef GE_SPOOL_SCAN_H
#define GE_SPOOL_SCAN_H

#include "spool/masks.h"

/* A delivery in incoming/, or a file there that belongs to none. */
struct ge_arrival {
    char *path; /* below incoming/ */
    struct ge_delivery delivery;
    struct ge_file_stats stats; /* `strict_stamp` also covers the default.ini files above it */
    const char *unclaimed;      /* why no job will claim this file, or NULL */
    bool blocked;               /* by an earlier delivery with which it shares a file */
};

/* Zero it to start. */
struct ge_scan {
    int count;
    struct ge_arrival *at; /* in the order of strcmp() on their paths */

    double settle;                  /* spool.settle */
    const struct ge_scan *previous; /* may be NULL */

    /* If set, is called for each folder before that is read. */
    void (*entering)(const char *path, void *context);
    /* If set, gives input.mask in a folder, with the INI `ini` there or, if that is NULL, with the
     * defaults alone. `mask` is then the daemon's own. */
    struct ge_path (*read_mask)(const char *path, int folder, const char *ini, void *context);
    const char *mask;
    struct ge_mask_settings masks;
    void *context;
};

/* Returns 0, or -1 with errno set. */
int ge_scan_incoming(const char *root, struct ge_scan *scan);
void ge_scan_free(struct ge_scan *scan);

/* The index of the arrival at `path`, or -1. */
int ge_scan_find(const struct ge_scan *scan, const char *path);

/* Adds to `delivery` each name in `listing` that belongs to its scene. */
int ge_gather_companions(struct ge_delivery *delivery, const struct ge_entries *listing);

/* Adds the file `mask`, and its own sidecars. */
int ge_gather_mask(struct ge_delivery *delivery, const struct ge_entries *listing,
                   const char *mask);

#endif
