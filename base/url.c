#include "base/url.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define WITH_OPTIONS "/vsicurl?"
#define WITH_KEY "/vsicrypt/"

static bool is_one_of(const char *text, size_t length, const char *const *words)
{
    for (; *words; words++)
        if (strlen(*words) == length && !strncasecmp(text, *words, length))
            return true;
    return false;
}

bool ge_is_url(const char *path)
{
    size_t length = strcspn(path, ":");
    if (!strncmp(path + length, "://", 3) &&
        is_one_of(path, length, GE_WORDS("http", "https", "ftp", "s3", "gs", "az")))
        return true;
    if (strncmp(path, "/vsi", 4) != 0)
        return false;
    const char *name = path + 4, *end = name + strcspn(name, "/?_");
    return (*end == '/' || *end == '?' || !strncmp(end, "_streaming/", 11)) &&
           is_one_of(name, (size_t)(end - name),
                     GE_WORDS("curl", "s3", "gs", "az", "adls", "oss", "swift", "hdfs", "webhdfs",
                              "zip", "tar", "gzip", "7z", "rar", "subfile", "sparse", "crypt",
                              "cached"));
}

void ge_url_decode(char *text, const char *kept)
{
    char *out = text;
    for (; *text; text++) {
        bool coded = *text == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2]);
        int byte = coded ? (int)strtol((char[]){text[1], text[2], '\0'}, NULL, 16) : 0;
        coded = byte >= ' ' && !strchr(kept, byte);
        *out++ = (char)(coded ? byte : *text);
        text += coded ? 2 : 0;
    }
    *out = '\0';
}

struct ge_path ge_url_encode(const char *text, const char *kept)
{
    struct ge_path coded = {""};
    for (size_t at = 0; *text; text++) {
        if (at + sizeof "%00" > sizeof coded.text)
            return (struct ge_path){""};
        bool plain = isalnum((uint8_t)*text) || strchr(kept, *text);
        at += (size_t)sprintf(coded.text + at, plain ? "%c" : "%%%02X", (uint8_t)*text);
    }
    return coded;
}

struct ge_path ge_url_among(const char *options)
{
    while (*options && strncasecmp(options, "url=", 4) != 0) {
        options += strcspn(options, "&");
        options += *options == '&';
    }
    const char *value = *options ? options + 4 : options;
    struct ge_path url = ge_path_of("%.*s", (int)GE_MIN(strcspn(value, "&"), PATH_MAX - 1), value);
    for (char *plus; (plus = strchr(url.text, '+'));)
        *plus = ' ';
    ge_url_decode(url.text, "");
    return url;
}

static bool is_web_address(const char *url)
{
    return strcasestr(url, "http://") || strcasestr(url, "https://");
}

static void cut(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

/* A password that was not encoded may hold a slash, and then shows as a port that is no number. */
static void cut_user(char *host)
{
    size_t length = strcspn(host, "/?#");
    const char *colon = memchr(host, ':', length), *at = memrchr(host, '@', length);
    if (!at && colon && *host != '[' && colon + 1 + strspn(colon + 1, "0123456789") < host + length)
        at = strchr(host, '@');
    if (at)
        cut(host, at + 1);
}

/* In place. One path of GDAL's may lie within another, and then braces may end its query. */
static void cut_secrets(char *url)
{
    char *at = strstr(url, WITH_KEY);
    if (at) {
        const char *file = strstr(at, "file=");
        cut(at + strlen(WITH_KEY), file ? file : "");
    }
    if ((at = strstr(url, WITH_OPTIONS)))
        cut(at, ge_url_among(at + strlen(WITH_OPTIONS)).text);
    if ((at = strstr(url, "://")))
        cut_user(at + 3);
    char *query = url + strcspn(url, is_web_address(url) ? "?#" : "?");
    const char *brace = memchr(url, '{', (size_t)(query - url)) ? strchr(query, '}') : NULL;
    cut(query, brace ? brace : "");
}

struct ge_path ge_shown_path(const char *path)
{
    struct ge_path shown = ge_path_of("%.*s", PATH_MAX - 1, path);
    if (ge_is_url(path))
        cut_secrets(shown.text);
    return shown;
}

void ge_hide_secrets(char *text)
{
    for (size_t length; *(text += strspn(text, " \t\r\n")); text += length) {
        length = strcspn(text, " \t\r\n");
        while (length > 1 && strchr(":;,.)'\"", text[length - 1]))
            length--;
        if (!memmem(text, length, "://", 3) && !memmem(text, length, "/vsicurl?", 9) &&
            !memmem(text, length, WITH_KEY, strlen(WITH_KEY)))
            continue;
        struct ge_path word = ge_path_of("%.*s", (int)GE_MIN(length, PATH_MAX - 1), text);
        cut_secrets(word.text);
        cut(text + strlen(word.text), text + length);
        length = strlen(word.text);
        memcpy(text, word.text, length);
    }
}

struct ge_path ge_shown_name(const char *path)
{
    struct ge_path whole = ge_without_final_slashes(ge_shown_path(path).text);
    struct ge_path name = ge_path_of("%s", ge_base_name(whole.text));
    if (ge_is_url(path) && is_web_address(whole.text))
        ge_url_decode(name.text, "/");
    return name;
}
