/* A file for the fuzzers of parsers that take a path. It is in memory, as some of them sync it. */
#ifndef GE_TESTS_FUZZ_SCRATCH_H
#define GE_TESTS_FUZZ_SCRATCH_H

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "tests/fuzz/fuzz.h"

static char scratch_folder[] = "/dev/shm/gpuenh-fuzz-XXXXXX";
static struct ge_path scratch_path;

static void remove_scratch(void)
{
    unlink(scratch_path.text);
    rmdir(scratch_folder);
}

/* Makes the file anew, with these bytes, and returns its path. */
static const char *scratch_file(const void *data, size_t size)
{
    if (!*scratch_path.text) {
        REQUIRE(mkdtemp(scratch_folder) && atexit(remove_scratch) == 0);
        scratch_path = ge_path_of("%s/file", scratch_folder);
    }
    unlink(scratch_path.text);
    int fd = open(scratch_path.text, O_WRONLY | O_CREAT, 0600);
    REQUIRE(fd >= 0 && ge_write_all(fd, data, size) == 0 && close(fd) == 0);
    return scratch_path.text;
}

#endif
