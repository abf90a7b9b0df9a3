/* A parameter is described once. Its row drives parsing, validation, help and reports. */
#ifndef GE_CONFIG_PARAM_H
#define GE_CONFIG_PARAM_H

#include "base/arena.h"
#include "base/error.h"
#include "base/sample.h"
#include "base/text.h"

/* A number in the scene's units, or a share of a band's range (50% is 0.5). */
struct ge_level {
    double value;
    bool share;
};

/* Lists point into the ge_config that they were bound from, and live as long as it does. */
struct ge_levels {
    int word;  /* 1 + the index in `words` of the keyword given, or 0 for levels */
    int count; /* levels or pairs: one for all bands, or one each; 0 with a keyword */
    const struct ge_level *at; /* pair i is at[2 * i], at[2 * i + 1] */
};

struct ge_numbers {
    int word; /* as in ge_levels */
    int count;
    const double *at;
};

enum ge_param_type {
    GE_PARAM_INT,         /* int; keyword i of `words` is stored as -1 - i */
    GE_PARAM_REAL,        /* double; likewise */
    GE_PARAM_BOOL,        /* bool */
    GE_PARAM_CHOICE,      /* int or enum: the index in `words` */
    GE_PARAM_BYTES,       /* size_t, from 512M or 8G; auto is 0 */
    GE_PARAM_TEXT,        /* const char *; a keyword is stored as "" */
    GE_PARAM_NUMBERS,     /* struct ge_numbers: up to `most`, each within the bounds */
    GE_PARAM_LEVELS,      /* struct ge_levels */
    GE_PARAM_LEVEL_PAIRS, /* struct ge_levels: "A B" with A < B */
    GE_PARAM_CUSTOM,      /* see `syntax` */
};

#define GE_AUTO (-1) /* an INT or REAL whose first keyword, "auto", was given */

enum ge_param_flag {
    GE_ODD = 1,
    GE_ABOVE_MIN = 2, /* the bound itself is excluded */
    GE_BELOW_MAX = 4,
    GE_NO_SHARE = 8,  /* levels are plain numbers only */
    GE_BULKY = 16,    /* too long for a report, which keeps its auto; a pooled survey writes it */
    GE_PER_BAND = 32, /* NUMBERS: one for all bands, or one each */
};

struct ge_syntax; /* config/syntax.h */

struct ge_param {
    const char *name; /* NULL ends a table */
    enum ge_param_type type;
    size_t offset;
    const char *def;          /* the default, as a user would type it */
    double min, max;          /* both 0: unbounded. INFINITY leaves one side open */
    unsigned flags;           /* ge_param_flag */
    int most;                 /* NUMBERS: the longest list; level rows: their length */
    const char *const *words; /* keywords, NULL-terminated */
    const struct ge_syntax *syntax;
    const char *unit;
    const char *help;
};

/* The row called `name`, or NULL. */
const struct ge_param *ge_param_find(const struct ge_param *params, const char *name);

/* Reads `text` into the parameter's field of `values`. Errors name `section` and the key. */
int ge_param_parse(const struct ge_param *param, const char *section, const char *text,
                   void *values, struct ge_arena *arena, struct ge_error *err);

/* Appends the value of `param` in `values`, as text that parses back to it. */
void ge_param_format(const struct ge_param *param, const void *values, struct ge_text *out);

/* Appends every value of a table, each after a semicolon: a key for caches. */
void ge_params_format(const struct ge_param *params, const void *values, struct ge_text *out);

/* Appends what is allowed, such as "odd, 3..1023 px". */
void ge_param_allowed(const struct ge_param *param, struct ge_text *out);

/* Fails, naming `section`.`key`, unless the list has one entry or one for each band. */
int ge_levels_check(const struct ge_levels *levels, int bands, const char *section, const char *key,
                    struct ge_error *err);

/* A band's level as a difference of values (stddev, h) or as a value (mean, limits). */
static inline double ge_level_span(struct ge_level level, struct ge_range range)
{
    return level.share ? level.value * (range.hi - range.lo) : level.value;
}

static inline double ge_level_value(struct ge_level level, struct ge_range range)
{
    return ge_level_span(level, range) + (level.share ? range.lo : 0);
}

static inline int ge_levels_index(const struct ge_levels *levels, int band)
{
    return levels->count == 1 ? 0 : band;
}

#endif
