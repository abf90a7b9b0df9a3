/* Stamps that show when some files have changed, without reading them. */
#ifndef GE_BASE_FILE_STATS_H
#define GE_BASE_FILE_STATS_H

#include <sys/stat.h>
#include <time.h>

#include "base/common.h"

#define GE_MAX_DEPTH 8 /* of folders below incoming/, and within a job folder */

/* What stat() says of a delivery's files at one moment. */
struct ge_file_stats {
    uint64_t stamp;        /* of names, sizes and times of modification: moving keeps it */
    uint64_t strict_stamp; /* also of inodes and ctimes, so any change shows */
    uint64_t bytes;
    double modified; /* the newest mtime */
    time_t changed;  /* the newest ctime, which no writer can set back */
    bool ready;      /* the ready marker is there */
};

/* Adds one file to `stats`. */
void ge_file_stats_add(struct ge_file_stats *stats, const char *name, const struct stat *info);

static inline double ge_seconds_of(struct timespec time)
{
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

#endif
