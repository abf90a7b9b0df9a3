/* gpuenh stages: help drawn from the parameter tables. */
#include <string.h>
#include <strings.h>

#include "config/hint.h"
#include "kernels/stage.h"
#include "tools/command.h"

static void list_stages(const struct ge_stage *const *all, struct ge_text *out)
{
    for (const struct ge_stage *const *stage = all; *stage; stage++)
        ge_text_printf(out, "%-14s %s\n", (*stage)->name, (*stage)->summary);
}

/* As INI text, ready to be pasted into a job file. */
static void describe(const char *name, const struct ge_param *params, struct ge_text *out)
{
    ge_text_printf(out, "[%s]\n", name);
    for (const struct ge_param *param = params; param && param->name; param++) {
        ge_text_printf(out, "\n; %s\n; allowed: ", param->help);
        ge_param_allowed(param, out);
        ge_text_printf(out, "\n%s =%s%s\n", param->name, *param->def ? " " : "", param->def);
    }
}

static int describe_named(const struct ge_stage *const *all, const char *name, struct ge_text *out,
                          struct ge_error *err)
{
    struct ge_hint hint = {.typed = name};
    for (const struct ge_stage *const *stage = all; *stage; stage++) {
        if (strcasecmp((*stage)->name, name) == 0) {
            ge_text_printf(out, "; %s\n", (*stage)->summary);
            describe((*stage)->name, (*stage)->params, out);
            return 0;
        }
        ge_hint_offer(&hint, (*stage)->name);
    }
    for (const struct ge_section *section = ge_sections; section->name; section++) {
        if (strcasecmp(section->name, name) == 0) {
            describe(section->name, section->params, out);
            return 0;
        }
        ge_hint_offer(&hint, section->name);
    }
    return ge_fail(err, GE_ERR_USAGE, "there is no stage '%s'; %s", name, ge_hint_text(&hint));
}

static int stages(const struct ge_invocation *call, struct ge_error *err)
{
    struct ge_text text = {0};
    struct ge_setup setup;
    int status = ge_setup_load(&setup, &call->options, 0, err);
    if (!status && call->options.operands)
        status = describe_named(setup.catalog.stages, call->options.operand[0], &text, err);
    else if (!status)
        list_stages(setup.catalog.stages, &text);
    ge_setup_close(&setup);
    return ge_print(&text, status, err);
}

const struct ge_command ge_command_stages = {
    .name = "stages",
    .operands = "[NAME]",
    .most = 1,
    .summary = "list the stages, or the keys of one",
    .details = "NAME may also be any other section, such as output. Keys are printed with\n"
               "their defaults, as lines for a job file.\n\n"
               "Example:\n"
               "  gpuenh stages wallis >job.ini\n",
    .options = GE_OPTION_CONFIG | GE_OPTION_SET | GE_OPTION_KERNEL,
    .run = stages,
};
