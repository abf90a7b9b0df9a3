/* What is known about a scene besides its samples, whichever file or format said it. */
#ifndef GE_IO_META_H
#define GE_IO_META_H

#include "base/arena.h"
#include "io/meta/tags.h"

/* A list runs from the newest item, which overrides any earlier one of its domain and name. */
struct ge_item {
    const char *domain, *name, *value; /* the default domain is "" */
    const struct ge_item *earlier;
};

void ge_item_add(struct ge_arena *arena, const struct ge_item **list, const char *domain,
                 const char *name, const char *value);
const char *ge_item_find(const struct ge_item *list, const char *domain, const char *name);

/* scale * sample + offset */
struct ge_linear {
    double scale, offset;
};

struct ge_band_meta {
    const char *name, *unit; /* or NULL */
    const char *color;       /* GDAL's word, such as "Red" or "Alpha"; or NULL */
    double scale, offset;
    struct ge_linear height; /* GeoTIFF's way to say the same of heights; the scale is 0 for none */
    bool has_nodata;
    double nodata;
    const struct ge_item *items;
};

bool ge_band_is(const struct ge_band_meta *band, const char *color);

struct ge_gcp {
    double column, row, height, x, y, z; /* a GeoTIFF tie point */
};

struct ge_geo {
    bool point; /* whole pixel coordinates are centres, not corners */
    bool has_transform;
    double transform[6]; /* x = [0] + [1] column + [2] row; y = [3] + [4] column + [5] row */
    int gcp_count;
    const struct ge_gcp *gcps;
    struct ge_tag keys, doubles, ascii; /* the coordinate system, as GeoKeys */
    const double *rpc;                  /* GE_RPC_COUNT numbers in the TIFF tag's order, or NULL */
};

#define GE_RPC_COUNT 92
#define GE_MAX_KEPT_TAGS 20

struct ge_meta {
    struct ge_arena *arena; /* owns all that this points to */
    struct ge_geo geo;
    const struct ge_item *items;
    int bands;
    struct ge_band_meta *band;
    struct ge_band_meta alpha; /* of a scene, which counts it apart from its bands */
    bool premultiplied;
    int kept_count;
    struct ge_tag kept[GE_MAX_KEPT_TAGS]; /* copied to the output as they are */
    struct ge_tag profile;                /* ICC; true only of the file's own set of bands */
};

/* Returns false if memory ran out. */
bool ge_meta_init(struct ge_meta *meta, struct ge_arena *arena, int bands);

/* Adds a tag to those kept, unless it has no data or one of its id is there. */
void ge_meta_keep(struct ge_meta *meta, struct ge_tag tag);

/* Colours the first three bands. */
void ge_meta_set_rgb(struct ge_meta *meta);

/* Takes a transform of pixel corners, whatever geo->point says. Refuses a degenerate one. */
bool ge_geo_set_transform(struct ge_geo *geo, const double transform[6]);
void ge_geo_get_transform(const struct ge_geo *geo, double transform[6]);

/* Takes points that count from pixel corners, and keeps the array. */
void ge_geo_set_gcps(struct ge_geo *geo, struct ge_gcp *gcps, int count);

/* The value of a GeoKey that is one short, or 0. */
int ge_geo_key(const struct ge_geo *geo, int key);

/* The EPSG code of the coordinate system, or 0. */
int ge_geo_epsg(const struct ge_geo *geo);

bool ge_geo_has_system(const struct ge_geo *geo);

static inline bool ge_geo_located(const struct ge_geo *geo)
{
    return geo->has_transform || geo->gcp_count || geo->rpc;
}

enum ge_geo_tag {
    GE_TAG_PIXEL_SCALE = 33550,
    GE_TAG_TIE_POINTS = 33922,
    GE_TAG_TRANSFORM = 34264,
    GE_TAG_GEO_KEYS = 34735,
    GE_TAG_GEO_DOUBLES = 34736,
    GE_TAG_GEO_ASCII = 34737,
    GE_TAG_GDAL_METADATA = 42112,
    GE_TAG_GDAL_NODATA = 42113,
    GE_TAG_RPC = 50844,
};

enum ge_geo_key {
    GE_KEY_MODEL = 1024,
    GE_KEY_RASTER = 1025,
    GE_KEY_GEOGRAPHIC = 2048,
    GE_KEY_PROJECTED = 3072,
    GE_KEY_PROJECTED_CITATION = 3073,
    GE_KEY_VERTICAL = 4096,
};

enum { GE_MODEL_PROJECTED = 1, GE_MODEL_GEOGRAPHIC = 2, GE_USER_DEFINED = 32767 };
enum { GE_RASTER_AREA = 1, GE_RASTER_POINT = 2 };

#endif
