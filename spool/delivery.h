/* A delivery: a scene with the files that belong to it, or a job folder. */
#ifndef GE_SPOOL_DELIVERY_H
#define GE_SPOOL_DELIVERY_H

#include "spool/disk.h"

#define GE_MAX_DEPTH 8 /* of folders below incoming/, and within a job folder */

enum ge_role {
    GE_ROLE_IGNORED, /* a writer's temporary */
    GE_ROLE_SCENE,
    GE_ROLE_JOB,       /* NAME.job */
    GE_ROLE_COMPANION, /* an INI, a ready marker, a sidecar or plain text: never a scene */
    GE_ROLE_UNKNOWN,   /* a scene if it opens as one */
};

/* The spellings of default.ini that count, NULL-terminated. Any other is reported as unclaimed. */
extern const char *const ge_default_names[];

enum ge_role ge_role_of(const char *name);
bool ge_has_suffix(const char *name, const char *suffix); /* in any letter case */

/* The length of a name or path without its extension. */
int ge_stem_length(const char *name);

/* Zero it to start. */
struct ge_delivery {
    char *folder; /* below incoming/: "" or "a/b/" */
    bool is_job;  /* the only member is a job folder */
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

/* How a delivery's files look at one moment. */
struct ge_look {
    uint64_t stamp;  /* of names, sizes and times of modification: moving keeps it */
    uint64_t strict; /* of all that shows a change */
    uint64_t bytes;
    double modified; /* the newest, on the calendar's clock */
    time_t changed;  /* the same for ctime, which no writer can set back */
    bool ready;      /* it has its marker */
};

/* Signs that a delivery is not what it should be. Each names a file, or is empty. */
struct ge_doubts {
    char irregular[NAME_MAX + 1]; /* a link, a FIFO or a device */
    char forbidden[NAME_MAX + 1]; /* this process may not read it */
    char writing[NAME_MAX + 1];   /* open for writing */
    char hollow[NAME_MAX + 1];    /* its end was never written */
    char blank[NAME_MAX + 1];     /* starts with zeros, so its format is unknown */
    char empty[NAME_MAX + 1];     /* a sidecar with nothing in it yet */
};

/* Looks at the delivery in `folder`. It opens files only if `doubts` is given, which needs SIGIO
 * to be ignored. Returns 0, or -1 with errno set: ENOENT if the scene is not there. */
int ge_delivery_look(const struct ge_delivery *delivery, int folder, struct ge_look *look,
                     struct ge_doubts *doubts);

/* Adds one file to `look`. */
void ge_look_add(struct ge_look *look, const char *name, const struct stat *info);

/* Whether a file so called is an ENVI scene, if it has a header beside it. */
bool ge_is_raw_name(const char *name);

#endif
