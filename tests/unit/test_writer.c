/* Blocks go to the writer from several threads in any order, and libtiff reads them back. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <tiffio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "io/write/grid.h"
#include "tests/support/harness.h"

#define SIDE 256
#define BYTES ((size_t)SIDE * SIDE)
#define THREADS 4
#define GROUP 5 /* blocks to a call */

static const struct ge_tags no_tags;

struct writer_case {
    struct ge_writer_spec spec;
    int noise[2];  /* bits of it in a byte: at full resolution, and in the overviews */
    bool deflated; /* the blocks come as streams */
    struct ge_grid grid;
    struct ge_writer *writer;
    int *order;
    atomic_int next, status;
};

static struct ge_writer_spec spec_of(int fd, enum ge_compress compress, int level, size_t memory)
{
    return (struct ge_writer_spec){
        .name = "out.tif",
        .fd = fd,
        .scratch_dir = "/tmp",
        .compress = compress,
        .level = level,
        .width = 7 * SIDE + 1,
        .height = 5 * SIDE,
        .levels = 4,
        .blocks = {GE_UINT8, SIDE, .bands = 2, .mask = true},
        .tags = &no_tags,
        .memory = memory,
        .threads = THREADS,
    };
}

static struct ge_block make_block(const struct writer_case *output, int index, uint8_t *data)
{
    struct ge_block block = ge_grid_block(&output->grid, index);
    uint32_t state = 2654435761U * (uint32_t)(index + 1);
    for (size_t i = 0; i < block.size; i++) {
        state = state * 1664525 + 1013904223;
        data[i] = (uint8_t)(index + (state >> 24 >> (8 - output->noise[block.level > 0])));
    }
    block.data = data;
    return block;
}

static void *put_blocks(void *argument)
{
    struct writer_case *output = argument;
    uint8_t *memory = malloc(GROUP * BYTES * 3);
    struct ge_error err;
    for (int at; memory && (at = atomic_fetch_add(&output->next, GROUP)) < output->grid.count;) {
        struct ge_block blocks[GROUP];
        int count = GE_MIN(GROUP, output->grid.count - at);
        for (int i = 0; i < count; i++) {
            uint8_t *raw = memory + 3 * BYTES * (size_t)i;
            blocks[i] = make_block(output, output->order[at + i], raw);
            uLongf size = 2 * BYTES;
            if (output->deflated && compress2(raw + BYTES, &size, raw, blocks[i].size, 1) == Z_OK) {
                blocks[i].data = raw + BYTES;
                blocks[i].size = size;
                blocks[i].encoded = true;
            }
        }
        if (ge_writer_put(output->writer, blocks, count, &err))
            output->status = (int)err.status;
    }
    free(memory);
    return NULL;
}

/* Fine levels tend to come first, as from the engine. */
static int write_file(struct writer_case *output, uint64_t *size)
{
    static struct harness_case random = {.random = 5};
    struct ge_error err;
    output->grid = ge_grid_of(&output->spec);
    int count = output->grid.count, reach = harness_int(&random, 1, count);
    output->order = calloc((size_t)count, sizeof *output->order);
    assert_non_null(output->order);
    for (int i = 0; i < count; i++) {
        int other = harness_int(&random, GE_MAX(i - reach, 0), i);
        output->order[i] = output->order[other];
        output->order[other] = count - 1 - i;
    }
    assert_int_equal(ge_writer_open(&output->writer, &output->spec, &err), 0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, put_blocks, output), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    int status = output->status ? output->status : ge_writer_finish(output->writer, size, &err);
    ge_writer_free(output->writer);
    free(output->order);
    return status;
}

static void check_file(const struct writer_case *output, uint64_t size)
{
    static uint8_t want[BYTES], got[BYTES];
    assert_int_equal(lseek(output->spec.fd, 0, SEEK_END), size);
    lseek(output->spec.fd, 0, SEEK_SET);
    TIFF *tiff = TIFFFdOpen(dup(output->spec.fd), "out.tif", "rm");
    assert_non_null(tiff);
    uint64_t used = 0, end = 0;
    for (int index = 0; index < output->grid.count; index++) {
        struct ge_block block = make_block(output, index, want);
        bool mask = block.plane == GE_MASK_PLANE;
        if (block.column == 0 && block.row == 0)
            assert_true(TIFFSetDirectory(tiff, (tdir_t)(2 * block.level + mask)));
        uint32_t tile = TIFFComputeTile(tiff, (uint32_t)block.column * SIDE,
                                        (uint32_t)block.row * SIDE, 0, mask ? 0 : block.plane);
        assert_int_equal(TIFFReadEncodedTile(tiff, tile, got, BYTES), block.size);
        assert_int_equal(memcmp(got, want, block.size), 0);

        uint64_t offset = TIFFGetStrileOffset(tiff, tile),
                 bytes = TIFFGetStrileByteCount(tiff, tile);
        assert_true(offset >= end);
        end = offset + bytes;
        used += bytes + 8;
    }
    assert_true(size - used < 0.03 * size + 4096);
    TIFFClose(tiff);
}

/* Returns a checksum of the file. */
static uLong round_trip(struct writer_case output)
{
    uint64_t size = 0;
    assert_true(output.spec.fd >= 0);
    assert_int_equal(write_file(&output, &size), 0);
    check_file(&output, size);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, output.spec.fd, 0);
    assert_ptr_not_equal(bytes, MAP_FAILED);
    uLong sum = crc32(0, bytes, (uInt)size);
    munmap(bytes, size);
    close(output.spec.fd);
    return sum;
}

static void every_codec(void **state)
{
    (void)state;
    static const int settings[][2] = {{GE_DEFLATE, GE_AUTO}, {GE_DEFLATE, 1},
                                      {GE_ZSTD, GE_AUTO},    {GE_ZSTD, 3},
                                      {GE_LZW, GE_AUTO},     {GE_UNCOMPRESSED, GE_AUTO}};
    for (int i = 0; i < GE_COUNT(settings); i++) {
        enum ge_compress compress = (enum ge_compress)settings[i][0];
        round_trip((struct writer_case){
            spec_of(ge_scratch_file("/tmp"), compress, settings[i][1], GE_MIB), .noise = {8, 3}});
        round_trip((struct writer_case){
            spec_of(memfd_create("", 0), compress, settings[i][1], GE_GIB), .noise = {0, 1}});
    }
}

/* Blocks wait whole, are held in memory or spill, and segments move by much or little. */
static void any_memory_gives_the_same_bytes(void **state)
{
    (void)state;
    static const int noises[][2] = {{1, 8}, {8, 0}, {5, 5}};
    for (int i = 0; i < GE_COUNT(noises); i++) {
        uLong first = 0;
        for (size_t memory = 1; memory < GE_GIB; memory *= 128) {
            uLong sum = round_trip(
                (struct writer_case){spec_of(memfd_create("", 0), GE_DEFLATE, GE_AUTO, memory),
                                     {noises[i][0], noises[i][1]},
                                     .deflated = i == 1});
            first = memory == 1 ? sum : first;
            assert_int_equal(sum, first);
        }
    }
}

/* Large enough for padding, and with gaps so wide that threads share the moving. */
static uLong write_large(int fd, size_t memory)
{
    struct writer_case output = {spec_of(fd, GE_DEFLATE, GE_AUTO, memory), .noise = {7, 0}};
    output.spec.width = 23 * SIDE;
    output.spec.height = 16 * SIDE;
    return round_trip(output);
}

/* Where /tmp is ext4 or XFS, its gaps are cut out. The limit leaves no room for staging. */
static void any_medium_gives_the_same_bytes(void **state)
{
    (void)state;
    uLong sum = write_large(memfd_create("", 0), 16 * GE_MIB);
    assert_int_equal(write_large(memfd_create("", 0), GE_GIB), sum);
    assert_int_equal(write_large(ge_scratch_file("/tmp"), 16 * GE_MIB), sum);
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){52 * GE_MIB, before.rlim_max}), 0);
    assert_int_equal(write_large(memfd_create("", 0), 16 * GE_MIB), sum);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
}

static void a_full_disk_says_so(void **state)
{
    (void)state;
    int fd = open("/dev/full", O_RDWR);
    uint64_t size;
    for (size_t memory = GE_MIB; memory <= GE_GIB; memory *= 1024) {
        struct writer_case output = {spec_of(fd, GE_DEFLATE, GE_AUTO, memory), .noise = {4, 4}};
        assert_int_equal(write_file(&output, &size), GE_ERR_NOSPACE);
    }
    close(fd);
}

static void stray_and_missing_blocks_fail(void **state)
{
    (void)state;
    static uint8_t zeros[BYTES];
    struct ge_writer_spec spec = spec_of(memfd_create("", 0), GE_DEFLATE, GE_AUTO, GE_MIB);
    struct ge_writer *writer;
    struct ge_error err;
    assert_int_equal(ge_writer_open(&writer, &spec, &err), 0);
    struct ge_block block = {.data = zeros, .size = BYTES};
    assert_int_equal(ge_writer_put(writer, &block, 1, &err), 0);
    assert_int_equal(ge_writer_put(writer, &block, 1, &err), GE_ERR_IO);
    assert_non_null(strstr(err.text, "came twice"));
    block.column = 8;
    assert_int_equal(ge_writer_put(writer, &block, 1, &err), GE_ERR_IO);
    assert_non_null(strstr(err.text, "does not belong"));
    block = (struct ge_block){.column = 1, .data = zeros, .size = 2 * BYTES, .encoded = true};
    assert_int_equal(ge_writer_put(writer, &block, 1, &err), GE_ERR_IO);
    assert_int_equal(ge_writer_finish(writer, &(uint64_t){0}, &err), GE_ERR_IO);
    assert_non_null(strstr(err.text, "never came"));
    ge_writer_free(writer);
    close(spec.fd);
}

static void oversized_blocks_are_refused(void **state)
{
    (void)state;
    struct ge_writer_spec spec = spec_of(-1, GE_DEFLATE, GE_AUTO, GE_MIB);
    struct ge_error err;
    spec.blocks = (struct ge_block_format){GE_FLOAT32, 1024, .bands = 300};
    assert_int_equal(ge_writer_check(&spec, &err), 0);
    spec.blocks.interleaved = true;
    assert_int_equal(ge_writer_check(&spec, &err), GE_ERR_SETTING);
    assert_non_null(strstr(err.text, "output.interleave"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_codec),
        cmocka_unit_test(any_memory_gives_the_same_bytes),
        cmocka_unit_test(any_medium_gives_the_same_bytes),
        cmocka_unit_test(a_full_disk_says_so),
        cmocka_unit_test(stray_and_missing_blocks_fail),
        cmocka_unit_test(oversized_blocks_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
