/* What a server answered. GDAL's file calls tell only whether they worked, so the rest is taken
 * from the trace that curl gives it. */
#ifndef GE_IO_REMOTE_REPLY_H
#define GE_IO_REMOTE_REPLY_H

#include "base/common.h"

/* Zero it to start. It describes the latest request. */
struct ge_http_reply {
    bool tunnel;  /* the request only asks a proxy for a connection */
    int64_t time; /* Last-Modified, in seconds since 1970; or 0 */
    bool asked;   /* some request was begun */
    int code;     /* HTTP's status; 0 before the answer */
    bool has_length, has_range, is_page;
    uint64_t length;         /* of the body */
    uint64_t first, total;   /* where a range starts, and the size of the whole file */
    uint64_t tag, modified;  /* hashes of ETag and Last-Modified, or 0 */
    const char *fault;       /* what broke the connection, in our own words; or NULL */
    bool stalled, untrusted; /* of that fault */
    uint64_t version;        /* of the first range, which all later ones must share */
    bool changed;            /* one did not */
};

/* Takes one of GDAL's debug messages. None of its text is kept, since it may be secret. */
void ge_http_reply_note(struct ge_http_reply *reply, const char *message);

/* Differs between two states of a file, as far as the server tells; 0 if it tells nothing. */
uint64_t ge_http_reply_version(const struct ge_http_reply *reply);

#endif
