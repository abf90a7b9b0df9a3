/* URLs and GDAL's /vsi paths: telling them from local paths, and keeping their secrets. */
#ifndef GE_BASE_URL_H
#define GE_BASE_URL_H

#include "base/path.h"

bool ge_is_url(const char *path);

/* A URL without its user, password and query, as it may be shown or stored. Of /vsicurl?url=...
 * that leaves the URL alone. A local path stays as it is. */
struct ge_path ge_shown_path(const char *path);

/* Does that to every URL in a message. */
void ge_hide_secrets(char *text);

/* The last part of a path or URL, with no secrets and no slash. */
struct ge_path ge_shown_name(const char *path);

/* In place. What would give a control character, or one of `kept`, stays encoded. */
void ge_url_decode(char *text, const char *kept);

/* Encodes all but letters, digits and `kept`. A result that is too long comes out empty. */
struct ge_path ge_url_encode(const char *text, const char *kept);

/* The decoded value of url= among the options of /vsicurl?, or "". */
struct ge_path ge_url_among(const char *options);

#endif
