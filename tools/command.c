#include "tools/command.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "config/settings.h"
#include "config/syntax.h"

static void print_help(const struct ge_invocation *call)
{
    const struct ge_command *command = call->command;
    printf("gpuenh %s: %s\n\nUsage: gpuenh %s%s%s%s\n\n", command->name, command->summary,
           command->name, *command->operands ? " " : "", command->operands,
           command->options || command->flags ? " [OPTION]..." : "");
    ge_options_print_help(&call->options);
    if (command->details)
        printf("\n%s", command->details);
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
    int status = ge_options_parse(&call.options, command->options, command->flags, argc, argv, err);
    if (call.options.help)
        print_help(&call);
    else if (!status && !(status = check_operands(&call, err)))
        status = command->run(&call, err);
    ge_options_free(&call.options);
    return status;
}

const char *ge_flag_given(const struct ge_invocation *call, const char *name)
{
    return ge_options_given(&call->options, name);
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
