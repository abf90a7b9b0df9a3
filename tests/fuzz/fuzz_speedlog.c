/* A speedup log as a crash may leave it and, after the first NUL, the rows that a journal or a
 * batch's note holds for it. */
#include <string.h>

#include "job/speedlog.h"
#include "tests/fuzz/scratch.h"

static struct ge_text completed(const char *path, const char *rows)
{
    struct ge_text log = {0};
    struct ge_error err;
    REQUIRE(!ge_speedlog_complete(path, rows, &err));
    REQUIRE(ge_read_file(AT_FDCWD, path, GE_MIB, &log) == 0);
    return log;
}

static size_t whole_lines(const char *text)
{
    const char *last = strrchr(text, '\n');
    return last ? (size_t)(last + 1 - text) : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *before = strndup((const char *)data, size);
    REQUIRE(before);
    size_t start = GE_MIN(strlen(before) + 1, size);
    char *rows = strndup((const char *)data + start, size - start);
    REQUIRE(rows);
    rows[whole_lines(rows)] = '\0';

    /* No whole line is lost, each row is there, and a second try adds nothing. */
    const char *path = scratch_file(before, strlen(before));
    struct ge_text once = completed(path, rows), twice = completed(path, rows);
    REQUIRE(strncmp(once.data, before, whole_lines(before)) == 0);
    REQUIRE(once.length && once.data[once.length - 1] == '\n');
    for (const char *row = rows, *end; (end = strchr(row, '\n')); row = end + 1)
        REQUIRE(memmem(once.data, once.length, row, (size_t)(end + 1 - row)));
    REQUIRE(strcmp(once.data, twice.data) == 0);
    free(once.data);
    free(twice.data);
    free(rows);
    free(before);
    return 0;
}
