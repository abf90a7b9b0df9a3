#include "config/options.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/hint.h"

static void list_short_forms(char *letters, size_t size, const struct option *table)
{
    size_t used = 0;
    letters[used++] = ':'; /* tells a missing argument from an unknown option */
    for (; table->name && used + 3 <= size; table++) {
        if (table->val >= 128 || !isalpha(table->val))
            continue;
        letters[used++] = (char)table->val;
        if (table->has_arg)
            letters[used++] = ':';
    }
    letters[used] = '\0';
}

static int refuse_option(const char *argument, const struct option *table, struct ge_error *err)
{
    for (const struct option *row = table; row->name; row++)
        if (optopt && row->val == optopt)
            return ge_fail(err, GE_ERR_USAGE, "--%s takes no value; see --help", row->name);
    if (optopt)
        return ge_fail(err, GE_ERR_USAGE, "there is no option -%c; see --help", optopt);
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(argument + 2, "="), argument + 2);
    struct ge_hint hint = {.typed = name};
    for (; table->name; table++)
        ge_hint_offer(&hint, table->name);
    if (hint.nearest)
        return ge_fail(err, GE_ERR_USAGE, "there is no option --%s; did you mean --%s?", name,
                       hint.nearest);
    return ge_fail(err, GE_ERR_USAGE, "there is no option --%s; see --help", name);
}

/* Returns whether the option is one that sets a key. */
static bool as_override(int option, const char *argument, struct ge_override *override)
{
    switch (option) {
    case 's':
        *override = (struct ge_override){"-s", NULL, argument};
        return true;
    case 'p':
        *override = (struct ge_override){"-p", "job.pipeline", argument};
        return true;
    case 'd':
        *override = (struct ge_override){"-d", "engine.devices", argument};
        return true;
    case GE_OPTION_PRESET_VALUE:
        *override = (struct ge_override){"--preset", "job.preset", argument};
        return true;
    case GE_OPTION_SPOOL_VALUE:
        *override = (struct ge_override){"--spool", "spool.dir", argument};
        return true;
    default:
        return false;
    }
}

int ge_options_next(struct ge_options *options, int argc, char **argv, const struct option *table,
                    int *own, struct ge_error *err)
{
    *own = 0;
    if (!options->override) {
        options->override = calloc((size_t)argc + 1, sizeof *options->override);
        options->kernel = calloc((size_t)argc + 1, sizeof *options->kernel);
        if (!options->override || !options->kernel)
            return ge_fail_memory(err);
        optind = 0; /* starts getopt afresh */
    }
    char letters[128];
    list_short_forms(letters, sizeof letters, table);
    for (int option; (option = getopt_long(argc, argv, letters, table, NULL)) != -1;) {
        if (option == '?')
            return refuse_option(argv[optind - 1], table, err);
        if (option == ':')
            return ge_fail(err, GE_ERR_USAGE, "%s needs a value; see --help", argv[optind - 1]);
        if (option == 'c' && options->file)
            return ge_fail(err, GE_ERR_USAGE,
                           "-c is given twice; use one file, and -s to add to it");
        if (option == 'c') {
            options->file = optarg;
        } else if (option == GE_OPTION_KERNEL_VALUE) {
            options->kernel[options->kernels++] = optarg;
        } else if (as_override(option, optarg, &options->override[options->count])) {
            options->count++;
        } else {
            *own = option;
            return 0;
        }
    }
    options->operands = argc - optind;
    options->operand = argv + optind;
    return 0;
}

int ge_options_load(const struct ge_options *options, struct ge_config *config,
                    struct ge_error *err)
{
    int status = options->file ? ge_config_load(config, options->file, err) : 0;
    return status ? status : ge_options_apply(options, config, err);
}

int ge_options_apply(const struct ge_options *options, struct ge_config *config,
                     struct ge_error *err)
{
    int status = 0;
    for (int i = 0; i < options->count && !status; i++) {
        const struct ge_override *override = &options->override[i];
        status = override->name ? ge_config_assign(config, override->origin, override->name,
                                                   override->value, err)
                                : ge_config_set(config, override->value, err);
    }
    return status;
}

void ge_options_free(struct ge_options *options)
{
    free(options->override);
    free((void *)options->kernel);
    *options = (struct ge_options){0};
}
