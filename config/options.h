/* The options that both programs share: -c, -s, -p, -d, --preset, --spool and --kernel. */
#ifndef GE_CONFIG_OPTIONS_H
#define GE_CONFIG_OPTIONS_H

#include <getopt.h>

#include "config/config.h"

/* Rows for a command's table of long options. Each `val` that is a letter is its short form. */
#define GE_OPTION_CONFIG                                                                           \
    {                                                                                              \
        "config", required_argument, NULL, 'c'                                                     \
    }
#define GE_OPTION_SET                                                                              \
    {                                                                                              \
        "set", required_argument, NULL, 's'                                                        \
    }
#define GE_OPTION_PIPELINE                                                                         \
    {                                                                                              \
        "pipeline", required_argument, NULL, 'p'                                                   \
    }
#define GE_OPTION_DEVICES                                                                          \
    {                                                                                              \
        "devices", required_argument, NULL, 'd'                                                    \
    }
#define GE_OPTION_PRESET                                                                           \
    {                                                                                              \
        "preset", required_argument, NULL, GE_OPTION_PRESET_VALUE                                  \
    }
#define GE_OPTION_SPOOL                                                                            \
    {                                                                                              \
        "spool", required_argument, NULL, GE_OPTION_SPOOL_VALUE                                    \
    }

/* A command's own options with no short form count up from GE_OPTION_OWN. */
enum { GE_OPTION_SPOOL_VALUE = 256, GE_OPTION_KERNEL_VALUE, GE_OPTION_PRESET_VALUE, GE_OPTION_OWN };

/* Zero it to start. Points into argv. */
struct ge_options {
    const char *file; /* -c, or NULL */
    int count;
    struct ge_override {
        const char *origin, *name, *value; /* with no name, the value is an assignment */
    } * override;
    int kernels;
    const char **kernel; /* each --kernel */
    int operands;        /* the arguments that are not options, once all have been read */
    char **operand;
};

/* Reads arguments up to the next option of the command's own, and sets `own` to its `val`, with
 * its argument in optarg; or to 0 at the end. `table` ends with a zeroed row. */
int ge_options_next(struct ge_options *options, int argc, char **argv, const struct option *table,
                    int *own, struct ge_error *err);

/* Adds the -c file as a layer, and then the overrides. */
int ge_options_load(const struct ge_options *options, struct ge_config *config,
                    struct ge_error *err);

/* Adds only the overrides: they also go on top of each job's files. */
int ge_options_apply(const struct ge_options *options, struct ge_config *config,
                     struct ge_error *err);

void ge_options_free(struct ge_options *options);

#endif
