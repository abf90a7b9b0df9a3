/* Whole files: as a scene, from its header to its tags; as one strip for each stream decoder; and
 * as tiles of JPEG 2000. */
#include <sys/mman.h>
#include <tiff.h>
#include <unistd.h>

#include "base/file.h"
#include "io/meta.h"
#include "io/read/jpeg2000.h"
#include "io/read/stream.h"
#include "io/source.h"
#include "tests/fuzz/fuzz.h"

/* A small file may rightly describe more, but reading it would find nothing new. */
#define MOST_BYTES (8 * GE_MIB)

static void read_chunks(struct ge_source *source)
{
    const struct ge_scene *scene = ge_source_scene(source);
    size_t bytes = (size_t)scene->chunk_w * (size_t)scene->chunk_h * (size_t)scene->chunk_planes *
                   ge_type_size(scene->type);
    if (bytes > MOST_BYTES || scene->reader_bytes > MOST_BYTES ||
        (scene->sequential && scene->height > 4 * scene->chunk_h))
        return;
    void *samples = malloc(bytes);
    REQUIRE(samples);
    struct ge_error err;
    ge_source_read(source, (scene->width - 1) / scene->chunk_w,
                   (scene->height - 1) / scene->chunk_h,
                   (ge_scene_planes(scene) - 1) / scene->chunk_planes, samples, &err);
    ge_source_read(source, 0, 0, 0, samples, &err);
    free(samples);
}

static void read_scene(int fd)
{
    static struct ge_warnings warnings;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct ge_source *source;
    struct ge_error err;
    warnings.count = 0;
    if (ge_source_open(&source, path, &(struct ge_input_settings){0}, GE_OPEN_NO_SIDECARS,
                       &warnings, &err)) {
        REQUIRE(err.status == GE_ERR_SCENE || err.status == GE_ERR_TRUNCATED);
        return;
    }
    read_chunks(source);
    const struct ge_scene *scene = ge_source_scene(source);
    struct ge_block_format format = {.bands = scene->bands};
    struct ge_tags tags;
    REQUIRE(!ge_tags_make(&tags, scene->meta, &(struct ge_changes){.format = &format}, &err));
    ge_tags_free(&tags);
    ge_source_close(source);
}

static void read_strip(const struct ge_input *file)
{
    static const int codecs[] = {COMPRESSION_LZW, COMPRESSION_PACKBITS, COMPRESSION_ADOBE_DEFLATE,
                                 COMPRESSION_ZSTD};
    struct ge_stream *stream;
    struct ge_error err;
    uint8_t row[333];
    for (int i = 0; i < GE_COUNT(codecs); i++) {
        REQUIRE(!ge_stream_open(&stream, codecs[i], file, 0, file->size, &err));
        int rows = 0;
        while (rows < 100 && !ge_stream_read(stream, row, sizeof row, &err))
            rows++;
        ge_stream_close(stream);
    }
}

static bool check_codestream(void *context, const struct ge_jpeg2000_tile *tile)
{
    (void)context;
    REQUIRE(tile->width > 0 && tile->height > 0 && tile->codestream[tile->size - 1] == 0xd9);
    return true;
}

static void cut_out_tiles(const struct ge_input *file)
{
    static uint8_t pixels[1];
    struct ge_arena arena = {0};
    struct ge_read_buffer buffer = {0};
    const struct ge_jpeg2000_index *index = ge_jpeg2000_index(file, &arena);
    if (index)
        ge_jpeg2000_read(index, &(struct ge_jpeg2000_offload){check_codestream, NULL}, &buffer,
                         (struct ge_rect){index->width - 1, index->height - 1, 1, 1}, pixels);
    free(buffer.data);
    ge_arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    setenv("GPUENH_GDAL", "/dev/null", 0); /* GDAL has fuzzers of its own */
    int fd = memfd_create("scene", 0);
    REQUIRE(fd >= 0 && !ge_write_all(fd, data, size));
    read_scene(fd);
    if (size && data[0] != 'I' && data[0] != 'M')
        read_strip(&(struct ge_input){.path = "strip", .size = size, .fd = fd});
    cut_out_tiles(&(struct ge_input){.path = "tiles", .size = size, .fd = fd});
    close(fd);
    return 0;
}
