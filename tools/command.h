/* A command of gpuenh. Each has a file of its own, and a line in tools/commands/list.c. */
#ifndef GE_TOOLS_COMMAND_H
#define GE_TOOLS_COMMAND_H

#include "base/text.h"
#include "job/settings.h"

#define GE_ANY_NUMBER (-1)

struct ge_invocation {
    const struct ge_command *command;
    struct ge_options options; /* with the operands */
};

struct ge_command {
    const char *name;            /* may be two words, as in "bench files" */
    const char *operands;        /* for the usage line, such as "IN OUT" */
    int least, most;             /* how many; `most` may be GE_ANY_NUMBER */
    const char *summary;         /* a few words */
    const char *details;         /* whole lines for --help, with examples; may be NULL */
    unsigned options;            /* the set of ge_option that it takes */
    const struct ge_flag *flags; /* its own options; may be NULL */

    /* Returns a ge_status. The caller prints the error and chooses the exit code. */
    int (*run)(const struct ge_invocation *call, struct ge_error *err);
};

/* NULL-terminated. */
extern const struct ge_command *const ge_commands[];

/* Reads the arguments, of which the first is the command's name, and runs it or prints its help. */
int ge_invoke(const struct ge_command *command, int argc, char **argv, struct ge_error *err);

/* The argument of one of the command's own options: "" if it takes none, NULL if it is absent. */
const char *ge_flag_given(const struct ge_invocation *call, const char *name);

/* Leaves `value` alone if the option is absent. */
int ge_flag_int(const struct ge_invocation *call, const char *name, int least, int most, int *value,
                struct ge_error *err);

/* "N" or "WxH", likewise. */
int ge_flag_size(const struct ge_invocation *call, const char *name, int *width, int *height,
                 struct ge_error *err);

/* Writes the text to standard output unless `status` is an error, and frees it either way. */
int ge_print(struct ge_text *text, int status, struct ge_error *err);

/* Logs each warning. */
void ge_print_warnings(const struct ge_warnings *warnings);

#endif
