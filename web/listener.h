/* A listening socket, and the names that it goes by. */
#ifndef GE_WEB_LISTENER_H
#define GE_WEB_LISTENER_H

#include "base/error.h"
#include "web/host.h"

struct ge_listener {
    int fd;
    struct ge_hosts hosts;
    char url[GE_HOST_MAX + 32]; /* "http://127.0.0.1:8470/" */
};

/* `address` is ADDRESS:PORT, and port 0 takes a free one. Errors name `setting` as its source.
 * An address that is taken, or not there yet, gives GE_ERR_RESTART. */
int ge_listener_open(struct ge_listener *listener, const char *address, const char *setting,
                     struct ge_error *err);

#endif
