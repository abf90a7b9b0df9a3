/* The texts that describe a scene. Each parser takes a NUL-terminated string of any bytes, adds
 * what it says to `meta`, and returns false if it makes no sense. */
#ifndef GE_IO_META_PARSE_H
#define GE_IO_META_PARSE_H

#include "io/meta.h"

/* One number as GIS software writes it: "1,5", "nan" and "-1.#INF" too. `text` may be NULL. */
bool ge_parse_real(const char *text, double *value);

/* Up to `most` finite numbers parted by blanks or commas. Returns how many. */
int ge_parse_reals(const char *text, double *values, int most);

/* The XML in GDAL's TIFF tag. */
bool ge_parse_gdal_metadata(struct ge_meta *meta, const char *text);

bool ge_parse_aux_xml(struct ge_meta *meta, const char *text);
bool ge_parse_world_file(struct ge_meta *meta, const char *text);

/* A coordinate system: WKT in OGC's or Esri's dialect, or "EPSG:N". */
bool ge_parse_crs(struct ge_meta *meta, const char *text);

/* An .RPB or _RPC.TXT file. */
bool ge_parse_rpc_text(struct ge_meta *meta, const char *text);

/* Airbus's RPC_*.XML, for a tile that starts at this pixel of the product. */
bool ge_parse_rpc_xml(struct ge_meta *meta, const char *text, double column, double row);

/* The width and height of a product's tiles, from Airbus's DIM_*.XML. */
bool ge_parse_tile_size(struct ge_meta *meta, const char *text, double size[2]);

struct ge_envi_header {
    bool cut; /* it ends before a value, or inside a list */
    bool has_type, has_interleave, has_byte_order;
};

/* Returns false for a text that does not start as an ENVI header does. */
bool ge_parse_envi_header(struct ge_envi_header *header, const char *text);

/* Takes RPCs from the items of GDAL's "RPC" domain, if they are all there. */
void ge_rpc_from_items(struct ge_meta *meta);

#endif
