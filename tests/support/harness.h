/* Holds a stage, on every back end, against its reference in bench/reference.
 *
 * Each case runs twice: whole, and then in small tiles and groups of bands, where every call gets
 * guarded, poisoned buffers that hold just what the stage declared (see guard.h).
 *
 *   GPUENH_TEST_SEED=N    other scenes and parameters; "random" takes N from the clock
 *   GPUENH_TEST_CPU=0     skips the stages' cases on the CPU, where another run has them
 *   GPUENH_TEST_CASES=N   how many random cases each test draws
 *   GPUENH_TEST_SIDE=N    cuts every scene down to N pixels a side, for slow checkers
 *   GPUENH_TEST_OPENCL=N  runs the tests on OpenCL device N, and only those
 *   GPUENH_REQUIRE_GPU=1  CUDA tests fail without a GPU, instead of being skipped
 *
 * A stage's test program is little more than this:
 *
 *   static void draw(struct harness_case *test)
 *   {
 *       harness_set(test, "window = %d", 2 * harness_int(test, 1, 40) + 1);
 *   }
 *
 *   static void random_scenes(void **state)
 *   {
 *       harness_check_random(state, &(struct harness_case){.stage = "wallis"}, 20, draw);
 *   }
 *
 *   const struct CMUnitTest tests[] = {HARNESS_TEST(random_scenes)}; */
#ifndef GE_TESTS_HARNESS_H
#define GE_TESTS_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kernels/stage.h"

/* What a scene has besides noisy terrain that strays a little outside its range. */
enum harness_feature {
    HARNESS_SPECKS = 1,     /* single missing samples, different in each band */
    HARNESS_COLLAR = 2,     /* a rotated footprint */
    HARNESS_GAPS = 4,       /* missing rectangles, with a few lone samples inside */
    HARNESS_EMPTY_BAND = 8, /* the last band has no valid sample */
    HARNESS_EMPTY = 16,     /* nor has any other */
    HARNESS_BRIGHT = 32,    /* targets 2000 times brighter than the range */
    HARNESS_PLATEAU = 64,   /* a bright area with one value */
    HARNESS_CONSTANT = 128, /* each band has one value */
};

struct harness_case {
    const char *stage;
    char settings[512]; /* lines of the stage's section in a job file */
    int width, height, bands;
    unsigned features;
    double bound;        /* of the error, as a share of the range; 0: 1e-3 */
    bool no_reference;   /* checks only validity, the guards, and that tiles do not show */
    size_t table_budget; /* 0: the runner's default */
    uint64_t random;     /* the state of harness_int() and harness_real() */

    const int *rgb;                       /* as in ge_step */
    const struct ge_placement *placement; /* likewise */

    /* Optional: changes the scene, which is dense planes, and the ranges before the case runs. */
    void (*paint)(const struct harness_case *test, float *samples, struct ge_range *range);
};

/* Entries for a cmocka table: for the CPU's instruction sets, for CUDA and for OpenCL. Each set of
 * options costs OpenCL a build, so a test with many may do without it. */
#define HARNESS_TEST_ON(test, name, kind)                                                          \
    ((struct CMUnitTest){#test " on " name, test, NULL, NULL, &harness_kinds[kind]})
#define NATIVE_TEST(test)                                                                          \
    HARNESS_TEST_ON(test, "the CPU", GE_CPU), HARNESS_TEST_ON(test, "CUDA", GE_CUDA)
#define OPENCL_TEST(test) HARNESS_TEST_ON(test, "OpenCL", GE_OPENCL)
#define HARNESS_TEST(test) NATIVE_TEST(test), OPENCL_TEST(test)
extern enum ge_kind harness_kinds[GE_KINDS];

/* The lane of a HARNESS_TEST's back end, which stays open. Skips the test if there is none. */
struct ge_lane *harness_lane(void **state);

/* Whether the device is Oclgrind, on which only the smallest cases take less than seconds. */
bool harness_is_simulated(void);

/* For a test that costs PoCL many builds or much time: on OpenCL it needs GPUENH_REQUIRE_GPU. */
void harness_skip_on_slow_opencl(void **state);

void harness_check(void **state, const struct harness_case *test);

/* The same for a case written in place: its stage, settings, width, height, bands and features. */
#define HARNESS_CHECK(state, name, ...)                                                            \
    harness_check(state, &(struct harness_case){.stage = name, __VA_ARGS__})

/* Checks `count` variations of `base`, with random features, up to its size (else 600 x 600 x 4).
 * `draw` adds settings, and may change anything else. */
void harness_check_random(void **state, const struct harness_case *base, int count,
                          void (*draw)(struct harness_case *test));

/* Checks `base` on a single pixel, row and column, on empty and constant scenes, and beside
 * bright targets. */
void harness_check_extremes(void **state, const struct harness_case *base);

/* Checks `test` on a device without compute units, whose launches OpenCL cuts the smallest. */
void harness_check_in_pieces(void **state, const struct harness_case *test);

/* Checks `base` on scenes with red, green and blue among other bands, in several orders. */
void harness_check_tagged(void **state, const struct harness_case *base);

/* Adds a line to the settings. */
void harness_set(struct harness_case *test, const char *format, ...) GE_PRINTF(2, 3);

/* Uniform, with both ends included. */
int harness_int(struct harness_case *test, int least, int most);
double harness_real(struct harness_case *test, double least, double most);

#endif
