/* The list of commands, in the order of --help. */
#include "tools/command.h"

/* clang-format off */
#define COMMANDS(X) \
    X(run) \
    X(tune) \
    X(batch) \
    X(survey) \
    X(check) \
    X(compare) \
    X(info) \
    X(submit) \
    X(status) \
    X(retry) \
    X(cancel) \
    X(devices) \
    X(presets) \
    X(stages) \
    X(generate) \
    X(bench) \
    X(bench_papers) \
    X(bench_files)
/* clang-format on */

#define DECLARE(name) extern const struct ge_command ge_command_##name;
#define ADDRESS(name) &ge_command_##name,

COMMANDS(DECLARE)

const struct ge_command *const ge_commands[] = {COMMANDS(ADDRESS) NULL};
