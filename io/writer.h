/* Turns finished blocks, from any thread and in any order, into a COG, a GeoTIFF or a PNG. */
#ifndef GE_IO_WRITER_H
#define GE_IO_WRITER_H

#include "config/settings.h"
#include "io/meta/tags.h"

struct ge_writer;

struct ge_writer_spec {
    const char *name;        /* for messages */
    int fd;                  /* empty, open for reading and writing; the caller's to close */
    const char *scratch_dir; /* for ge_scratch_file() */
    enum ge_format format;
    enum ge_compress compress;
    int level;   /* or GE_AUTO */
    int quality; /* of JPEG and WebP */
    int width, height;
    int levels; /* 1 + the overviews. PNG takes one level of raw blocks, with no predictor */
    struct ge_block_format blocks;
    const struct ge_tags *tags; /* must outlive the writer */
    size_t memory;              /* the most bytes that the writer may hold back */
    void *buffer; /* of that size, for a TIFF, if the caller has one to reuse; or NULL */
    int threads;  /* how many ge_writer_finish() may use; 0 counts as 1 */
    /* Called often during slow work, from any thread; its error ends that. May be NULL. */
    int (*beat)(void *context, struct ge_error *err);
    void *context;
};

/* JPEG and WebP take interleaved blocks with no predictor, alpha or mask. If those have nodata, the
 * file gets a mask in its place. */
static inline bool ge_writer_is_lossy(const struct ge_writer_spec *spec)
{
    return ge_is_lossy(spec->format, spec->compress);
}

/* Fails at once if the format cannot hold such a scene. Ignores fd and tags. */
int ge_writer_check(const struct ge_writer_spec *spec, struct ge_error *err);

/* With this much `memory`, a TIFF is written at its fastest on any medium. 0 where memory is no
 * help. Ignores fd and tags. */
uint64_t ge_writer_ample_memory(const struct ge_writer_spec *spec);

int ge_writer_open(struct ge_writer **writer, const struct ge_writer_spec *spec,
                   struct ge_error *err);

/* Encodes, on the calling thread, the blocks that are not yet encoded, and stores them all.
 * Each block comes once. One that comes before its turn in row order is held back, in a scratch
 * file if `memory` is full. This waits while the disk is behind, but never for another block. */
int ge_writer_put(struct ge_writer *writer, const struct ge_block *blocks, int count,
                  struct ge_error *err);

/* Writes what is left and syncs the file. Fails if a block never came. */
int ge_writer_finish(struct ge_writer *writer, uint64_t *file_size, struct ge_error *err);
void ge_writer_free(struct ge_writer *writer);

#endif
