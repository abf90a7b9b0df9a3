#include "io/archive/index.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"

enum { PAGE = 4096 };

struct indexer {
    struct ge_archive *archive;
    const struct ge_input *file;
    const struct ge_expansion *expansion;
    const struct ge_archive_member *needed;
};

bool ge_tidy_member_name(const char *name, struct ge_path *tidy)
{
    bool has_drive = isalpha((unsigned char)*name) && name[1] == ':' && strspn(name + 2, "/\\");
    if (strspn(name, "/\\") || has_drive || strlen(name) >= sizeof tidy->text)
        return false;
    char *end = tidy->text;
    for (size_t length; *name; name += length + strspn(name + length, "/\\")) {
        length = strcspn(name, "/\\");
        if (length == 2 && !strncmp(name, "..", 2))
            return false;
        if (length == 1 && *name == '.')
            continue;
        if (end > tidy->text)
            *end++ = '/';
        end = mempcpy(end, name, length);
    }
    *end = '\0';
    return true;
}

int ge_archive_search(const struct ge_archive *archive, const char *name)
{
    int low = 0, high = archive->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (strcmp(archive->members[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct ge_archive_member *ge_archive_find(const struct ge_archive *archive, const char *name)
{
    int at = ge_archive_search(archive, name);
    return at < archive->count && !strcmp(archive->members[at].name, name) ? &archive->members[at]
                                                                           : NULL;
}

static int open_scratch(const struct indexer *indexer, struct ge_error *err)
{
    struct ge_input *scratch = &indexer->archive->scratch;
    const char *folder = indexer->expansion->scratch_dir;
    scratch->path = ge_arena_printf(&indexer->archive->arena, "%s: its scratch file in %s",
                                    indexer->file->path, folder);
    if (!scratch->path)
        return ge_fail_memory(err);
    if ((scratch->fd = ge_scratch_file(folder)) < 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s cannot be made; set engine.scratch_dir",
                             scratch->path);
    return 0;
}

static int expand(const struct indexer *indexer, struct ge_archive_walk *walk,
                  struct ge_archive_member *member, struct ge_error *err)
{
    struct ge_input *scratch = &indexer->archive->scratch;
    int status = scratch->fd < 0 ? open_scratch(indexer, err) : 0;
    if (status)
        return status;
    uint64_t offset = GE_DIV_UP(scratch->size, PAGE) * PAGE;
    scratch->size = offset + member->size;
    if (ftruncate(scratch->fd, (off_t)scratch->size) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s cannot be written", scratch->path);
    if ((status = ge_archive_walk_copy(walk, scratch, offset, err)))
        return status;
    member->state = GE_MEMBER_EXPANDED;
    member->offset = offset;
    return 0;
}

static bool is_expected(const struct indexer *indexer, const struct ge_archive_member *member)
{
    const struct ge_expansion *expansion = indexer->expansion;
    return expansion->expected(member->name, indexer->archive->kind, expansion->context);
}

static int add_member(struct ge_archive_walk *walk, struct ge_archive_member member, void *context,
                      struct ge_error *err)
{
    const struct indexer *indexer = context;
    struct ge_archive *archive = indexer->archive;
    struct ge_path name;
    if (!ge_tidy_member_name(member.name, &name)) {
        if (!archive->outside)
            archive->outside = ge_arena_printf(&archive->arena, "%.200s", member.name);
        return 0;
    }
    /* Some zips from Windows tell a folder only by the backslash at its end. */
    if (!*name.text || member.name[strlen(member.name) - 1] == '\\')
        return 0;
    member.name = ge_arena_text(&archive->arena, name.text);
    struct ge_archive_member *members =
        member.name ? ge_grow(archive->members, archive->count, sizeof *members) : NULL;
    if (!members)
        return ge_fail_memory(err);
    archive->members = members;
    members[archive->count++] = member;
    return archive->kind == GE_TAR_GZ && member.state == GE_MEMBER_PACKED &&
                   is_expected(indexer, &member)
               ? expand(indexer, walk, &members[archive->count - 1], err)
               : 0;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct ge_archive_member *)a)->name,
                  ((const struct ge_archive_member *)b)->name);
}

/* Leaves one member for each name. */
static void sort_members(struct ge_archive *archive)
{
    struct ge_archive_member *members = archive->members;
    if (!archive->count)
        return;
    qsort(members, (size_t)archive->count, sizeof *members, by_name);
    int last = 0;
    for (int i = 1; i < archive->count; i++) {
        if (by_name(&members[last], &members[i]) != 0)
            members[++last] = members[i];
        else
            members[last].state = GE_MEMBER_DUPLICATE;
    }
    archive->count = last + 1;
}

int ge_archive_index(struct ge_archive **archive, const struct ge_input *file,
                     enum ge_archive_kind kind, const struct ge_expansion *expansion,
                     struct ge_error *err)
{
    struct ge_archive *made = malloc(sizeof *made);
    if (!made)
        return ge_fail_memory(err);
    *made = (struct ge_archive){kind, file->size, file->device, file->inode, .scratch.fd = -1};
    struct indexer indexer = {made, file, expansion, NULL};
    int status = ge_archive_walk(file, kind, expansion->progress, add_member, &indexer, err);
    if (status) {
        ge_archive_free(made);
        return status;
    }
    sort_members(made);
    *archive = made;
    return 0;
}

static int expand_if_wanted(struct ge_archive_walk *walk, struct ge_archive_member passed,
                            void *context, struct ge_error *err)
{
    const struct indexer *indexer = context;
    struct ge_path name;
    struct ge_archive_member *member = ge_tidy_member_name(passed.name, &name)
                                           ? ge_archive_find(indexer->archive, name.text)
                                           : NULL;
    return member && member->state == GE_MEMBER_PACKED && member->size == passed.size &&
                   (member == indexer->needed || is_expected(indexer, member))
               ? expand(indexer, walk, member, err)
               : 0;
}

int ge_archive_expand(struct ge_archive *archive, const struct ge_input *file,
                      const struct ge_archive_member *member, const struct ge_expansion *expansion,
                      struct ge_error *err)
{
    struct indexer indexer = {archive, file, expansion, member};
    int status =
        ge_archive_walk(file, archive->kind, expansion->progress, expand_if_wanted, &indexer, err);
    if (status || member->state == GE_MEMBER_EXPANDED)
        return status;
    return ge_fail(err, GE_ERR_TRUNCATED, "%s: changed while it was read; try again", file->path);
}

void ge_archive_free(struct ge_archive *archive)
{
    for (struct ge_archive *next; archive; archive = next) {
        next = archive->next;
        if (archive->scratch.fd >= 0)
            close(archive->scratch.fd);
        free(archive->members);
        ge_arena_free(&archive->arena);
        free(archive);
    }
}
