/* work/ID.journal: what has been decided about a job, one event a line, only ever appended to.
 *
 * An event is on disk before the steps that it announces, and each step can be repeated, so any
 * prefix of a job's life leads on to one result:
 *
 *   check -> claim -> claimed -> publish -> published -> logged      then done/ID
 *                        ^---------' redo
 *
 * `fail` may come at any time before `publish`, or with `redo`; the job is then claimed and goes to
 * failed/ID. `start` and `pause` enclose all reading of the scene, so an open `start` reveals a
 * crash. */
#ifndef GE_SPOOL_JOURNAL_H
#define GE_SPOOL_JOURNAL_H

#include "spool/delivery.h"
#include "spool/layout.h"

enum ge_journal_phase {
    GE_PHASE_NONE,       /* the journal's beginning is incomplete, and nothing else happened */
    GE_PHASE_CHECKING,   /* the files are in incoming/, and may stay there */
    GE_PHASE_CLAIMING,   /* they are moving to work/ID */
    GE_PHASE_CLAIMED,    /* they are there; staged files mean nothing yet */
    GE_PHASE_PUBLISHING, /* the staged files are whole; all but the report are moving */
    GE_PHASE_PUBLISHED,  /* the report is moving, and the rows are being logged */
    GE_PHASE_LOGGED,     /* work/ID is moving to done/ */
};

/* The default.ini files that a delivery lies under, outermost first. Zero it to start. */
struct ge_defaults {
    int count;
    struct ge_default {
        struct ge_text name, bytes;
    } at[GE_MAX_DEPTH + 1];
};

struct ge_publication {
    char result[NAME_MAX + 1]; /* the result's name in the output folder */
    bool replace;              /* an existing result may be replaced */
    bool staged_in_output;     /* staged in output/, which is another file system, not in work/ */
    struct ge_text rows;       /* for the speedup log */
};

/* Zero it to start. */
struct ge_journal {
    struct ge_path path;
    size_t length; /* of the whole lines in the file */

    enum ge_journal_phase phase;
    struct ge_delivery delivery;
    uint64_t stamp; /* of the delivery when it had settled */
    struct ge_defaults defaults;
    struct ge_text failure; /* why the job is bound for failed/, if it is */
    struct ge_text fault;   /* the latest device error that ended the process */
    bool reading;           /* a `start` has had no `pause` yet */
    int crashes;            /* of the process, while this scene was being read */
    bool crashed_alone;     /* no other job was being read at the latest crash */
    struct ge_publication publication;
};

/* GE_ERR_SETTING means that it is not a journal which this release understands. */
int ge_journal_load(struct ge_journal *journal, const char *path, struct ge_error *err);
void ge_journal_free(struct ge_journal *journal);
void ge_defaults_free(struct ge_defaults *defaults);

/* Writes a new journal, in phase CHECKING or CLAIMED. `failure` may be NULL. */
int ge_journal_begin(struct ge_journal *journal, const char *path, enum ge_journal_phase phase,
                     const struct ge_delivery *delivery, uint64_t stamp,
                     const struct ge_defaults *defaults, const char *failure, struct ge_error *err);

enum ge_event {
    GE_EVENT_CLAIM,
    GE_EVENT_CLAIMED,
    GE_EVENT_START,
    GE_EVENT_PAUSE,
    GE_EVENT_FAULT, /* with a text */
    GE_EVENT_CRASH, /* found by the next process, with others' open starts */
    GE_EVENT_CRASH_ALONE,
    GE_EVENT_FAIL, /* with a text */
    GE_EVENT_REDO,
    GE_EVENT_PUBLISHED,
    GE_EVENT_LOGGED,
};

/* These append an event and apply it. After a failure it may or may not stand: load again. */
int ge_journal_add(struct ge_journal *journal, enum ge_event event, const char *text,
                   struct ge_error *err);
int ge_journal_publish(struct ge_journal *journal, const struct ge_publication *publication,
                       struct ge_error *err);

/* Makes the events so far durable. */
int ge_journal_sync(const struct ge_journal *journal, struct ge_error *err);

/* The delivery's path below incoming/. */
struct ge_path ge_journal_scene(const struct ge_journal *journal);

/* The same for the folder work/`id`. Returns false if that is no job. */
bool ge_work_scene(const char *root, const char *id, struct ge_path *scene);

#endif
