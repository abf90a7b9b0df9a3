/* Decoded chunks of a source, so that halos and later passes do not decode them again. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "scheduler/store/store.h"

#define MAX_DEFERRED 64

struct cache_slot {
    TAILQ_ENTRY(cache_slot) link; /* in an idle list while it has no user */
    int64_t chunk;                /* -1 if it holds none */
    int users;
    bool decoding, unneeded;
};

TAILQ_HEAD(slot_list, cache_slot);

struct cache {
    struct ge_store store;
    ge_chunk_reader *read;
    void *context;
    char *memory;
    size_t slot_bytes;

    pthread_mutex_t lock; /* never held while decoding or copying */
    pthread_cond_t changed;
    struct cache_slot *slots;
    int32_t *slot_of; /* for each chunk: 1 + its slot, or 0 */
    /* Oldest first. Plain LRU would drop the row of chunks that the next tiles need. */
    struct slot_list unneeded, wanted;
    int free_decoders;
};

static struct slot_list *idle_list(struct cache *cache, const struct cache_slot *slot)
{
    return slot->unneeded ? &cache->unneeded : &cache->wanted;
}

/* The slot that holds the chunk, or one to decode it into, or NULL if the caller must wait. */
static struct cache_slot *try_use(struct cache *cache, int64_t chunk)
{
    bool cached = cache->slot_of[chunk] != 0;
    struct cache_slot *slot = cached                  ? &cache->slots[cache->slot_of[chunk] - 1]
                              : !cache->free_decoders ? NULL
                              : !TAILQ_EMPTY(&cache->unneeded) ? TAILQ_FIRST(&cache->unneeded)
                                                               : TAILQ_FIRST(&cache->wanted);
    if (!slot || slot->decoding)
        return NULL;
    if (slot->users++ == 0)
        TAILQ_REMOVE(idle_list(cache, slot), slot, link);
    if (!cached) {
        if (slot->chunk >= 0)
            cache->slot_of[slot->chunk] = 0;
        cache->slot_of[chunk] = (int32_t)(slot - cache->slots) + 1;
        *slot = (struct cache_slot){.chunk = chunk, .users = 1, .decoding = true};
        cache->free_decoders--;
    }
    return slot;
}

static int decode(struct cache *cache, struct cache_slot *slot, const struct ge_patch *chunk,
                  struct ge_error *err)
{
    int status = cache->read(cache->context, chunk, err);
    pthread_mutex_lock(&cache->lock);

    cache->free_decoders++;
    slot->decoding = false;
    if (status) {
        cache->slot_of[slot->chunk] = 0;
        slot->chunk = -1;
        slot->unneeded = true;
    }
    pthread_cond_broadcast(&cache->changed);
    pthread_mutex_unlock(&cache->lock);
    return status;
}

static bool is_passed(const struct ge_patch *patch, const struct ge_patch *chunk)
{
    return chunk->rect.x + chunk->rect.w <= patch->passed.x &&
           chunk->rect.y + chunk->rect.h <= patch->passed.y &&
           chunk->plane + chunk->planes <= patch->passed.plane;
}

/* Copies one chunk's share of the patch. Given `busy`, it sets that rather than wait. */
static int read_chunk(struct cache *cache, const struct ge_patch *patch, int64_t index, bool *busy,
                      struct ge_error *err)
{
    struct ge_patch chunk;
    int64_t number = ge_store_chunk(&cache->store, patch, index, &chunk);
    if (!ge_patch_needs(patch, &chunk))
        return 0;

    pthread_mutex_lock(&cache->lock);
    struct cache_slot *slot;
    while (!(slot = try_use(cache, number)) && !(busy && cache->slot_of[number]))
        pthread_cond_wait(&cache->changed, &cache->lock);
    bool fresh = slot && slot->decoding;
    pthread_mutex_unlock(&cache->lock);
    if (!slot) {
        *busy = true;
        return 0;
    }

    chunk.data = cache->memory + (size_t)(slot - cache->slots) * cache->slot_bytes;
    int status = fresh ? decode(cache, slot, &chunk, err) : 0;
    if (!status)
        ge_patch_copy(patch, &chunk, cache->store.type);

    pthread_mutex_lock(&cache->lock);
    slot->unneeded |= is_passed(patch, &chunk);
    if (--slot->users == 0) {
        TAILQ_INSERT_TAIL(idle_list(cache, slot), slot, link);
        pthread_cond_broadcast(&cache->changed);
    }
    pthread_mutex_unlock(&cache->lock);
    return status;
}

/* Chunks that another thread is decoding are left till last, so that tiles which need the same
 * strips share the decoding out instead of queueing behind one another. */
static int cache_read(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    struct cache *cache = (struct cache *)store;
    int64_t deferred[MAX_DEFERRED], count = ge_store_chunks(store, patch);
    int waiting = 0, status = 0;
    for (int64_t index = 0; index < count && !status; index++) {
        bool busy = false;
        status = read_chunk(cache, patch, index, &busy, err);
        if (busy)
            deferred[waiting++] = index;
        if (waiting < MAX_DEFERRED && index + 1 < count)
            continue;
        for (int i = 0; i < waiting && !status; i++)
            status = read_chunk(cache, patch, deferred[i], NULL, err);
        waiting = 0;
    }
    return status;
}

static void cache_close(struct ge_store *store)
{
    struct cache *cache = (struct cache *)store;
    pthread_cond_destroy(&cache->changed);
    pthread_mutex_destroy(&cache->lock);
    free(cache->slots);
    free(cache->slot_of);
    free(cache);
}

int ge_cache_open(struct ge_store **store, const struct ge_scene *scene, ge_chunk_reader *read,
                  void *context, void *memory, size_t size, int decoders, struct ge_error *err)
{

    struct cache *cache = malloc(sizeof *cache);
    if (!cache)
        return ge_fail_memory(err);
    size_t chunks = (size_t)ge_chunk_count(scene), slot_bytes = ge_chunk_bytes(scene);
    size_t slots = GE_MIN(GE_MIN(size / slot_bytes, chunks), INT32_MAX);
    *cache = (struct cache){
        .store = ge_scene_shape(scene),
        .read = read,
        .context = context,
        .memory = memory,
        .slot_bytes = slot_bytes,
        .slots = calloc(slots, sizeof *cache->slots),
        .slot_of = calloc(chunks, sizeof *cache->slot_of),
        .free_decoders = scene->sequential ? 1 : decoders,
    };
    cache->store.read = cache_read;
    cache->store.close = cache_close;
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->changed, NULL);
    if (!cache->slots || !cache->slot_of) {
        cache_close(&cache->store);
        return ge_fail_memory(err);
    }
    TAILQ_INIT(&cache->unneeded);
    TAILQ_INIT(&cache->wanted);
    for (struct cache_slot *slot = cache->slots; slot < cache->slots + slots; slot++) {
        *slot = (struct cache_slot){.chunk = -1, .unneeded = true};
        TAILQ_INSERT_TAIL(&cache->unneeded, slot, link);
    }
    *store = &cache->store;
    return 0;
}
