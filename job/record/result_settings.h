/* The settings that shape a result, and whether an earlier result was made with the same.
 *
 * A later release may add keys and change defaults, and the same command must still find its
 * results. So keys are compared by name, and one that was left to its default both times agrees. */
#ifndef GE_JOB_RECORD_RESULT_SETTINGS_H
#define GE_JOB_RECORD_RESULT_SETTINGS_H

#include "base/arena.h"
#include "base/span.h"
#include "io/source.h"
#include "kernels/recipe.h"

/* Zero it to start. */
struct ge_result_settings {
    int count;
    struct ge_result_setting {
        const char *section; /* a stage's name, without a label */
        const char *key;     /* NULL for the version of a user's kernel */
        int step;            /* in the pipeline, or -1 */
        const char *name;    /* "wallis.window", or "wallis#2.window" for a second use */
        const char *value;
        bool typed;      /* the user set this key */
        bool is_default; /* its value is the default */
    } * at;
    const struct ge_recipe *recipe;
    struct ge_arena arena;
};

int ge_result_settings_list(struct ge_result_settings *settings, const struct ge_config *config,
                            const struct ge_recipe *recipe, struct ge_error *err);
void ge_result_settings_free(struct ge_result_settings *settings);

/* Appends a line "NAME = VALUE" for each, after a semicolon unless it was typed. */
void ge_result_settings_format(const struct ge_result_settings *settings, struct ge_text *out);

/* Compares them with such lines. If they differ, it appends the old setting to `was`. */
bool ge_result_settings_match(const struct ge_result_settings *settings, const char *lines,
                              struct ge_text *was);

/* batch never replaces, and a quicklook that is no longer wanted does no harm. */
bool ge_result_setting_matters(const struct ge_result_setting *setting);

/* Appends the setting with its old value, which is NULL if there was no such key. */
void ge_result_setting_format_old(const struct ge_result_setting *setting,
                                  const struct ge_span *old, struct ge_text *was);

/* no_trailer.c, for results without those lines: the hash in user.gpuenh.batch, and
 * GPUENH_SETTINGS. */
uint64_t ge_result_settings_hash(const struct ge_result_settings *settings);
const char *ge_settings_tag(const struct ge_scene *result); /* or NULL */
bool ge_result_settings_match_tag(const struct ge_result_settings *settings, const char *ini,
                                  struct ge_text *was);

#endif
