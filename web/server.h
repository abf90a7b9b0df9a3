/* The HTTP server behind both pages. It serves a fixed table of paths and never opens a file. */
#ifndef GE_WEB_SERVER_H
#define GE_WEB_SERVER_H

#include <jansson.h>

#include "base/error.h"
#include "base/text.h"

struct ge_request {
    void *context;    /* from ge_server_config */
    const char *body; /* NUL-terminated */
    size_t size;
    struct MHD_Connection *connection;
};

/* An argument of the query, or NULL. */
const char *ge_request_argument(const struct ge_request *request, const char *name);

struct ge_reply {
    int code;         /* starts as 200 */
    const char *type; /* starts as plain text */
    struct ge_text body;
};

/* Makes the reply one line of plain text. */
void ge_reply_line(struct ge_reply *reply, int code, const char *line);

/* Takes over `json`. NULL stands for a failed allocation. */
void ge_reply_json(struct ge_reply *reply, json_t *json);

/* Handlers run on their connections' threads, so several may run at once. */
struct ge_endpoint {
    const char *method, *path; /* a NULL method ends a table */
    void (*handle)(const struct ge_request *request, struct ge_reply *reply);
};

/* A file from base/embed.h. The path's ending decides its type, and "/" is the page. */
struct ge_asset {
    const char *path, *data; /* a NULL path ends a table */
};

/* What both pages use. */
extern const struct ge_asset ge_shared_assets[];

struct ge_server_config {
    const char *listen, *setting; /* ADDRESS:PORT, and what errors call it */
    bool wants_token;             /* for the page and every endpoint */
    const struct ge_asset *assets;
    const struct ge_endpoint *endpoints;
    void *context;
};

struct ge_server;

int ge_server_open(struct ge_server **server, const struct ge_server_config *config,
                   struct ge_error *err);

/* Waits for the handlers that are running. Takes NULL. */
void ge_server_close(struct ge_server *server);

/* The page's address, with the token if there is one. */
const char *ge_server_url(const struct ge_server *server);

bool ge_server_is_local(const struct ge_server *server);

#endif
