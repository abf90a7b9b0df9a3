#include "io/source.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/url.h"
#include "io/mask_names.h"
#include "io/read/place.h"
#include "io/read/same_grid.h"
#include "io/read/stack.h"
#include "io/remote/storage.h"

/* Drops a name from `first` on, unless no other is there. */
static void drop_name(struct ge_listing *files, int first, const char *name)
{
    int kept = first;
    for (int i = first; i < files->count; i++)
        if (strcmp(files->names[i], name) != 0)
            files->names[kept++] = files->names[i];
    if (kept > first)
        files->count = kept;
}

static int list_files(struct ge_source *source, const struct ge_names *patterns,
                      struct ge_listing *files, struct ge_error *err)
{
    const char *name = source->scene.name;
    if (!patterns->count)
        return ge_fail(err, GE_ERR_NOINPUT,
                       "%s: is a folder; name a scene, or list the folder's bands in input.files",
                       name);
    for (int i = 0; i < patterns->count; i++) {
        int first = files->count;
        int status =
            ge_folder_glob(&source->fileset.folder, "input.files", patterns->at[i], files, err);
        if (source->quality.raster && strpbrk(patterns->at[i], GE_WILDCARDS))
            drop_name(files, first, source->quality.raster->file->name);
        if (status || (status = ge_check_size(name, 1, 1, files->count, err)))
            return status;
    }
    return 0;
}

/* The output marks masked pixels by nodata: GDAL would take a mask band to outrank the nodata of
 * a collar. */
static int add_quality_mask(struct ge_source *source, const struct ge_raster *grid,
                            struct ge_error *err)
{
    struct ge_scene *scene = &source->scene;
    scene->mask_is_quality = !scene->mask;
    scene->mask = true;
    scene->has_uncounted = source->quality.masked == GE_UNCOUNTED;
    if (scene->mask_is_quality && !scene->has_uncounted && !scene->has_nodata)
        scene->has_nodata = scene->nodata_differs = true; /* so a spare value is sought */
    return ge_quality_mask_place(&source->quality, grid, source->fileset.warnings, err);
}

static int open_files(struct ge_source *source, const char *const *names, int count,
                      const struct ge_input_settings *input, struct ge_error *err)
{
    struct ge_raster **rasters =
        ge_arena_alloc(&source->fileset.arena, sizeof(struct ge_raster *) * (size_t)count);
    if (!rasters)
        return ge_fail_memory(err);
    struct ge_scene *scene = &source->scene;
    source->fileset.dataset = input->dataset && *input->dataset ? input->dataset : NULL;
    for (int i = 0, bands = 0; i < count; i++) {
        int status = ge_raster_open(&source->fileset, names[i], &rasters[i], err);
        if (status)
            return status;
        bands += rasters[i]->meta.bands;
        if ((status = ge_check_size(scene->name, 1, 1, bands, err)))
            return status;
    }
    struct ge_raster *finest;
    if (ge_join_grids(rasters, count, &finest, err))
        return (int)err->status;
    scene->format = finest->format;
    scene->width = finest->width;
    scene->height = finest->height;
    scene->meta = &source->meta;
    int status = ge_stack_bands(source, rasters, count, input, err);
    if (!status && source->quality.raster)
        status = add_quality_mask(source, finest, err);
    return status ? status : ge_place_planes(source, finest, input, err);
}

/* Opens the folder, and sets *name to the scene's one file, or to NULL. */
static int find_scene(struct ge_source *source, struct ge_scene_path where,
                      const struct ge_input_settings *input, const char **name,
                      struct ge_error *err)
{
    struct ge_folder *folder = &source->fileset.folder;
    const char *inner = "";
    bool remote = !folder->confined && ge_is_url(where.path);
    size_t length = folder->confined || remote ? 0 : ge_archive_in_path(where.path);
    if (length) {
        inner = where.path + length + 1;
        where.path = where.display_name = ge_arena_copy(folder->arena, where.path, length);
    }
    if (!where.path)
        return ge_fail_memory(err);
    const char *scratch_dir = source->fileset.scratch_dir =
        where.scratch_dir && *where.scratch_dir ? where.scratch_dir : ge_scratch_folder();
    int status = remote ? ge_remote_open(folder, where.path, input->files.count, scratch_dir, name,
                                         &inner, err)
                        : ge_folder_open(folder, where.path, where.display_name, name, err);
    if (status)
        return status;
    if (where.below && *name)
        return ge_fail(err, GE_ERR_NOINPUT, "%s: is no folder; deliver it again",
                       where.display_name);
    if (where.below)
        *name = where.below;
    source->mounts = (struct ge_mounts){
        .forecast.input = input,
        .scratch_dir = scratch_dir,
        .progress = where.progress,
        .kept = where.kept,
        .warnings = source->fileset.warnings,
    };
    ge_mounts_attach(&source->mounts, folder);
    folder->root = *name ? NULL : "";
    return *name ? ge_mount_scene(folder, name, inner, err) : 0;
}

static int open_scene(struct ge_source *source, struct ge_scene_path where,
                      const struct ge_input_settings *input, struct ge_error *err)
{
    const char *name;
    int status = find_scene(source, where, input, &name, err);
    if (status)
        return status;
    if (name && input->files.count)
        ge_warn(source->fileset.warnings,
                "%s: is one file, so input.files is ignored; give the folder to stack its files",
                source->scene.name);
    bool among_others = !source->fileset.folder.root && !where.below &&
                        (source->fileset.folder.confined || source->fileset.one_of_many);
    if (ge_input_has_mask(input))
        status = ge_quality_mask_open(&source->quality, &source->fileset, input, name, among_others,
                                      err);
    else if (input->mask_values.count || input->mask_bits.count || input->mask_hides)
        ge_warn(source->fileset.warnings, "%s: nothing is masked, as input.mask names no file",
                source->scene.name);
    if (status)
        return status;
    if (name)
        return open_files(source, &name, 1, input, err);
    struct ge_listing files = {0};
    status = list_files(source, &input->files, &files, err);
    if (!status)
        status = open_files(source, files.names, files.count, input, err);
    free(files.names);
    return status;
}

struct ge_source *ge_source_new(struct ge_warnings *warnings)
{
    struct ge_source *source = calloc(1, sizeof *source);
    if (!source)
        return NULL;
    pthread_mutex_init(&source->readers.lock, NULL);
    pthread_mutex_init(&source->order_lock, NULL);
    source->fileset.warnings = warnings;
    source->fileset.folder.fd = -1;
    source->fileset.folder.arena = &source->fileset.arena;
    return source;
}

int ge_source_open_at(struct ge_source **source, struct ge_scene_path where,
                      const struct ge_input_settings *input, unsigned flags,
                      struct ge_warnings *warnings, struct ge_error *err)
{
    struct ge_source *made = ge_source_new(warnings);
    *source = NULL;
    if (!made)
        return ge_fail_memory(err);
    struct ge_fileset *fileset = &made->fileset;
    fileset->probing = flags & GE_OPEN_NO_SIDECARS;
    fileset->reads_all = where.progress && ge_rect_empty(input->window) && !input->bounds.given;
    fileset->nodata_is_set = input->nodata.mode != GE_NODATA_AUTO;
    fileset->one_of_many = flags & GE_OPEN_ONE_OF_MANY && !input->files.count;
    fileset->folder.confined = flags & GE_OPEN_CONFINED;
    fileset->folder.no_holes = flags & GE_OPEN_NO_HOLES;
    struct ge_path shown = ge_shown_path(where.path);
    if (!where.display_name)
        where.display_name = shown.text;
    made->scene.name =
        where.below ? ge_arena_printf(&fileset->arena, "%s/%s", where.display_name, where.below)
                    : ge_arena_text(&fileset->arena, where.display_name);

    int status = made->scene.name ? open_scene(made, where, input, err) : ge_fail_memory(err);
    status = ge_remote_status(&fileset->folder, status, err);
    if (status || (status = ge_list_coded_layers(made, err))) {
        ge_source_close(made);
        return status;
    }
    ge_plan_chunks(made);
    if (ge_is_remote(&fileset->folder))
        ge_expect_reads(made);
    *source = made;
    return 0;
}

int ge_source_open(struct ge_source **source, const char *path,
                   const struct ge_input_settings *input, unsigned flags,
                   struct ge_warnings *warnings, struct ge_error *err)
{
    return ge_source_open_at(source, (struct ge_scene_path){.path = path}, input, flags, warnings,
                             err);
}

void ge_source_close(struct ge_source *source)
{
    if (!source)
        return;
    ge_reader_pool_free(&source->readers);
    ge_fileset_close(&source->fileset);
    ge_mounts_close(&source->mounts);
    pthread_mutex_destroy(&source->order_lock);
    free(source);
}

const struct ge_scene *ge_source_scene(const struct ge_source *source)
{
    return &source->scene;
}

void ge_source_forbid_rounding(struct ge_source *source)
{
    source->exact = true;
}

void ge_source_set_spare(struct ge_source *source, enum ge_type type, float spare)
{
    source->scene.sample_type = type;
    source->scene.has_spare = true;
    source->scene.spare = spare;
}

bool ge_source_leaves_out_pan(const struct ge_source *source)
{
    return source->leaves_out_pan;
}

void ge_source_drop_readers(struct ge_source *source)
{
    ge_reader_pool_free(&source->readers);
    pthread_mutex_init(&source->readers.lock, NULL);
}

const char *ge_source_mask_name(const struct ge_source *source)
{
    return source->quality.raster ? source->quality.raster->file->name : NULL;
}

bool ge_source_uses(const struct ge_source *source, uint64_t device, uint64_t inode)
{
    for (const struct ge_input *file = source->fileset.folder.inputs; file; file = file->next)
        if (file->device == device && file->inode == inode)
            return true;
    return false;
}

bool ge_source_uses_path(const struct ge_source *source, const char *path)
{
    const struct ge_folder *folder = &source->fileset.folder;
    struct stat info;
    return (ge_is_remote(folder) && ge_is_url(path) && ge_remote_uses(folder, path)) ||
           (stat(path, &info) == 0 && ge_source_uses(source, info.st_dev, info.st_ino));
}

int ge_source_fingerprint_url(const struct ge_source *source, uint64_t *fingerprint,
                              struct ge_error *err)
{
    return ge_remote_fingerprint(&source->fileset.folder, fingerprint, err);
}
