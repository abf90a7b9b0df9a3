/* Signs that a file is not what it should be, short of reading it as a scene. */
#ifndef GE_SPOOL_PROBLEMS_H
#define GE_SPOOL_PROBLEMS_H

#include "base/error.h"
#include "spool/disk.h"

/* Each field holds the name of a file with that problem, or is empty. Zero it to start. */
struct ge_file_problems {
    char irregular[NAME_MAX + 1];       /* a link, a FIFO or a device */
    char forbidden[NAME_MAX + 1];       /* not readable by this process */
    char writing[NAME_MAX + 1];         /* open for writing */
    char download_record[NAME_MAX + 1]; /* a downloader's record of what it still lacks */
    char holes[NAME_MAX + 1];  /* text with parts never written; the readers judge the rest */
    char zeroed[NAME_MAX + 1]; /* starts with zeros, so its format is unknown */
    char empty[NAME_MAX + 1];  /* a sidecar with nothing in it yet */
};

/* Adds the problems of the file at `path` in `folder`. It needs SIGIO to be ignored. */
void ge_file_problems_add(struct ge_file_problems *problems, int folder, const char *path,
                          const struct stat *info);

/* GE_ERR_TRUNCATED if they show an unfinished transfer. `vouched` says that there is a ready
 * marker, which overrides a downloader's record. */
int ge_file_problems_check(const struct ge_file_problems *problems, bool vouched,
                           struct ge_error *err);

#endif
