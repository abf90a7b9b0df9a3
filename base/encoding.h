/* The one way from a file's bytes to text. */
#ifndef GE_BASE_ENCODING_H
#define GE_BASE_ENCODING_H

#include "base/error.h"
#include "base/text.h"

/* Appends the bytes as text with no NUL in it, so out->data is set even for an empty file. A
 * byte-order mark names the encoding, UTF-8 or UTF-16, and is dropped; without one the bytes pass
 * as they are. Fails with `status`, or for lack of memory; the caller adds the file's name. */
int ge_decode_text(const void *bytes, size_t size, struct ge_text *out, enum ge_status status,
                   struct ge_error *err);

#endif
