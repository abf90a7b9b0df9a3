#include "io/remote/reply.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/text.h"

/* What follows `start` and any blanks, or NULL. */
static const char *after(const char *text, const char *start)
{
    size_t length = strlen(start);
    return strncasecmp(text, start, length) ? NULL : text + length + strspn(text + length, " \t");
}

static void begin_request(struct ge_http_reply *reply)
{
    *reply = (struct ge_http_reply){.asked = true,
                                    .version = reply->version,
                                    .changed = reply->changed,
                                    .tunnel = reply->tunnel};
}

uint64_t ge_http_reply_version(const struct ge_http_reply *reply)
{
    return reply->tag ? reply->tag : reply->modified;
}

static void end_headers(struct ge_http_reply *reply)
{
    if (reply->code != 206)
        return;
    uint64_t version = ge_hash_mix(ge_http_reply_version(reply) + reply->total) | 1;
    reply->changed |= reply->version && reply->version != version;
    reply->version = version;
}

static void note_range(struct ge_http_reply *reply, const char *range)
{
    const char *slash = strchr(range, '/');
    reply->has_range = slash && slash[1] >= '0' && slash[1] <= '9';
    if (!reply->has_range)
        return;
    reply->first = strtoull(range + strcspn(range, "0123456789"), NULL, 10);
    reply->total = strtoull(slash + 1, NULL, 10);
}

static void note_header(struct ge_http_reply *reply, const char *line)
{
    const char *value;
    if ((value = after(line, "HTTP/"))) {
        begin_request(reply);
        reply->code = (int)(strtoul(value + strcspn(value, " "), NULL, 10) % 1000);
        if (reply->tunnel && reply->code / 100 == 2) /* the server has yet to be heard */
            reply->code = 0;
    } else if ((value = after(line, "Content-Range:"))) {
        note_range(reply, value);
    } else if ((value = after(line, "Content-Length:"))) {
        reply->has_length = true;
        reply->length = strtoull(value, NULL, 10);
    } else if ((value = after(line, "Content-Type:"))) {
        reply->is_page = after(value, "text/html");
    } else if ((value = after(line, "ETag:"))) {
        reply->tag = ge_hash(value, strcspn(value, "\r\n"));
    } else if ((value = after(line, "Last-Modified:"))) {
        struct tm date = {0};
        reply->modified = ge_hash(value, strcspn(value, "\r\n"));
        reply->time = strptime(value, "%a, %d %b %Y %T", &date) ? timegm(&date) : 0;
    } else if (!line[strspn(line, "\r\n")]) {
        end_headers(reply);
    }
}

static void note_event(struct ge_http_reply *reply, const char *text)
{
    static const struct {
        const char *sign, *fault;
        bool stalled, untrusted;
    } faults[] = {
        {"Could not resolve", "its host's name is not known", false, false},
        {"Operation too slow", "the server has stalled", true, false},
        {"timed out", "the server does not answer", true, false},
        {"Timeout was reached", "the server does not answer", true, false},
        {"Failed to connect", "cannot connect to the server", false, false},
        {"certificate problem", "the server's certificate is not trusted", false, true},
        {"verification failed", "the server's certificate is not trusted", false, true},
        {"subject name", "the server's certificate is another host's", false, true},
        {"transfer closed", "the connection broke", false, false},
        {"bytes missing", "the connection broke", false, false},
        {"Recv failure", "the connection broke", false, false},
        {"Empty reply", "the connection broke", false, false},
    };
    if (after(text, "Trying "))
        begin_request(reply);
    for (int i = 0; !reply->fault && i < GE_COUNT(faults); i++)
        if (strstr(text, faults[i].sign)) {
            reply->asked = true;
            reply->fault = faults[i].fault;
            reply->stalled = faults[i].stalled;
            reply->untrusted = faults[i].untrusted;
        }
}

static void note_request(struct ge_http_reply *reply, const char *text)
{
    reply->tunnel = after(text, "CONNECT ");
    begin_request(reply);
}

void ge_http_reply_note(struct ge_http_reply *reply, const char *message)
{
    const char *text, *key = strstr(message, "CURL_INFO_"); /* a time stamp may come first */
    if (!key)
        return;
    if ((text = after(key, "CURL_INFO_HEADER_IN:")))
        note_header(reply, text);
    else if ((text = after(key, "CURL_INFO_TEXT:")))
        note_event(reply, text);
    else if ((text = after(key, "CURL_INFO_HEADER_OUT:")))
        note_request(reply, text);
}
