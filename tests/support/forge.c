#include "tests/support/forge.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { END_OF_BLOCK = 256, MOST_SYMBOLS = 288, STORED = 0, FIXED, DYNAMIC };

struct forge {
    struct harness_case *random;
    uint8_t *stream, *bytes;
    size_t bits, made;
    enum deflate_flaw flaw; /* of the block being written */
};

struct prefix_code {
    int count;
    uint8_t lengths[MOST_SYMBOLS];
};

static int draw(struct forge *forge, int least, int most)
{
    return harness_int(forge->random, least, most);
}

static void put_bits(struct forge *forge, unsigned value, int count)
{
    for (int i = 0; i < count; i++, forge->bits++)
        forge->stream[forge->bits / 8] |= (value >> i & 1) << forge->bits % 8;
}

static void put_symbol(struct forge *forge, const struct prefix_code *code, int symbol)
{
    const int length = code->lengths[symbol];
    unsigned before = 0;
    for (int i = 0; i < code->count; i++)
        if (code->lengths[i] && code->lengths[i] < length + (i < symbol))
            before += 1U << (length - code->lengths[i]);
    for (int bit = length - 1; bit >= 0; bit--)
        put_bits(forge, before >> bit, 1);
}

/* Gives the symbols that are marked a random complete code, by splitting the leaves of a tree.
 * `surplus` is -1 to leave a leaf out, or 1 to add a longest code for the last symbol, which must
 * then be unmarked. */
static void draw_lengths(struct forge *forge, struct prefix_code *code, int longest, int surplus)
{
    int symbols[MOST_SYMBOLS], depths[MOST_SYMBOLS + 1] = {1, 1}, count = 0;
    for (int i = 0; i < code->count; i++)
        if (code->lengths[i])
            symbols[count++] = i;
    const int lopsided = draw(forge, 0, 3);
    for (int leaves = 2; leaves < count + (surplus < 0);) {
        const int leaf = draw(forge, 0, 3) < lopsided ? leaves - 1 : draw(forge, 0, leaves - 1);
        if (depths[leaf] < longest)
            depths[leaves++] = ++depths[leaf];
    }
    for (; count > 0; count--) {
        const int pick = draw(forge, 0, count - 1);
        code->lengths[symbols[pick]] = (uint8_t)depths[count - 1];
        symbols[pick] = symbols[count - 1];
    }
    if (surplus > 0)
        code->lengths[code->count - 1] = (uint8_t)longest;
}

static int surplus_of(const struct forge *forge, enum deflate_flaw incomplete,
                      enum deflate_flaw overfull)
{
    return (forge->flaw == overfull) - (forge->flaw == incomplete);
}

static void draw_codes(struct forge *forge, struct prefix_code *literals,
                       struct prefix_code *distances)
{
    const enum deflate_flaw flaw = forge->flaw;
    const int share = draw(forge, 0, 8);
    literals->count =
        flaw == FLAW_MANY_LITERALS ? draw(forge, 287, 288) : draw(forge, flaw ? 258 : 257, 286);
    distances->count =
        flaw == FLAW_MANY_DISTANCES ? draw(forge, 31, 32) : draw(forge, flaw ? 8 : 1, 30);
    /* Flaws need some symbols to be there, and others not. */
    for (int i = 0; i < GE_MIN(literals->count - !!flaw, 286); i++)
        literals->lengths[i] = draw(forge, 0, 7) < share && !(flaw && i < 3);
    for (int i = 0; i < GE_MIN(distances->count - 3 * !!flaw, 30); i++)
        distances->lengths[i] = draw(forge, 0, 7) < share || (flaw && i < 2);
    literals->lengths[END_OF_BLOCK] = literals->lengths[draw(forge, 3, 255)] = 1;
    draw_lengths(forge, literals, 15,
                 surplus_of(forge, FLAW_INCOMPLETE_LITERALS, FLAW_OVERFULL_LITERALS));
    draw_lengths(forge, distances, 15,
                 surplus_of(forge, FLAW_INCOMPLETE_DISTANCES, FLAW_OVERFULL_DISTANCES));
}

static void put_lengths(struct forge *forge, const struct prefix_code *literals,
                        const struct prefix_code *distances)
{
    static const int order[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
    const int surplus = surplus_of(forge, FLAW_INCOMPLETE_LENGTHS, FLAW_OVERFULL_LENGTHS);
    uint8_t all[MOST_SYMBOLS + 32];
    const int count = literals->count + distances->count;
    memcpy(all, literals->lengths, (size_t)literals->count);
    memcpy(all + literals->count, distances->lengths, (size_t)distances->count);
    struct prefix_code code = {19, {[16] = 1, 1, surplus <= 0}};
    for (int i = 0; i < count; i++)
        code.lengths[all[i]] = 1;
    draw_lengths(forge, &code, 7, surplus);
    int stored = 19;
    while (!code.lengths[order[stored - 1]])
        stored--;
    put_bits(forge,
             (unsigned)(literals->count - 257 + 32 * (distances->count - 1) + 1024 * (stored - 4)),
             14);
    for (int i = 0; i < stored; i++)
        put_bits(forge, code.lengths[order[i]], 3);

    for (int i = 0, times; i < count; i += times) {
        int run = 1;
        while (i + run < count && all[i + run] == all[i])
            run++;
        int symbol = run < 3 ? all[i] : draw(forge, 15, surplus > 0 ? 17 : 18);
        if (symbol == 15 || (symbol == 16 ? !i || all[i - 1] != all[i] : all[i]) ||
            (symbol == 18 && run < 11))
            symbol = all[i];
        const int least = symbol < 16 ? 1 : symbol < 18 ? 3 : 11;
        const int extra = symbol < 16 ? 0 : symbol < 18 ? symbol - 14 : 7;
        times = draw(forge, least, GE_MIN(run, least + (1 << extra) - 1));
        if ((forge->flaw == FLAW_REPEAT_FIRST && i == 0) ||
            (forge->flaw == FLAW_REPEAT_PAST_END && i + times > count - 3)) {
            put_symbol(forge, &code, i ? 17 + (run > 9) : 16);
            put_bits(forge, i ? ~0U : 0, !i ? 2 : run > 9 ? 7 : 3);
            times = i ? count : 3;
        } else {
            put_symbol(forge, &code, symbol);
            put_bits(forge, (unsigned)(times - least), extra);
        }
    }
}

/* A length or distance of the nth symbol, of which `group` share a number of extra bits. */
struct ranged_value {
    int extra_bits, extra, value;
};

static struct ranged_value draw_value(struct forge *forge, int nth, int group, int least)
{
    const int bits = GE_MAX(nth / group - 1, 0);
    for (int i = 0; i < nth; i++)
        least += 1 << GE_MAX(i / group - 1, 0);
    const int most = (1 << bits) - 1, extra = draw(forge, 0, 3) ? draw(forge, 0, most) : most;
    return (struct ranged_value){bits, extra, least + extra};
}

/* Tries a random token. */
static void put_token(struct forge *forge, const struct prefix_code *literals,
                      const struct prefix_code *distances, size_t end)
{
    const int symbol = draw(forge, 0, 1) ? draw(forge, 0, 255) : draw(forge, END_OF_BLOCK, 285);
    const int far = draw(forge, 0, 29);
    if (symbol == END_OF_BLOCK || !literals->lengths[symbol])
        return;
    if (symbol < END_OF_BLOCK) {
        put_symbol(forge, literals, symbol);
        forge->bytes[forge->made++] = (uint8_t)symbol;
        return;
    }
    const struct ranged_value length =
        symbol == 285 ? (struct ranged_value){0, 0, 258} : draw_value(forge, symbol - 257, 4, 3);
    const struct ranged_value distance = draw_value(forge, far, 2, 1);
    if (!distances->lengths[far] || (size_t)distance.value > forge->made ||
        (size_t)length.value > end - forge->made)
        return;
    put_symbol(forge, literals, symbol);
    put_bits(forge, (unsigned)length.extra, length.extra_bits);
    put_symbol(forge, distances, far);
    put_bits(forge, (unsigned)distance.extra, distance.extra_bits);
    for (int i = 0; i < length.value; i++, forge->made++)
        forge->bytes[forge->made] = forge->bytes[forge->made - (size_t)distance.value];
}

static void put_stored(struct forge *forge, size_t end)
{
    const unsigned size = (unsigned)(end - forge->made);
    put_bits(forge, (unsigned)draw(forge, 0, 255), (int)(-forge->bits % 8));
    put_bits(forge, size | (~size ^ (forge->flaw == FLAW_STORED_LENGTH)) << 16, 32);
    while (forge->made < end)
        put_bits(forge, forge->bytes[forge->made++] = (uint8_t)draw(forge, 0, 255), 8);
}

static void put_block(struct forge *forge, size_t end, bool last)
{
    const enum deflate_flaw flaw = forge->flaw;
    const bool bad_token = flaw >= FLAW_LENGTH_SYMBOL && flaw <= FLAW_FAR_DISTANCE;
    const int type = flaw == FLAW_STORED_LENGTH             ? STORED
                     : bad_token || flaw == FLAW_BLOCK_TYPE ? FIXED
                     : flaw || draw(forge, 0, 1)            ? DYNAMIC
                                                            : draw(forge, STORED, FIXED);
    put_bits(forge, last + 2U * (unsigned)(flaw == FLAW_BLOCK_TYPE ? 3 : type), 3);
    if (type == STORED) {
        put_stored(forge, end);
        return;
    }
    struct prefix_code literals = {MOST_SYMBOLS, {0}}, distances = {32, {0}};
    if (type == DYNAMIC) {
        draw_codes(forge, &literals, &distances);
        put_lengths(forge, &literals, &distances);
    } else {
        for (int i = 0; i < MOST_SYMBOLS; i++)
            literals.lengths[i] = (uint8_t)(8 + (i >= 144 && i < 256) - (i >= 256 && i < 280));
        memset(distances.lengths, 5, 32);
    }
    while (forge->made < end && flaw != FLAW_FAR_DISTANCE)
        put_token(forge, &literals, &distances, end);
    /* The first two stand where the block should end. The last is three zeros from nowhere. */
    if (bad_token)
        put_symbol(forge, &literals, flaw == FLAW_LENGTH_SYMBOL ? draw(forge, 286, 287) : 257);
    if (bad_token && flaw != FLAW_LENGTH_SYMBOL)
        put_symbol(forge, &distances, flaw == FLAW_DISTANCE_SYMBOL ? draw(forge, 30, 31) : 0);
    forge->made += flaw == FLAW_FAR_DISTANCE ? 3 : 0;
    if (!bad_token || flaw == FLAW_FAR_DISTANCE)
        put_symbol(forge, &literals, END_OF_BLOCK);
}

struct stored_chunk forge_deflate(struct harness_case *random, size_t size, enum deflate_flaw flaw)
{
    enum { MOST_BLOCKS = 40, HEADER_BYTES = 320 };
    struct forge forge = {random,
                          calloc(2 * size + 2 * MOST_BLOCKS * HEADER_BYTES + size / 8, 1),
                          calloc(size, 1),
                          0,
                          0,
                          FLAW_NONE};
    unsigned header = (flaw == FLAW_METHOD   ? 0x7900
                       : flaw == FLAW_WINDOW ? 0x8800
                                             : 0x7800) |
                      (flaw == FLAW_DICTIONARY) << 5 | (unsigned)draw(&forge, 0, 3) << 6;
    header += (31 - header % 31) % 31;
    put_bits(&forge, header >> 8, 8);
    put_bits(&forge, header ^ (flaw == FLAW_HEADER_CHECK), 8);

    const int share = (int)size >> draw(&forge, 0, 3);
    const int most = GE_CLAMP(share, (int)size / MOST_BLOCKS + 3, 65535);
    for (bool first = true, last = false; !last; first = false) {
        const size_t part = draw(&forge, 0, 7) ? (size_t)draw(&forge, most / 2, most) : 0;
        const size_t end = GE_MIN(forge.made + part, size);
        last = end == size && !first && draw(&forge, 0, 3);
        const bool here = flaw == FLAW_FAR_DISTANCE
                              ? first
                              : last && flaw > FLAW_HEADER_CHECK && flaw < FLAW_NO_LAST_BLOCK;
        forge.flaw = here ? flaw : FLAW_NONE;
        put_block(&forge, end, last && flaw != FLAW_NO_LAST_BLOCK);
    }
    put_bits(&forge, 0, (int)(-forge.bits % 8));
    const unsigned checksum = (unsigned)adler32(1, forge.bytes, (uInt)size);
    put_bits(&forge,
             __builtin_bswap32(checksum ^ (unsigned)(flaw == FLAW_CHECKSUM) << draw(&forge, 0, 31)),
             32);
    free(forge.bytes);
    const size_t trailing = flaw ? 0 : (size_t)draw(&forge, 0, 2);
    return (struct stored_chunk){forge.stream,
                                 .size = forge.bits / 8 + trailing - (flaw == FLAW_CUT_CHECKSUM)};
}

/* The code that is the nth since a Clear. */
static void put_lzw_code(struct forge *forge, int code, int nth)
{
    for (int bit = 8 + (nth >= 254) + (nth >= 766) + (nth >= 1790); bit >= 0; bit--, forge->bits++)
        forge->stream[forge->bits / 8] |= (code >> bit & 1) << (7 - forge->bits % 8);
}

struct stored_chunk forge_lzw(struct harness_case *random, size_t size, int longest)
{
    enum { CLEAR = 256, END, FIRST_STRING, STRINGS = 4096 - FIRST_STRING };
    struct forge forge = {random, calloc(4 * size + 64, 1), NULL, 0, 0, FLAW_NONE};
    size_t lengths[STRINGS];
    int nth = 0;
    while (forge.made < size) {
        put_lzw_code(&forge, CLEAR, nth);
        const int count = draw(&forge, 0, 1) ? longest : draw(&forge, 0, longest);
        const int literals = draw(&forge, 0, 8), recent = 1 << draw(&forge, 0, 12);
        for (nth = 0; nth < count && forge.made < size; nth++) {
            const int known = GE_MIN(nth, STRINGS);
            const int string = !nth || draw(&forge, 0, 7) < literals
                                   ? -1
                                   : draw(&forge, GE_MAX(known - recent, 0), known - 1);
            const size_t length = string < 0 ? 1 : lengths[string] + 1;
            put_lzw_code(&forge, string < 0 ? draw(&forge, 0, 255) : FIRST_STRING + string, nth);
            if (nth < STRINGS)
                lengths[nth] = length;
            forge.made += length;
        }
    }
    if (draw(&forge, 0, 1))
        put_lzw_code(&forge, END, nth);
    return (struct stored_chunk){forge.stream, .size = GE_DIV_UP(forge.bits, 8)};
}
