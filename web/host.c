#include "web/host.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool read_port(const char *text, int *port)
{
    *port = -1;
    if (*text != ':')
        return !*text;
    size_t digits = strspn(++text, "0123456789");
    if (digits == 0 || digits > 5 || text[digits])
        return false;
    *port = (int)strtol(text, NULL, 10);
    return *port <= UINT16_MAX;
}

bool ge_authority_parse(const char *text, struct ge_authority *authority)
{
    bool bracketed = *text == '[';
    text += bracketed;
    size_t length = strcspn(text, bracketed ? "]" : ":");
    if ((bracketed && !text[length]) || !read_port(text + length + bracketed, &authority->port))
        return false;
    if (!bracketed && length > 0 && text[length - 1] == '.')
        length--;
    if (length == 0 || length >= sizeof authority->host)
        return false;
    for (size_t i = 0; i < length; i++)
        authority->host[i] = (char)tolower((unsigned char)text[i]);
    authority->host[length] = '\0';
    struct in6_addr address;
    if (bracketed)
        return inet_pton(AF_INET6, authority->host, &address) == 1;
    return strspn(authority->host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == length;
}

bool ge_hosts_allow(const struct ge_hosts *hosts, const char *header)
{
    struct ge_authority asked;
    if (!header || !ge_authority_parse(header, &asked))
        return false;
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, asked.host, &four) == 1)
        return !hosts->loopback || ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, asked.host, &six) == 1)
        return !hosts->loopback || IN6_IS_ADDR_LOOPBACK(&six);
    for (int i = 0; i < GE_COUNT(hosts->names); i++)
        if (strcasecmp(asked.host, hosts->names[i]) == 0)
            return true;
    return strcmp(asked.host, "localhost") == 0;
}
