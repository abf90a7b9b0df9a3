/* Text inside XML. */
#ifndef GE_IO_META_XML_H
#define GE_IO_META_XML_H

#include "base/text.h"

/* Appends any bytes as characters that XML allows, leaving markup as it is. */
void ge_xml_repair(struct ge_text *out, const char *text);

/* Appends any bytes as text that is valid in an element or an attribute. */
void ge_xml_escape(struct ge_text *out, const char *text);

/* Undoes that in place. */
void ge_xml_unescape(char *text);

#endif
