/* Archives: their lists of members, each member's bytes, and the choice of a scene. */
#include <string.h>

#include "io/archive/choice.h"
#include "tests/fuzz/fuzz.h"

static bool expect_none(const char *name, enum ge_archive_kind kind, void *context)
{
    (void)name, (void)kind, (void)context;
    return false;
}

static void check_member(struct ge_archive *archive, const struct ge_input *file,
                         const struct ge_archive_member *member,
                         const struct ge_expansion *expansion)
{
    struct ge_path tidy;
    struct ge_error err;
    REQUIRE(ge_tidy_member_name(member->name, &tidy) && !strcmp(tidy.text, member->name));
    REQUIRE(ge_archive_find(archive, member->name) == member);
    if (member->state == GE_MEMBER_PACKED && member->size < GE_MIB &&
        ge_archive_expand(archive, file, member, expansion, &err))
        return;
    uint64_t room = member->state == GE_MEMBER_IN_PLACE ? file->size : archive->scratch.size;
    if (member->state == GE_MEMBER_IN_PLACE || member->state == GE_MEMBER_EXPANDED)
        REQUIRE(member->offset <= room && member->size <= room - member->offset);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct ge_input file = {.path = "a.tar", .name = "a.tar", .size = size, .bytes = data};
    const struct ge_expansion expansion = {"/dev/shm", .expected = expect_none};
    enum ge_archive_kind kind;
    struct ge_archive *archive;
    struct ge_error err;
    if (ge_archive_kind_of(&file, &kind, &err) || !kind)
        return 0;
    if (ge_archive_index(&archive, &file, kind, &expansion, &err)) {
        REQUIRE(err.status == GE_ERR_SCENE || err.status == GE_ERR_TRUNCATED);
        return 0;
    }
    for (int i = 0; i < archive->count; i++)
        check_member(archive, &file, &archive->members[i], &expansion);
    const char *scene;
    if (!ge_archive_only_scene(archive, "", NULL, file.path, &scene, &err))
        REQUIRE(ge_archive_find(archive, scene));
    ge_archive_free(archive);
    return 0;
}
