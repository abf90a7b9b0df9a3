#include "io/write/lzw.h"

#include <string.h>

enum { CLEAR = 256, END = 257, FIRST_FREE = 258, FULL = 4094, CODE_BITS = 12, HASH_BITS = 14 };

struct lzw_encoder {
    uint8_t *to;
    uint32_t bits;
    int pending, width;
    uint32_t next_code;
    uint32_t table[1 << HASH_BITS]; /* prefix, byte and code, in 12, 8 and 12 bits; 0 if free */
};

static inline void put_code(struct lzw_encoder *lzw, uint32_t code)
{
    lzw->bits = lzw->bits << lzw->width | code;
    for (lzw->pending += lzw->width; lzw->pending >= 8; lzw->pending -= 8)
        *lzw->to++ = (uint8_t)(lzw->bits >> (lzw->pending - 8));
}

static void start_table(struct lzw_encoder *lzw)
{
    put_code(lzw, CLEAR);
    memset(lzw->table, 0, sizeof lzw->table);
    lzw->width = 9;
    lzw->next_code = FIRST_FREE;
}

/* The decoder adds an entry for every code, the last one too. */
static inline void count_entry(struct lzw_encoder *lzw)
{
    if (++lzw->next_code == FULL)
        start_table(lzw);
    else if (lzw->next_code >> lzw->width)
        lzw->width++;
}

size_t ge_lzw_bound(size_t size)
{
    return size + size / 2 + size / 1024 + 16;
}

size_t ge_lzw_encode(const uint8_t *from, size_t size, uint8_t *to)
{
    struct lzw_encoder lzw = {.to = to, .width = 9};
    start_table(&lzw);
    uint32_t prefix = from[0];
    for (size_t i = 1; i < size; i++) {
        uint32_t string = prefix << 8 | from[i];
        uint32_t at = string * 0x9e3779b1U >> (32 - HASH_BITS);
        while (lzw.table[at] && lzw.table[at] >> CODE_BITS != string)
            at = (at + 1) % (1U << HASH_BITS);
        if (lzw.table[at]) {
            prefix = lzw.table[at] % (1U << CODE_BITS);
            continue;
        }
        put_code(&lzw, prefix);
        lzw.table[at] = string << CODE_BITS | lzw.next_code;
        count_entry(&lzw);
        prefix = from[i];
    }
    put_code(&lzw, prefix);
    count_entry(&lzw);
    put_code(&lzw, END);
    if (lzw.pending)
        *lzw.to++ = (uint8_t)(lzw.bits << (8 - lzw.pending));
    return (size_t)(lzw.to - to);
}
