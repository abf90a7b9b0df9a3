/* Quotes and numbers in settings. */
#ifndef GE_CONFIG_SCAN_H
#define GE_CONFIG_SCAN_H

#include "base/arena.h"
#include "base/span.h"
#include "base/text.h"

/* The first of `marks` outside quotes, or span.end; NULL if a quote is left open. Quotes count
 * only where a value or an item of a list starts, so /home/o'brien needs none. */
const char *ge_span_find(struct ge_span span, const char *marks);

/* A copy of the trimmed span, less the quotes around all of it. NULL without memory. */
char *ge_span_unquote(struct ge_span span, struct ge_arena *arena);

/* Appends `text`, quoted if it would not otherwise read back. Returns whether it was. */
bool ge_quote(struct ge_text *out, const char *text);

/* The whole span as a finite decimal number, with a point or a comma. */
bool ge_span_real(struct ge_span span, double *value);
bool ge_span_int(struct ge_span span, int *value);

/* Appends the shortest text that, read back and divided by `scale`, gives `value`. */
void ge_format_real(struct ge_text *out, double value, double scale);

#endif
