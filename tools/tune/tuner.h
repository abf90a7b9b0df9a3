/* What the parts of gpuenh tune share. The job being tuned lives in the page, which sends it whole
 * with each request. */
#ifndef GE_TOOLS_TUNE_TUNER_H
#define GE_TOOLS_TUNE_TUNER_H

#include "scheduler/viewer.h"
#include "tools/command.h"
#include "tools/tune/live_catalog.h"
#include "tools/tune/viewer_lock.h"
#include "web/server.h"

struct ge_tuner {
    /* Fixed while the server runs. */
    struct ge_setup given; /* the command line's settings */
    struct ge_source *source;
    struct ge_warnings source_warnings;
    struct ge_engine *engine;
    char job_file[PATH_MAX]; /* where Save writes; empty for nowhere */

    struct ge_live_catalog catalog;
    struct ge_viewer_lock viewer_lock;

    /* For the request that holds viewer_lock. */
    struct ge_viewer *viewer;
    struct ge_warnings warnings;

    pthread_mutex_t saving;
    struct ge_text saved; /* what Save last wrote */
};

/* The job that the page sent with a request. */
struct ge_page_job {
    struct ge_catalog_version *version;
    struct ge_config *config;
    struct ge_recipe recipe;
};

/* page_job.c: close it also after a failure. */
int ge_page_job_open(struct ge_page_job *job, const struct ge_request *request,
                     struct ge_error *err);
void ge_page_job_close(struct ge_page_job *job);

/* Whether the key decides what is read, and so is the command line's alone. */
bool ge_key_is_fixed(const char *section, const char *key);

/* Appends it as a job file. */
void ge_page_job_format(const struct ge_tuner *tuner, const struct ge_page_job *job,
                        struct ge_text *out);

void ge_reply_error(struct ge_reply *reply, const struct ge_error *err);

/* The endpoints, in describe.c, render.c and save.c. */
void ge_tune_scene(const struct ge_request *request, struct ge_reply *reply);
void ge_tune_stages(const struct ge_request *request, struct ge_reply *reply);
void ge_tune_poll(const struct ge_request *request, struct ge_reply *reply);
void ge_tune_view(const struct ge_request *request, struct ge_reply *reply);
void ge_tune_values(const struct ge_request *request, struct ge_reply *reply);
void ge_tune_job(const struct ge_request *request, struct ge_reply *reply);
void ge_tune_save(const struct ge_request *request, struct ge_reply *reply);

/* routes.c */
int ge_tune_serve(struct ge_server **server, struct ge_tuner *tuner, const char *listen,
                  struct ge_error *err);

#endif
