/* The one way from a program's options to its settings, its stages and its recipe. */
#ifndef GE_JOB_SETTINGS_H
#define GE_JOB_SETTINGS_H

#include "job/catalog.h"
#include "kernels/recipe.h"

#define GE_DAEMON_FILE "/etc/gpuenhd/gpuenhd.ini"

/* What a program starts with, and its jobs start from. Only read once it is loaded. */
struct ge_setup {
    struct ge_options options; /* points into the caller's */
    struct ge_config *file;    /* the defaults and the -c file, which a job's files lie on */
    struct ge_config *config;  /* those and the overrides */
    struct ge_catalog catalog;
    struct ge_recipe recipe;
};

enum ge_setup_flag {
    GE_SETUP_RESULT_ONLY = 1,   /* no quicklook and no speedup log, unless they are asked for */
    GE_SETUP_DAEMON_FILE = 2,   /* without -c, GE_DAEMON_FILE is read if it exists */
    GE_SETUP_GUARD_KERNELS = 4, /* see ge_catalog_open() */
    GE_SETUP_NO_KERNELS = 8,    /* only the built-in stages are offered */
    GE_SETUP_NO_PIPELINE = 16,  /* of the recipe, only the fixed sections are bound */
};

/* Close it also after a failure. */
int ge_setup_load(struct ge_setup *setup, const struct ge_options *options, unsigned flags,
                  struct ge_error *err);

/* The same with no options, and this text for the -c file. */
int ge_setup_parse(struct ge_setup *setup, const char *text, unsigned flags, struct ge_error *err);
void ge_setup_close(struct ge_setup *setup);

#endif
