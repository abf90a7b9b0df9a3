/* What a job leaves behind: its result, quicklook and report, and its rows in the speedup log.
 *
 * All are made out of sight, and then published in that order, so that a result which cannot take
 * its name leaves nothing, and a report says that the others are there. A caller that must survive
 * a kill records its progress between the steps. */
#ifndef GE_JOB_PRODUCTS_H
#define GE_JOB_PRODUCTS_H

#include "base/path.h"
#include "job/report.h"

enum ge_product { GE_RESULT, GE_QUICKLOOK, GE_REPORT, GE_PRODUCTS };

/* Where products wait until they are published: see job/destination.h, and the spool. */
struct ge_staging {
    /* Makes a small product, out of sight. */
    int (*write)(void *context, enum ge_product product, const struct ge_text *content,
                 struct ge_error *err);
    /* Gives a product its name, unless it was not made. The others' names are durable before
     * the report gets its own. */
    int (*publish)(void *context, enum ge_product product, struct ge_error *err);
};

/* Filled in by the owner of the staging, but for the rows. */
struct ge_products {
    const struct ge_staging *staging;
    void *context;
    struct ge_path result;      /* the result's path, from which the quicklook's follows */
    struct ge_path shown;       /* that path as messages give it */
    struct ge_path scratch_dir; /* on the result's file system */
    struct ge_path report;      /* the report's path, or empty */
    struct ge_path log;         /* the speedup log's path, or empty */
    int fd;                     /* the staged result, for the engine to write */
    bool quicklook_first;       /* for a caller to whom the result says that the job is complete */
    bool replaces;              /* the result takes the place of an older file */
    struct ge_text rows;
};

struct ge_path ge_product_path(const char *result, enum ge_product product);

/* The steps, in their order. The first makes all but the result, which the engine has written. */
int ge_products_stage(struct ge_products *products, const struct ge_outcome *outcome,
                      struct ge_error *err);

/* Publishes the result and its quicklook. Of the sidecars that an earlier result left, those of
 * `source`, which may be NULL, are spared. */
int ge_products_publish(const struct ge_products *products, const struct ge_source *source,
                        struct ge_warnings *warnings, struct ge_error *err);

/* Publishes the report and logs the rows. If `resumed`, some rows may be in the log already. */
int ge_products_finish(const struct ge_products *products, bool resumed, struct ge_error *err);

#endif
