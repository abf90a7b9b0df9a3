/* The command lines of both programs. An option is described once, for the parser and for --help.
 */
#ifndef GE_CONFIG_OPTIONS_H
#define GE_CONFIG_OPTIONS_H

#include "config/config.h"

#define GE_MAX_FLAGS 24

struct ge_flag {
    const char *name;     /* NULL ends a table */
    char letter;          /* or 0 */
    const char *argument; /* such as "FILE"; NULL if it takes none */
    const char *help;
};

/* The options that give settings. A command picks those that it takes. */
enum ge_option {
    GE_OPTION_CONFIG = 1 << 0,
    GE_OPTION_PRESET = 1 << 1,
    GE_OPTION_PIPELINE = 1 << 2,
    GE_OPTION_DEVICES = 1 << 3,
    GE_OPTION_SET = 1 << 4,
    GE_OPTION_KERNEL = 1 << 5,
    GE_OPTION_SPOOL = 1 << 6,
    GE_OPTIONS_JOB = GE_OPTION_SPOOL - 1, /* all but --spool */
};

/* A parsed command line. Points into argv. */
struct ge_options {
    const char *file; /* -c, or NULL */
    int count;        /* of overrides */
    struct ge_override {
        const char *origin, *name, *value; /* with no name, the value is SECTION.KEY=VALUE */
    } * override;
    int kernels;
    const char **kernel; /* each --kernel */
    int operands;        /* the arguments that are not options */
    char **operand;
    bool help;                                /* --help came, and what followed was not read */
    const struct ge_flag *flag[GE_MAX_FLAGS]; /* the options on offer, up to a NULL */
    const char *given[GE_MAX_FLAGS];          /* the last argument of each */
};

/* Reads argv[1] on. On offer are a set of ge_option, the command's `own` table, which may be NULL,
 * and --help. A row of `own` may also word a ge_option anew. Free the result also after a failure.
 */
int ge_options_parse(struct ge_options *options, unsigned shared, const struct ge_flag *own,
                     int argc, char **argv, struct ge_error *err);
void ge_options_free(struct ge_options *options);

/* An option's argument: "" if it takes none, NULL if the option is absent. */
const char *ge_options_given(const struct ge_options *options, const char *name);

/* Prints a line for each option on offer. */
void ge_options_print_help(const struct ge_options *options);

/* Adds the overrides as a layer. */
int ge_options_apply(const struct ge_options *options, struct ge_config *config,
                     struct ge_error *err);

#endif
