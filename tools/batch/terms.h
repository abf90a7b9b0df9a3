/* The settings that shape a result, and whether an earlier result was made on the same terms.
 *
 * A later release may add keys and change defaults, and the same command must still find its
 * results. So keys are compared by name, and one that was left to its default both times agrees. */
#ifndef GE_TOOLS_BATCH_TERMS_H
#define GE_TOOLS_BATCH_TERMS_H

#include "config/scan.h"
#include "io/source.h"
#include "kernels/recipe.h"

/* Zero it to start. */
struct ge_terms {
    int count;
    struct ge_term {
        const char *section; /* a stage's name, without a label */
        const char *key;     /* NULL for the version of a user's kernel */
        int step;            /* in the pipeline, or -1 */
        const char *name;    /* "wallis.window", or "wallis#2.window" for a second use */
        const char *value;
        bool typed, is_default;
    } * at;
    const struct ge_recipe *recipe;
    struct ge_arena arena;
};

int ge_terms_list(struct ge_terms *terms, const struct ge_config *config,
                  const struct ge_recipe *recipe, struct ge_error *err);
void ge_terms_free(struct ge_terms *terms);

/* Appends a line "NAME = VALUE" for each, behind a semicolon unless it was typed. */
void ge_terms_format(const struct ge_terms *terms, struct ge_text *out);

/* Compares them with such lines. If they differ, it appends the old setting to `was`. */
bool ge_terms_agree(const struct ge_terms *terms, const char *lines, struct ge_text *was);

/* batch never replaces, and a quicklook that is no longer wanted does no harm. */
bool ge_term_matters(const struct ge_term *term);

/* Appends the term with its old value, which is NULL if there was no such key. */
void ge_term_recall(const struct ge_term *term, const struct ge_span *old, struct ge_text *was);

/* traces.c, for results without those lines: the hash in user.gpuenh.batch, and GPUENH_SETTINGS. */
uint64_t ge_terms_hash(const struct ge_terms *terms);
const char *ge_settings_tag(const struct ge_scene *result); /* or NULL */
bool ge_terms_agree_with_tag(const struct ge_terms *terms, const char *ini, struct ge_text *was);

#endif
