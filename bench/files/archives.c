/* The row that times a run from an archive. */
#include "bench/files/child.h"
#include "bench/files/inputs.h"
#include "bench/files/rows.h"

static int time_run_from(const struct ge_workdir *dir, const char *scene, struct ge_child *child,
                         struct ge_error *err)
{
    struct ge_path out = ge_workdir_path(dir, "out.tif");
    int status = ge_child_run(child, dir, GE_WORDS("gpuenh", "run", scene, out.text), err);
    ge_workdir_remove(dir, "out.tif");
    return status;
}

int ge_row_archives(struct ge_file_bench *bench, struct ge_error *err)
{
    const struct ge_workdir *dir = &bench->dir;
    const char *const names[] = {"scene.tar", "scene.tar.gz"};
    struct ge_path scene;
    struct ge_child plain = {0};
    if (ge_workdir_scene(dir, bench->side, GE_INPUT_DEFLATE, &scene, err) ||
        time_run_from(dir, scene.text, &plain, err))
        return (int)err->status;
    for (int i = 0; i < GE_COUNT(names); i++) {
        struct ge_path archive = ge_workdir_path(dir, names[i]);
        const char *const *pack =
            GE_WORDS("tar", "-caf", archive.text, "-C", dir->path.text, ge_base_name(scene.text));
        struct ge_child packer = {0}, run = {0};
        if (ge_child_run(&packer, dir, pack, err) || time_run_from(dir, archive.text, &run, err))
            return (int)err->status;
        ge_workdir_remove(dir, names[i]);
        ge_print_result(GE_PATH("One run from %s", names[i]), run.seconds / plain.seconds,
                        "x the plain file's time");
        printf("    %.2f s, %.2f s of CPU; plain %.2f s, %.2f s of CPU\n", run.seconds,
               run.cpu_seconds, plain.seconds, plain.cpu_seconds);
    }
    return 0;
}
