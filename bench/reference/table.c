/* The reference of each built-in stage. */
#include <string.h>

#include "bench/reference/reference.h"

static const struct named_reference {
    const char *stage;
    ge_reference *compute;
} references[] = {
    {"wallis", ge_reference_wallis},
    {"stretch", ge_reference_stretch},
    {"tone", ge_reference_tone},
    {"retinex", ge_reference_retinex},
    {"msr", ge_reference_msr},
    {"denoise", ge_reference_denoise},
    {"nlm", ge_reference_nlm},
    {"despeckle", ge_reference_despeckle},
    {"highboost", ge_reference_highboost},
    {"pansharpen", ge_reference_pansharpen},
    {NULL, NULL},
};

ge_reference *ge_reference_find(const char *stage)
{
    const struct named_reference *entry = references;
    while (entry->stage && strcmp(entry->stage, stage) != 0)
        entry++;
    return entry->compute;
}
