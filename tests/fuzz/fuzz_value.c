/* Any text as the value of a key, the way -s gives it. The first byte picks the key. */
#include "tests/fuzz/settings.h"

static void try_key(const char *section, const struct ge_param *params, int *skip,
                    const char *value)
{
    for (; params->name; params++) {
        if ((*skip)-- != 0)
            continue;
        char name[64];
        snprintf(name, sizeof name, "%s.%s", section, params->name);
        struct ge_error err;
        struct ge_config *config = ge_config_new(NULL);
        if (ge_config_assign(config, "-s", name, value, &err) == 0)
            check_round_trip(config);
        ge_config_free(config);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    char *value = strndup((const char *)data + 1, size - 1);
    int skip = data[0] - 'A';
    try_key("toy", toy_params, &skip, value);
    for (const struct ge_section *section = ge_sections; section->name; section++)
        try_key(section->name, section->params, &skip, value);
    free(value);
    return 0;
}
