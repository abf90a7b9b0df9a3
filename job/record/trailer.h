/* What a result records of how it was made.
 *
 * The trailer is text at the end of the file, where readers of TIFF and PNG pass over it. So it is
 * published with the result, is copied with it, and needs nothing of the file system. Extended
 * attributes add what is true only here and now, and spare reading the scene. */
#ifndef GE_JOB_RECORD_TRAILER_H
#define GE_JOB_RECORD_TRAILER_H

#include <limits.h>

#include "job/record/result_settings.h"

struct ge_trailer {
    char *settings; /* as from ge_result_settings_format(), to be freed; NULL if there is no trailer
                     */
    uint64_t content; /* of the scene's fingerprint */

    char scene[PATH_MAX]; /* the scene's real path; empty without attributes */
    uint64_t size, hash;  /* the result's size, and ge_result_settings_hash() */
    uint64_t stamp;       /* ge_scene_stamp(), or 0 */
};

/* Appends it to a finished draft. Returns 0, or -1 with errno set. */
int ge_trailer_write(int fd, bool is_png, const struct ge_result_settings *settings,
                     const char *scene, uint64_t content, uint64_t stamp);

/* Likewise. What is absent stays empty. */
int ge_trailer_read(const char *path, uint64_t size, struct ge_trailer *trailer);

/* The same from elsewhere, with no attributes, into a zeroed trailer. The reader returns 0 if it
 * could. */
typedef int ge_trailer_reader(void *context, void *data, size_t size, uint64_t offset);
int ge_trailer_read_text(ge_trailer_reader *fetch, void *context, uint64_t size,
                         struct ge_trailer *trailer);

#endif
