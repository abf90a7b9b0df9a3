#include "daemon/web/routes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/log.h"
#include "daemon/web/health.h"
#include "daemon/web/metrics.h"
#include "job/products.h"
#include "spool/disk.h"
#include "web/server.h"

#define QUICKLOOK_BYTES (16 * GE_MIB)

GE_EMBED(ge_status_html, "daemon/web/assets/index.html");
GE_EMBED(ge_status_css, "daemon/web/assets/status.css");
GE_EMBED(ge_status_js, "daemon/web/assets/status.js");
GE_EMBED(ge_status_plot_js, "daemon/web/assets/plot.js");

struct ge_web {
    struct ge_daemon *daemon;
    struct ge_server *server;

    /* Under the daemon's lock. */
    json_t *snapshot;
    struct ge_health health;
};

void ge_web_update(struct ge_web *web, json_t *snapshot)
{
    if (!web || !snapshot)
        return;
    pthread_mutex_lock(&web->daemon->lock);
    json_t *old = web->snapshot;
    web->snapshot = json_incref(snapshot);
    ge_health_check(&web->health, web->daemon);
    pthread_mutex_unlock(&web->daemon->lock);
    json_decref(old);
}

/* Returns the snapshot to release, or else NULL with the reply made. */
static json_t *share_snapshot(struct ge_web *web, struct ge_reply *reply)
{
    pthread_mutex_lock(&web->daemon->lock);
    json_t *snapshot = json_incref(web->snapshot);
    pthread_mutex_unlock(&web->daemon->lock);
    if (!snapshot)
        ge_reply_line(reply, 503, "starting");
    return snapshot;
}

static void serve_status(const struct ge_request *request, struct ge_reply *reply)
{
    json_t *snapshot = share_snapshot(request->context, reply);
    if (snapshot)
        ge_reply_json(reply, snapshot);
}

/* With the lock. */
static const char *fault_of(const struct ge_web *web)
{
    return web->snapshot ? ge_health_fault(&web->health) : "starting";
}

static void serve_health(const struct ge_request *request, struct ge_reply *reply)
{
    struct ge_web *web = request->context;
    pthread_mutex_lock(&web->daemon->lock);
    const char *fault = fault_of(web);
    ge_reply_line(reply, fault ? 503 : 200, fault ? fault : "ok");
    pthread_mutex_unlock(&web->daemon->lock);
}

static void serve_history(const struct ge_request *request, struct ge_reply *reply)
{
    struct ge_daemon *daemon = ((struct ge_web *)request->context)->daemon;
    pthread_mutex_lock(&daemon->lock);
    json_t *jobs = ge_history_json(&daemon->history);
    pthread_mutex_unlock(&daemon->lock);
    ge_reply_json(reply, jobs);
}

static void serve_metrics(const struct ge_request *request, struct ge_reply *reply)
{
    struct ge_web *web = request->context;
    struct ge_daemon *daemon = web->daemon;
    json_t *snapshot = share_snapshot(web, reply);
    if (!snapshot)
        return;
    struct ge_metrics metrics = {.snapshot = snapshot, .started = daemon->started};
    ge_engine_info(daemon->engine, &metrics.engine);
    pthread_mutex_lock(&daemon->lock);
    metrics.totals = daemon->history.totals;
    metrics.done = daemon->done;
    metrics.failed = daemon->failed;
    metrics.healthy = !fault_of(web);
    pthread_mutex_unlock(&daemon->lock);
    reply->type = GE_METRICS_TYPE;
    ge_metrics_format(&metrics, &reply->body);
    json_decref(snapshot);
}

/* The result of a recent job, below output/; empty if there is none. */
static struct ge_path recent_result(struct ge_daemon *daemon, const char *id)
{
    struct ge_path result = {""};
    pthread_mutex_lock(&daemon->lock);
    for (uint64_t i = 0; id && i < GE_MIN(daemon->done, GE_RECENT_JOBS); i++)
        if (strcmp(daemon->recent[i].id.text, id) == 0)
            result = daemon->recent[i].result;
    pthread_mutex_unlock(&daemon->lock);
    return result;
}

/* Whoever may write to output/ could have swapped the file, so no link is followed, and only a PNG
 * passes. */
static bool read_quicklook(const char *root, const char *result, struct ge_text *png)
{
    const char *name = ge_base_name(result);
    int folder =
        ge_open_below(GE_PATH("%s/output", root), GE_PATH("%.*s", (int)(name - result), result));
    if (folder < 0)
        return false;
    int status =
        ge_read_file(folder, ge_product_path(name, GE_QUICKLOOK).text, QUICKLOOK_BYTES, png);
    close(folder);
    return status == 0 && png->data && strncmp(png->data, "\x89PNG", 4) == 0;
}

static void serve_quicklook(const struct ge_request *request, struct ge_reply *reply)
{
    struct ge_daemon *daemon = ((struct ge_web *)request->context)->daemon;
    struct ge_path result = recent_result(daemon, ge_request_argument(request, "job"));
    if (*result.text && read_quicklook(daemon->root.text, result.text, &reply->body))
        reply->type = "image/png";
    else
        ge_reply_line(reply, 404, "No recent job of that ID has a quicklook.");
}

static const struct ge_asset assets[] = {
    {"/", ge_status_html},
    {"/status.css", ge_status_css},
    {"/status.js", ge_status_js},
    {"/plot.js", ge_status_plot_js},
    {0},
};

static const struct ge_endpoint endpoints[] = {
    {"GET", "/status.json", serve_status},  {"GET", "/history.json", serve_history},
    {"GET", "/quicklook", serve_quicklook}, {"GET", "/metrics", serve_metrics},
    {"GET", "/healthz", serve_health},      {0},
};

int ge_web_open(struct ge_daemon *daemon, struct ge_error *err)
{
    const char *listen = daemon->setup->recipe.settings.http.listen;
    if (strcmp(listen, "off") == 0)
        return 0;
    struct ge_web *web = daemon->web = malloc(sizeof *web);
    if (!web)
        return ge_fail_memory(err);
    *web = (struct ge_web){.daemon = daemon, .health = ge_health_new()};
    const struct ge_server_config config = {.listen = listen,
                                            .setting = "http.listen",
                                            .assets = assets,
                                            .endpoints = endpoints,
                                            .context = web};
    int status = ge_server_open(&web->server, &config, err);
    if (!status)
        ge_log(GE_LOG_NOTICE, "the status page is at %s%s", ge_server_url(web->server),
               ge_server_is_local(web->server) ? "" : " for anyone who can reach it");
    return status;
}

void ge_web_close(struct ge_web *web)
{
    if (!web)
        return;
    ge_server_close(web->server);
    json_decref(web->snapshot);
    free(web);
}
