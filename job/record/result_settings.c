#include "job/record/result_settings.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/path.h"

/* Takes over `value`. */
static void add(struct ge_result_settings *settings, struct ge_result_setting setting,
                struct ge_text *value)
{
    int use = 1;
    for (int i = 0; i < setting.step; i++)
        use += settings->recipe->step[i].stage == settings->recipe->step[setting.step].stage;
    setting.name = ge_arena_printf(&settings->arena, "%s%s%s%s", setting.section,
                                   use > 1 ? GE_PATH("#%d", use) : "", setting.key ? "." : "",
                                   setting.key ? setting.key : "");
    setting.value = ge_arena_copy(&settings->arena, value->data ? value->data : "", value->length);
    struct ge_result_setting *grown = ge_grow(settings->at, settings->count, sizeof *grown);
    if (grown) {
        settings->at = grown;
        grown[settings->count++] = setting;
    }
    settings->arena.failed |= !grown || value->failed;
    free(value->data);
}

static void add_params(struct ge_result_settings *settings, const struct ge_config *config,
                       const char *section, int step, const struct ge_param *params,
                       const void *values)
{
    const char *heading = step < 0 ? section : settings->recipe->step[step].name;
    for (const struct ge_param *param = params; param->name; param++) {
        struct ge_text value = {0};
        ge_param_format(param, values, &value);
        add(settings,
            (struct ge_result_setting){
                section, param->name, step, .typed = ge_config_find(config, heading, param->name),
                .is_default = strcmp(value.data ? value.data : "", param->def) == 0},
            &value);
    }
}

int ge_result_settings_list(struct ge_result_settings *settings, const struct ge_config *config,
                            const struct ge_recipe *recipe, struct ge_error *err)
{
    settings->recipe = recipe;
    struct ge_text stages = {0};
    for (int i = 0; i < GE_MAX(recipe->count, 1); i++)
        ge_text_printf(&stages, "%s%s", i ? ", " : "",
                       recipe->count ? recipe->step[i].stage->name : "none");
    add(settings,
        (struct ge_result_setting){"job", "pipeline", -1,
                                   .typed = ge_config_find(config, "job", "pipeline")},
        &stages);
    for (const char *const *name = GE_WORDS("input", "output"); *name; name++) {
        const struct ge_section *section = ge_section_find(*name);
        add_params(settings, config, section->name, -1, section->params,
                   (const char *)&recipe->settings + section->offset);
    }
    for (int i = 0; i < recipe->count; i++) {
        const struct ge_stage *stage = recipe->step[i].stage;
        if (stage->revision) {
            struct ge_text revision = {0};
            ge_text_printf(&revision, "version %" PRIx64, stage->revision);
            add(settings, (struct ge_result_setting){stage->name, NULL, i, .typed = true},
                &revision);
        }
        add_params(settings, config, stage->name, i, stage->params, recipe->step[i].params);
    }
    return settings->arena.failed ? ge_fail_memory(err) : 0;
}

void ge_result_settings_free(struct ge_result_settings *settings)
{
    free(settings->at);
    ge_arena_free(&settings->arena);
}

void ge_result_settings_format(const struct ge_result_settings *settings, struct ge_text *out)
{
    for (const struct ge_result_setting *setting = settings->at;
         setting < settings->at + settings->count; setting++)
        ge_text_printf(out, "%s%s = %s\n", setting->typed ? "" : ";", setting->name,
                       setting->value);
}

bool ge_result_setting_matters(const struct ge_result_setting *setting)
{
    return strcmp(setting->name, "output.exists") != 0 &&
           (strcmp(setting->name, "output.quicklook") != 0 || strcmp(setting->value, "yes") == 0);
}

static bool is(struct ge_span span, const char *text)
{
    return ge_span_length(span) == strlen(text) && memcmp(span.at, text, strlen(text)) == 0;
}

static bool find_line(const char *lines, const char *name, struct ge_span *value, bool *typed)
{
    size_t length = strlen(name);
    for (struct ge_span rest = ge_span_of(lines), line; ge_span_line(&rest, &line);) {
        *typed = *line.at != ';';
        line.at += !*typed;
        if (strncmp(line.at, name, length) == 0 && strncmp(line.at + length, " = ", 3) == 0) {
            *value = (struct ge_span){line.at + length + 3, line.end};
            return true;
        }
    }
    return false;
}

void ge_result_setting_format_old(const struct ge_result_setting *setting,
                                  const struct ge_span *old, struct ge_text *was)
{
    if (old)
        ge_text_printf(was, "%s = %.*s", setting->name, GE_SPAN_SHOWN(*old));
    else
        ge_text_printf(was, "no %s", setting->name);
}

bool ge_result_settings_match(const struct ge_result_settings *settings, const char *lines,
                              struct ge_text *was)
{
    for (const struct ge_result_setting *setting = settings->at;
         setting < settings->at + settings->count; setting++) {
        struct ge_span old;
        bool typed, known = find_line(lines, setting->name, &old, &typed);
        bool other = known ? (typed || setting->typed) && !is(old, setting->value)
                           : setting->typed && !setting->is_default;
        if (other && ge_result_setting_matters(setting)) {
            ge_result_setting_format_old(setting, known ? &old : NULL, was);
            return false;
        }
    }
    return true;
}
