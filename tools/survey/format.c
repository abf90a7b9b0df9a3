/* The pooled job as a job file. */
#include <string.h>

#include "base/path.h"
#include "tools/survey/pooled.h"

/* One section of the file. */
struct output_section {
    const char *name;
    const struct ge_param *params;
    const void *values;
    bool is_machine;                     /* its keys are written only if a file set them */
    const char *keys[GE_MAX_REDUCTIONS]; /* lists of keys that are written even if not given */
    const struct ge_text *value;         /* for keys[0], if it is not the one in force */
    const struct ge_text *resolved;      /* or for each parameter */
};

static void add_section(const struct ge_config *config, struct output_section section,
                        struct ge_text *out)
{
    int keys = 0;
    for (const struct ge_param *param = section.params; param && param->name; param++) {
        const struct ge_entry *entry = ge_config_find(config, section.name, param->name);
        bool listed = ge_keys_include(section.keys[0], param->name) ||
                      ge_keys_include(section.keys[1], param->name);
        const struct ge_text *value = section.resolved ? &section.resolved[param - section.params]
                                      : listed         ? section.value
                                                       : NULL;
        bool pooled = value && value->length;
        if (!listed && !pooled && (!entry || (section.is_machine && !entry->line)))
            continue;
        if (keys++ == 0)
            ge_text_printf(out, "\n[%s]\n", section.name);
        ge_text_printf(out, "%s = ", param->name);
        if (pooled)
            ge_text_printf(out, "%s", value->data);
        else
            ge_param_format(param, section.values, out);
        ge_text_printf(out, "\n");
    }
}

void ge_pooled_format(const struct ge_pooled *pooled, struct ge_text *out)
{
    const struct ge_recipe *recipe = &pooled->given->recipe;
    for (const struct ge_section *fixed = ge_sections; fixed->name; fixed++) {
        struct output_section section = {
            .name = fixed->name,
            .params = fixed->params,
            .values = (const char *)&recipe->settings + fixed->offset,
            .is_machine = fixed->trust != GE_TRUST_JOB,
            .keys = {"pipeline"},
        };
        if (strcmp(fixed->name, "input") == 0) {
            section.keys[0] = "range";
            section.value = &pooled->range_text;
        }
        add_section(pooled->given->config, section, out);
    }
    /* An auto that is yet to be resolved is spelt out, or [nlm:b] would inherit that of [nlm]. */
    for (int i = 0; i < recipe->count; i++) {
        const struct ge_recipe_step *step = &recipe->step[i];
        const struct ge_reduction *reduction = pooled->chain.step[i].reduction;
        struct output_section section = {
            .name = step->name,
            .params = step->stage->params,
            .values = step->params,
            .keys = {reduction[0].resolves, reduction[1].resolves},
            .resolved = pooled->resolved[i],
        };
        add_section(pooled->given->config, section, out);
    }
}
