#include "io/remote/transfer.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/exit.h"
#include "base/fork.h"
#include "base/guest.h"
#include "base/system.h"
#include "base/thread.h"
#include "io/read/gdal_scope.h"

#define OLDEST_GDAL 3060000 /* older ones print curl's trace, secrets and all */

#define STOP_WAIT 1.0 /* seconds for the transfers that nobody wants any more */

enum { GDAL_DEBUG = 1, VSI_NO_BUCKET = 7, VSI_NO_CREDENTIALS = 9 };

static struct {
    pthread_mutex_t lock;
    pthread_cond_t queued, finished;
    struct ge_transfer *first, *last;
    int threads, waiting, running;
    pthread_t thread[GE_TRANSFER_THREADS];
    uintptr_t stops; /* a thread ends once this is not what it was started with */
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static atomic_bool cancelled;
static _Thread_local const atomic_bool *watched;

/* For the options that users have not set. */
static const char *const defaults[][2] = {
    {"GDAL_HTTP_CONNECTTIMEOUT", "20"},   {"GDAL_HTTP_LOW_SPEED_TIME", "20"},
    {"GDAL_HTTP_LOW_SPEED_LIMIT", "100"}, {"GDAL_HTTP_MAX_RETRY", "3"},
    {"GDAL_HTTP_RETRY_DELAY", "0.5"},
};

static void set_defaults(void (*set)(const char *name, const char *value))
{
    for (int i = 0; i < GE_COUNT(defaults); i++)
        if (!ge_gdal()->CPLGetConfigOption(defaults[i][0], NULL))
            set(defaults[i][0], defaults[i][1]);
}

void ge_transfers_cancel(void)
{
    cancelled = true;
}

void ge_transfers_watch(const atomic_bool *cancel)
{
    watched = ge_is_guest() ? cancel : NULL;
}

bool ge_transfers_cancelled(void)
{
    return cancelled || (watched && *watched);
}

static void note_message(int level, int code, const char *text)
{
    (void)code;
    if (level == GDAL_DEBUG)
        ge_http_reply_note(ge_gdal()->CPLGetErrorHandlerUserData(), text);
}

static void explain(struct ge_transfer *transfer)
{
    const struct ge_gdal *gdal = ge_gdal();
    const struct ge_http_reply *reply = &transfer->reply;
    const char *name = transfer->location.shown.text;
    struct ge_error *err = &transfer->err;
    enum ge_status refused = transfer->writes ? GE_ERR_CREATE : GE_ERR_NOINPUT;
    int code = reply->code, cause = gdal->VSIGetLastErrorNo();
    if (cause == VSI_NO_CREDENTIALS) {
        ge_error_set(err, refused,
                     "%s: found no credentials; set them as for GDAL or, for a public bucket, set "
                     "the likes of AWS_NO_SIGN_REQUEST=YES",
                     name);
    } else if (cause == VSI_NO_BUCKET) {
        ge_error_set(err, refused, "%s: its bucket was not found; check the address", name);
    } else if (code == 404 || code == 410) {
        transfer->missing = true;
        ge_error_set(err, refused, "%s: not found (HTTP %d); check the address", name, code);
    } else if (code == 401 || code == 403) {
        transfer->forbidden = true;
        ge_error_set(err, refused,
                     "%s: access is forbidden (HTTP %d); check the address and the credentials, "
                     "which may have expired",
                     name, code);
    } else if ((code >= 300 && code < 500 && code != 408 && code != 429 && !reply->fault) ||
               code == 501) {
        ge_error_set(err, refused, "%s: the server refuses the request (HTTP %d)", name, code);
    } else if (reply->untrusted) {
        ge_error_set(err, refused, "%s: %s; SSL_CERT_FILE can name whom to trust", name,
                     reply->fault);
    } else if (!reply->asked) {
        const char *text = gdal->CPLGetLastErrorMsg();
        ge_error_set(err, refused, "%s: cannot open it (%s)", name, *text ? text : "not found");
    } else {
        ge_error_set(err, GE_ERR_TRANSFER, "%s: the transfer failed (%s); try again", name,
                     reply->fault  ? reply->fault
                     : code >= 300 ? GE_PATH("HTTP %d", code)
                                   : "the connection broke");
    }
}

/* Returns whether another try might end otherwise. */
static bool try_once(struct ge_transfer *transfer)
{
    const struct ge_gdal *gdal = ge_gdal();
    transfer->reply = (struct ge_http_reply){0};
    transfer->err.status = GE_OK;
    gdal->CPLErrorReset();
    gdal->VSIErrorReset();
    gdal->CPLPushErrorHandlerEx(note_message, &transfer->reply);
    bool done = !ge_transfers_cancelled() && transfer->action(transfer);
    gdal->CPLPopErrorHandler();
    if (!done && ge_transfers_cancelled())
        (void)ge_fail_cancelled(&transfer->err);
    if (done || transfer->err.status)
        return false;
    explain(transfer);
    return transfer->err.status == GE_ERR_TRANSFER;
}

/* A stall has taken long already, so it gets one more try at most. */
static void perform(struct ge_transfer *transfer)
{
    static const char *const options[][2] = {
        {"CPL_DEBUG", "ON"},
        {"CPL_CURL_VERBOSE", "YES"},
        {"CPL_CURL_VERBOSE_DATA_IN", "NO"},
        {"GDAL_HTTP_MULTIRANGE", "YES"},
        {"GDAL_HTTP_MERGE_CONSECUTIVE_RANGES", "YES"},
        {"VSI_CACHE", "NO"},
        {"CPL_VSIL_CURL_NON_CACHED", ""},
    };
    const struct ge_gdal *gdal = ge_gdal();
    GE_GDAL_SCOPE;
    set_defaults(gdal->CPLSetThreadLocalConfigOption);
    for (int i = 0; i < GE_COUNT(options); i++)
        gdal->CPLSetThreadLocalConfigOption(options[i][0], options[i][1]);
    long retries = strtol(gdal->CPLGetConfigOption("GDAL_HTTP_MAX_RETRY", ""), NULL, 10);
    double delay = strtod(gdal->CPLGetConfigOption("GDAL_HTTP_RETRY_DELAY", ""), NULL);
    for (int tries = 0, stalls = 0; try_once(transfer); tries++, delay *= 2) {
        stalls += transfer->reply.stalled;
        if (transfer->once || tries >= retries || stalls > 1)
            return;
        ge_sleep(delay);
    }
}

static void carry_out(struct ge_transfer *transfer)
{
    struct ge_exit_guard guard;
    ge_exit_guard_begin(&guard, &cancelled);
    ge_fork_hold_for_others();
    watched = transfer->cancel;
    perform(transfer);
    watched = NULL;
    ge_fork_allow();
    ge_exit_guard_end(&guard);
    transfer->finish(transfer, transfer->context);
    free(transfer);
}

static void *serve(void *stops)
{
    pthread_mutex_lock(&pool.lock);
    while (pool.first || pool.stops == (uintptr_t)stops) {
        struct ge_transfer *transfer = pool.first;
        if (!transfer) {
            pthread_cond_wait(&pool.queued, &pool.lock);
            continue;
        }
        pool.first = transfer->next;
        pool.waiting--;
        pool.running++;
        pthread_mutex_unlock(&pool.lock);
        carry_out(transfer);
        pthread_mutex_lock(&pool.lock);
        pool.running--;
        pthread_cond_broadcast(&pool.finished);
    }
    pthread_mutex_unlock(&pool.lock);
    return NULL;
}

void ge_transfers_stop(void)
{
    pthread_t threads[GE_TRANSFER_THREADS];
    pthread_mutex_lock(&pool.lock);
    for (double end = ge_now() + STOP_WAIT; (pool.running || pool.waiting) && ge_now() < end;)
        ge_cond_wait_for(&pool.finished, &pool.lock, end - ge_now());
    bool stalled = pool.running || pool.waiting;
    int count = pool.threads;
    memcpy(threads, pool.thread, sizeof threads);
    pool.threads = 0;
    pool.stops++;
    if (count)
        pthread_cond_broadcast(&pool.queued);
    pthread_mutex_unlock(&pool.lock);
    ge_fork_hold(); /* they close their connections as they end */
    for (int i = 0; i < count; i++)
        stalled ? pthread_detach(threads[i]) : pthread_join(threads[i], NULL);
    ge_fork_allow();
}

/* GDAL's destructors must not run under a transfer, and a stalled one must not be waited for. */
static void leave(int code, void *argument)
{
    (void)argument;
    pthread_mutex_lock(&pool.lock);
    if (pool.running) {
        fflush(NULL);
        _exit(code);
    }
}

GE_AFTER_FORK(start_empty)
{
    pool.first = NULL;
    pool.threads = pool.waiting = pool.running = 0;
    pthread_mutex_init(&pool.lock, NULL);
    ge_cond_init(&pool.queued);
    ge_cond_init(&pool.finished);
}

static void set_up(void)
{
    ge_cond_init(&pool.queued);
    ge_cond_init(&pool.finished);
    if (ge_is_guest())
        return;
    set_defaults(ge_gdal()->CPLSetConfigOption); /* for GDAL's own threads too */
    on_exit(leave, NULL);
}

static int prepare(const struct ge_location *location, struct ge_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *name = location->shown.text;
    if (!*location->vsi.text)
        return ge_fail(err, GE_ERR_USAGE, "%.200s: this address is empty or too long", name);
    const struct ge_input file = {.folder = &(struct ge_folder){0}, .path = name};
    if (ge_gdal_require(&file, "URLs need", err))
        return (int)err->status;
    if (strtol(ge_gdal()->GDALVersionInfo("VERSION_NUM"), NULL, 10) < OLDEST_GDAL)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: URLs need GDAL 3.6 or later; name such a library in GPUENH_GDAL", name);
    pthread_once(&once, set_up);
    return 0;
}

int ge_transfer_start(const struct ge_transfer *transfer,
                      void (*finish)(struct ge_transfer *transfer, void *context), void *context,
                      struct ge_error *err)
{
    if (prepare(&transfer->location, err))
        return (int)err->status;
    struct ge_transfer *copy = malloc(sizeof *copy);
    if (!copy)
        return ge_fail_memory(err);
    *copy = *transfer;
    copy->finish = finish;
    copy->context = context;
    copy->next = NULL;
    pthread_mutex_lock(&pool.lock);
    if (pool.threads < GE_MIN(pool.running + pool.waiting + 1, GE_TRANSFER_THREADS) &&
        !ge_thread_start(&pool.thread[pool.threads], "transfer", serve, (void *)pool.stops,
                         err)) // NOLINT(performance-no-int-to-ptr)
        pool.threads++;
    bool served = pool.threads;
    if (served) {
        *(pool.first ? &pool.last->next : &pool.first) = copy;
        pool.last = copy;
        pool.waiting++;
        pthread_cond_signal(&pool.queued);
    } else {
        free(copy);
    }
    pthread_mutex_unlock(&pool.lock);
    return served ? 0 : (int)err->status;
}

/* Whichever of the caller and the transfer is the last to need it frees it. */
struct transfer_wait {
    struct ge_transfer *caller; /* NULL once the caller has left */
    bool over;
};

static void hand_back(struct ge_transfer *transfer, void *context)
{
    struct transfer_wait *wait = context;
    pthread_mutex_lock(&pool.lock);
    wait->over = true;
    if (wait->caller)
        *wait->caller = *transfer;
    else
        free(wait);
    pthread_mutex_unlock(&pool.lock);
}

int ge_transfer_run(struct ge_transfer *transfer, struct ge_error *err)
{
    struct transfer_wait *wait = malloc(sizeof *wait);
    if (!wait)
        return ge_fail_memory(err);
    *wait = (struct transfer_wait){transfer, false};
    transfer->cancel = transfer->awaited ? watched : NULL;
    if (ge_transfer_start(transfer, hand_back, wait, err)) {
        free(wait);
        return (int)err->status;
    }
    pthread_mutex_lock(&pool.lock);
    while (!wait->over && (!ge_transfers_cancelled() || transfer->awaited))
        ge_cond_wait_for(&pool.finished, &pool.lock, 0.1);
    bool over = wait->over;
    wait->caller = NULL;
    pthread_mutex_unlock(&pool.lock);
    if (!over)                         /* hand_back() frees it */
        return ge_fail_cancelled(err); // NOLINT(clang-analyzer-unix.Malloc)
    free(wait);
    if (transfer->err.status)
        *err = transfer->err;
    return (int)transfer->err.status;
}
