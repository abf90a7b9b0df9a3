#include "io/remote/cache.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/thread.h"
#include "io/remote/actions.h"

/* Files are fetched in whole pages. A request takes neighbouring pages within one piece, of which
 * even a small file has several, so that they come in parallel. */
#define PAGE (16 * GE_KIB)
#define LEAST_PIECE (256 * GE_KIB)
#define MOST_PIECE (4 * GE_MIB)
#define MOST_BYTES (4096 * GE_GIB)

enum page_state { ABSENT, EXPECTED, COMING, PRESENT };

struct ge_cached_file {
    struct ge_remote_cache *cache;
    struct ge_location location;
    struct ge_remote_file remote;
    uint64_t start;      /* in the scratch file */
    size_t pages, piece; /* both count pages */
    size_t from, to;     /* the expected pages lie between these */
    struct ge_cached_file *next;
    uint8_t state[];
};

struct ge_remote_cache {
    int fd;
    pthread_mutex_t lock; /* for what follows, and the files' pages */
    pthread_cond_t arrived;
    struct ge_cached_file *files;
    uint64_t size;
    int transfers;
    bool closed;
    struct ge_error failure;
};

int ge_remote_cache_open(struct ge_remote_cache **cache, const char *scratch_dir,
                         struct ge_error *err)
{
    int fd = ge_scratch_file(scratch_dir);
    if (fd < 0)
        return ge_fail_errno(
            err, GE_ERR_CREATE,
            "%s: cannot keep a scene's copy there; set engine.scratch_dir or TMPDIR", scratch_dir);
    if (!(*cache = calloc(1, sizeof **cache))) {
        close(fd);
        return ge_fail_memory(err);
    }
    (*cache)->fd = fd;
    pthread_mutex_init(&(*cache)->lock, NULL);
    ge_cond_init(&(*cache)->arrived);
    return 0;
}

static void unlock_or_free(struct ge_remote_cache *cache)
{
    bool unused = cache->closed && !cache->transfers;
    pthread_mutex_unlock(&cache->lock);
    if (!unused)
        return;
    for (struct ge_cached_file *file; (file = cache->files); free(file))
        cache->files = file->next;
    close(cache->fd);
    pthread_cond_destroy(&cache->arrived);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

void ge_remote_cache_close(struct ge_remote_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    cache->closed = true;
    unlock_or_free(cache);
}

int ge_remote_cache_add(struct ge_remote_cache *cache, const struct ge_location *location,
                        const struct ge_remote_file *file, struct ge_cached_file **cached,
                        struct ge_error *err)
{
    if (file->size > MOST_BYTES)
        return ge_fail(err, GE_ERR_SCENE, "%s: is past the limit of 4 TiB for a remote file",
                       location->shown.text);
    size_t pages = GE_DIV_UP(file->size, PAGE);
    struct ge_cached_file *made = calloc(1, sizeof *made + pages);
    if (!made)
        return ge_fail_memory(err);
    made->cache = cache;
    made->location = *location;
    made->remote = *file;
    made->pages = made->from = pages;
    made->piece = file->has_ranges
                      ? GE_CLAMP(file->size / GE_TRANSFER_THREADS, LEAST_PIECE, MOST_PIECE) / PAGE
                      : pages;
    pthread_mutex_lock(&cache->lock);
    made->start = cache->size;
    made->next = cache->files;
    cache->size += pages * PAGE;
    *cached = cache->files = made;
    pthread_mutex_unlock(&cache->lock);
    return 0;
}

int ge_remote_cache_failure(struct ge_remote_cache *cache, struct ge_error *err)
{
    pthread_mutex_lock(&cache->lock);
    int status = (int)cache->failure.status;
    if (status)
        *err = cache->failure;
    pthread_mutex_unlock(&cache->lock);
    return status;
}

void ge_remote_cache_fail(struct ge_remote_cache *cache, const struct ge_error *err)
{
    pthread_mutex_lock(&cache->lock);
    if (!cache->failure.status)
        cache->failure = *err;
    pthread_mutex_unlock(&cache->lock);
}

static void expect_pages(struct ge_cached_file *file, size_t from, size_t to)
{
    to = GE_MIN(to, file->pages);
    for (size_t page = from; page < to; page++)
        if (file->state[page] == ABSENT)
            file->state[page] = EXPECTED;
    file->from = GE_MIN(file->from, from);
    file->to = GE_MAX(file->to, to);
}

void ge_cached_file_expect(struct ge_cached_file *file, uint64_t offset, uint64_t size)
{
    pthread_mutex_lock(&file->cache->lock);
    expect_pages(file, offset / PAGE, GE_DIV_UP(offset + size, PAGE));
    pthread_mutex_unlock(&file->cache->lock);
}

/* For a read that nobody announced: the longer a file has been read in order, the further it will
 * be. */
static void guess(struct ge_cached_file *file, size_t page, size_t end)
{
    size_t run = 0;
    while (run < GE_MIN(page, GE_TRANSFER_THREADS * file->piece) &&
           file->state[page - run - 1] >= COMING)
        run++;
    if (file->remote.has_ranges)
        expect_pages(file, page, GE_MAX(end, page + run));
    else
        expect_pages(file, 0, file->pages);
}

static void take_pages(struct ge_transfer *transfer, void *context);

/* Asks for the expected pages around this one. */
static void request(struct ge_cached_file *file, size_t page)
{
    struct ge_remote_cache *cache = file->cache;
    size_t from = page, to = page + 1;
    while (from % file->piece && file->state[from - 1] == EXPECTED)
        from--;
    while (to % file->piece && to < file->pages && file->state[to] == EXPECTED)
        to++;
    memset(file->state + from, COMING, to - from);
    const struct ge_transfer transfer = {
        .action = ge_vsi_download,
        .location = file->location,
        .file = file->remote,
        .offset = from * PAGE,
        .size = GE_MIN(to * PAGE, file->remote.size) - from * PAGE,
        .fd = cache->fd,
        .local_offset = file->start + from * PAGE,
    };
    struct ge_error err;
    if (ge_transfer_start(&transfer, take_pages, file, &err))
        cache->failure = err;
    else
        cache->transfers++;
}

/* The bands of a scene are read side by side, so the file that lags most goes first. */
static void read_ahead(struct ge_remote_cache *cache)
{
    while (cache->transfers < GE_TRANSFER_THREADS && !cache->closed && !cache->failure.status) {
        struct ge_cached_file *next = NULL;
        for (struct ge_cached_file *file = cache->files; file; file = file->next) {
            while (file->from < file->to && file->state[file->from] != EXPECTED)
                file->from++;
            if (file->from < file->to &&
                (!next || file->from * next->pages < next->from * file->pages))
                next = file;
        }
        if (!next)
            return;
        request(next, next->from);
    }
}

static void take_pages(struct ge_transfer *transfer, void *context)
{
    struct ge_cached_file *file = context;
    struct ge_remote_cache *cache = file->cache;
    pthread_mutex_lock(&cache->lock);
    if (!transfer->err.status)
        memset(file->state + transfer->offset / PAGE, PRESENT, GE_DIV_UP(transfer->size, PAGE));
    else if (!cache->failure.status)
        cache->failure = transfer->err;
    cache->transfers--;
    read_ahead(cache);
    pthread_cond_broadcast(&cache->arrived);
    unlock_or_free(cache);
}

int ge_cached_file_read(struct ge_cached_file *file, void *data, size_t size, uint64_t offset,
                        struct ge_error *err)
{
    struct ge_remote_cache *cache = file->cache;
    size_t first = offset / PAGE, end = size ? GE_DIV_UP(offset + size, PAGE) : first;
    bool asked = false;
    pthread_mutex_lock(&cache->lock);
    for (size_t page = first; page < end && !cache->failure.status; page++) {
        if (file->state[page] == ABSENT)
            guess(file, page, end);
        if (file->state[page] == EXPECTED) {
            request(file, page);
            asked = true;
        }
    }
    if (asked)
        read_ahead(cache);
    for (size_t page = first; page < end && !cache->failure.status;)
        if (file->state[page] == PRESENT)
            page++;
        else if (ge_transfers_cancelled())
            (void)ge_fail_cancelled(&cache->failure);
        else
            ge_cond_wait_for(&cache->arrived, &cache->lock, 0.1);
    pthread_mutex_unlock(&cache->lock);
    if (ge_remote_cache_failure(cache, err))
        return (int)err->status;
    if (ge_pread_all(cache->fd, data, size, file->start + offset) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot read its copy", file->location.shown.text);
    return 0;
}
