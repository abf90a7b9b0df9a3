/* What follows from the results' names: clashes, and each scene's share. */
#include <stdlib.h>
#include <string.h>

#include "job/job.h"
#include "spool/disk.h"
#include "tools/batch/roster.h"

/* A file that will be written: a result or a quicklook. */
struct claim {
    const char *name;
    struct ge_item *item;
};

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct claim *)a)->name, ((const struct claim *)b)->name);
}

static int by_name_then_order(const void *a, const void *b)
{
    const struct claim *left = a, *right = b;
    int order = by_name(a, b);
    return order ? order : (left->item > right->item) - (left->item < right->item);
}

static size_t list_claims(struct ge_roster *roster, struct claim *claims)
{
    size_t count = 0;
    for (struct ge_item *item = roster->item; item < roster->item + roster->count; item++) {
        claims[count++] = (struct claim){item->name, item};
        if (!roster->settings->output.quicklook)
            continue;
        char name[PATH_MAX];
        ge_preview_path(name, item->name);
        claims[count++] = (struct claim){ge_arena_copy(&roster->arena, name, strlen(name)), item};
    }
    return count;
}

static bool is_repeat(const struct ge_item *a, const struct ge_item *b)
{
    return strcmp(a->name, b->name) == 0 &&
           (strcmp(a->in, b->in) == 0 || ge_same_path(a->in, b->in));
}

/* Marks each repeat by clearing its path. */
static int find_clashes(const struct ge_roster *roster, const struct claim *claims, size_t count,
                        struct ge_error *err)
{
    int clashes = 0;
    for (size_t first = 0, i = 1; i < count; i++) {
        struct ge_item *owner = claims[first].item, *other = claims[i].item;
        if (by_name(&claims[first], &claims[i]) != 0)
            first = i;
        else if (!owner->in || !other->in)
            continue;
        else if (is_repeat(owner, other))
            other->in = NULL;
        else if (clashes++ == 0)
            ge_error_set(err, GE_ERR_CREATE, "%s/%s: would be made from both %s and %s",
                         roster->outdir, claims[i].name, owner->in, other->in);
    }
    if (!clashes)
        return 0;
    return ge_fail(err, GE_ERR_CREATE, "%s%s; in a list, put another name after one and a tab",
                   err->text, clashes > 1 ? GE_PATH(" (the first of %d clashes)", clashes) : "");
}

/* A scene in a result's place would pass for finished work. */
static int protect_scenes(const struct ge_roster *roster, const struct claim *claims, size_t count,
                          struct ge_error *err)
{
    char outdir[PATH_MAX], real[PATH_MAX] = "";
    if (!realpath(roster->outdir, outdir))
        return 0;
    struct ge_path top = ge_path_of("%s/", outdir), resolved = {""};
    for (const struct ge_item *item = roster->item; item < roster->item + roster->count; item++) {
        if (!item->in)
            continue;
        const char *name = basename(item->in);
        struct ge_path folder = ge_path_of("%.*s.", (int)(name - item->in), item->in);
        if (strcmp(folder.text, resolved.text) != 0 && !realpath(folder.text, real))
            real[0] = '\0';
        resolved = folder;
        struct ge_path path = ge_path_of("%s/%s", real, name);
        size_t length = strlen(top.text);
        if (strncmp(path.text, top.text, length) == 0 &&
            bsearch(&(struct claim){path.text + length, NULL}, claims, count, sizeof *claims,
                    by_name))
            return ge_fail(err, GE_ERR_CREATE,
                           "%s: is a scene, but a result would be called so; choose another folder "
                           "than %s",
                           item->in, roster->outdir);
    }
    return 0;
}

static void drop_cleared(struct ge_roster *roster)
{
    int kept = 0;
    for (int i = 0; i < roster->count; i++)
        if (roster->item[i].in)
            roster->item[kept++] = roster->item[i];
    roster->count = kept;
}

int ge_roster_check(struct ge_roster *roster, struct ge_error *err)
{
    struct claim *claims = calloc(2 * (size_t)roster->count + 1, sizeof *claims);
    if (!claims)
        return ge_fail_memory(err);
    size_t count = list_claims(roster, claims);
    int status = roster->arena.failed ? ge_fail_memory(err) : 0;
    if (!status) {
        qsort(claims, count, sizeof *claims, by_name_then_order);
        status = find_clashes(roster, claims, count, err);
    }
    if (!status)
        status = protect_scenes(roster, claims, count, err);
    free(claims);
    drop_cleared(roster);
    return status;
}

void ge_roster_shard(struct ge_roster *roster, int index, int shares)
{
    /* Hosts with different versions must agree, so this can never change. */
    for (struct ge_item *item = roster->item; item < roster->item + roster->count; item++)
        if (ge_hash_mix(ge_hash(item->name, strlen(item->name))) % (uint64_t)shares !=
            (uint64_t)index)
            item->in = NULL;
    drop_cleared(roster);
}
