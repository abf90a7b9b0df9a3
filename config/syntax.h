/* How one kind of value is read, written and described. */
#ifndef GE_CONFIG_SYNTAX_H
#define GE_CONFIG_SYNTAX_H

#include "config/param.h"
#include "config/scan.h"

struct ge_parse {
    const struct ge_param *param;
    struct ge_arena *arena;
    char why[160]; /* for a refusal that the allowed values do not explain */
};

struct ge_syntax {
    /* `text` is trimmed and out of its quotes. Returns false for a bad value, or without memory. */
    bool (*parse)(struct ge_parse *parse, struct ge_span text, void *field);
    void (*format)(const struct ge_param *param, const void *field, struct ge_text *out);
    const char *allowed; /* beside the parameter's keywords and bounds; may be NULL */
};

bool ge_param_is_bounded(const struct ge_param *param);
bool ge_param_in_bounds(const struct ge_param *param, double value);

/* Sets parse->why, and is false. */
bool ge_parse_refuse(struct ge_parse *parse, const char *format, ...) GE_PRINTF(2, 3);

/* Reads one number, divided by `scale`, within the parameter's bounds. */
bool ge_parse_bounded(struct ge_parse *parse, struct ge_span text, double scale, double *value);

/* config/numbers.c */
extern const struct ge_syntax ge_syntax_numbers, ge_syntax_levels, ge_syntax_level_pairs;
extern const struct ge_syntax ge_syntax_level_rows; /* of param->most levels each, in ge_levels */

/* config/area.c */
extern const struct ge_syntax ge_syntax_window, ge_syntax_bounds;

/* config/custom.c */
extern const struct ge_syntax ge_syntax_pipeline, ge_syntax_files, ge_syntax_bands,
    ge_syntax_intervals, ge_syntax_nodata, ge_syntax_block, ge_syntax_devices, ge_syntax_tile,
    ge_syntax_listen;

#endif
