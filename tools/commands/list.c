/* The list of commands, in the order of --help. */
#include "tools/command.h"

extern const struct ge_command ge_command_run;
extern const struct ge_command ge_command_tune;
extern const struct ge_command ge_command_batch;
extern const struct ge_command ge_command_survey;
extern const struct ge_command ge_command_check;
extern const struct ge_command ge_command_compare;
extern const struct ge_command ge_command_info;
extern const struct ge_command ge_command_submit;
extern const struct ge_command ge_command_status;
extern const struct ge_command ge_command_retry;
extern const struct ge_command ge_command_cancel;
extern const struct ge_command ge_command_devices;
extern const struct ge_command ge_command_presets;
extern const struct ge_command ge_command_stages;
extern const struct ge_command ge_command_generate;
extern const struct ge_command ge_command_bench;
extern const struct ge_command ge_command_bench_papers;
extern const struct ge_command ge_command_bench_files;

/* clang-format off */
const struct ge_command *const ge_commands[] = {
    &ge_command_run,
    &ge_command_tune,
    &ge_command_batch,
    &ge_command_survey,
    &ge_command_check,
    &ge_command_compare,
    &ge_command_info,
    &ge_command_submit,
    &ge_command_status,
    &ge_command_retry,
    &ge_command_cancel,
    &ge_command_devices,
    &ge_command_presets,
    &ge_command_stages,
    &ge_command_generate,
    &ge_command_bench,
    &ge_command_bench_papers,
    &ge_command_bench_files,
    NULL,
};
/* clang-format on */
