/* Quotes, numbers and names, as people type them in settings. */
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

void ge_to_lower(char *text);

/* Rewrites "Wallis : Fine" as "wallis:fine". Returns false if it is no such name. */
bool ge_section_normalize(char *name);

/* Word processors and web pages put in blanks and dashes that look like ASCII's. Where these find
 * one, they write a note on it for a message. The span must lie in a NUL-terminated string. */
#define GE_ODD_NOTE_SIZE 80

/* Finds any character that is not printable ASCII or a tab. */
bool ge_span_odd_character(struct ge_span span, char note[GE_ODD_NOTE_SIZE]);

/* For paths, which may hold any other character. */
bool ge_span_has_invisible_end(struct ge_span span, char note[GE_ODD_NOTE_SIZE]);

#endif
