/* Addresses as text, and which of them a request may call this server by. */
#ifndef GE_WEB_HOST_H
#define GE_WEB_HOST_H

#include "base/common.h"

#define GE_HOST_MAX 256

struct ge_authority {
    char host[GE_HOST_MAX]; /* in lower case, without brackets or a final dot */
    int port;               /* -1 if none was given */
};

/* Reads "NAME", "127.0.0.1:8470" or "[::1]:8470". */
bool ge_authority_parse(const char *text, struct ge_authority *authority);

struct ge_hosts {
    bool loopback;              /* the server cannot be reached from other machines */
    char names[3][GE_HOST_MAX]; /* beside localhost; may be empty */
};

/* Whether a Host header means this server. A page of another site reaches a local port under a
 * name of its own, so only known names and plain addresses pass. Any port does: tunnels change it.
 */
bool ge_hosts_allow(const struct ge_hosts *hosts, const char *header);

#endif
