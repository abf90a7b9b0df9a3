#include "io/read/memo.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "io/names.h"

struct memo {
    struct stat folder; /* before it was listed */
    struct ge_heap heap;
    struct ge_listing names;
};

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static struct memo last;

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static int pick(const struct memo *memo, struct ge_heap *heap, const char *scene,
                struct ge_listing *listing, struct ge_error *err)
{
    int status = 0;
    for (int i = 0; i < memo->names.count && !status; i++)
        if (ge_is_sidecar_of(memo->names.names[i], scene))
            status = ge_listing_add(listing, ge_heap_text(heap, memo->names.names[i]), err);
    return status;
}

int ge_memo_list_sidecars(struct ge_folder *folder, const char *scene,
                          bool (*plausible)(const char *name, const void *context),
                          struct ge_listing *listing, struct ge_error *err)
{
    struct memo fresh = {0};
    if (fstat(folder->fd, &fresh.folder) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s%s: cannot list its folder", folder->prefix, scene);
    pthread_rwlock_rdlock(&lock);
    bool known = is_unchanged(&last.folder, &fresh.folder);
    int status = known ? pick(&last, folder->heap, scene, listing, err) : 0;
    pthread_rwlock_unlock(&lock);
    if (known)
        return status;

    /* Without the lock, so that other folders' scenes do not wait. */
    struct ge_folder borrowed = *folder;
    borrowed.heap = &fresh.heap;
    status = ge_folder_list(&borrowed, "", plausible, NULL, &fresh.names, err);
    if (!status)
        status = pick(&fresh, folder->heap, scene, listing, err);
    struct memo spent = fresh;
    if (!status) {
        pthread_rwlock_wrlock(&lock);
        spent = last;
        last = fresh;
        pthread_rwlock_unlock(&lock);
    }
    free(spent.names.names);
    ge_heap_free(&spent.heap);
    return status;
}
