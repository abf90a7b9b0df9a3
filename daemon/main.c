/* gpuenhd, the daemon. */
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/malloc_budget.h"
#include "daemon/daemon.h"

static const char usage[] =
    "Usage: gpuenhd [OPTION]...\n\n"
    "Enhances each scene that is dropped into DIR/incoming, and puts the result in DIR/output.\n\n";

static const struct ge_flag flags[] = {
    {"config", 'c', "FILE", "its settings (" GE_DAEMON_FILE ")"},
    {"spool", 0, "DIR", "the spool; missing folders are made"},
    {"once", 0, NULL, "drain the spool and exit"},
    {"version", 0, NULL, "show the version"},
    {0},
};

static const char details[] =
    "\nOptions override the daemon's file and every job's.\n"
    "SIGHUP reloads the settings. SIGTERM stops; unfinished jobs run at the next start.\n\n"
    "Examples:\n"
    "  gpuenhd --spool ~/spool &  cp scene.tif ~/spool/incoming/\n"
    "  gpuenhd --spool ~/spool --once -p 'nlm, wallis' -d 0,1\n";

static int run(const struct ge_options *options, struct ge_error *err)
{
    if (options->help) {
        fputs(usage, stdout);
        ge_options_print_help(options);
        fputs(details, stdout);
        return 0;
    }
    if (ge_options_given(options, "version")) {
        puts("gpuenhd " GE_VERSION);
        return 0;
    }
    if (options->operands)
        return ge_fail(err, GE_ERR_USAGE, "%s: not an option; name the spool with --spool",
                       options->operand[0]);
    /* More hardware queues decode JPEG 2000 a third faster, but take 0.6 s longer to start. */
    if (!ge_options_given(options, "once"))
        setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
    return ge_daemon_run(options, ge_options_given(options, "once"), err);
}

/* The libraries take milliseconds to start, and a stop or a reload may come meanwhile. */
static void hold_signals(void)
{
    ge_daemon_hold_signals();
}

__attribute__((section(".preinit_array"),
               used)) static void (*before_libraries)(void) = hold_signals;

int main(int argc, char **argv)
{
    struct ge_options options;
    struct ge_error err;
    ge_malloc_budget_enable();
    ge_log_open("gpuenhd", GE_LOG_INFO);
    unsigned shared = GE_OPTION_PRESET | GE_OPTION_PIPELINE | GE_OPTION_DEVICES | GE_OPTION_SET;
    int status = ge_options_parse(&options, shared, flags, argc, argv, &err);
    if (!status)
        status = run(&options, &err);
    if (status)
        ge_log(GE_LOG_ERROR, "%s", err.text);
    ge_options_free(&options);
    return ge_exit_code(status);
}
