/* The XML in GDAL's TIFF tag. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/meta/parse.h"
#include "io/meta/xml.h"

static struct ge_band_meta *band_at(struct ge_meta *meta, const char *number)
{
    long index = strtol(number, NULL, 10);
    return index >= 0 && index < meta->bands ? &meta->band[index] : NULL;
}

/* Returns false for a role that is none of these. */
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
    struct ge_band_meta *band = sample ? band_at(meta, sample) : NULL;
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
