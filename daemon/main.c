#include <stdio.h>

#include "base/log.h"
#include "base/malloc_budget.h"
#include "daemon/daemon.h"

static const char usage[] =
    "Usage: gpuenhd [-c gpuenhd.ini] [--spool DIR] [-s SECTION.KEY=VALUE]... [--once]\n"
    "\n"
    "Enhances each scene that is dropped into DIR/incoming, and puts the result in DIR/output.\n"
    "\n"
    "  -c, --config FILE   the daemon's settings (default " GE_DAEMON_FILE ")\n"
    "      --spool DIR     the spool; missing folders are made\n"
    "  -s, --set KEY=VALUE overrides the daemon's file and every job's\n"
    "      --preset NAME   short for -s job.preset=NAME\n"
    "  -p, --pipeline LIST short for -s job.pipeline=LIST\n"
    "  -d, --devices LIST  short for -s engine.devices=LIST\n"
    "      --once          drain the spool and exit\n"
    "  -h, --help\n"
    "      --version\n"
    "\n"
    "SIGHUP reloads the settings. SIGTERM stops; unfinished jobs run at the next start.\n"
    "\n"
    "Examples:\n"
    "  gpuenhd --spool ~/spool &  cp scene.tif ~/spool/incoming/\n"
    "  gpuenhd --spool ~/spool --once -p 'nlm, wallis' -d 0,1\n";

enum { OPTION_ONCE = GE_OPTION_OWN, OPTION_VERSION };

static int run(struct ge_options *options, int argc, char **argv, struct ge_error *err)
{
    static const struct option table[] = {
        GE_OPTION_CONFIG,
        GE_OPTION_SET,
        GE_OPTION_PRESET,
        GE_OPTION_PIPELINE,
        GE_OPTION_DEVICES,
        GE_OPTION_SPOOL,
        {"once", no_argument, NULL, OPTION_ONCE},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, OPTION_VERSION},
        {0},
    };
    bool once = false;
    int own, status;
    while ((status = ge_options_next(options, argc, argv, table, &own, err)) == 0 && own) {
        if (own != OPTION_ONCE) {
            fputs(own == 'h' ? usage : "gpuenhd " GE_VERSION "\n", stdout);
            return 0;
        }
        once = true;
    }
    if (!status && options->operands)
        return ge_fail(err, GE_ERR_USAGE, "%s: not an option; name the spool with --spool",
                       options->operand[0]);
    return status ? status : ge_daemon_run(options, once, err);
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
    struct ge_options options = {0};
    struct ge_error err;
    ge_malloc_budget_enable();
    ge_log_open("gpuenhd", GE_LOG_INFO);
    int status = run(&options, argc, argv, &err);
    if (status)
        ge_log(GE_LOG_ERROR, "%s", err.text);
    ge_options_free(&options);
    return ge_exit_code(status);
}
