/* Streams that no encoder would make: random codes, tokens and headers, with one flaw or none.
 * A flawed stream is otherwise sound, checksum and all, so only a check for that flaw refuses it.
 */
#ifndef GE_TESTS_FORGE_H
#define GE_TESTS_FORGE_H

#include "tests/support/decoding.h"

enum deflate_flaw {
    FLAW_NONE,
    FLAW_METHOD,
    FLAW_WINDOW,
    FLAW_DICTIONARY,
    FLAW_HEADER_CHECK,
    FLAW_BLOCK_TYPE,
    FLAW_STORED_LENGTH,
    FLAW_MANY_LITERALS,
    FLAW_MANY_DISTANCES,
    FLAW_INCOMPLETE_LITERALS,
    FLAW_INCOMPLETE_DISTANCES,
    FLAW_INCOMPLETE_LENGTHS,
    FLAW_OVERFULL_LITERALS,
    FLAW_OVERFULL_DISTANCES,
    FLAW_OVERFULL_LENGTHS,
    FLAW_REPEAT_FIRST,
    FLAW_REPEAT_PAST_END,
    FLAW_LENGTH_SYMBOL,
    FLAW_DISTANCE_SYMBOL,
    FLAW_FAR_DISTANCE,
    FLAW_NO_LAST_BLOCK,
    FLAW_CHECKSUM,
    FLAW_CUT_CHECKSUM,
    DEFLATE_FLAWS
};

/* Each gives `size` bytes, which is at least 16. The caller sets the columns and rows. */
struct stored_chunk forge_deflate(struct harness_case *random, size_t size, enum deflate_flaw flaw);

/* With Clears anywhere, and after at most `longest` codes. */
struct stored_chunk forge_lzw(struct harness_case *random, size_t size, int longest);

#endif
