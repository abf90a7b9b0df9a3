/* Lists a scene's folder, and expands the globs of input.files. */
#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/array.h"
#include "io/names.h"
#include "io/read/folder.h"

#define WILDCARDS "*?["

/* Runs of digits compare as numbers, so that B2 comes before B10, with or without zeros. */
static int compare_naturally(const void *first, const void *second)
{
    const char *const whole[] = {*(const char *const *)first, *(const char *const *)second};
    const char *a = whole[0], *b = whole[1];
    int order = 0;
    while (!order && (*a || *b)) {
        if (!isdigit((unsigned char)*a) || !isdigit((unsigned char)*b)) {
            order = tolower((unsigned char)*a++) - tolower((unsigned char)*b++);
            continue;
        }
        a += strspn(a, "0");
        b += strspn(b, "0");
        size_t a_digits = strspn(a, "0123456789"), b_digits = strspn(b, "0123456789");
        order = a_digits != b_digits ? (int)a_digits - (int)b_digits : strncmp(a, b, a_digits);
        a += a_digits;
        b += b_digits;
    }
    return order ? order : strcmp(whole[0], whole[1]);
}

int ge_listing_add(struct ge_listing *listing, const char *name, struct ge_error *err)
{
    const char **names = name ? ge_grow(listing->names, listing->count, sizeof *names) : NULL;
    if (!names)
        return ge_fail_memory(err);
    listing->names = names;
    listing->names[listing->count++] = name;
    return 0;
}

struct filter {
    struct ge_arena *arena;
    const char *subfolder;
    bool (*wanted)(const char *name, const void *context);
    const void *context;
    struct ge_listing *listing;
};

static int add_if_wanted(const char *name, void *context, struct ge_error *err)
{
    const struct filter *filter = context;
    if (!filter->wanted(name, filter->context))
        return 0;
    return ge_listing_add(filter->listing,
                          ge_arena_printf(filter->arena, "%s%s", filter->subfolder, name), err);
}

int ge_folder_list(struct ge_folder *folder, const char *subfolder,
                   bool (*wanted)(const char *name, const void *context), const void *context,
                   struct ge_listing *listing, struct ge_error *err)
{
    struct filter filter = {folder->arena, subfolder, wanted, context, listing};
    int first = listing->count;
    int status = folder->store->list(folder, subfolder, add_if_wanted, &filter, err);
    if (listing->count > first)
        qsort(listing->names + first, (size_t)(listing->count - first), sizeof *listing->names,
              compare_naturally);
    return status;
}

struct pattern {
    const char *text;
    int flags;
};

static bool matches(const char *name, const void *context)
{
    static const char *const never[] = {"*.ini", "ready", "*.ready"};
    const struct pattern *pattern = context;
    for (int i = 0; i < GE_COUNT(never); i++)
        if (!fnmatch(never[i], name, FNM_CASEFOLD))
            return false;
    return (!strcmp(pattern->text, name) || !fnmatch(pattern->text, name, pattern->flags)) &&
           !ge_is_sidecar(name) && !ge_is_ignored(name);
}

/* Replaces each of `paths` with its entries that match one part of a glob. */
static int descend(struct ge_folder *folder, struct ge_listing *paths, bool top,
                   const struct pattern *part, struct ge_error *err)
{
    struct ge_listing found = {0};
    int status = 0;
    for (int i = 0; !status && i < paths->count; i++) {
        const char *parent =
            ge_arena_printf(folder->arena, "%s%s", paths->names[i], top ? "" : "/");
        if (!parent)
            status = ge_fail_memory(err);
        else
            status = ge_folder_list(folder, parent, matches, part, &found, err);
    }
    free(paths->names);
    *paths = found;
    return status;
}

static int expand(struct ge_folder *folder, const char *pattern, int flags,
                  struct ge_listing *listing, struct ge_error *err)
{
    size_t fixed = strcspn(pattern, WILDCARDS);
    while (fixed && pattern[fixed - 1] != '/')
        fixed--;
    char *parts = ge_arena_text(folder->arena, pattern + fixed), *rest;
    if (!parts)
        return ge_fail_memory(err);
    struct ge_listing paths = {0};
    int status = ge_listing_add(&paths, ge_arena_copy(folder->arena, pattern, fixed), err);
    for (char *part = strtok_r(parts, "/", &rest); !status && part;
         part = strtok_r(NULL, "/", &rest))
        status = descend(folder, &paths, part == parts, &(struct pattern){part, flags}, err);
    for (int i = 0; !status && i < paths.count; i++)
        status = ge_listing_add(listing, paths.names[i], err);
    free(paths.names);
    return status;
}

int ge_folder_glob(struct ge_folder *folder, const char *pattern, struct ge_listing *listing,
                   struct ge_error *err)
{
    if (!strpbrk(pattern, WILDCARDS))
        return ge_listing_add(listing, pattern, err);
    int before = listing->count, status = ge_folder_check_name(folder, pattern, err);
    if (!status)
        status = expand(folder, pattern, 0, listing, err);
    if (!status && listing->count == before)
        status = expand(folder, pattern, FNM_CASEFOLD, listing, err);
    if (!status && listing->count == before)
        return ge_fail(err, GE_ERR_NOINPUT, "%s%s: no file matches; check input.files",
                       folder->prefix, pattern);
    return status;
}
