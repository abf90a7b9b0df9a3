#include "io/remote/local_copy.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

/* netCDF 4 is HDF5, whose own driver can read through GDAL. */
bool ge_needs_local_copy(const struct ge_input *file)
{
    char magic[4] = "";
    struct ge_error ignored;
    ge_input_read(file, magic, sizeof magic, 0, &ignored);
    return !memcmp(magic, "CDF", 3) || !memcmp(magic, "\x0e\x03\x13\x01", 4) ||
           (!memcmp(magic, "\x89HDF", 4) &&
            !ge_has_any_suffix(file->name, GE_WORDS(".h5", ".hdf5", ".he5")));
}

static int fail_copying(const char *folder, struct ge_error *err)
{
    return ge_fail_errno(err, GE_ERR_IO, "%s: cannot keep a scene's copy there", folder);
}

static int copy_file(const struct ge_input *file, const char *folder, struct ge_error *err)
{
    int fd = open(GE_PATH("%s/%s", folder, ge_base_name(file->name)),
                  O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_copying(folder, err);
    char *buffer = malloc(GE_MIB);
    int status = buffer ? 0 : ge_fail_memory(err);
    ge_input_expect(file, 0, file->size);
    for (uint64_t at = 0; !status && at < file->size; at += GE_MIB) {
        size_t size = GE_MIN(GE_MIB, file->size - at);
        if (!(status = ge_input_read(file, buffer, size, at, err)) &&
            ge_write_all(fd, buffer, size) != 0)
            status = fail_copying(folder, err);
    }
    free(buffer);
    if (close(fd) != 0 && !status)
        return fail_copying(folder, err);
    return status;
}

int ge_local_copy_make(struct ge_fileset *fileset, const struct ge_input *file, const char **folder,
                       struct ge_error *err)
{
    char *path = ge_arena_printf(&fileset->arena, "%s%s/.gpuenh-copy-XXXXXX",
                                 *fileset->scratch_dir == '/' ? "" : "./", fileset->scratch_dir);
    if (!path)
        return ge_fail_memory(err);
    if (!(*folder = mkdtemp(path)))
        return fail_copying(fileset->scratch_dir, err);
    int status = copy_file(file, path, err);
    for (int i = 0; !status && i < fileset->sidecars.count; i++) {
        struct ge_input *sidecar;
        if (!(status = ge_input_open(file->folder, fileset->sidecars.names[i], &sidecar, err)))
            status = copy_file(sidecar, path, err);
    }
    return status;
}

void ge_local_copy_remove(const char *folder)
{
    struct ge_entries entries = {0};
    ge_list(AT_FDCWD, folder, &entries);
    for (int i = 0; i < entries.count; i++)
        unlink(GE_PATH("%s/%s", folder, entries.name[i]));
    ge_entries_free(&entries);
    rmdir(folder);
}
