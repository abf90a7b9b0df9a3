#include "bench/files/inputs.h"

#include <fcntl.h>
#include <unistd.h>

#include "bench/files/child.h"
#include "tools/generate/scene.h"

static struct ge_path path_of(const struct ge_workdir *dir, int side, enum ge_bench_input input)
{
    static const char *const names[] = {"deflate", "lzw", "large-tiles", "generated", "picture"};
    return ge_path_of("%s/scene-%d-%s.tif", dir->path.text, side, names[input]);
}

static int generate(const struct ge_workdir *dir, int side, bool picture, const char *path,
                    struct ge_error *err)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (fd < 0)
        return ge_fail_errno(err, GE_ERR_CREATE, "%s: cannot create", path);
    struct ge_synthetic scene = {1, side, side, .bands = 1, .type = GE_UINT16};
    if (picture)
        scene = (struct ge_synthetic){1, side, side, .bands = 3, .type = GE_UINT8, .collar = 0.2};
    int status = ge_synthetic_write(&scene, fd, path, dir->path.text, dir->progress, err);
    close(fd);
    return status;
}

/* `dir` is a copy, so that the settings being timed do not shape the input. */
static int recode(struct ge_workdir dir, const char *from, const char *to,
                  enum ge_bench_input input, struct ge_error *err)
{
    const char *codec =
        input == GE_INPUT_LZW ? "--set=output.compress=lzw" : "--set=output.level=6";
    const char *block =
        input == GE_INPUT_LARGE_TILES ? "--set=output.block=1024" : "--set=output.block=512";
    struct ge_child child;
    dir.call = NULL;
    return ge_child_run(&child, &dir,
                        GE_WORDS("gpuenh", "run", from, to, "--pipeline=none", "--devices=cpu",
                                 "--set=output.format=gtiff", codec, block),
                        err);
}

static int make(const struct ge_workdir *dir, int side, enum ge_bench_input input,
                struct ge_error *err)
{
    bool picture = input == GE_INPUT_PICTURE;
    struct ge_path generated = picture
                                   ? ge_path_of("%s/generated-picture-%d.tif", dir->path.text, side)
                                   : path_of(dir, side, GE_INPUT_GENERATED);
    struct ge_path path = path_of(dir, side, input);
    int status =
        ge_exists(AT_FDCWD, generated.text) ? 0 : generate(dir, side, picture, generated.text, err);
    if (!status && !ge_exists(AT_FDCWD, path.text))
        status = recode(*dir, generated.text, path.text, input, err);
    return status;
}

/* The copy is synced, so that its write-back is not timed with the row. */
static int copy(const struct ge_workdir *dir, const char *from, const char *to,
                struct ge_error *err)
{
    struct ge_child child;
    struct ge_path in = ge_path_of("if=%s", from), out = ge_path_of("of=%s", to);
    return ge_child_run(&child, dir, GE_WORDS("dd", in.text, out.text, "bs=16M", "conv=fsync"),
                        err);
}

int ge_workdir_scene(const struct ge_workdir *dir, int side, enum ge_bench_input input,
                     struct ge_path *path, struct ge_error *err)
{
    *path = path_of(dir, side, input);
    int status = make(dir->first ? dir->first : dir, side, input, err);
    if (!status && dir->first && !ge_exists(AT_FDCWD, path->text))
        status = copy(dir, path_of(dir->first, side, input).text, path->text, err);
    chmod(path->text, 0644); /* whatever the umask: a spool takes hard links only to public files */
    return status;
}
