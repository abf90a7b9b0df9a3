#include "spool/masks.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "io/mask_names.h"

static int by_stamp(const void *a, const void *b)
{
    uint64_t first = ((const struct ge_mask_setting *)a)->stamp;
    uint64_t second = ((const struct ge_mask_setting *)b)->stamp;
    return (first > second) - (first < second);
}

const char *ge_mask_settings_find(const struct ge_mask_settings *sorted, uint64_t stamp)
{
    const struct ge_mask_setting key = {.stamp = stamp}, *found = NULL;
    if (sorted->count)
        found = bsearch(&key, sorted->at, (size_t)sorted->count, sizeof key, by_stamp);
    return found ? found->pattern : NULL;
}

const char *ge_mask_settings_add(struct ge_mask_settings *settings, uint64_t stamp,
                                 const char *pattern)
{
    struct ge_mask_setting *grown = ge_grow(settings->at, settings->count, sizeof *grown);
    if (!grown)
        return NULL;
    settings->at = grown;
    grown[settings->count] = (struct ge_mask_setting){stamp, strdup(pattern)};
    return grown[settings->count++].pattern;
}

void ge_mask_settings_sort(struct ge_mask_settings *settings)
{
    if (settings->count)
        qsort(settings->at, (size_t)settings->count, sizeof *settings->at, by_stamp);
}

void ge_mask_settings_free(struct ge_mask_settings *settings)
{
    for (int i = 0; i < settings->count; i++)
        free(settings->at[i].pattern);
    free(settings->at);
    *settings = (struct ge_mask_settings){0};
}

static bool may_be_mask(const char *pattern, const char *name)
{
    enum ge_file_kind kind = ge_file_kind_of(name);
    return !strcmp(pattern, name) ||
           ((kind == GE_FILE_SCENE || kind == GE_FILE_UNKNOWN) && ge_is_mask_name(pattern, name));
}

int ge_find_mask(const struct ge_entries *listing, const char *pattern, const char *scene)
{
    struct ge_path narrowed;
    for (int length = GE_WHOLE_NAME;
         *pattern && ge_next_mask_pattern(pattern, scene, &length, &narrowed);) {
        struct ge_path start =
            ge_path_of("%.*s", (int)strcspn(narrowed.text, GE_WILDCARDS), narrowed.text);
        for (int i = ge_entries_first(listing, start.text);
             ge_entry_starts_with(listing, i, start.text); i++)
            if (strcmp(listing->name[i], scene) != 0 &&
                may_be_mask(narrowed.text, listing->name[i]))
                return i;
    }
    return -1;
}

int ge_delivery_find_mask(const struct ge_delivery *delivery, const char *pattern)
{
    for (int i = 1; i < delivery->count; i++)
        if (may_be_mask(pattern, delivery->member[i].name))
            return i;
    return -1;
}
