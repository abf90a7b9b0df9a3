#include "spool/problems.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "io/names.h"
#include "spool/names.h"

/* The kernel grants no read lease on a file that is open for writing. It answers only the file's
 * owner or a holder of CAP_LEASE, and on NFS or SMB a refusal means something else. */
static bool is_being_written(int fd)
{
    struct statfs system;
    if (fstatfs(fd, &system) != 0 || system.f_type == NFS_SUPER_MAGIC ||
        (uint32_t)system.f_type == CIFS_SUPER_MAGIC || (uint32_t)system.f_type == SMB2_SUPER_MAGIC)
        return false;
    if (fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

static bool has_zeros_at(int fd, off_t offset)
{
    uint64_t bytes;
    return offset >= 0 && ge_pread_all(fd, &bytes, sizeof bytes, (uint64_t)offset) == 0 &&
           bytes == 0;
}

/* No text has zeros for long, in any encoding. */
static bool text_has_holes(int fd, off_t size)
{
    off_t hole = lseek(fd, 0, SEEK_HOLE);
    return has_zeros_at(fd, 0) || has_zeros_at(fd, size - (off_t)sizeof(uint64_t)) ||
           (hole >= 0 && hole < size);
}

static void record(char field[NAME_MAX + 1], const char *name)
{
    snprintf(field, NAME_MAX + 1, "%s", name);
}

void ge_file_problems_add(struct ge_file_problems *problems, int folder, const char *path,
                          const struct stat *info)
{
    const char *name = ge_base_name(path);
    if (ge_progress_file_stem(name))
        record(problems->download_record, name);
    if (ge_is_ignored(name))
        return;
    if (!S_ISREG(info->st_mode))
        record(problems->irregular, name);
    int fd = ge_open_regular(folder, path);
    if (fd < 0 && errno == EACCES)
        record(problems->forbidden, name);
    if (fd < 0)
        return;
    if (ge_is_text_companion(name) && text_has_holes(fd, info->st_size))
        record(problems->holes, name);
    if (!info->st_size && ge_is_sidecar(name))
        record(problems->empty, name);
    if (has_zeros_at(fd, 0))
        record(problems->zeroed, name);
    if (is_being_written(fd))
        record(problems->writing, name);
    close(fd);
}

int ge_file_problems_check(const struct ge_file_problems *problems, bool vouched,
                           struct ge_error *err)
{
    if (*problems->download_record && !vouched)
        return ge_fail(err, GE_ERR_TRUNCATED, "%s shows that a download is unfinished; finish it",
                       problems->download_record);
    if (*problems->holes)
        return ge_fail(err, GE_ERR_TRUNCATED,
                       "%s: parts of it have never been written; copy it again", problems->holes);
    return 0;
}
