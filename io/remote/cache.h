/* The local copy of a scene's remote files: a scratch file that fills as they are read. So no byte
 * is fetched twice, however many passes there are, and the copy takes nothing of the budget. */
#ifndef GE_IO_REMOTE_CACHE_H
#define GE_IO_REMOTE_CACHE_H

#include "io/remote/transfer.h"

struct ge_remote_cache;
struct ge_cached_file;

int ge_remote_cache_open(struct ge_remote_cache **cache, const char *scratch_dir,
                         struct ge_error *err);

/* Waits for nothing: the last transfer frees it. */
void ge_remote_cache_close(struct ge_remote_cache *cache);

/* The file lasts as long as the cache. */
int ge_remote_cache_add(struct ge_remote_cache *cache, const struct ge_location *location,
                        const struct ge_remote_file *file, struct ge_cached_file **cached,
                        struct ge_error *err);

/* After one transfer has failed, so does every read. If one has, this sets `err` and says so. */
int ge_remote_cache_failure(struct ge_remote_cache *cache, struct ge_error *err);

/* Counts a failure elsewhere as one of those. */
void ge_remote_cache_fail(struct ge_remote_cache *cache, const struct ge_error *err);

/* These bytes will be read. They are fetched ahead, from the next read that has to wait. */
void ge_cached_file_expect(struct ge_cached_file *file, uint64_t offset, uint64_t size);

/* Thread-safe. */
int ge_cached_file_read(struct ge_cached_file *file, void *data, size_t size, uint64_t offset,
                        struct ge_error *err);

#endif
