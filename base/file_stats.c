#include "base/file_stats.h"

/* Stamps are in journals: a change here makes jobs in work/ settle once more. */
static uint64_t mix(uint64_t state, int64_t value)
{
    state = (state ^ (uint64_t)value) * 0x9e3779b97f4a7c15U;
    return state ^ state >> 32;
}

void ge_file_stats_add(struct ge_file_stats *stats, const char *name, const struct stat *info)
{
    /* Making or moving another link to the same file changes ctime too. */
    struct timespec changed = info->st_nlink == 1 ? info->st_ctim : info->st_mtim;
    uint64_t stamp = mix(mix(mix(1, info->st_size), info->st_mtim.tv_sec), info->st_mtim.tv_nsec);
    for (; *name; name++)
        stamp = mix(stamp, (unsigned char)*name);
    stats->stamp += stamp;
    stats->strict_stamp +=
        mix(mix(mix(stamp, (int64_t)info->st_ino), changed.tv_sec), changed.tv_nsec);
    stats->bytes += (uint64_t)info->st_size;
    stats->modified = GE_MAX(stats->modified, ge_seconds_of(info->st_mtim));
    stats->changed = GE_MAX(stats->changed, info->st_ctim.tv_sec);
}
