/* A scene's metadata, as the TIFF tags that carry it into the output. */
#ifndef GE_IO_META_TAGS_H
#define GE_IO_META_TAGS_H

#include "base/block.h"
#include "base/error.h"
#include "config/settings.h"

struct ge_meta;

struct ge_tag {
    uint16_t id, type; /* TIFF's numbers */
    uint32_t count;
    void *data; /* in the host's byte order; for TIFF_IFD, the tags of that directory */
};

/* What the job did to the scene, which decides what stays true. */
struct ge_changes {
    const struct ge_block_format *format;
    bool values;                   /* a stage or a transform ran */
    bool keeps_units;              /* yet the samples measure what they did */
    bool new_bands;                /* the bands are not the input's: names and colours go */
    const char *const *band_names; /* for new bands; may be NULL */
    const double *gain, *offset;   /* for each band, out = gain * x + offset; NULL for no rescale */
    enum ge_tagging color;
    bool ordered;         /* the user chose the bands' order */
    const char *pipeline; /* "nlm, wallis" */
    const char *settings; /* the job's settings as INI text */
};

struct ge_tags {
    int count;
    struct ge_tag *at;
    bool rgb; /* the first three bands are red, green and blue */
    bool premultiplied;
    bool georeferenced;
};

/* Georeferencing, nodata, orientation and descriptive tags; none that describes the layout. */
int ge_tags_make(struct ge_tags *tags, const struct ge_meta *meta, const struct ge_changes *changes,
                 struct ge_error *err);
void ge_tags_free(struct ge_tags *tags);

#endif
