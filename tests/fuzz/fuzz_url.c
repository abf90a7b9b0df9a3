/* Any text as a URL, as a message that may hold some, and as lines of curl's trace. */
#include <string.h>

#include "base/url.h"
#include "io/remote/address.h"
#include "io/remote/reply.h"
#include "tests/fuzz/fuzz.h"

static void check_address(const char *url)
{
    struct ge_address address;
    struct ge_location location;
    ge_address_parse(&address, url);
    ge_address_locate(&address, ge_address_name(&address).text, "", &location);
    REQUIRE(address.service != GE_WEB || !strchr(location.vsi.text, '.'));
    REQUIRE(!strchr(ge_shown_name(url).text + 1, '/') || !*ge_shown_name(url).text);
}

/* Whatever a password or a query holds, the rest of the URL shows and they do not. */
static void check_secrets(const char *text)
{
    struct ge_path secret = ge_url_encode(GE_PATH("%.200s", text), "-_~!$*+=&");
    struct ge_path url = ge_path_of("https://u:%s@host/a.tif?%s", secret.text, secret.text);
    REQUIRE(!strcmp(ge_shown_path(url.text).text, "https://host/a.tif"));
    struct ge_path message = ge_path_of("in '%s': no", url.text);
    ge_hide_secrets(message.text);
    REQUIRE(!strcmp(message.text, "in 'https://host/a.tif': no"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    if (ge_is_url(text))
        check_address(text);
    check_secrets(text);
    ge_hide_secrets(text);
    struct ge_http_reply reply = {0};
    for (char *rest = text; rest;)
        ge_http_reply_note(&reply, strsep(&rest, "\n"));
    REQUIRE(reply.code >= 0 && reply.code < 1000);
    free(text);
    return 0;
}
