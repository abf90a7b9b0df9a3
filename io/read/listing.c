/* Lists a scene's folder, and expands the globs of input.files. */
#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/array.h"
#include "io/names.h"
#include "io/read/folder.h"

#define WILDCARDS "*?["
#define MAX_LEVELS 16 /* of folders that ** or the search for a top folder goes down */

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

static void sort_from(struct ge_listing *listing, int first)
{
    if (listing->count > first)
        qsort(listing->names + first, (size_t)(listing->count - first), sizeof *listing->names,
              compare_naturally);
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

struct name_filter {
    struct ge_arena *arena;
    const char *subfolder;
    bool (*wanted)(const char *name, const void *context);
    const void *context;
    struct ge_listing *listing;
};

static int add_if_wanted(const char *name, void *context, struct ge_error *err)
{
    const struct name_filter *filter = context;
    if (!filter->wanted(name, filter->context))
        return 0;
    return ge_listing_add(filter->listing,
                          ge_arena_printf(filter->arena, "%s%s", filter->subfolder, name), err);
}

int ge_folder_list(struct ge_folder *folder, const char *subfolder,
                   bool (*wanted)(const char *name, const void *context), const void *context,
                   struct ge_listing *listing, struct ge_error *err)
{
    struct name_filter filter = {folder->arena, subfolder, wanted, context, listing};
    struct ge_folder *holder;
    int first = listing->count, status = ge_folder_holder(folder, subfolder, &holder, err);
    if (!status)
        status = holder->storage->list(holder, subfolder, add_if_wanted, &filter, err);
    sort_from(listing, first);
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

static bool is_visible(const char *name, const void *context)
{
    (void)context;
    return !ge_is_ignored(name);
}

static bool is_visible_archive(const char *name, const void *context)
{
    return is_visible(name, context) && ge_is_archive_name(name);
}

static int note_entry(const char *name, void *found, struct ge_error *err)
{
    (void)name, (void)err;
    *(bool *)found = true;
    return 0;
}

/* Sets *subfolder to `name` with a slash if that is a folder, else to NULL. */
static int as_subfolder(struct ge_folder *folder, const char *name, const char **subfolder,
                        struct ge_error *err)
{
    struct ge_folder *holder;
    bool found = false;
    int status = ge_folder_holder(folder, name, &holder, err);
    if (!status && holder->storage->is_folder)
        found = holder->storage->is_folder(holder, name);
    else if (!status)
        status = holder->storage->list(holder, GE_PATH("%s/", name), note_entry, &found, err);
    *subfolder = found ? ge_arena_printf(folder->arena, "%s/", name) : NULL;
    return found && !*subfolder ? ge_fail_memory(err) : status;
}

/* For **: adds all the folders below those of `paths`. It follows no link, and enters no archive.
 */
static int add_subfolders(struct ge_folder *folder, struct ge_listing *paths, struct ge_error *err)
{
    int status = 0;
    for (int level = 0, next = 0; level < MAX_LEVELS; level++)
        for (int end = paths->count; !status && next < end; next++) {
            struct ge_listing entries = {0};
            status = ge_folder_list(folder, paths->names[next], is_visible, NULL, &entries, err);
            for (int i = 0; !status && i < entries.count; i++) {
                const char *subfolder;
                status = as_subfolder(folder, entries.names[i], &subfolder, err);
                if (!status && subfolder)
                    status = ge_listing_add(paths, subfolder, err);
            }
            free(entries.names);
        }
    return status;
}

/* Two ** can reach one path in several ways. */
static void sort_without_repeats(struct ge_listing *paths)
{
    sort_from(paths, 0);
    int kept = 0;
    for (int i = 0; i < paths->count; i++)
        if (!kept || strcmp(paths->names[kept - 1], paths->names[i]) != 0)
            paths->names[kept++] = paths->names[i];
    paths->count = kept;
}

enum glob_goal { GLOB_SUBFOLDERS, GLOB_ENTRIES, GLOB_FILES };

/* Replaces the subfolders in `paths` with their entries that match one part of a glob. */
static int descend(struct ge_folder *folder, struct ge_listing *paths, const struct pattern *part,
                   enum glob_goal goal, struct ge_error *err)
{
    struct ge_listing found = {0};
    int status = 0, kept = 0;
    for (int i = 0; !status && i < paths->count; i++)
        status = ge_folder_list(folder, paths->names[i], matches, part, &found, err);
    for (int i = 0; !status && i < found.count; i++) {
        const char *name = found.names[i], *subfolder = NULL;
        /* A bare * does not enter archives, lest it find again what was unpacked from them. */
        bool stays_out =
            goal == GLOB_SUBFOLDERS && ge_is_archive_name(name) && !ge_is_archive_name(part->text);
        if (goal == GLOB_FILES || stays_out)
            status = as_subfolder(folder, name, &subfolder, err);
        if (goal == GLOB_SUBFOLDERS)
            name = stays_out ? subfolder : ge_arena_printf(folder->arena, "%s/", name);
        if (name && !(goal == GLOB_FILES && subfolder))
            found.names[kept++] = name;
    }
    found.count = kept;
    free(paths->names);
    *paths = found;
    return !status && folder->arena->failed ? ge_fail_memory(err) : status;
}

static int expand(struct ge_folder *folder, const char *root, const char *pattern, int flags,
                  struct ge_listing *listing, struct ge_error *err)
{
    size_t fixed = strcspn(pattern, WILDCARDS);
    while (fixed && pattern[fixed - 1] != '/')
        fixed--;
    bool ends_in_all = !strcmp(ge_base_name(pattern), "**"), recursed = false;
    char *rest = ge_arena_printf(folder->arena, "%s%s", pattern + fixed, ends_in_all ? "/*" : "");
    if (!rest)
        return ge_fail_memory(err);
    struct ge_listing paths = {0};
    int status = ge_listing_add(
        &paths, ge_arena_printf(folder->arena, "%s%.*s", root, (int)fixed, pattern), err);
    while (!status && rest && *rest) {
        const char *part = strsep(&rest, "/");
        rest = rest ? rest + strspn(rest, "/") : NULL;
        enum glob_goal goal = rest && *rest ? GLOB_SUBFOLDERS
                              : recursed    ? GLOB_FILES
                                            : GLOB_ENTRIES;
        if (!strcmp(part, "**")) {
            status = add_subfolders(folder, &paths, err);
            recursed = true;
        } else {
            status = descend(folder, &paths, &(struct pattern){part, flags}, goal, err);
        }
        if (recursed)
            sort_without_repeats(&paths);
    }
    for (int i = 0; !status && i < paths.count; i++)
        status = ge_listing_add(listing, paths.names[i], err);
    free(paths.names);
    return status;
}

/* Moves *root on to a folder's only archive, or to an archive's only folder; else to NULL. */
static int go_down(struct ge_folder *folder, const char **root, struct ge_error *err)
{
    struct ge_listing entries = {0};
    bool in_archive = **root;
    int status = ge_folder_list(folder, *root, in_archive ? is_visible : is_visible_archive, NULL,
                                &entries, err);
    *root = NULL;
    if (!status && entries.count == 1 && in_archive)
        status = as_subfolder(folder, entries.names[0], root, err);
    else if (!status && entries.count == 1)
        *root = ge_arena_printf(folder->arena, "%s/", entries.names[0]);
    free(entries.names);
    return status;
}

int ge_folder_glob(struct ge_folder *folder, const char *key, const char *pattern,
                   struct ge_listing *listing, struct ge_error *err)
{
    bool is_glob = strpbrk(pattern, WILDCARDS), may_go_down = folder->root && *pattern != '/';
    const char *top = may_go_down ? folder->root : "", *root = top;
    if (!is_glob && !*top && (!may_go_down || folder->fd < 0 || ge_exists(folder->fd, pattern)))
        return ge_listing_add(listing, pattern, err);
    int before = listing->count, status = ge_folder_check_name(folder, pattern, err);
    for (int level = 0; !status && root && level < MAX_LEVELS; level++) {
        for (int fold = 0; (is_glob || *root) && fold <= 1; fold++) {
            status = expand(folder, root, pattern, fold ? FNM_CASEFOLD : 0, listing, err);
            if (status || listing->count > before)
                return status;
        }
        if (!may_go_down)
            break;
        status = go_down(folder, &root, err);
    }
    if (status)
        return status;
    if (!is_glob) /* opening it will say what is wrong */
        return ge_listing_add(listing, ge_arena_printf(folder->arena, "%s%s", top, pattern), err);
    return ge_fail(err, GE_ERR_NOINPUT, "%s%s%s: no file matches; check %s", folder->prefix, top,
                   pattern, key);
}
