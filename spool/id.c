#include "spool/id.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/date.h"
#include "base/path.h"

struct ge_id ge_id_new(void)
{
    static _Atomic int64_t latest;
    int64_t clock = ge_date_microseconds(), before = latest, micros;
    do
        micros = GE_MAX(clock, before + 1);
    while (!atomic_compare_exchange_weak(&latest, &before, micros));

    struct ge_id id;
    size_t length = strlen(ge_format_stamp(id.text, micros / 1000000));
    snprintf(id.text + length, sizeof id.text - length, "-%06d", (int)(micros % 1000000));
    return id;
}

bool ge_is_id(const char *text)
{
    for (const char *shape = "00000000-000000-000000"; *shape; shape++, text++)
        if (*shape == '-' ? *text != '-' : !isdigit((unsigned char)*text))
            return false;
    return !*text;
}

static bool is_name_or_stem(const char *word, const char *name)
{
    size_t stem = (size_t)ge_stem_length(name);
    return strcmp(word, name) == 0 || (strlen(word) == stem && strncmp(word, name, stem) == 0);
}

bool ge_spool_job_matches(const char *word, const char *id, const char *path)
{
    return (id && strcmp(word, id) == 0) || is_name_or_stem(word, path) ||
           is_name_or_stem(word, ge_base_name(path));
}
