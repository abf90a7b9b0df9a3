#include "tools/batch/terms.h"

#include <inttypes.h>
#include <stdlib.h>

#include "config/lines.h"
#include "spool/disk.h"

static const char *keep(struct ge_terms *terms, const char *text)
{
    return ge_arena_copy(&terms->arena, text, strlen(text));
}

/* Takes over `value`. */
static void add(struct ge_terms *terms, struct ge_term term, struct ge_text *value)
{
    int use = 1;
    for (int i = 0; i < term.step; i++)
        use += terms->recipe->step[i].stage == terms->recipe->step[term.step].stage;
    term.name = keep(terms, GE_PATH("%s%s%s%s", term.section, use > 1 ? GE_PATH("#%d", use) : "",
                                    term.key ? "." : "", term.key ? term.key : ""));
    term.value = keep(terms, value->data ? value->data : "");
    struct ge_term *grown = ge_grow(terms->at, terms->count, sizeof *grown);
    if (grown) {
        terms->at = grown;
        grown[terms->count++] = term;
    }
    terms->arena.failed |= !grown || value->failed;
    free(value->data);
}

static void add_params(struct ge_terms *terms, const struct ge_config *config, const char *section,
                       int step, const struct ge_param *params, const void *values)
{
    const char *heading = step < 0 ? section : terms->recipe->step[step].name;
    for (const struct ge_param *param = params; param->name; param++) {
        struct ge_text value = {0};
        ge_param_format(param, values, &value);
        add(terms,
            (struct ge_term){section, param->name, step,
                             .typed = ge_config_find(config, heading, param->name),
                             .is_default = strcmp(value.data ? value.data : "", param->def) == 0},
            &value);
    }
}

int ge_terms_list(struct ge_terms *terms, const struct ge_config *config,
                  const struct ge_recipe *recipe, struct ge_error *err)
{
    terms->recipe = recipe;
    struct ge_text stages = {0};
    for (int i = 0; i < GE_MAX(recipe->count, 1); i++)
        ge_text_printf(&stages, "%s%s", i ? ", " : "",
                       recipe->count ? recipe->step[i].stage->name : "none");
    add(terms,
        (struct ge_term){"job", "pipeline", -1, .typed = ge_config_find(config, "job", "pipeline")},
        &stages);
    for (const char *const *name = GE_WORDS("input", "output"); *name; name++) {
        const struct ge_section *section = ge_section_find(*name);
        add_params(terms, config, section->name, -1, section->params,
                   (const char *)&recipe->settings + section->offset);
    }
    for (int i = 0; i < recipe->count; i++) {
        const struct ge_stage *stage = recipe->step[i].stage;
        if (stage->revision) {
            struct ge_text revision = {0};
            ge_text_printf(&revision, "version %" PRIx64, stage->revision);
            add(terms, (struct ge_term){stage->name, NULL, i, .typed = true}, &revision);
        }
        add_params(terms, config, stage->name, i, stage->params, recipe->step[i].params);
    }
    return terms->arena.failed ? ge_fail_memory(err) : 0;
}

void ge_terms_free(struct ge_terms *terms)
{
    free(terms->at);
    ge_arena_free(&terms->arena);
}

void ge_terms_format(const struct ge_terms *terms, struct ge_text *out)
{
    for (const struct ge_term *term = terms->at; term < terms->at + terms->count; term++)
        ge_text_printf(out, "%s%s = %s\n", term->typed ? "" : ";", term->name, term->value);
}

bool ge_term_matters(const struct ge_term *term)
{
    return strcmp(term->name, "output.exists") != 0 &&
           (strcmp(term->name, "output.quicklook") != 0 || strcmp(term->value, "yes") == 0);
}

static bool is(struct ge_span span, const char *text)
{
    return ge_span_length(span) == strlen(text) && memcmp(span.at, text, strlen(text)) == 0;
}

static bool find_line(const char *lines, const char *name, struct ge_span *value, bool *typed)
{
    size_t length = strlen(name);
    for (struct ge_span rest = ge_span_of(lines); rest.at < rest.end;) {
        struct ge_span line = ge_lines_take(&rest);
        *typed = *line.at != ';';
        line.at += !*typed;
        if (strncmp(line.at, name, length) == 0 && strncmp(line.at + length, " = ", 3) == 0) {
            *value = (struct ge_span){line.at + length + 3, line.end};
            return true;
        }
    }
    return false;
}

void ge_term_recall(const struct ge_term *term, const struct ge_span *old, struct ge_text *was)
{
    if (old)
        ge_text_printf(was, "%s = %.*s", term->name, GE_SPAN_SHOWN(*old));
    else
        ge_text_printf(was, "no %s", term->name);
}

bool ge_terms_agree(const struct ge_terms *terms, const char *lines, struct ge_text *was)
{
    for (const struct ge_term *term = terms->at; term < terms->at + terms->count; term++) {
        struct ge_span old;
        bool typed, known = find_line(lines, term->name, &old, &typed);
        bool other = known ? (typed || term->typed) && !is(old, term->value)
                           : term->typed && !term->is_default;
        if (other && ge_term_matters(term)) {
            ge_term_recall(term, known ? &old : NULL, was);
            return false;
        }
    }
    return true;
}
