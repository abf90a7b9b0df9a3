#include "io/meta/lists.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/span.h"
#include "base/text.h"

#define BLANKS " \t\r\n"

/* Lists of bands in any domain, whatever their length. */
#define KNOWN_LISTS                                                                                \
    "@(wavelength?(s)|?(band)?([ _])@(cent@(er|re)s|widths|names)|fwhm|bbl|bad[ _]band*|"          \
    "data[ _]*values|solar[ _]irradiance)"

/* Lists of bands if they have the right length. */
#define SPECTRAL_LISTS "*@(wavelength|fwhm|bandwidth)!(*unit*)"

/* Any other of ENVI's lists is one if it has the right length, but for these. */
#define OTHER_LISTS "@(description|class*|*info|pixel*|z[ _]plot*|geo*|coordinate*|spectra*)"

/* These give bands by their numbers. */
#define NUMBERED "@(Band_+([0-9])|default[ _]bands|NETCDF_DIM_*)"

static bool matches(const char *pattern, const char *name)
{
    return !fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD);
}

/* The pair around the list, as ENVI, JSON or Python write it, or "". */
static const char *brackets_of(const char *list)
{
    static const char *const pairs[] = {"{}", "[]", "()"};
    struct ge_span all = ge_span_trim(ge_span_of(list));
    for (int i = 0; i < GE_COUNT(pairs) && ge_span_length(all) >= 2; i++)
        if (all.at[0] == pairs[i][0] && all.end[-1] == pairs[i][1])
            return pairs[i];
    return "";
}

/* Returns how many entries the list has, and gives one of them. */
static int split(const char *list, int wanted, struct ge_span *entry)
{
    struct ge_span all = ge_span_trim(ge_span_of(list));
    if (*brackets_of(list))
        all = ge_span_trim((struct ge_span){all.at + 1, all.end - 1});
    const char *at = all.at, *end = all.end;
    const char *marks = strpbrk(list, ",{") ? "," : strchr(list, ';') ? ";" : BLANKS;
    int count = 0;
    while (at < end) {
        const char *stop = GE_MIN(at + strcspn(at, marks), end);
        if (count++ == wanted)
            *entry = ge_span_trim((struct ge_span){at, stop});
        at = stop + (stop < end);
        at += strspn(at, BLANKS);
    }
    return count;
}

static bool has_entry_for_each(const struct ge_item *item, int bands)
{
    bool may_be =
        matches(KNOWN_LISTS, item->name) || matches(SPECTRAL_LISTS, item->name) ||
        (!strcasecmp(item->domain, "ENVI") && item->value[strspn(item->value, BLANKS)] == '{' &&
         !matches(OTHER_LISTS, item->name) && !matches(NUMBERED, item->name));
    return may_be && split(item->value, -1, NULL) == bands;
}

bool ge_item_counts_bands(const struct ge_item *item, int bands)
{
    return matches(NUMBERED, item->name) || matches(KNOWN_LISTS, item->name) ||
           has_entry_for_each(item, bands);
}

/* The band's entry in its own file's list of that name. */
static bool find_entry(const struct ge_band_origin *origin, const struct ge_item *list,
                       struct ge_span *entry)
{
    const char *value = ge_item_find(origin->file->items, list->domain, list->name);
    return value && split(value, origin->band, entry) == origin->file->bands;
}

static void follow(struct ge_meta *scene, const struct ge_item *list,
                   const struct ge_band_origin *origins, int count)
{
    const char *brackets = brackets_of(list->value);
    bool whole = true;
    struct ge_text joined = {0};
    struct ge_span entry = ge_span_of("");
    ge_text_printf(&joined, "%.1s", brackets);
    for (int i = 0; i < count && (whole = find_entry(&origins[i], list, &entry)); i++)
        ge_text_printf(&joined, "%s%.*s", i ? ", " : "", (int)ge_span_length(entry), entry.at);
    ge_text_printf(&joined, "%s", *brackets ? brackets + 1 : "");
    scene->arena->failed |= joined.failed;
    if (whole && !joined.failed)
        ge_item_add(scene->arena, &scene->items, list->domain, list->name, joined.data);
    free(joined.data);
    for (int i = 0; !whole && i < scene->bands; i++) {
        const struct ge_item **own = &scene->band[i].items;
        if (ge_item_find(*own, "", list->name) || !find_entry(&origins[i], list, &entry))
            continue;
        const char *value = ge_arena_copy(scene->arena, entry.at, ge_span_length(entry));
        if (value)
            ge_item_add(scene->arena, own, "", list->name, value);
    }
}

void ge_follow_bands(struct ge_meta *scene, const struct ge_meta *first,
                     const struct ge_band_origin *origins, int count)
{
    /* The others stay, in their order. */
    const struct ge_item **tail = &scene->items, *done = NULL;
    *tail = NULL;
    for (const struct ge_item *item = first->items; item; item = item->earlier) {
        struct ge_item *copy = ge_item_counts_bands(item, first->bands)
                                   ? NULL
                                   : ge_arena_copy(scene->arena, item, sizeof *item);
        if (copy) {
            copy->earlier = NULL;
            *tail = copy;
            tail = &copy->earlier;
        }
    }
    for (int i = 0; i < count; i++) {
        const struct ge_meta *file = origins[i].file;
        const struct ge_item *item = i && file == origins[i - 1].file ? NULL : file->items;
        for (; item; item = item->earlier)
            if (has_entry_for_each(item, file->bands) &&
                !ge_item_find(done, item->domain, item->name)) {
                ge_item_add(scene->arena, &done, item->domain, item->name, "");
                follow(scene, item, origins, count);
            }
    }
}
