#include "io/remote/address.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/url.h"
#include "io/names.h"

static bool starts(const char *text, const char *start)
{
    return !strncasecmp(text, start, strlen(start));
}

/* Leaves out those that would have GDAL ask for a file's size: see ge_address_locate(). */
static struct ge_path other_options(const char *options)
{
    struct ge_path kept = {""};
    for (size_t length; *options; options += length + (options[length] == '&')) {
        length = strcspn(options, "&");
        if (!starts(options, "url=") && !starts(options, "list_dir=") &&
            !starts(options, "empty_dir="))
            kept = ge_path_of("%s%.*s&", kept.text, (int)length, options);
    }
    return ge_url_encode(kept.text, "%&=+_");
}

/* An HTTP URL, or else a /vsi path. */
static struct ge_path normal_form(const char *url, struct ge_path *options)
{
    if (starts(url, "/vsicurl?")) {
        *options = other_options(strchr(url, '?') + 1);
        return ge_url_among(strchr(url, '?') + 1);
    }
    if (starts(url, "/vsicurl/") || starts(url, "/vsicurl_streaming/"))
        url = strchr(url + 1, '/') + 1;
    int length = (int)strcspn(url, *url == '/' ? "_" : ":");
    struct ge_path path = ge_path_of("%s", url);
    if (*url == '/')
        return starts(url + length, "_streaming/") && !memchr(url + 1, '/', (size_t)length - 1)
                   ? ge_path_of("%.*s%s", length, url, strchr(url + 1, '/'))
                   : path;
    for (int i = 0; i < length && path.text[i]; i++)
        path.text[i] = (char)tolower((uint8_t)path.text[i]);
    if (starts(url, "http") || !starts(url + length, "://"))
        return path;
    return starts(url, "ftp") ? ge_path_of("/vsicurl/%s", path.text)
                              : ge_path_of("/vsi%.*s/%s", length, path.text, url + length + 3);
}

static enum ge_service service_of(const char *path)
{
    const char *const *buckets =
        GE_WORDS("/vsis3/", "/vsigs/", "/vsiaz/", "/vsiadls/", "/vsioss/", "/vsiswift/");
    for (; *buckets; buckets++)
        if (starts(path, *buckets))
            return GE_BUCKET;
    return starts(path, "http://") || starts(path, "https://") ? GE_WEB : GE_OTHER;
}

void ge_address_parse(struct ge_address *address, const char *url)
{
    *address = (struct ge_address){0};
    struct ge_path whole = normal_form(url, &address->options);
    char *path = whole.text;
    address->service = service_of(path);
    if (address->service == GE_WEB)
        path[strcspn(path, "#")] = '\0';
    char *query = path + strcspn(path, "?");
    /* Another path may end in a URL, whose query must not pass for a file's name. */
    if (address->service == GE_WEB ||
        (address->service == GE_OTHER && strstr(path, "/vsicurl") && !strchr(query, '}'))) {
        address->query = ge_path_of("%s", query);
        *query = '\0';
    }
    const char *name = ge_base_name(path);
    const char *top = address->service == GE_WEB      ? strstr(path, "://") + 3
                      : address->service == GE_BUCKET ? strchr(path + 1, '/') + 1
                                                      : NULL;
    if (name == top) { /* a host or a bucket */
        address->folder = ge_path_of("%s/", path);
        return;
    }
    address->name = ge_path_of("%s", name);
    address->folder = ge_path_of("%.*s", (int)(name - path), path);
}

bool ge_address_split(struct ge_address *address, struct ge_path *inner)
{
    char *folder = address->folder.text;
    if (address->service == GE_OTHER)
        return false;
    char *top =
        address->service == GE_WEB ? strstr(folder, "://") + 3 : strchr(folder + 1, '/') + 1;
    for (char *name = strchr(top, '/'), *end; name && (end = strchr(++name, '/')); name = end) {
        struct ge_path part = ge_path_of("%.*s", (int)(end - name), name);
        if (!ge_is_archive_name(part.text))
            continue;
        *inner = ge_path_of("%s%s", end + 1, address->name.text);
        address->name = part;
        *name = '\0';
        return true;
    }
    return false;
}

struct ge_path ge_address_name(const struct ge_address *address)
{
    struct ge_path name = address->name;
    if (address->service == GE_WEB)
        ge_url_decode(name.text, "/");
    return name;
}

/* A signature covers the name as it was typed. Blanks are the one thing that curl will not send. */
static struct ge_path url_of(const struct ge_address *address, const char *name)
{
    bool typed = !strcmp(name, ge_address_name(address).text);
    struct ge_path url = ge_path_of("%s%s", address->folder.text,
                                    typed ? address->name.text : ge_url_encode(name, "/-._~").text);
    if (!*name)
        url = ge_without_final_slashes(address->folder.text);
    return ge_url_encode(GE_PATH("%s%s", url.text, address->query.text),
                         "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~");
}

void ge_address_locate(const struct ge_address *address, const char *name, const char *shown,
                       struct ge_location *location)
{
    location->service = address->service;
    location->shown = ge_path_of("%s", shown);
    if (address->service != GE_WEB) {
        location->vsi = ge_path_of("%s%s%s", address->folder.text, name, address->query.text);
        return;
    }
    /* GDAL opens a name with no dot in it without a request. Otherwise it asks for the size, and
     * for a signed URL it does that by downloading the file. */
    struct ge_path url = ge_url_encode(url_of(address, name).text, "-_");
    location->vsi =
        *url.text ? ge_path_of("/vsicurl?%surl=%s", address->options.text, url.text) : url;
}
