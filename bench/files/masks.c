/* The row that times a run with a cloud mask. */
#include "bench/files/child.h"
#include "bench/files/inputs.h"
#include "bench/files/rows.h"

int ge_row_masks(struct ge_file_bench *bench, struct ge_error *err)
{
    static const char *const pipelines[] = {"tone", "wallis"}, *const uses[] = {"pixels",
                                                                                "statistics"};
    const struct ge_workdir *dir = &bench->dir;
    struct ge_path scene, mask, out = ge_workdir_path(dir, "out.tif");
    if (ge_workdir_scene(dir, bench->side, GE_INPUT_DEFLATE, &scene, err) ||
        ge_workdir_scene(dir, bench->side, GE_INPUT_GENERATED, &mask, err))
        return (int)err->status;
    struct ge_path named = ge_path_of("input.mask=%s", ge_base_name(mask.text));
    for (int i = 0; i < GE_COUNT(pipelines); i++) {
        struct ge_child runs[1 + GE_COUNT(uses)] = {0};
        for (int k = 0; k < GE_COUNT(runs); k++) {
            struct ge_path use = ge_path_of("input.mask_hides=%s", uses[GE_MAX(k, 1) - 1]);
            /* Bit 8 of a scene makes patches over about half of it. */
            const char *const *words =
                GE_WORDS("gpuenh", "run", scene.text, out.text, "-p", pipelines[i], k ? "-s" : NULL,
                         named.text, "-s", "input.mask_bits=8", "-s", use.text);
            if (ge_child_run(&runs[k], dir, words, err))
                return (int)err->status;
            ge_workdir_remove(dir, "out.tif");
            if (!k)
                continue;
            ge_print_result(GE_PATH("%s with a mask that hides %s", pipelines[i], uses[k - 1]),
                            runs[k].seconds / runs[0].seconds, "x the time without");
            printf("    %.2f s, %.2f s of CPU; without %.2f s, %.2f s of CPU\n", runs[k].seconds,
                   runs[k].cpu_seconds, runs[0].seconds, runs[0].cpu_seconds);
        }
    }
    return 0;
}
