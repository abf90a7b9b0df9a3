#include "tools/command.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "config/settings.h"
#include "config/syntax.h"

static const struct ge_flag help_flag = {"help", 'h', NULL, "show this help"};

static int count_flags(const struct ge_command *command)
{
    int count = 0;
    while (command->flags && command->flags[count].name)
        count++;
    assert(count <= GE_MAX_FLAGS);
    return count;
}

static void print_flag(const struct ge_flag *flag)
{
    char left[64], letter[] = {'-', flag->letter, ',', '\0'};
    snprintf(left, sizeof left, "%3s --%s %s", flag->letter ? letter : "", flag->name,
             flag->argument ? flag->argument : "");
    printf("  %-29s %s\n", left, flag->help);
}

static void print_help(const struct ge_command *command)
{
    printf("gpuenh %s: %s\n\nUsage: gpuenh %s%s%s%s\n\n", command->name, command->summary,
           command->name, *command->operands ? " " : "", command->operands,
           command->flags ? " [OPTION]..." : "");
    for (int i = 0; i < count_flags(command); i++)
        print_flag(&command->flags[i]);
    print_flag(&help_flag);
    if (command->details)
        printf("\n%s", command->details);
}

static struct option as_option(const struct ge_flag *flag, int index)
{
    int value = strcmp(flag->name, "spool") == 0    ? GE_OPTION_SPOOL_VALUE
                : strcmp(flag->name, "kernel") == 0 ? GE_OPTION_KERNEL_VALUE
                : strcmp(flag->name, "preset") == 0 ? GE_OPTION_PRESET_VALUE
                                                    : GE_OPTION_OWN + index;
    return (struct option){flag->name, flag->argument ? required_argument : no_argument, NULL,
                           flag->letter ? flag->letter : value};
}

static int read_arguments(struct ge_invocation *call, int argc, char **argv, bool *help,
                          struct ge_error *err)
{
    struct option table[GE_MAX_FLAGS + 2] = {{0}};
    int count = count_flags(call->command);
    for (int i = 0; i < count; i++)
        table[i] = as_option(&call->command->flags[i], i);
    table[count] = as_option(&help_flag, count);
    for (;;) {
        int own, status = ge_options_next(&call->options, argc, argv, table, &own, err);
        *help = own == help_flag.letter;
        if (status || !own || *help)
            return status;
        for (int i = 0; i < count; i++)
            if (table[i].val == own)
                call->given[i] = table[i].has_arg ? optarg : "";
    }
}

static int check_operands(const struct ge_invocation *call, struct ge_error *err)
{
    const struct ge_command *command = call->command;
    if (call->options.operands < command->least)
        return ge_fail(err, GE_ERR_USAGE, "%s needs %s; see gpuenh %s --help", command->name,
                       command->operands, command->name);
    if (command->most != GE_ANY_NUMBER && call->options.operands > command->most)
        return ge_fail(err, GE_ERR_USAGE, "'%s' is one argument too many; see gpuenh %s --help",
                       call->options.operand[command->most], command->name);
    return 0;
}

int ge_invoke(const struct ge_command *command, int argc, char **argv, struct ge_error *err)
{
    struct ge_invocation call = {.command = command};
    bool help;
    int status = read_arguments(&call, argc, argv, &help, err);
    if (help)
        print_help(command);
    else if (!status)
        status = check_operands(&call, err);
    if (!help && !status)
        status = command->run(&call, err);
    ge_options_free(&call.options);
    return status;
}

const char *ge_flag_given(const struct ge_invocation *call, const char *name)
{
    for (int i = 0; i < count_flags(call->command); i++)
        if (strcmp(call->command->flags[i].name, name) == 0)
            return call->given[i];
    return NULL;
}

int ge_flag_int(const struct ge_invocation *call, const char *name, int least, int most, int *value,
                struct ge_error *err)
{
    const char *text = ge_flag_given(call, name);
    if (!text || (ge_span_int(ge_span_of(text), value) && *value >= least && *value <= most))
        return 0;
    return ge_fail(err, GE_ERR_USAGE, "--%s cannot be '%s'; allowed: %d..%d", name, text, least,
                   most);
}

int ge_flag_size(const struct ge_invocation *call, const char *name, int *width, int *height,
                 struct ge_error *err)
{
    const char *text = ge_flag_given(call, name);
    struct ge_size size;
    if (!text)
        return 0;
    if (!ge_syntax_tile.parse(&(struct ge_parse){0}, ge_span_of(text), &size) || !size.w)
        return ge_fail(err, GE_ERR_USAGE, "--%s cannot be '%s'; allowed: N or WxH, 1..%d px", name,
                       text, GE_MAX_SIDE);
    *width = size.w;
    *height = size.h;
    return 0;
}

int ge_loaded_open(struct ge_loaded *loaded, const struct ge_options *options, struct ge_error *err)
{
    *loaded = (struct ge_loaded){.config = ge_config_new(NULL)};
    if (!loaded->config)
        return ge_fail_memory(err);
    if (ge_options_load(options, loaded->config, err) ||
        ge_catalog_open(&loaded->catalog, loaded->config, options, false, err))
        return (int)err->status;
    return ge_recipe_bind_from(loaded->catalog.stages, loaded->config, &loaded->recipe, err);
}

void ge_loaded_close(struct ge_loaded *loaded)
{
    ge_catalog_close(&loaded->catalog);
    ge_config_free(loaded->config);
}

int ge_print(struct ge_text *text, int status, struct ge_error *err)
{
    if (!status && text->failed)
        status = ge_fail_memory(err);
    if (!status && text->data)
        fputs(text->data, stdout);
    free(text->data);
    *text = (struct ge_text){0};
    return status;
}

void ge_print_warnings(const struct ge_warnings *warnings)
{
    for (int i = 0; i < warnings->count; i++)
        ge_log(GE_LOG_WARNING, "%s", warnings->text[i]);
}
