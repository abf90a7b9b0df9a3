/* Publishing files, also where the file system lacks nameless files and exclusive renames. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/file.h"
#include "base/publish.h"

static bool like_nfs;

/* These two take the place of the C library's. */
int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags)
{
    errno = EINVAL;
    return like_nfs ? -1 : (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}

int access(const char *path, int mode)
{
    return like_nfs ? -1 : faccessat(AT_FDCWD, path, mode, 0);
}

static char take_content(int folder, const char *name)
{
    char content = 0;
    int fd = openat(folder, name, O_RDONLY);
    assert_int_equal(ge_pread_all(fd, &content, 1, 0), 0);
    close(fd);
    assert_int_equal(unlinkat(folder, name, 0), 0);
    return content;
}

static void names_are_replaced_only_on_request(void **state)
{
    like_nfs = *state;
    char path[] = "/tmp/gpuenh-publish-XXXXXX";
    assert_non_null(mkdtemp(path));
    int folder = open(path, O_RDONLY | O_DIRECTORY);
    assert_int_equal(ge_publish_bytes(folder, "a", "1", 1, GE_KEEP_EXISTING), 0);
    assert_int_equal(ge_publish_bytes(folder, "a", "2", 1, GE_KEEP_EXISTING), -1);
    assert_int_equal(errno, EEXIST);

    struct ge_draft draft;
    assert_int_equal(ge_draft_open(&draft, folder, 0), 0);
    assert_int_equal(ge_write_all(draft.fd, "3", 1), 0);
    assert_int_equal(ge_draft_publish(&draft, "a", GE_KEEP_EXISTING), -1);
    assert_int_equal(ge_draft_publish(&draft, "b", GE_KEEP_EXISTING), 0);
    ge_draft_close(&draft);

    assert_int_equal(ge_publish_bytes(folder, "c", "4", 1, GE_REPLACE_EXISTING), 0);
    assert_int_equal(ge_publish_bytes(folder, "c", "5", 1, GE_REPLACE_EXISTING), 0);
    assert_int_equal(ge_draft_open(&draft, folder, 0), 0);
    ge_draft_close(&draft);

    assert_int_equal(take_content(folder, "a"), '1');
    assert_int_equal(take_content(folder, "b"), '3');
    assert_int_equal(take_content(folder, "c"), '5');
    close(folder);
    assert_int_equal(rmdir(path), 0); /* so no temporary is left */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_replaced_only_on_request),
        cmocka_unit_test_prestate(names_are_replaced_only_on_request, "as on NFS"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
