/* Settings as a result without a trailer shows them: hashed in its attribute, or resolved in a tag.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/path.h"
#include "io/meta.h"
#include "job/record/result_settings.h"

/* The keys that the hash is made of, in its order, with the defaults of the release that first
 * stored it. Results on users' disks depend on this, so it can never change. */
static const struct hashed_section {
    const char *section;
    const char *const keys[10][2];
} hashed[] = {
    /* clang-format off */
    {"input", {{"files", ""}, {"bands", "all"}, {"nodata", "auto"}, {"alpha", "auto"},
               {"transform", "none"}, {"range", "auto"}}},
    {"output", {{"type", "same"}, {"rescale", "auto"}, {"format", "cog"}, {"compress", "deflate"},
                {"level", "auto"}, {"block", "512"}, {"interleave", "auto"}, {"exists", "number"},
                {"quicklook", "no"}}},
    {"nlm", {{"patch_radius", "2"}, {"search_radius", "8"}, {"h", "auto"}, {"strength", "1"},
             {"delta", "0.6"}}},
    {"wallis", {{"window", "63"}, {"grid", "auto"}, {"mean", "50%"}, {"stddev", "30%"},
                {"contrast", "0.85"}, {"brightness", "0.8"}, {"formula", "classic"},
                {"color", "auto"}}},
    {"highboost", {{"filter", "butterworth"}, {"cutoff", "0.15"}, {"order", "1"}, {"boost", "1"},
                   {"radius", "auto"}}},
    {"retinex", {{"iterations", "4"}, {"color", "bands"}}},
    {"msr", {{"scales", "15, 80, 250"}, {"weights", "equal"}, {"clip", "1"}, {"limits", "auto"},
             {"color", "bands"}}},
    {"stretch", {{"low", "2"}, {"high", "98"}, {"gamma", "1"}, {"limits", "auto"}}},
    /* clang-format on */
};

static const struct hashed_section *hashed_section(const char *section)
{
    for (int i = 0; i < GE_COUNT(hashed); i++)
        if (strcmp(hashed[i].section, section) == 0)
            return &hashed[i];
    return NULL;
}

/* NULL for a key that came later, or is a user's kernel's. */
static const char *first_default(const struct ge_result_setting *setting)
{
    const struct hashed_section *known = hashed_section(setting->section);
    for (int i = 0; known && setting->key && known->keys[i][0]; i++)
        if (strcmp(known->keys[i][0], setting->key) == 0)
            return known->keys[i][1];
    return NULL;
}

static bool is_in(const struct ge_result_setting *setting, const char *section, int step)
{
    return setting->key && setting->step == step && strcmp(setting->section, section) == 0;
}

static void add_hashed(const struct ge_result_settings *settings, const char *section, int step,
                       struct ge_text *text)
{
    const struct ge_result_setting *end = settings->at + settings->count;
    const struct hashed_section *known = hashed_section(section);
    for (int i = 0; known && known->keys[i][0]; i++) {
        const char *value = known->keys[i][1];
        for (const struct ge_result_setting *setting = settings->at; setting < end; setting++)
            if (is_in(setting, section, step) && setting->typed &&
                !strcmp(setting->key, known->keys[i][0]))
                value = setting->value;
        ge_text_printf(text, ";%s", value);
    }
    for (const struct ge_result_setting *setting = settings->at; setting < end; setting++)
        if (is_in(setting, section, step) &&
            (!known || (!first_default(setting) && setting->typed && !setting->is_default)))
            ge_text_printf(text, ";%s", setting->value);
}

uint64_t ge_result_settings_hash(const struct ge_result_settings *settings)
{
    struct ge_text text = {0};
    add_hashed(settings, "input", -1, &text);
    add_hashed(settings, "output", -1, &text);
    for (int i = 0; i < settings->recipe->count; i++) {
        const struct ge_stage *stage = settings->recipe->step[i].stage;
        ge_text_printf(&text, "\n%s %" PRIx64, stage->name, stage->revision);
        add_hashed(settings, stage->name, i, &text);
    }
    uint64_t hash = ge_hash(text.data, text.length);
    free(text.data);
    return hash;
}

const char *ge_settings_tag(const struct ge_scene *result)
{
    return ge_item_find(result->meta->items, "", "GPUENH_SETTINGS");
}

/* The tag has what each auto came to, only such rescaling and interleaving as had an effect, and
 * the range once for each band. */
static bool may_resolve_to(const struct ge_result_setting *setting, const char *typed,
                           const char *resolved)
{
    struct ge_span value = ge_span_of(typed);
    if (strcmp(setting->name, "output.interleave") == 0 ||
        (strcmp(setting->name, "output.rescale") == 0 && ge_span_is(value, "yes")))
        return true;
    if (strcmp(setting->name, "output.level") != 0 &&
        ge_span_word(value, GE_WORDS("auto", "same", "shared", "adaptive")) >= 0)
        return true;
    size_t length = strlen(typed);
    while (strcmp(setting->name, "input.range") == 0 && strncmp(resolved, typed, length) == 0 &&
           strncmp(resolved + length, ", ", 2) == 0)
        resolved += length + 2;
    return strcmp(resolved, typed) == 0;
}

/* The text after "KEY = " under a heading. The tag was written by ge_run_resolve(). */
static struct ge_span tagged_value(const char *ini, const char *heading, const char *key)
{
    const char *section = strstr(ini, GE_PATH("[%s]\n", heading));
    const char *line = section ? strstr(section, GE_PATH("\n%s = ", key)) : NULL;
    const char *next = section ? strstr(section, "\n[") : NULL;
    if (!line || (next && next < line))
        return ge_span_of("");
    line += strlen(key) + strlen("\n = ");
    return (struct ge_span){line, strchrnul(line, '\n')};
}

/* `text` is for scratch. */
static bool matches_tag(const struct ge_result_settings *settings,
                        const struct ge_result_setting *setting, struct ge_span old,
                        struct ge_text *text)
{
    if (strcmp(setting->name, "job.pipeline") == 0) { /* with its labels */
        ge_param_format(ge_param_find(ge_section_find("job")->params, "pipeline"),
                        &settings->recipe->settings.job, text);
        return !text->failed && ge_span_is(old, text->data);
    }
    const char *wanted = setting->typed ? setting->value : first_default(setting);
    if (!wanted || (old.at == old.end && setting->is_default))
        return true;
    ge_text_add(text, old.at, ge_span_length(old));
    return !text->failed && (may_resolve_to(setting, wanted, text->data) ||
                             may_resolve_to(setting, setting->value, text->data));
}

bool ge_result_settings_match_tag(const struct ge_result_settings *settings, const char *ini,
                                  struct ge_text *was)
{
    struct ge_text text = {0};
    bool match = true;
    for (const struct ge_result_setting *setting = settings->at;
         match && setting < settings->at + settings->count; setting++) {
        if (!setting->key || !ge_result_setting_matters(setting))
            continue;
        const char *heading =
            setting->step < 0 ? setting->section : settings->recipe->step[setting->step].name;
        struct ge_span old = tagged_value(ini, heading, setting->key);
        text.length = 0;
        match = matches_tag(settings, setting, old, &text);
        if (!match)
            ge_result_setting_format_old(setting, old.at < old.end ? &old : NULL, was);
    }
    free(text.data);
    return match;
}
