/* Any text as a Host header, or as an address to listen on. */
#include <netdb.h>
#include <string.h>

#include "base/path.h"
#include "tests/fuzz/fuzz.h"
#include "web/host.h"

/* As the C library spells it, or empty for a name. Nothing is looked up. */
static struct ge_path address_of(const char *host)
{
    struct ge_path address = {""};
    struct addrinfo *found;
    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) == 0) {
        getnameinfo(found->ai_addr, found->ai_addrlen, address.text, NI_MAXHOST, NULL, 0,
                    NI_NUMERICHOST);
        freeaddrinfo(found);
    }
    return address;
}

static void check_host(const char *header, const struct ge_authority *asked, bool local, bool open)
{
    const char *host = asked->host;
    REQUIRE(strncasecmp(header + (*header == '['), host, strlen(host)) == 0);
    REQUIRE(asked->port >= -1 && asked->port <= 65535);

    struct ge_authority back;
    REQUIRE(ge_authority_parse(
        strchr(host, ':') ? GE_PATH("[%s]:80", host) : GE_PATH("%s.:80", host), &back));
    REQUIRE(strcmp(back.host, host) == 0 && back.port == 80);

    struct ge_path address = address_of(host);
    bool named = strcmp(host, "localhost") == 0 || strcmp(host, "node.test") == 0;
    bool loopback = strncmp(address.text, "127.", 4) == 0 || strcmp(address.text, "::1") == 0;
    REQUIRE(named ? local : !local || loopback);
    REQUIRE(named ? open : !open || *address.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *header = strndup((const char *)data, size);
    REQUIRE(header);
    bool local = ge_hosts_allow(&(struct ge_hosts){true, {"Node.test"}}, header);
    bool open = ge_hosts_allow(&(struct ge_hosts){false, {"Node.test"}}, header);
    REQUIRE(open || !local);
    struct ge_authority asked;
    if (ge_authority_parse(header, &asked))
        check_host(header, &asked, local, open);
    else
        REQUIRE(!open);
    free(header);
    return 0;
}
