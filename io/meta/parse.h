/* The texts that describe a scene. Each parser takes a NUL-terminated string of any bytes, adds
 * what it says to `meta`, and returns false if it makes no sense. */
#ifndef GE_IO_META_PARSE_H
#define GE_IO_META_PARSE_H

#include "io/meta.h"

/* One number as GIS software writes it: "1,5" and "nan" too. `text` may be NULL. */
bool ge_parse_real(const char *text, double *value);

/* Up to `most` finite numbers parted by blanks or commas. Returns how many. */
int ge_parse_reals(const char *text, double *values, int most);

/* The XML in GDAL's TIFF tag. */
bool ge_parse_gdal_metadata(struct ge_meta *meta, const char *text);

/* Six numbers and nothing else. Gives the transform of pixel corners. */
bool ge_parse_world_file(double transform[6], const char *text);

struct ge_envi_header {
    bool cut; /* it ends before a value, or inside a list */
    bool has_type, has_interleave, has_byte_order;
};

/* Returns false for a text that does not start as an ENVI header does. */
bool ge_parse_envi_header(struct ge_envi_header *header, const char *text);

/* Takes RPCs from the items of GDAL's "RPC" domain, if they are all there. */
void ge_rpc_from_items(struct ge_meta *meta, const struct ge_item *items);

/* Whether two models see the ground within so many pixels of each other. */
bool ge_rpc_agree(const double *a, const double *b, double tolerance);

/* Finds where a's image lies in b's: a column or row p, counted from the edge, is at
 * p * scale + shift. Returns by how many of b's pixels that can miss; NaN if it makes no sense. */
double ge_rpc_fit(const double *a, const double *b, double scale[2], double shift[2]);

/* Makes a pixel the first of the image. */
void ge_rpc_move(double *rpc, int column, int row);

#endif
