#include "web/listener.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

/* Returns the socket, or -1 with errno set. */
static int listen_on(const struct addrinfo *candidate)
{
    int fd = socket(candidate->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on = 1;
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(fd, candidate->ai_addr, candidate->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    return ge_close_keeping_errno(fd, -1);
}

static void add_machine_names(struct ge_hosts *hosts)
{
    struct addrinfo *found, hints = {.ai_flags = AI_CANONNAME};
    if (gethostname(hosts->names[1], GE_HOST_MAX - 1) != 0 ||
        getaddrinfo(hosts->names[1], NULL, &hints, &found) != 0)
        return;
    snprintf(hosts->names[2], GE_HOST_MAX, "%s", found->ai_canonname ? found->ai_canonname : "");
    freeaddrinfo(found);
}

static void find_names(struct ge_listener *listener, const char *given)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[INET6_ADDRSTRLEN] = "", port[8] = "", authority[64];
    if (getsockname(listener->fd, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(authority, sizeof authority, strchr(host, ':') ? "[%s]" : "%s", host);

    struct ge_hosts *hosts = &listener->hosts;
    hosts->loopback = ge_hosts_allow(&(struct ge_hosts){.loopback = true}, authority);
    snprintf(hosts->names[0], GE_HOST_MAX, "%s", given);
    if (!hosts->loopback)
        add_machine_names(hosts);
    bool everywhere = strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0;
    snprintf(listener->url, sizeof listener->url, "http://%s:%s/",
             everywhere ? hosts->names[1] : authority, port);
}

int ge_listener_open(struct ge_listener *listener, const char *address, const char *setting,
                     struct ge_error *err)
{
    *listener = (struct ge_listener){.fd = -1};
    struct ge_authority given;
    if (!ge_authority_parse(address, &given) || given.port < 0)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s cannot be '%s'; allowed: ADDRESS:PORT, such as 127.0.0.1:8470 or "
                       "[::1]:8470",
                       setting, address);
    char port[16];
    snprintf(port, sizeof port, "%d", given.port);
    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int fault = getaddrinfo(given.host, port, &hints, &found);
    if (fault)
        return ge_fail(err, fault == EAI_AGAIN ? GE_ERR_RESTART : GE_ERR_SETTING,
                       "%s: cannot find this host: %s; change %s", address, gai_strerror(fault),
                       setting);
    for (const struct addrinfo *candidate = found; candidate && listener->fd < 0;
         candidate = candidate->ai_next) {
        listener->fd = listen_on(candidate);
        fault = errno;
        if (listener->fd < 0 && fault == EADDRINUSE)
            break; /* a name's other address would split its clients between two servers */
    }
    freeaddrinfo(found);
    bool passing = fault == EADDRINUSE || fault == EADDRNOTAVAIL;
    if (listener->fd < 0)
        return ge_fail(err, passing ? GE_ERR_RESTART : GE_ERR_SETTING,
                       "%s: cannot listen there: %s; change %s", address, strerror(fault), setting);
    find_names(listener, given.host);
    return 0;
}
