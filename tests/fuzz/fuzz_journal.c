/* Any bytes as a job's journal, and as the names and texts in one. */
#include <string.h>

#include "spool/journal.h"
#include "tests/fuzz/scratch.h"

static bool same_text(const struct ge_text *a, const struct ge_text *b)
{
    return a->length == b->length && (!a->length || memcmp(a->data, b->data, a->length) == 0);
}

/* An event must land after the last whole line, however the file was torn. */
static void load_and_append(const uint8_t *data, size_t size)
{
    const char *path = scratch_file(data, size);
    struct ge_journal first = {0}, again = {0};
    struct ge_error err;
    int status = ge_journal_load(&first, path, &err);
    REQUIRE(status == 0 || status == GE_ERR_SETTING);
    if (!status && first.phase != GE_PHASE_NONE) {
        int crashes = first.crashes;
        REQUIRE(first.length <= size && data[first.length - 1] == '\n');
        REQUIRE(!ge_journal_add(&first, GE_EVENT_CRASH, NULL, &err));
        REQUIRE(!ge_journal_load(&again, path, &err));
        REQUIRE(again.crashes == crashes + 1 && !again.reading && again.length == first.length);
        REQUIRE(again.phase == first.phase && same_text(&again.failure, &first.failure));
        REQUIRE(strcmp(ge_journal_scene(&again).text, ge_journal_scene(&first).text) == 0);
    }
    ge_journal_free(&first);
    ge_journal_free(&again);
}

/* What was written comes back byte for byte, and the file cut anywhere is still a journal. */
static void write_and_load(const uint8_t *data, size_t size)
{
    char *name = strndup((const char *)data, GE_MIN(size, NAME_MAX));
    REQUIRE(name);
    struct ge_text text = {name, .length = strlen(name)}, bytes = {(char *)data, .length = size};
    struct ge_member members[] = {{name, false}, {name, true}};
    struct ge_delivery delivery = {name, size % 2, .count = 2, .member = members};
    struct ge_defaults defaults = {1, {{text, bytes}}};
    struct ge_publication publication = {.replace = size & 2, .staged_in_output = size & 4, text};
    stpcpy(publication.result, name);
    uint64_t stamp = ge_hash(data, size);

    const char *path = scratch_file("", 0);
    struct ge_journal written = {0}, back = {0}, cut = {0};
    struct ge_error err;
    REQUIRE(!ge_journal_begin(&written, path, GE_PHASE_CHECKING, &delivery, stamp, &defaults, name,
                              &err));
    REQUIRE(!ge_journal_publish(&written, &publication, &err));
    REQUIRE(!ge_journal_load(&back, path, &err));
    REQUIRE(back.phase == GE_PHASE_PUBLISHING && back.stamp == stamp);
    REQUIRE(strcmp(back.delivery.folder, name) == 0 && back.delivery.is_job == delivery.is_job);
    REQUIRE(back.delivery.count == 2 && back.defaults.count == 1);
    for (int i = 0; i < 2; i++)
        REQUIRE(strcmp(back.delivery.member[i].name, name) == 0 &&
                back.delivery.member[i].shared == members[i].shared);
    REQUIRE(same_text(&back.defaults.at->name, &text) && same_text(&back.failure, &text));
    REQUIRE(same_text(&back.defaults.at->bytes, &bytes));
    REQUIRE(strcmp(back.publication.result, name) == 0 && same_text(&back.publication.rows, &text));
    REQUIRE(back.publication.replace == publication.replace &&
            back.publication.staged_in_output == publication.staged_in_output);

    REQUIRE(truncate(path, (off_t)(stamp % written.length)) == 0);
    REQUIRE(!ge_journal_load(&cut, path, &err) && cut.phase < GE_PHASE_PUBLISHING);
    ge_journal_free(&written);
    ge_journal_free(&back);
    ge_journal_free(&cut);
    free(name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    load_and_append(data, size);
    write_and_load(data, size);
    return 0;
}
