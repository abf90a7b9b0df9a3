#include "tools/batch/batch.h"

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
