/* What the two fuzzers of settings share. */
#ifndef GE_TESTS_FUZZ_SETTINGS_H
#define GE_TESTS_FUZZ_SETTINGS_H

#include <string.h>

#include "config/settings.h"
#include "tests/fuzz/fuzz.h"

/* A stage with the kinds of value that no fixed section has. */
struct fuzzed_stage {
    int window;
    double contrast;
    struct ge_levels mean, limits;
    struct ge_numbers scales;
};

static const struct ge_param toy_params[] = {
    {"window", GE_PARAM_INT, offsetof(struct fuzzed_stage, window), "63", 3, 1023, GE_ODD,
     .unit = "px"},
    {"contrast", GE_PARAM_REAL, offsetof(struct fuzzed_stage, contrast), "0.85", .unit = "percent"},
    {"mean", GE_PARAM_LEVELS, offsetof(struct fuzzed_stage, mean), .def = "50%"},
    {"limits", GE_PARAM_LEVEL_PAIRS, offsetof(struct fuzzed_stage, limits), "auto",
     .words = GE_WORDS("auto")},
    {"scales", GE_PARAM_NUMBERS, offsetof(struct fuzzed_stage, scales), "15, 80", .most = 8},
    {0},
};

static void add_keys(const char *section, const struct ge_param *params, const void *values,
                     struct ge_text *out)
{
    ge_text_printf(out, "[%s]\n", section);
    for (; params->name; params++) {
        ge_text_printf(out, "%s = ", params->name);
        ge_param_format(params, values, out);
        ge_text_printf(out, "\n");
    }
}

/* Binds everything, and appends it as an INI file. */
static int write_out(struct ge_config *config, struct ge_text *out, struct ge_error *err)
{
    struct ge_settings settings;
    struct fuzzed_stage toy;
    if (ge_settings_bind(config, &settings, err) ||
        ge_config_bind(config, "toy:fine", toy_params, &toy, err))
        return (int)err->status;
    for (const struct ge_section *section = ge_sections; section->name; section++)
        add_keys(section->name, section->params, (char *)&settings + section->offset, out);
    add_keys("toy", toy_params, &toy, out);
    return 0;
}

/* Whatever is accepted must read the same once it is written out. */
static void check_round_trip(struct ge_config *config)
{
    struct ge_text first = {0}, second = {0};
    struct ge_error err = {0};
    if (write_out(config, &first, &err) == 0) {
        struct ge_config *again = ge_config_new(NULL);
        if (ge_config_parse(again, first.data, first.length, "again", GE_TRUST_ADMIN, &err) ||
            write_out(again, &second, &err) || strcmp(first.data, second.data) != 0) {
            fprintf(stderr, "%s\n%s\n%s\n", first.data, second.data ? second.data : "", err.text);
            abort();
        }
        ge_config_free(again);
    }
    free(first.data);
    free(second.data);
}

#endif
