#include "base/fork.h"

static unsigned forks;

GE_AFTER_FORK(count_fork)
{
    forks++;
}

unsigned ge_fork_count(void)
{
    return forks;
}

int ge_fork_check(unsigned made_at, struct ge_error *err)
{
    if (made_at == forks)
        return 0;
    return ge_fail(err, GE_ERR_USAGE,
                   "the engine was opened before this process was forked, and its threads stayed "
                   "in the parent; open a new engine here, or use the spawn start method");
}
