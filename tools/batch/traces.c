/* Settings as a result without a mark shows them: hashed in its attribute, or resolved in a tag. */
#include <inttypes.h>
#include <stdlib.h>

#include "io/meta.h"
#include "spool/disk.h"
#include "tools/batch/terms.h"

/* The keys that the hash is made of, in its order, with the defaults of the release that first
 * stored it. Results on users' disks depend on this, so it can never change. */
static const struct hashed {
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

static const struct hashed *hashed_section(const char *section)
{
    for (int i = 0; i < GE_COUNT(hashed); i++)
        if (strcmp(hashed[i].section, section) == 0)
            return &hashed[i];
    return NULL;
}

/* NULL for a key that came later, or is a user's kernel's. */
static const char *first_default(const struct ge_term *term)
{
    const struct hashed *known = hashed_section(term->section);
    for (int i = 0; known && term->key && known->keys[i][0]; i++)
        if (strcmp(known->keys[i][0], term->key) == 0)
            return known->keys[i][1];
    return NULL;
}

static bool is_in(const struct ge_term *term, const char *section, int step)
{
    return term->key && term->step == step && strcmp(term->section, section) == 0;
}

static void add_hashed(const struct ge_terms *terms, const char *section, int step,
                       struct ge_text *text)
{
    const struct ge_term *end = terms->at + terms->count;
    const struct hashed *known = hashed_section(section);
    for (int i = 0; known && known->keys[i][0]; i++) {
        const char *value = known->keys[i][1];
        for (const struct ge_term *term = terms->at; term < end; term++)
            if (is_in(term, section, step) && term->typed && !strcmp(term->key, known->keys[i][0]))
                value = term->value;
        ge_text_printf(text, ";%s", value);
    }
    for (const struct ge_term *term = terms->at; term < end; term++)
        if (is_in(term, section, step) &&
            (!known || (!first_default(term) && term->typed && !term->is_default)))
            ge_text_printf(text, ";%s", term->value);
}

uint64_t ge_terms_hash(const struct ge_terms *terms)
{
    struct ge_text text = {0};
    add_hashed(terms, "input", -1, &text);
    add_hashed(terms, "output", -1, &text);
    for (int i = 0; i < terms->recipe->count; i++) {
        const struct ge_stage *stage = terms->recipe->step[i].stage;
        ge_text_printf(&text, "\n%s %" PRIx64, stage->name, stage->revision);
        add_hashed(terms, stage->name, i, &text);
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
static bool may_resolve_to(const struct ge_term *term, const char *typed, const char *resolved)
{
    struct ge_span value = ge_span_of(typed);
    if (strcmp(term->name, "output.interleave") == 0 ||
        (strcmp(term->name, "output.rescale") == 0 && ge_span_is(value, "yes")))
        return true;
    if (strcmp(term->name, "output.level") != 0 &&
        ge_span_word(value, GE_WORDS("auto", "same", "shared", "adaptive")) >= 0)
        return true;
    size_t length = strlen(typed);
    while (strcmp(term->name, "input.range") == 0 && strncmp(resolved, typed, length) == 0 &&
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
static bool agrees_with_tag(const struct ge_terms *terms, const struct ge_term *term,
                            struct ge_span old, struct ge_text *text)
{
    if (strcmp(term->name, "job.pipeline") == 0) { /* with its labels */
        ge_param_format(ge_param_find(ge_section_find("job")->params, "pipeline"),
                        &terms->recipe->settings.job, text);
        return !text->failed && ge_span_is(old, text->data);
    }
    const char *wanted = term->typed ? term->value : first_default(term);
    if (!wanted || (old.at == old.end && term->is_default))
        return true;
    ge_text_add(text, old.at, ge_span_length(old));
    return !text->failed && (may_resolve_to(term, wanted, text->data) ||
                             may_resolve_to(term, term->value, text->data));
}

bool ge_terms_agree_with_tag(const struct ge_terms *terms, const char *ini, struct ge_text *was)
{
    struct ge_text text = {0};
    bool agree = true;
    for (const struct ge_term *term = terms->at; agree && term < terms->at + terms->count; term++) {
        if (!term->key || !ge_term_matters(term))
            continue;
        const char *heading = term->step < 0 ? term->section : terms->recipe->step[term->step].name;
        struct ge_span old = tagged_value(ini, heading, term->key);
        text.length = 0;
        agree = agrees_with_tag(terms, term, old, &text);
        if (!agree)
            ge_term_recall(term, old.at < old.end ? &old : NULL, was);
    }
    free(text.data);
    return agree;
}
