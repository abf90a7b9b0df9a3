#include "io/write/format.h"

#include <stdatomic.h>

#include "base/thread.h"

#define MOST_THREADS 8

int ge_fail_writing(const struct ge_writer *writer, struct ge_error *err)
{
    ge_fail_errno(err, GE_ERR_IO, "%s: cannot write", writer->spec.name);
    if (err->status != GE_ERR_NOSPACE)
        return (int)err->status;
    return ge_fail(err, GE_ERR_NOSPACE, "%s; free some space or write elsewhere", err->text);
}

int ge_fail_scratch(const struct ge_writer *writer, struct ge_error *err)
{
    int status = ge_fail_errno(err, GE_ERR_IO, "%s: cannot use a scratch file in %s",
                               writer->spec.name, writer->spec.scratch_dir);
    return ge_fail(err, status, "%s; set engine.scratch_dir or raise engine.memory", err->text);
}

struct shared_work {
    int (*work)(void *context, struct ge_error *err);
    void *context;
    atomic_bool failed;
    struct ge_error *err;
};

static void *do_share(void *argument)
{
    struct shared_work *shared = argument;
    struct ge_error err;
    if (shared->work(shared->context, &err) && !atomic_exchange(&shared->failed, true))
        *shared->err = err;
    return NULL;
}

int ge_writer_share(int threads, int (*work)(void *context, struct ge_error *err), void *context,
                    struct ge_error *err)
{
    struct shared_work shared = {work, context, .err = err};
    pthread_t helpers[MOST_THREADS];
    struct ge_error ignored;
    int count = 0;
    while (count + 1 < GE_MIN(threads, MOST_THREADS) &&
           !ge_thread_start(&helpers[count], "writer", do_share, &shared, &ignored))
        count++;
    do_share(&shared);
    while (count)
        pthread_join(helpers[--count], NULL);
    return shared.failed ? (int)err->status : 0;
}
