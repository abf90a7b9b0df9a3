#include "config/lines.h"

static void add_code_point(struct ge_text *out, uint32_t code)
{
    static const unsigned char lead[] = {0, 0x00, 0xc0, 0xe0, 0xf0};
    int length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    unsigned char bytes[4];
    for (int i = length - 1; i > 0; i--, code >>= 6)
        bytes[i] = 0x80 | (code & 0x3f);
    bytes[0] = (unsigned char)(lead[length] | code);
    ge_text_add(out, bytes, (size_t)length);
}

/* Returns false if the bytes are not UTF-16 after all. */
static bool add_utf16(struct ge_text *out, const unsigned char *bytes, size_t size, bool big)
{
    uint32_t high = 0;
    for (size_t i = 0; i + 1 < size; i += 2) {
        uint32_t unit = (uint32_t)bytes[i + !big] << 8 | bytes[i + big];
        if ((high != 0) != (unit >> 10 == 0x37))
            return false;
        if (unit >> 10 != 0x36)
            add_code_point(out, high ? 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)) : unit);
        high = unit >> 10 == 0x36 ? unit : 0;
    }
    return size % 2 == 0 && !high;
}

bool ge_lines_decode(struct ge_text *out, const unsigned char *bytes, size_t size)
{
    bool little = size >= 2 && ((bytes[0] == 0xff && bytes[1] == 0xfe) || bytes[1] == 0);
    bool big = size >= 2 && ((bytes[0] == 0xfe && bytes[1] == 0xff) || bytes[0] == 0);
    ge_text_add(out, bytes, little || big ? 0 : size);
    if ((little || big) && !add_utf16(out, bytes, size, big))
        return false;
    return out->failed || strlen(out->data) == out->length;
}

struct ge_span ge_lines_take(struct ge_span *rest)
{
    struct ge_span line = {rest->at, rest->at + strcspn(rest->at, "\r\n")};
    rest->at = line.end + (*line.end != '\0') + (strncmp(line.end, "\r\n", 2) == 0);
    return line;
}
