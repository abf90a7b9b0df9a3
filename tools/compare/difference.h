/* The reference less the test, as a float32 GeoTIFF that lies where the reference does. */
#ifndef GE_TOOLS_COMPARE_DIFFERENCE_H
#define GE_TOOLS_COMPARE_DIFFERENCE_H

#include "io/source.h"
#include "io/writer.h"
#include "job/target.h"
#include "kernels/image.h"

#define GE_DIFFERENCE_BLOCK 256

/* Zero it to start, and close it also after a failure. */
struct ge_difference {
    struct ge_target target;
    struct ge_tags tags;
    struct ge_writer *writer;
};

int ge_difference_open(struct ge_difference *difference, const char *path, bool force,
                       struct ge_source *const sources[2], struct ge_error *err);

/* `pair` has a band of each scene over `tile`, which starts at a block's corner and is at most a
 * block high. Thread-safe. */
int ge_difference_put(struct ge_difference *difference, const struct ge_image *pair,
                      struct ge_rect tile, int band, struct ge_error *err);

int ge_difference_publish(struct ge_difference *difference, struct ge_warnings *warnings,
                          struct ge_error *err);
void ge_difference_close(struct ge_difference *difference);

#endif
