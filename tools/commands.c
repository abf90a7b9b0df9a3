/* The list of commands, in the order of --help. */
#include "tools/command.h"

extern const struct ge_command ge_command_stages;

const struct ge_command *const ge_commands[] = {
    &ge_command_stages,
    NULL,
};
