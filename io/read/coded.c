/* Hands a scene's tiles or strips, as its files store them, to a decoder other than io's own. */
#include <fcntl.h>

#include "io/read/stack.h"

#define MOST_AHEAD GE_GIB
#define AHEAD_STEP (128 * GE_KIB) /* the kernel cuts a longer request to its own window */

static bool needs_no_conversion(const struct ge_source *source)
{
    bool plain = source->pick_count == ge_scene_planes(&source->scene) && !source->scene.mask;
    for (int i = 0; plain && i < source->pick_count; i++)
        plain = source->picks[i].raster->coded.sizes && !source->picks[i].raster->upside_down &&
                ge_conversion_is_copy(&source->picks[i].conversion);
    return plain;
}

int ge_list_coded_layers(struct ge_source *source, struct ge_error *err)
{
    if (source->scene.placement || !needs_no_conversion(source))
        return 0;
    struct ge_arena *arena = &source->fileset.arena;
    int32_t *samples = ge_arena_alloc(arena, sizeof *samples * (size_t)source->pick_count);
    source->layers = ge_arena_alloc(arena, sizeof *source->layers * (size_t)source->pick_count);
    if (!samples || !source->layers)
        return ge_fail_memory(err);
    for (int plane = 0; plane < source->pick_count; plane++) {
        const struct ge_pick *pick = &source->picks[plane];
        if (!plane || !ge_picks_decode_together(pick, pick - 1))
            source->layers[source->layer_count++] =
                (struct ge_coded_layer){pick->raster->coded.coding, plane, 0, samples + plane};
        samples[plane] = pick->raster->interleaved ? pick->sample : 0;
        source->layers[source->layer_count - 1].planes++;
    }
    return 0;
}

int ge_source_coded_layers(const struct ge_source *source, const struct ge_coded_layer **layers)
{
    *layers = source->layers;
    return source->layer_count;
}

/* The chunk's place in its file's table of blocks. */
static int64_t block_of(const struct ge_pick *pick, int64_t chunk)
{
    const struct ge_raster *raster = pick->raster;
    int64_t in_plane = (int64_t)GE_DIV_UP(raster->width, raster->coded.coding.width) *
                       GE_DIV_UP(raster->height, raster->coded.coding.height);
    return chunk + (raster->interleaved ? 0 : pick->sample * in_plane);
}

size_t ge_source_coded_size(const struct ge_source *source, int layer, int64_t chunk)
{
    const struct ge_pick *pick = &source->picks[source->layers[layer].plane];
    return pick->raster->coded.sizes[block_of(pick, chunk)];
}

int ge_source_read_coded(const struct ge_source *source, int layer, int64_t chunk, void *bytes,
                         struct ge_error *err)
{
    const struct ge_pick *pick = &source->picks[source->layers[layer].plane];
    size_t size = ge_source_coded_size(source, layer, chunk);
    uint64_t offset = pick->raster->coded.offsets[block_of(pick, chunk)];
    return size ? ge_input_read(pick->raster->file, bytes, size, offset, err) : 0;
}

bool ge_source_has_jpeg2000(const struct ge_source *source)
{
    for (int i = 0; i < source->pick_count; i++)
        if (source->picks[i].raster->jpeg2000)
            return true;
    return false;
}

void ge_source_offload_jpeg2000(struct ge_source *source, struct ge_jpeg2000_offload offload)
{
    source->fileset.offload = offload;
}

void ge_source_read_ahead(const struct ge_source *source, const atomic_bool *stop)
{
    uint64_t left = source->windowed ? 0 : MOST_AHEAD;
    for (int i = 0; i < source->pick_count; i++) {
        const struct ge_input *file = source->picks[i].raster->file;
        int fd = file->within ? file->within->fd : file->fd;
        if (fd < 0 || (i && file == source->picks[i - 1].raster->file))
            continue;
        for (uint64_t at = 0; at < file->size && left && !*stop;
             at += AHEAD_STEP, left -= AHEAD_STEP)
            posix_fadvise(fd, (off_t)(file->start + at), AHEAD_STEP, POSIX_FADV_WILLNEED);
    }
}
