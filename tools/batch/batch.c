#include "tools/batch/batch.h"

#include <stdlib.h>

#include "base/log.h"

int ge_batch_count(const struct ge_batch *batch, enum ge_batch_state state)
{
    int count = 0;
    for (int i = 0; i < batch->scenes.count; i++)
        count += batch->shared->state[i] == state;
    return count;
}

void ge_batch_fail_scene(const struct ge_batch *batch, int index, struct ge_error *err)
{
    struct ge_batch_progress *shared = batch->shared;
    int status = ge_error_prefix(err, batch->scenes.entry[index].in);
    bool alike = !shared->failure || ge_exit_code(shared->failure) == ge_exit_code(status);
    shared->failure = alike ? status : GE_ERR_SCENE;
    shared->state[index] = GE_BATCH_FAILED;
    ge_log(GE_LOG_ERROR, "%s", err->text);
}

void ge_batch_find_results(const struct ge_batch *batch)
{
    for (int i = 0; i < batch->scenes.count; i++) {
        bool found;
        struct ge_error ignored; /* it is reported when the scene's turn comes */
        const struct ge_listed_scene *entry = &batch->scenes.entry[i];
        ge_find_result(&batch->settings, entry->in, ge_batch_result_path(batch, entry).text, &found,
                       &ignored);
        if (found)
            batch->shared->state[i] = GE_BATCH_SKIPPED;
    }
}

int ge_batch_recover(const struct ge_batch *batch, struct ge_error *err)
{
    const struct ge_scene_list *scenes = &batch->scenes;
    const char **names = calloc((size_t)scenes->count + 1, sizeof *names);
    if (!names)
        return ge_fail_memory(err);
    for (int i = 0; i < scenes->count; i++)
        names[i] = scenes->entry[i].name;
    struct ge_result_list results = {scenes->outdir, names, scenes->count,
                                     batch->setup.recipe.settings.log.csv};
    int status = ge_recover_results(&results, err);
    free((void *)names);
    return status;
}
