/* Made-up scenes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "kernels/simd.h"
#include "tools/generate/scene.h"

static struct ge_image made(const struct ge_synthetic *scene, struct ge_rect rect, int first_band)
{
    int bands = scene->bands - first_band;
    struct ge_image image =
        ge_image_over(malloc(ge_image_bytes(rect.w, rect.h, bands)), rect, bands);
    struct ge_error err;
    assert_int_equal(ge_synthetic_fill(scene, first_band, &image, &err), 0);
    return image;
}

static void any_piece_on_any_processor_matches_the_whole(void **state)
{
    (void)state;
    struct ge_synthetic scene = {7, 400, 300, 5, GE_FLOAT32, 0.3};
    struct ge_image whole = made(&scene, (struct ge_rect){0, 0, 400, 300}, 0);
    struct ge_rect rect = {3, 101, 259, 60};
    for (enum ge_isa isa = GE_ISA_PORTABLE; isa <= GE_ISA_AVX512; isa++) {
        ge_isa_limit(isa);
        struct ge_image piece = made(&scene, rect, 3);
        for (int band = 0; band < piece.bands; band++)
            for (int y = rect.y; y < rect.y + rect.h; y++)
                assert_memory_equal(ge_image_at(&piece, band, rect.x, y),
                                    ge_image_at(&whole, 3 + band, rect.x, y),
                                    sizeof(float) * rect.w);
        free(piece.data);
    }
    free(whole.data);
}

static void patches_do_not_show_even_in_the_largest_scene(void **state)
{
    (void)state;
    struct ge_synthetic scene = {1, GE_MAX_SIDE, GE_MAX_SIDE, 1, GE_UINT16, 0};
    struct ge_rect rect = {GE_MAX_SIDE - 1024, GE_MAX_SIDE - 1024, 1024, 1024};
    struct ge_image image = made(&scene, rect, 0);
    double inside = 0, across = 0;
    for (int y = rect.y; y < rect.y + rect.h; y++) {
        for (int x = rect.x + 128; x < rect.x + rect.w; x += 128) {
            const float *at = ge_image_at(&image, 0, x, y);
            across += fabsf(at[0] - at[-1]);
            inside += fabsf(at[4] - at[3]);
        }
    }
    assert_true(fabs(across / inside - 1) < 0.1);
    free(image.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_piece_on_any_processor_matches_the_whole),
        cmocka_unit_test(patches_do_not_show_even_in_the_largest_scene),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
