/* gpuenh, the command line. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/malloc_budget.h"
#include "config/hint.h"
#include "kernels/backend/backend.h"
#include "tools/command.h"

static const char examples[] =
    "Examples:\n"
    "  gpuenh run scene.tif out.tif                   even out brightness and contrast\n"
    "  gpuenh run scene.tif out.tif -p nlm,highboost  denoise, then sharpen\n"
    "  gpuenh run scene.tif out.png -p retinex -s output.type=uint8\n"
    "  gpuenh check job.ini scene.tif                 see what a job would do\n"
    "  gpuenh submit scene.tif -c job.ini --wait      hand a scene to the daemon\n";

static void print_help(void)
{
    printf("gpuenh enhances satellite scenes of any size, on GPUs or the CPU.\n\n"
           "Usage: gpuenh COMMAND [ARGUMENT]...\n\n");
    for (const struct ge_command *const *command = ge_commands; *command; command++)
        printf("  %-14s%s\n", (*command)->name, (*command)->summary);
    printf("\n%s\ngpuenh COMMAND --help says more, and gpuenh --version names this build.\n",
           examples);
}

/* How many arguments spell the command's name; 0 if they do not. */
static int words_matched(const char *name, int argc, char **argv)
{
    for (int i = 0; i < argc; i++) {
        size_t length = strcspn(name, " ");
        if (strlen(argv[i]) != length || strncmp(argv[i], name, length) != 0)
            break;
        if (!name[length])
            return i + 1;
        name += length + 1;
    }
    return 0;
}

static int find_command(int argc, char **argv, const struct ge_command **found, int *words,
                        struct ge_error *err)
{
    struct ge_hint hint = {.typed = argv[0]};
    *words = 0;
    for (const struct ge_command *const *command = ge_commands; *command; command++) {
        int matched = words_matched((*command)->name, argc, argv);
        if (matched > *words) {
            *found = *command;
            *words = matched;
        }
        ge_hint_offer(&hint, (*command)->name);
    }
    if (*words)
        return 0;
    if (argv[0][0] == '-' && !hint.nearest)
        return ge_fail(err, GE_ERR_USAGE, "a command must come before %s; see gpuenh --help",
                       argv[0]);
    return ge_fail(err, GE_ERR_USAGE, "there is no command '%s'; %s", argv[0], ge_hint_text(&hint));
}

static int dispatch(int argc, char **argv, struct ge_error *err)
{
    if (argc < 1)
        return ge_fail(err, GE_ERR_USAGE, "give a command, such as run IN OUT; see gpuenh --help");
    if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-V")) {
        printf("gpuenh %s (%s CUDA)\n", GE_VERSION, ge_backend_cuda() ? "with" : "without");
        return 0;
    }
    bool help = !strcmp(argv[0], "--help") || !strcmp(argv[0], "-h") || !strcmp(argv[0], "help");
    if (help && argc == 1) {
        print_help();
        return 0;
    }
    const struct ge_command *command = NULL;
    int words, status = find_command(argc - help, argv + help, &command, &words, err);
    if (status)
        return status;
    if (help)
        return ge_invoke(command, 2, (char *[]){argv[0], "--help", NULL}, err);
    return ge_invoke(command, argc - words + 1, argv + words - 1, err);
}

int main(int argc, char **argv)
{
    ge_malloc_budget_enable();
    ge_log_open("gpuenh", GE_LOG_INFO);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size is then an error like a full disk */
    struct ge_error err = {0};
    int status = dispatch(argc - 1, argv + 1, &err);
    if (!status && (fflush(stdout) != 0 || ferror(stdout)))
        status = ge_fail_errno(&err, GE_ERR_IO, "cannot write to standard output");
    if (status)
        ge_log(GE_LOG_ERROR, "%s", err.text);
    return ge_exit_code(status);
}
