/* What follows from the results' names: clashes, and each scene's shard. */
#include <stdlib.h>
#include <string.h>

#include "base/url.h"
#include "job/products.h"
#include "tools/batch/scene_list.h"

/* A file that will be written: a result or a quicklook. */
struct output_name {
    const char *name;
    struct ge_listed_scene *entry;
};

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct output_name *)a)->name, ((const struct output_name *)b)->name);
}

static int by_name_then_order(const void *a, const void *b)
{
    const struct output_name *left = a, *right = b;
    int order = by_name(a, b);
    return order ? order : (left->entry > right->entry) - (left->entry < right->entry);
}

static size_t list_names(struct ge_scene_list *scenes, struct output_name *names)
{
    size_t count = 0;
    for (struct ge_listed_scene *entry = scenes->entry; entry < scenes->entry + scenes->count;
         entry++) {
        names[count++] = (struct output_name){entry->name, entry};
        if (!scenes->settings->output.quicklook)
            continue;
        struct ge_path name = ge_product_path(entry->name, GE_QUICKLOOK);
        names[count++] = (struct output_name){ge_arena_text(&scenes->arena, name.text), entry};
    }
    return count;
}

static bool is_repeat(const struct ge_listed_scene *a, const struct ge_listed_scene *b)
{
    return strcmp(a->name, b->name) == 0 &&
           (strcmp(a->in, b->in) == 0 || ge_same_path(a->in, b->in));
}

/* Marks each repeat by clearing its path. */
static int find_clashes(const struct ge_scene_list *scenes, const struct output_name *names,
                        size_t count, struct ge_error *err)
{
    int clashes = 0;
    for (size_t first = 0, i = 1; i < count; i++) {
        struct ge_listed_scene *owner = names[first].entry, *other = names[i].entry;
        if (by_name(&names[first], &names[i]) != 0)
            first = i;
        else if (!owner->in || !other->in)
            continue;
        else if (is_repeat(owner, other))
            other->in = NULL;
        else if (clashes++ == 0)
            ge_error_set(err, GE_ERR_CREATE, "%s/%s: would be made from both %s and %s",
                         scenes->outdir, names[i].name, ge_shown_path(owner->in).text,
                         ge_shown_path(other->in).text);
    }
    if (!clashes)
        return 0;
    return ge_fail(err, GE_ERR_CREATE, "%s%s; in a list, put another name after one and a tab",
                   err->text, clashes > 1 ? GE_PATH(" (the first of %d clashes)", clashes) : "");
}

/* A scene in a result's place would pass for finished work. */
static int protect_scenes(const struct ge_scene_list *scenes, const struct output_name *names,
                          size_t count, struct ge_error *err)
{
    char outdir[PATH_MAX], real[PATH_MAX] = "";
    if (!realpath(scenes->outdir, outdir))
        return 0;
    struct ge_path top = ge_path_of("%s/", outdir), resolved = {""};
    for (const struct ge_listed_scene *entry = scenes->entry; entry < scenes->entry + scenes->count;
         entry++) {
        if (!entry->in || ge_is_url(entry->in))
            continue;
        const char *name = ge_base_name(entry->in);
        struct ge_path folder = ge_folder_of(entry->in);
        if (strcmp(folder.text, resolved.text) != 0 && !realpath(folder.text, real))
            real[0] = '\0';
        resolved = folder;
        struct ge_path path = ge_path_of("%s/%s", real, name);
        size_t length = strlen(top.text);
        if (strncmp(path.text, top.text, length) == 0 &&
            bsearch(&(struct output_name){path.text + length, NULL}, names, count, sizeof *names,
                    by_name))
            return ge_fail(err, GE_ERR_CREATE,
                           "%s: is a scene, but a result would be called so; choose another folder "
                           "than %s",
                           entry->in, scenes->outdir);
    }
    return 0;
}

static void drop_cleared(struct ge_scene_list *scenes)
{
    int kept = 0;
    for (int i = 0; i < scenes->count; i++)
        if (scenes->entry[i].in)
            scenes->entry[kept++] = scenes->entry[i];
    scenes->count = kept;
}

int ge_scene_list_check(struct ge_scene_list *scenes, struct ge_error *err)
{
    struct output_name *names = calloc(2 * (size_t)scenes->count + 1, sizeof *names);
    if (!names)
        return ge_fail_memory(err);
    size_t count = list_names(scenes, names);
    int status = scenes->arena.failed ? ge_fail_memory(err) : 0;
    if (!status) {
        qsort(names, count, sizeof *names, by_name_then_order);
        status = find_clashes(scenes, names, count, err);
    }
    if (!status)
        status = protect_scenes(scenes, names, count, err);
    free(names);
    drop_cleared(scenes);
    return status;
}

void ge_scene_list_shard(struct ge_scene_list *scenes, int index, int shards)
{
    /* Hosts with different versions must agree, so this can never change. */
    for (struct ge_listed_scene *entry = scenes->entry; entry < scenes->entry + scenes->count;
         entry++)
        if (ge_hash_mix(ge_hash(entry->name, strlen(entry->name))) % (uint64_t)shards !=
            (uint64_t)index)
            entry->in = NULL;
    drop_cleared(scenes);
}
