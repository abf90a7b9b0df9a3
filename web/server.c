#include "web/server.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "web/clients.h"
#include "web/library.h"
#include "web/listener.h"

enum {
    MAX_CONNECTIONS = 8 * GE_MAX_CLIENTS, /* with those that are on their way out */
    IDLE_SECONDS = 15,
    HEADER_BYTES = 32 * GE_KIB,
    BODY_BYTES = 64 * GE_KIB,
    TOKEN_DIGITS = 32,
};

#define PLAIN_TEXT "text/plain; charset=utf-8"

struct ge_server {
    struct ge_server_config config;
    struct ge_listener listener;
    char token[TOKEN_DIGITS + 1];
    char url[512];
    struct ge_clients clients;
    struct MHD_Daemon *library;
};

/* A request that was let in. */
struct http_exchange {
    const struct ge_asset *asset;
    const struct ge_endpoint *endpoint;
    struct ge_text body;
};

static const char *const standard_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

const char *ge_request_argument(const struct ge_request *request, const char *name)
{
    return ge_mhd.lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

void ge_reply_line(struct ge_reply *reply, int code, const char *line)
{
    char shown[4096];
    ge_printable(shown, sizeof shown, line);
    free(reply->body.data);
    *reply = (struct ge_reply){.code = code, .type = PLAIN_TEXT};
    ge_text_printf(&reply->body, "%s\n", shown);
}

void ge_reply_json(struct ge_reply *reply, json_t *json)
{
    char *text = json_dumps(json, JSON_COMPACT | JSON_REAL_PRECISION(9));
    reply->type = "application/json";
    if (text)
        ge_text_printf(&reply->body, "%s\n", text);
    reply->body.failed |= !text;
    free(text);
    json_decref(json);
}

/* Takes over the reply's body. */
static enum MHD_Result send_reply(struct MHD_Connection *connection, struct ge_reply *reply)
{
    if (reply->body.failed)
        ge_reply_line(reply, MHD_HTTP_SERVICE_UNAVAILABLE, "out of memory");
    struct MHD_Response *response = ge_mhd.create_response_from_buffer(
        reply->body.length, reply->body.data, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        free(reply->body.data);
        return MHD_NO;
    }
    bool whole = ge_mhd.add_response_header(response, "Content-Type", reply->type);
    for (int i = 0; whole && i < GE_COUNT(standard_headers); i++)
        whole =
            ge_mhd.add_response_header(response, standard_headers[i][0], standard_headers[i][1]);
    enum MHD_Result sent =
        whole ? ge_mhd.queue_response(connection, (unsigned)reply->code, response) : MHD_NO;
    ge_mhd.destroy_response(response);
    return sent;
}

static const char *type_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    return !dot                       ? "text/html; charset=utf-8"
           : strcmp(dot, ".js") == 0  ? "text/javascript; charset=utf-8"
           : strcmp(dot, ".css") == 0 ? "text/css; charset=utf-8"
                                      : "image/svg+xml";
}

static const struct ge_asset *asset_among(const struct ge_asset *assets, const char *path)
{
    for (; assets->path; assets++)
        if (strcmp(assets->path, path) == 0)
            return assets;
    return NULL;
}

static struct http_exchange find(const struct ge_server_config *config, const char *path)
{
    for (const struct ge_endpoint *endpoint = config->endpoints; endpoint->method; endpoint++)
        if (strcmp(endpoint->path, path) == 0)
            return (struct http_exchange){.endpoint = endpoint};
    const struct ge_asset *own = asset_among(config->assets, path);
    return (struct http_exchange){.asset = own ? own : asset_among(ge_shared_assets, path)};
}

/* It takes the same time wherever the two differ. */
static bool has_token(const struct ge_server *server, struct MHD_Connection *connection)
{
    const char *given = ge_mhd.lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token");
    if (!given || strlen(given) != TOKEN_DIGITS)
        return false;
    volatile int difference = 0;
    for (int i = 0; i < TOKEN_DIGITS; i++)
        difference |= given[i] ^ server->token[i];
    return difference == 0;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return ge_mhd.lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

/* Checks a request by its headers, and fills `reply` if it is refused. */
static void check_request(const struct ge_server *server, struct MHD_Connection *connection,
                          const char *method, const struct http_exchange *found,
                          struct ge_reply *reply)
{
    const char *wanted = found->endpoint ? found->endpoint->method : "GET";
    const char *length = header(connection, "Content-Length");
    size_t most = strcmp(wanted, "POST") == 0 ? BODY_BYTES : 0;
    /* Scripts and styles are the same for everyone, and modules are imported without a query. */
    bool is_public = !server->config.wants_token || (found->asset && found->asset->path[1]);

    if (!ge_hosts_allow(&server->listener.hosts, header(connection, "Host")))
        ge_reply_line(reply, MHD_HTTP_FORBIDDEN,
                      "This server does not go by that name. Use localhost or its IP address.");
    else if (!is_public && !has_token(server, connection))
        ge_reply_line(reply, MHD_HTTP_FORBIDDEN,
                      "Open the whole address that gpuenh printed, with its token.");
    else if (!found->asset && !found->endpoint)
        ge_reply_line(reply, MHD_HTTP_NOT_FOUND, "There is no such page.");
    else if (strcmp(strcmp(method, "HEAD") == 0 ? "GET" : method, wanted) != 0)
        ge_reply_line(reply, MHD_HTTP_METHOD_NOT_ALLOWED, "That method is not allowed here.");
    else if (header(connection, "Transfer-Encoding"))
        ge_reply_line(reply, MHD_HTTP_LENGTH_REQUIRED, "A request must state its length.");
    else if (length && strtoull(length, NULL, 10) > most)
        ge_reply_line(reply, MHD_HTTP_CONTENT_TOO_LARGE, "The request is too large.");
}

static enum MHD_Result admit(const struct ge_server *server, struct MHD_Connection *connection,
                             const char *path, const char *method, void **state)
{
    struct http_exchange found = find(&server->config, path);
    struct ge_reply refusal = {0};
    check_request(server, connection, method, &found, &refusal);
    if (refusal.code)
        return send_reply(connection, &refusal);
    *state = malloc(sizeof found);
    if (!*state)
        return MHD_NO;
    memcpy(*state, &found, sizeof found);
    return MHD_YES;
}

static enum MHD_Result answer(struct ge_server *server, struct MHD_Connection *connection,
                              const struct http_exchange *exchange)
{
    struct ge_reply reply = {.code = MHD_HTTP_OK, .type = PLAIN_TEXT};
    const struct ge_text *body = &exchange->body;
    if (exchange->asset) {
        reply.type = type_of(exchange->asset->path);
        ge_text_add(&reply.body, exchange->asset->data, strlen(exchange->asset->data));
    } else {
        const struct ge_request request = {server->config.context, body->data ? body->data : "",
                                           body->length, connection};
        /* A long computation is no idle connection. */
        ge_mhd.set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
        ge_clients_serve(&server->clients, connection, true);
        exchange->endpoint->handle(&request, &reply);
        ge_mhd.set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                     (unsigned)IDLE_SECONDS);
    }
    ge_clients_serve(&server->clients, connection, false);
    return send_reply(connection, &reply);
}

/* Called for a request's headers, for each piece of its body, and once more at the end. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *piece,
                                  size_t *size, void **state)
{
    (void)version;
    struct http_exchange *exchange = *state;
    if (!exchange)
        return admit(server, connection, path, method, state);
    if (*size == 0)
        return answer(server, connection, exchange);
    ge_text_add(&exchange->body, piece, *size);
    *size = 0;
    return exchange->body.failed || exchange->body.length > BODY_BYTES ? MHD_NO : MHD_YES;
}

static void on_end(void *unused, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode why)
{
    (void)unused, (void)connection, (void)why;
    struct http_exchange *exchange = *state;
    if (exchange)
        free(exchange->body.data);
    free(exchange);
    *state = NULL;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **unused,
                          enum MHD_ConnectionNotificationCode event)
{
    (void)unused;
    struct ge_server *server = context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        ge_clients_add(
            &server->clients, connection,
            ge_mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        ge_clients_remove(&server->clients, connection);
}

static int make_token(struct ge_server *server, struct ge_error *err)
{
    uint8_t bytes[TOKEN_DIGITS / 2];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return ge_fail_errno(err, GE_ERR_IO, "cannot get random bytes for the page's token");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(server->token + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

/* The library takes over the socket. Its threads inherit a mask that leaves signals to others. */
static int start(struct ge_server *server, struct ge_error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    /* clang-format off */
    server->library = ge_mhd.start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC,
        0, NULL, NULL, on_request, server,
        MHD_OPTION_LISTEN_SOCKET, server->listener.fd,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADER_BYTES,
        MHD_OPTION_NOTIFY_COMPLETED, on_end, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
        MHD_OPTION_END);
    /* clang-format on */
    int status = server->library ? 0 : ge_fail_errno(err, GE_ERR_IO, "cannot start the web server");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

int ge_server_open(struct ge_server **opened, const struct ge_server_config *config,
                   struct ge_error *err)
{
    struct ge_server *server = calloc(1, sizeof *server);
    if (!server)
        return ge_fail_memory(err);
    server->config = *config;
    pthread_mutex_init(&server->clients.lock, NULL);
    if (ge_mhd_load(err) || (config->wants_token && make_token(server, err)) ||
        ge_listener_open(&server->listener, config->listen, config->setting, err) ||
        start(server, err)) {
        free(server);
        return (int)err->status;
    }
    snprintf(server->url, sizeof server->url, "%s%s%s", server->listener.url,
             config->wants_token ? "?token=" : "", server->token);
    *opened = server;
    return 0;
}

void ge_server_close(struct ge_server *server)
{
    if (server)
        ge_mhd.stop_daemon(server->library);
    free(server);
}

const char *ge_server_url(const struct ge_server *server)
{
    return server->url;
}

bool ge_server_is_local(const struct ge_server *server)
{
    return server->listener.hosts.loopback;
}
