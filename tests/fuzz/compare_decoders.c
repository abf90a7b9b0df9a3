/* A differential fuzzer of decoding on CUDA, on the emulator or a GPU: see `make fuzz-decode`.
 *
 *     compare_decoders SECONDS SEED
 *
 * It writes streams instead of mutating them blindly, since the emulator runs only some hundreds a
 * second and a checksum would turn nearly all of those away. */
#include <stdlib.h>

#include "base/system.h"
#include "tests/support/forge.h"
#include "tests/support/streams.h"

enum { CALL_CHUNKS = 12 };

static double seconds;
static uint64_t seed;

static struct stored_chunk draw_chunk(struct harness_case *random, enum stream_encoder encoder,
                                      const struct ge_chunk_coding *coding)
{
    const size_t size = ge_coded_row_bytes(coding) * (size_t)coding->height;
    if (size < 16 || encoder == ENCODER_NONE || harness_int(random, 0, 1))
        return streams_draw_chunk(random, encoder, harness_int(random, 0, TEXTURE_MIXED), coding);
    const int flaw =
        harness_int(random, 0, 1) ? FLAW_NONE : harness_int(random, 1, DEFLATE_FLAWS - 1);
    struct stored_chunk chunk = coding->compress == GE_LZW
                                    ? forge_lzw(random, size, harness_int(random, 100, 4095))
                                    : forge_deflate(random, size, flaw);
    chunk.columns = coding->width;
    chunk.rows = harness_int(random, 1, coding->height);
    return chunk;
}

static void verdicts_and_samples_agree(void **state)
{
    struct ge_lane *lane = harness_lane(state);
    long streams = 0, refused = 0;
    for (const double end = ge_now() + seconds; ge_now() < end; seed++) {
        struct harness_case random = {.random = seed << 32};
        const enum stream_encoder encoder =
            harness_int(&random, 0, 3) ? harness_int(&random, 0, ENCODER_NONE) : ENCODER_LIBTIFF;
        const struct ge_chunk_coding coding = streams_draw_coding(
            &random, streams_compress(encoder), harness_int(&random, 0, 15) ? 6000 : 300000);
        struct stored_chunk chunks[CALL_CHUNKS];
        int blows[CALL_CHUNKS];
        for (int i = 0; i < CALL_CHUNKS; i++) {
            chunks[i] = draw_chunk(&random, encoder, &coding);
            blows[i] = harness_int(&random, -2, 2);
            for (int blow = 0; blow < blows[i] && chunks[i].size; blow++)
                streams_damage(&random, &chunks[i]);
        }
        decoding_compare(lane, &random, &coding, chunks, CALL_CHUNKS);
        /* Damage can make LZW overflow its table, which libtiff bears for a while. */
        for (int i = 0; i < CALL_CHUNKS; i++) {
            if (chunks[i].valid && !chunks[i].decoded &&
                (coding.compress != GE_LZW || blows[i] <= 0))
                fail_msg("the device refused a valid stream");
            refused += !chunks[i].decoded;
        }
        streams += CALL_CHUNKS;
    }
    print_message("%ld streams, of which %ld were refused\n", streams, refused);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    seconds = strtod(argv[1], NULL);
    seed = strtoull(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(verdicts_and_samples_agree, &harness_kinds[GE_CUDA])};
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    if (failed)
        print_error("It failed at seed %llu.\n", (unsigned long long)seed);
    return failed;
}
