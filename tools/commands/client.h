/* What the commands that talk to a spool share. */
#ifndef GE_TOOLS_COMMANDS_CLIENT_H
#define GE_TOOLS_COMMANDS_CLIENT_H

#include "spool/layout.h"
#include "tools/command.h"

/* The spool that --spool names, or else the one in the daemon's file. */
int ge_client_spool(const struct ge_invocation *call, struct ge_path *root, struct ge_error *err);

/* Checks a job file against the stages that the spool's daemon offers, but not its defaults. */
int ge_client_check_job_file(const char *root, const char *path, struct ge_error *err);

/* Prints one line, whatever bytes the arguments hold. */
void ge_say(const char *format, ...) GE_PRINTF(1, 2);

/* input.mask in the running daemon's own settings, or else in the installed file; or "". */
struct ge_path ge_client_daemon_mask(const char *root);

#endif
