/* Text files as editors and shells save them: UTF-8 or UTF-16, with any line endings. */
#ifndef GE_CONFIG_LINES_H
#define GE_CONFIG_LINES_H

#include "config/scan.h"

/* Appends the bytes as UTF-8, or returns false if they are no text. A BOM stays, to be skipped as a
 * blank. Other 8-bit encodings pass through as bytes. */
bool ge_lines_decode(struct ge_text *out, const unsigned char *bytes, size_t size);

/* Takes the next line of a decoded text, without its ending. */
struct ge_span ge_lines_take(struct ge_span *rest);

#endif
