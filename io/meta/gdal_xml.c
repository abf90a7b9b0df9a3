/* GDAL's two XML formats: the one in its TIFF tag, and the .aux.xml sidecar. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/meta/parse.h"
#include "io/meta/xml.h"

/* The band that an attribute counts from `first`, or NULL. */
static struct ge_band_meta *band_at(struct ge_meta *meta, const char *number, int first)
{
    long index = strtol(number, NULL, 10);
    return index >= first && index - first < meta->bands ? &meta->band[index - first] : NULL;
}

/* Both formats call these by the same names. Returns false for any other. */
static bool set_property(struct ge_heap *heap, struct ge_band_meta *band, const char *name,
                         const char *value)
{
    if (!strcasecmp(name, "description"))
        band->name = ge_heap_text(heap, value);
    else if (!strcasecmp(name, "unittype"))
        band->unit = ge_heap_text(heap, value);
    else if (!strcasecmp(name, "colorinterp"))
        band->color = ge_heap_text(heap, value);
    else if (!strcasecmp(name, "scale"))
        ge_parse_reals(value, &band->scale, 1);
    else if (!strcasecmp(name, "offset"))
        ge_parse_reals(value, &band->offset, 1);
    else
        return false;
    return true;
}

static void read_tag_item(struct ge_meta *meta, const struct ge_xml *item, struct ge_heap *scratch)
{
    const char *name = ge_xml_attribute(item, "name", NULL);
    const char *sample = ge_xml_attribute(item, "sample", NULL);
    struct ge_band_meta *band = sample ? band_at(meta, sample, 0) : NULL;
    char *value = ge_heap_text(scratch, item->text);
    if (!name || !value || (sample && !band))
        return;
    ge_xml_unescape(value); /* GDAL escapes values twice */
    if (!band || !set_property(meta->heap, band, ge_xml_attribute(item, "role", ""), value))
        ge_item_add(meta->heap, band ? &band->items : &meta->items,
                    ge_xml_attribute(item, "domain", ""), name, value);
}

bool ge_parse_gdal_metadata(struct ge_meta *meta, const char *text)
{
    struct ge_xml_document document;
    if (!ge_xml_parse(&document, text, meta->heap))
        return false;
    for (const struct ge_xml *item = document.root->child; item; item = item->next)
        if (ge_xml_is(item, "Item"))
            read_tag_item(meta, item, &document.heap);
    meta->heap->failed |= document.heap.failed;
    ge_xml_free(&document);
    return true;
}

static void read_domain(struct ge_heap *heap, const struct ge_item **list,
                        struct ge_xml_document *document, const struct ge_xml *metadata)
{
    const char *domain = ge_xml_attribute(metadata, "domain", "");
    const struct ge_xml *child = metadata->child;
    if (child && !strncasecmp(domain, "xml:", 4)) {
        const char *whole = ge_heap_copy(&document->heap, document->text.data + child->begin,
                                         child->end - child->begin);
        if (whole)
            ge_item_add(heap, list, domain, "doc", whole);
        return;
    }
    for (; child; child = child->next) {
        const char *key = ge_xml_attribute(child, "key", NULL);
        if (key && ge_xml_is(child, "MDI"))
            ge_item_add(heap, list, domain, key, child->text);
    }
}

/* A value that its decimal form does not give exactly also comes as little-endian bytes. */
static void read_nodata(struct ge_band_meta *band, const struct ge_xml *element)
{
    const char *hex = ge_xml_attribute(element, "le_hex_equiv", "");
    band->has_nodata |= ge_parse_real(element->text, &band->nodata);
    if (strlen(hex) == 16 && strspn(hex, "0123456789abcdefABCDEF") == 16) {
        uint64_t bits = __builtin_bswap64(strtoull(hex, NULL, 16));
        memcpy(&band->nodata, &bits, sizeof bits);
    }
}

static void read_band(struct ge_meta *meta, struct ge_xml_document *document,
                      const struct ge_xml *element)
{
    struct ge_band_meta *band = band_at(meta, ge_xml_attribute(element, "band", "0"), 1);
    for (const struct ge_xml *child = element->child; band && child; child = child->next) {
        if (ge_xml_is(child, "Metadata"))
            read_domain(meta->heap, &band->items, document, child);
        else if (ge_xml_is(child, "NoDataValue"))
            read_nodata(band, child);
        else
            set_property(meta->heap, band, child->name, child->text);
    }
}

static int count_children(const struct ge_xml *element)
{
    int count = 0;
    for (const struct ge_xml *child = element->child; child; child = child->next)
        count++;
    return count;
}

/* A GeoTIFF holds a transform or control points. Those of the sidecar win, as they do in GDAL. */
static bool use_gcps(struct ge_meta *meta, struct ge_gcp *gcps, int count, const char *crs)
{
    if (!count)
        return true;
    meta->geo.has_transform = false;
    ge_geo_set_gcps(&meta->geo, gcps, count);
    return !crs || !*crs || ge_parse_crs(meta, crs);
}

static bool read_gcps(struct ge_meta *meta, const struct ge_xml *list)
{
    static const char *const names[] = {"Pixel", "Line", "X", "Y", "Z"};
    struct ge_gcp *gcps = ge_heap_alloc(meta->heap, sizeof *gcps * (size_t)count_children(list));
    int count = 0;
    for (const struct ge_xml *point = list->child; gcps && point; point = point->next) {
        double v[5];
        for (int i = 0; i < 5; i++)
            if (!ge_parse_reals(ge_xml_attribute(point, names[i], i == 4 ? "0" : ""), &v[i], 1))
                return false;
        gcps[count++] = (struct ge_gcp){v[0], v[1], 0, v[2], v[3], v[4]};
    }
    return use_gcps(meta, gcps, count, ge_xml_attribute(list, "Projection", NULL));
}

static bool read_location(struct ge_meta *meta, const struct ge_xml *root)
{
    const char *crs = ge_xml_value(root, "SRS"), *numbers = ge_xml_value(root, "GeoTransform");
    const struct ge_xml *gcps = ge_xml_child(root, "GCPList");
    /* ArcGIS's own control points are in units that the file does not state. */
    if (!numbers && !gcps && ge_xml_descendant(root, "SourceGCPs"))
        return false;
    if (!crs) /* where ArcGIS puts it */
        crs = ge_xml_value(ge_xml_descendant(root, "SpatialReference"), "WKT");
    bool understood = !crs || !*crs || ge_parse_crs(meta, crs);
    double transform[6];
    if (numbers)
        return ge_parse_reals(numbers, transform, 6) == 6 &&
               ge_geo_set_transform(&meta->geo, transform) && understood;
    return (!gcps || read_gcps(meta, gcps)) && understood;
}

bool ge_parse_aux_xml(struct ge_meta *meta, const char *text)
{
    struct ge_xml_document document;
    if (!ge_xml_parse(&document, text, meta->heap))
        return false;
    for (const struct ge_xml *child = document.root->child; child; child = child->next) {
        if (ge_xml_is(child, "Metadata"))
            read_domain(meta->heap, &meta->items, &document, child);
        else if (ge_xml_is(child, "PAMRasterBand"))
            read_band(meta, &document, child);
    }
    ge_rpc_from_items(meta);
    bool understood = ge_xml_is(document.root, "PAMDataset") && read_location(meta, document.root);
    meta->heap->failed |= document.heap.failed;
    ge_xml_free(&document);
    return understood;
}
