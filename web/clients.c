#include "web/clients.h"

#include <sys/socket.h>

#include "base/system.h"

/* A client has so long for its request, however fast others connect. */
#define GRACE_SECONDS 0.1

/* With the lock. A free slot, else the stalest client's, else NULL. */
static struct ge_client *best_slot(struct ge_clients *clients)
{
    struct ge_client *best = NULL;
    for (struct ge_client *client = clients->at; client < clients->at + GE_MAX_CLIENTS; client++) {
        if (!client->connection)
            return client;
        if (!client->served && (!best || client->since < best->since))
            best = client;
    }
    return best;
}

void ge_clients_add(struct ge_clients *clients, const void *connection, int fd)
{
    pthread_mutex_lock(&clients->lock);
    struct ge_client *slot = best_slot(clients);
    double grace = slot && slot->connection ? slot->since + GRACE_SECONDS - ge_now() : 0;
    if (grace > 0) {
        pthread_mutex_unlock(&clients->lock);
        ge_sleep(grace);
        pthread_mutex_lock(&clients->lock);
        slot = best_slot(clients);
    }
    if (!slot || slot->connection)
        shutdown(slot ? slot->fd : fd, SHUT_RDWR);
    if (slot)
        *slot = (struct ge_client){connection, fd, .since = ge_now()};
    pthread_mutex_unlock(&clients->lock);
}

/* With the lock. NULL if it has lost its slot. */
static struct ge_client *find(struct ge_clients *clients, const void *connection)
{
    for (int i = 0; i < GE_MAX_CLIENTS; i++)
        if (clients->at[i].connection == connection)
            return &clients->at[i];
    return NULL;
}

void ge_clients_remove(struct ge_clients *clients, const void *connection)
{
    pthread_mutex_lock(&clients->lock);
    struct ge_client *client = find(clients, connection);
    if (client)
        client->connection = NULL;
    pthread_mutex_unlock(&clients->lock);
}

void ge_clients_serve(struct ge_clients *clients, const void *connection, bool served)
{
    pthread_mutex_lock(&clients->lock);
    struct ge_client *client = find(clients, connection);
    if (client) {
        client->served = served;
        client->since = ge_now();
    }
    pthread_mutex_unlock(&clients->lock);
}
