#include "config/options.h"

#include <assert.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/hint.h"

enum { FIRST_LONG_ONLY = 256 }; /* getopt's codes for options without a letter */

/* In the order of enum ge_option. */
static const struct {
    struct ge_flag flag;
    const char *origin, *key; /* of the override that it makes, if any */
} shared_flags[] = {
    {.flag = {"config", 'c', "FILE", "read settings from an INI file"}},
    {{"preset", 0, "NAME", "start from a ready-made job; see gpuenh presets"},
     "--preset",
     "job.preset"},
    {{"pipeline", 'p', "STAGES", "the stages to run, such as nlm,wallis"}, "-p", "job.pipeline"},
    {{"devices", 'd', "DEVICES", "auto, cuda, opencl, cpu, or GPUs such as 0,1 or opencl:0"},
     "-d",
     "engine.devices"},
    {{"set", 's', "SECTION.KEY=VALUE", "set any key; may be repeated"}, "-s", NULL},
    {.flag = {"kernel", 0, "FILE", "add a kernel of your own; may be repeated"}},
    {{"spool", 0, "DIR", "the daemon's spool"}, "--spool", "spool.dir"},
};

static const struct ge_flag help_flag = {"help", 'h', NULL, "show this help"};

static void list_flags(const struct ge_flag **list, unsigned shared, const struct ge_flag *own)
{
    int count = 0;
    for (int i = 0; i < GE_COUNT(shared_flags); i++)
        if (shared & 1U << i)
            list[count++] = &shared_flags[i].flag;
    for (; own && own->name; own++) {
        assert(count + 2 < GE_MAX_FLAGS);
        list[count++] = own;
    }
    list[count] = &help_flag;
}

/* Both results must be zeroed. */
static void describe_to_getopt(const struct ge_flag *const *list, struct option *table,
                               char *letters)
{
    *letters++ = ':'; /* tells a missing argument from an unknown option */
    for (int i = 0; list[i]; i++) {
        const struct ge_flag *flag = list[i];
        table[i] = (struct option){flag->name, flag->argument ? required_argument : no_argument,
                                   NULL, flag->letter ? flag->letter : FIRST_LONG_ONLY + i};
        if (flag->letter)
            *letters++ = flag->letter;
        if (flag->letter && flag->argument)
            *letters++ = ':';
    }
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

static int take_option(struct ge_options *options, int index, struct ge_error *err)
{
    const struct ge_flag *flag = options->flag[index];
    options->given[index] = flag->argument ? optarg : "";
    options->help = flag == &help_flag;
    if (strcmp(flag->name, "config") == 0) {
        if (options->file)
            return ge_fail(err, GE_ERR_USAGE,
                           "-c is given twice; use one file, and -s to add to it");
        options->file = optarg;
    }
    if (strcmp(flag->name, "kernel") == 0)
        options->kernel[options->kernels++] = optarg;
    for (int i = 0; i < GE_COUNT(shared_flags); i++)
        if (shared_flags[i].origin && strcmp(flag->name, shared_flags[i].flag.name) == 0)
            options->override[options->count++] =
                (struct ge_override){shared_flags[i].origin, shared_flags[i].key, optarg};
    return 0;
}

int ge_options_parse(struct ge_options *options, unsigned shared, const struct ge_flag *own,
                     int argc, char **argv, struct ge_error *err)
{
    *options = (struct ge_options){
        .override = calloc((size_t)argc + 1, sizeof *options->override),
        .kernel = calloc((size_t)argc + 1, sizeof *options->kernel),
    };
    if (!options->override || !options->kernel)
        return ge_fail_memory(err);
    struct option table[GE_MAX_FLAGS] = {{0}};
    char letters[2 * GE_MAX_FLAGS] = "";
    list_flags(options->flag, shared, own);
    describe_to_getopt(options->flag, table, letters);
    optind = 0; /* starts getopt afresh */
    for (int code;
         !options->help && (code = getopt_long(argc, argv, letters, table, NULL)) != -1;) {
        if (code == '?')
            return refuse_option(argv[optind - 1], table, err);
        if (code == ':')
            return ge_fail(err, GE_ERR_USAGE, "%s needs a value; see --help", argv[optind - 1]);
        for (int i = 0; table[i].name; i++)
            if (table[i].val == code && take_option(options, i, err))
                return err->status;
    }
    options->operands = argc - optind;
    options->operand = argv + optind;
    return 0;
}

void ge_options_free(struct ge_options *options)
{
    free(options->override);
    free((void *)options->kernel);
    *options = (struct ge_options){0};
}

const char *ge_options_given(const struct ge_options *options, const char *name)
{
    for (int i = 0; options->flag[i]; i++)
        if (strcmp(options->flag[i]->name, name) == 0)
            return options->given[i];
    return NULL;
}

void ge_options_print_help(const struct ge_options *options)
{
    for (int i = 0; options->flag[i]; i++) {
        const struct ge_flag *flag = options->flag[i];
        char left[64], letter[] = {'-', flag->letter, ',', '\0'};
        snprintf(left, sizeof left, "%3s --%s %s", flag->letter ? letter : "", flag->name,
                 flag->argument ? flag->argument : "");
        printf("  %-29s %s\n", left, flag->help);
    }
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
