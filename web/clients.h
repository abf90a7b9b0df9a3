/* Keeps a slot free for the next client. An idle timeout alone does not: a byte now and then
 * defeats it. So when all are taken, the connection that has been waited for longest is closed. */
#ifndef GE_WEB_CLIENTS_H
#define GE_WEB_CLIENTS_H

#include <pthread.h>

#include "base/common.h"

enum { GE_MAX_CLIENTS = 64 };

struct ge_clients {
    pthread_mutex_t lock; /* initialise it, and zero the rest */
    struct ge_client {
        const void *connection; /* NULL if the slot is free */
        int fd;
        bool served;  /* a handler is answering this client */
        double since; /* when it connected, or its last request was handled */
    } at[GE_MAX_CLIENTS];
};

/* For the one thread that accepts. If every client is being served, the new one is shut down. */
void ge_clients_add(struct ge_clients *clients, const void *connection, int fd);

/* Call it before the socket is closed. */
void ge_clients_remove(struct ge_clients *clients, const void *connection);

void ge_clients_serve(struct ge_clients *clients, const void *connection, bool served);

#endif
