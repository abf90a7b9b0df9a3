/* Finds a scene's sidecars. Only a listing of the folder finds a name in any letter case. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "io/read/sidecar.h"
#include "io/remote/sidecars.h"
#include "io/remote/storage.h"

/* The possible sidecars of the folder that was listed last. Without this, opening each of n scenes
 * in one folder would list the folder n times. */
static struct listing_cache {
    struct stat folder; /* as it was before the listing */
    struct ge_arena arena;
    struct ge_listing names;
} cache;
static pthread_rwlock_t cache_lock = PTHREAD_RWLOCK_INITIALIZER;

static bool may_be_sidecar(const char *name, const void *context)
{
    (void)context;
    return ge_is_sidecar(name) || ge_has_suffix(name, "w");
}

static int take_own(struct ge_fileset *fileset, const struct ge_listing *all, const char *scene,
                    struct ge_error *err)
{
    int status = 0;
    for (int i = 0; i < all->count && !status; i++)
        if (ge_is_sidecar_of(all->names[i], scene))
            status = ge_listing_add(&fileset->sidecars,
                                    ge_arena_text(&fileset->arena, all->names[i]), err);
    return status;
}

/* For a scene that lies directly in the folder. */
static int list_through_cache(struct ge_fileset *fileset, const char *scene, struct ge_error *err)
{
    struct ge_folder folder = fileset->folder;
    struct listing_cache fresh = {0};
    if (fstat(folder.fd, &fresh.folder) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s%s: cannot list its folder", folder.prefix, scene);
    pthread_rwlock_rdlock(&cache_lock);
    bool known = ge_same_file(&cache.folder, &fresh.folder) &&
                 cache.folder.st_ctim.tv_sec == fresh.folder.st_ctim.tv_sec &&
                 cache.folder.st_ctim.tv_nsec == fresh.folder.st_ctim.tv_nsec;
    int status = known ? take_own(fileset, &cache.names, scene, err) : 0;
    pthread_rwlock_unlock(&cache_lock);
    if (known)
        return status;

    /* Without the lock, so that other folders' scenes do not wait. */
    folder.arena = &fresh.arena;
    status = ge_folder_list(&folder, "", may_be_sidecar, NULL, &fresh.names, err);
    struct listing_cache unused = fresh;
    if (!status && !(status = take_own(fileset, &fresh.names, scene, err))) {
        pthread_rwlock_wrlock(&cache_lock);
        unused = cache;
        cache = fresh;
        pthread_rwlock_unlock(&cache_lock);
    }
    free(unused.names.names);
    ge_arena_free(&unused.arena);
    return status;
}

/* One listing serves all of a scene's files in the same subfolder. */
static int list_sidecars(struct ge_fileset *fileset, const struct ge_input *file,
                         struct ge_error *err)
{
    size_t length = (size_t)(ge_base_name(file->name) - file->name);
    if (fileset->listed && strlen(fileset->listed) == length &&
        !strncmp(fileset->listed, file->name, length))
        return 0;
    free(fileset->sidecars.names);
    fileset->sidecars = (struct ge_listing){0};
    fileset->listed = ge_arena_copy(&fileset->arena, file->name, length);
    if (!fileset->listed)
        return ge_fail_memory(err);
    if (fileset->one_of_many && file->folder->storage == &ge_local_storage)
        return list_through_cache(fileset, file->name, err);
    return ge_folder_list(&fileset->folder, fileset->listed, may_be_sidecar, NULL,
                          &fileset->sidecars, err);
}

/* These serve one file only, whose name then stands in `listed`. */
static int list_remote_sidecars(struct ge_fileset *fileset, const struct ge_raster *raster,
                                struct ge_error *err)
{
    if (fileset->listed == raster->file->name)
        return 0;
    free(fileset->sidecars.names);
    fileset->sidecars = (struct ge_listing){0};
    fileset->listed = raster->file->name;
    return ge_remote_list_sidecars(&fileset->folder, raster, &fileset->sidecars, err);
}

int ge_open_sidecar(struct ge_fileset *fileset, const struct ge_raster *raster,
                    enum ge_sidecar kind, struct ge_input **sidecar, struct ge_error *err)
{
    const struct ge_input *file = raster->file;
    const char *scene = ge_base_name(file->name), *best = NULL;
    *sidecar = NULL;
    int status = file->storage == &ge_remote_storage ? list_remote_sidecars(fileset, raster, err)
                                                     : list_sidecars(fileset, file, err);
    for (int i = 0; !status && i < fileset->sidecars.count; i++) {
        const char *name = ge_base_name(fileset->sidecars.names[i]);
        if (ge_sidecar_kind(name, scene) == kind &&
            (!best ||
             ge_sidecar_rank(name, scene, kind) > ge_sidecar_rank(ge_base_name(best), scene, kind)))
            best = fileset->sidecars.names[i];
    }
    return best ? ge_input_open(&fileset->folder, best, sidecar, err) : status;
}
