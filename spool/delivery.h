/* A delivery: a scene with the files that belong to it, or a job folder. */
#ifndef GE_SPOOL_DELIVERY_H
#define GE_SPOOL_DELIVERY_H

#include "base/file_stats.h"
#include "spool/names.h"
#include "spool/problems.h"

/* Zero it to start. */
struct ge_delivery {
    char *folder;    /* below incoming/: "" or "a/b/" */
    bool is_job;     /* the only member is a job folder */
    time_t appeared; /* its newest ctime when a scan first saw it, or 0 */
    int count;
    struct ge_member {
        char *name;
        bool shared; /* another scene needs it too, so it is copied, not moved */
    } * member;      /* the scene comes first */
};

/* These return 0, or -1 without memory. */
int ge_delivery_start(struct ge_delivery *delivery, const char *folder, bool is_job);
int ge_delivery_add(struct ge_delivery *delivery, const char *name, bool shared);
int ge_delivery_copy(struct ge_delivery *to, const struct ge_delivery *from);
void ge_delivery_free(struct ge_delivery *delivery);

/* The member that ends in `suffix`, or NULL. */
const char *ge_delivery_find(const struct ge_delivery *delivery, const char *suffix);

/* Examines the delivery in `folder`. It opens files only if `problems` is given, which needs SIGIO
 * to be ignored. Returns 0, or -1 with errno set: ENOENT if the scene is not there. */
int ge_delivery_stat(const struct ge_delivery *delivery, int folder, struct ge_file_stats *stats,
                     struct ge_file_problems *problems);

/* Whether its name alone, or with an ENVI header, shows that it is a job and no unrelated file. */
bool ge_delivery_is_surely_job(const struct ge_delivery *delivery);

#endif
