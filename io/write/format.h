/* What the writer needs of a file format. See io/writer.h. */
#ifndef GE_IO_WRITE_FORMAT_H
#define GE_IO_WRITE_FORMAT_H

#include "io/write/grid.h"

struct ge_writer {
    struct ge_writer_spec spec;
    struct ge_grid grid;
    const struct ge_file_format *format;
    _Atomic bool *arrived; /* for each block, whether it has come */
    void *own;             /* the format's state */
};

/* `put` sees only blocks that belong, and `finish` is called only when all have come. */
struct ge_file_format {
    int (*check)(const struct ge_writer_spec *spec, struct ge_error *err);
    int (*open)(struct ge_writer *writer, struct ge_error *err);
    int (*put)(struct ge_writer *writer, const struct ge_block *blocks, int count,
               struct ge_error *err);
    int (*finish)(struct ge_writer *writer, uint64_t *file_size, struct ge_error *err);
    void (*free)(struct ge_writer *writer);
};

extern const struct ge_file_format ge_tiff_output, ge_png_output;

/* For JPEG and WebP, these stand in front of a TIFF's `check` and `put`. */
int ge_lossy_check(const struct ge_writer_spec *spec, struct ge_error *err);
int ge_lossy_put(struct ge_writer *writer, const struct ge_block *blocks, int count,
                 struct ge_error *err);

/* These report errno, for the output and for a scratch file. */
int ge_fail_writing(const struct ge_writer *writer, struct ge_error *err);
int ge_fail_scratch(const struct ge_writer *writer, struct ge_error *err);

/* Runs `work` on up to `threads` threads at once, this one among them. Returns the first error. */
int ge_writer_share(int threads, int (*work)(void *context, struct ge_error *err), void *context,
                    struct ge_error *err);

static inline int ge_writer_beat(const struct ge_writer *writer, struct ge_error *err)
{
    return writer->spec.beat ? writer->spec.beat(writer->spec.context, err) : 0;
}

#endif
