/* Small XML documents as trees. */
#ifndef GE_IO_META_XML_H
#define GE_IO_META_XML_H

#include "base/text.h"
#include "io/meta.h"

struct ge_xml {
    const char *name;
    const char *text;        /* of an element with no children; else "" */
    const char **attributes; /* names and values in turn, then NULL */
    struct ge_xml *parent, *child, *next;
};

struct ge_xml_document {
    const struct ge_xml *root;
    struct ge_text text; /* as valid UTF-8 */
    struct ge_heap heap;
};

/* Returns false, with nothing to free, unless the text is well formed, of a sane size and free of
 * entity declarations. Stray bytes count as Latin-1. Lack of memory is noted in `owner`. */
bool ge_xml_parse(struct ge_xml_document *document, const char *text, struct ge_heap *owner);
void ge_xml_free(struct ge_xml_document *document);

/* These ignore letter case, and take NULL for an element that is absent. */
bool ge_xml_is(const struct ge_xml *element, const char *name);
const char *ge_xml_attribute(const struct ge_xml *element, const char *name, const char *otherwise);

/* Appends any bytes as text that is valid in an element or an attribute. */
void ge_xml_escape(struct ge_text *out, const char *text);

/* Undoes that in place. */
void ge_xml_unescape(char *text);

#endif
