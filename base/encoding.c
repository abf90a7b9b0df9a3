#include "base/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

static bool starts_with(const void *bytes, size_t size, const char *mark)
{
    return size >= strlen(mark) && memcmp(bytes, mark, strlen(mark)) == 0;
}

static int add_utf16(char *bytes, size_t size, struct ge_text *out, enum ge_status status,
                     struct ge_error *err)
{
    iconv_t codec = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)codec == -1)
        return ge_fail_errno(err, status, "cannot convert it from UTF-16");
    bool valid = true;
    while (size && valid) {
        char piece[4096], *to = piece;
        size_t room = sizeof piece;
        valid = iconv(codec, &bytes, &size, &to, &room) != (size_t)-1 || errno == E2BIG;
        ge_text_add(out, piece, (size_t)(to - piece));
    }
    iconv_close(codec);
    return valid ? 0 : ge_fail(err, status, "its UTF-16 is cut off or damaged; save it as UTF-8");
}

int ge_decode_text(const void *bytes, size_t size, struct ge_text *out, enum ge_status status,
                   struct ge_error *err)
{
    size_t start = out->length;
    if (starts_with(bytes, size, "\xff\xfe") || starts_with(bytes, size, "\xfe\xff")) {
        if (add_utf16((char *)bytes, size, out, status, err))
            return err->status;
    } else if (starts_with(bytes, size, "\xef\xbb\xbf")) {
        ge_text_add(out, (const char *)bytes + 3, size - 3);
    } else {
        ge_text_add(out, bytes, size);
    }
    if (out->failed)
        return ge_fail_memory(err);
    if (memchr(out->data + start, '\0', out->length - start))
        return ge_fail(err, status,
                       "it holds NUL bytes, so it is not a text file, or is UTF-16 without a "
                       "byte-order mark; save it as UTF-8");
    return 0;
}
