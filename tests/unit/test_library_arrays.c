/* Arrays through the library, against TIFFs of the same samples. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>
#include <unistd.h>

#include "base/json.h"
#include "base/path.h"
#include "io/read/samples.h"
#include "io/source.h"
#include "library/layout.h"
#include "tests/support/arrays.h"

static struct harness_case random_state = {.random = 18};
static struct harness_case *const rng = &random_state;

struct array_rig {
    gpuenh_engine *engine;
    const struct ge_device *gpu; /* that can hold arrays; or NULL */
    bool always;                 /* arrays are on it, and not just most of them */
    bool dense;                  /* inputs are, so that they are read in place */
};

static struct array_rig rig_for(void **state, const char *more)
{
    const struct ge_device *device = harness_lane(state)->device;
    enum ge_kind kind = device->backend->kind;
    char settings[128];
    char named[32] = "cpu";
    if (kind != GE_CPU)
        snprintf(named, sizeof named, "%s%d", kind == GE_OPENCL ? "opencl:" : "", device->ordinal);
    snprintf(settings, sizeof settings, "[engine]\nthreads = 2\ndevices = %s\n%s", named, more);
    return (struct array_rig){library_engine(settings), kind == GE_CUDA ? device : NULL, false,
                              false};
}

static const struct ge_device *somewhere(const struct array_rig *rig)
{
    return rig->always || harness_int(rng, 0, 2) ? rig->gpu : NULL;
}

static struct ge_coding coding_of(const char *type)
{
    struct ge_coding coding;
    struct ge_error err;
    assert_int_equal(ge_parse_array_type(type, &coding, &err), 0);
    return coding;
}

enum paint { PLAIN, COLLAR, SENTINELS, SPECKS, FLAT, INFINITE, PAINTS };

static void store(char *to, struct ge_coding coding, double value)
{
    if (coding.number == GE_REAL && coding.bits == 16) /* any bits will do, as for the TIFF */
        memcpy(to, &(uint16_t){value > 0 ? (uint16_t)(0x3c00 + value) : 0}, 2);
    else
        ge_store_sample(to, coding, ge_coding_holds(coding, value) ? value : 0);
}

static struct test_array draw_scene(const struct array_rig *rig, const char *type,
                                    const int64_t shape[3], enum paint paint)
{
    struct ge_coding coding = coding_of(type);
    struct test_array array = array_new(rig->dense ? NULL : rng, shape, ge_array_item_size(coding));
    double gain = coding.bits == 8 ? 1 : coding.bits == 16 ? 20 : 1234567;
    gain *= coding.number == GE_REAL && coding.bits > 16 ? 1e-8 : 1;
    for (int64_t i = 0; i < array_count(&array); i++) {
        int64_t x = i % shape[2], y = i / shape[2] % shape[1];
        double value = gain * (double)(30 + (x * 3 + y) % 61 + harness_int(rng, 0, 30));
        if (paint == COLLAR && GE_MIN(x, shape[2] - 1 - x) + GE_MIN(y, shape[1] - 1 - y) < 25)
            value = 0;
        if (paint == SENTINELS && i % 97 == 5)
            value = i % 2 ? -9999 : NAN;
        if (paint == SPECKS && (x % 1024 < 300 || x % 1024 > 310))
            value = NAN;
        if (paint == FLAT && i % 100003 != 777)
            value = gain * 50;
        if (paint == INFINITE && i == array_count(&array) - 1)
            value = INFINITY;
        store(array_item(&array, i), coding, value);
    }
    return array;
}

static void write_tiff(const char *path, const struct test_array *array, struct ge_coding coding)
{
    static const int formats[] = {SAMPLEFORMAT_UINT, SAMPLEFORMAT_INT, SAMPLEFORMAT_IEEEFP};
    int bands = (int)array->shape[0], height = (int)array->shape[1], width = (int)array->shape[2];
    TIFF *tiff = TIFFOpen(path, "w");
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, width);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, height);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, bands);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, coding.bits);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, formats[coding.number]);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_SEPARATE);
    TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, bands - 1, (uint16_t[8]){0});
    char *row = malloc((size_t)width * array->size);
    for (int line = 0; line < bands * height; line++) {
        for (int x = 0; x < width; x++)
            memcpy(row + x * array->size, array_item(array, (int64_t)line * width + x),
                   array->size);
        assert_int_equal(TIFFWriteScanline(tiff, row, line % height, line / height), 1);
    }
    free(row);
    TIFFClose(tiff);
}

static void check_equals_tiff(const struct test_array *array, const char *path)
{
    TIFF *tiff = TIFFOpen(path, "r");
    uint32_t width, height, side;
    uint16_t bands, bits, planar;
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &width);
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &height);
    TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &side);
    TIFFGetField(tiff, TIFFTAG_SAMPLESPERPIXEL, &bands);
    TIFFGetField(tiff, TIFFTAG_BITSPERSAMPLE, &bits);
    TIFFGetField(tiff, TIFFTAG_PLANARCONFIG, &planar);
    assert_memory_equal(array->shape, ((int64_t[]){bands, height, width}), sizeof array->shape);
    assert_int_equal(8 * array->size, bits);
    size_t stride = planar == PLANARCONFIG_CONTIG ? bands : 1;
    uint32_t columns = GE_DIV_UP(width, side), each = (uint32_t)TIFFTileSize(tiff);
    char *tiles = malloc((size_t)each * TIFFNumberOfTiles(tiff));
    for (uint32_t i = 0; i < TIFFNumberOfTiles(tiff); i++)
        assert_true(TIFFReadEncodedTile(tiff, i, tiles + (size_t)i * each, each) > 0);
    for (int64_t i = 0; i < array_count(array); i++) {
        size_t x = i % width, y = i / width % height, band = i / width / height;
        size_t tile =
            ((stride > 1 ? 0 : band) * GE_DIV_UP(height, side) + y / side) * columns + x / side;
        size_t at = (y % side * side + x % side) * stride + (stride > 1 ? band : 0);
        if (memcmp(array_item(array, i), tiles + tile * each + at * array->size, array->size) != 0)
            fail_msg("band %zu differs at %zu, %zu", band, x, y);
    }
    free(tiles);
    TIFFClose(tiff);
}

static json_t *report_of(gpuenh_job *job)
{
    json_t *report = json_loads(gpuenh_job_report(job), 0, NULL);
    assert_non_null(report);
    return report;
}

static void check_same_findings(gpuenh_job *a, gpuenh_job *b)
{
    json_t *p = report_of(a), *q = report_of(b);
    for (const char *const *key =
             GE_WORDS("fill", "clipped_samples", "share_at_black", "share_at_white");
         *key; key++)
        if (!json_equal(json_object_get(p, *key), json_object_get(q, *key)))
            fail_msg("%s differs:\n%s\n%s", *key, gpuenh_job_report(a), gpuenh_job_report(b));
    assert_true(json_equal(json_object_get(json_object_get(p, "settings"), "input"),
                           json_object_get(json_object_get(q, "settings"), "input")));
    json_decref(p);
    json_decref(q);
}

static void check_unchanged(const struct test_array *input)
{
    struct test_array now = *input;
    now.memory = memcpy(malloc(input->bytes), input->memory, input->bytes);
    array_fetch(&now);
    assert_memory_equal(now.memory, input->memory, input->bytes);
    free(now.memory);
}

static void compare_with_file(const struct array_rig *rig, const char *type, const int64_t shape[3],
                              enum paint paint, const char *settings)
{
    char in[] = "/tmp/gpuenh-array-XXXXXX", out[sizeof in + 4];
    close(mkstemp(in));
    snprintf(out, sizeof out, "%s.tif", in);
    struct test_array input = draw_scene(rig, type, shape, paint);
    write_tiff(in, &input, coding_of(type));
    gpuenh_job *file = library_job(rig->engine, settings),
               *job = library_job(rig->engine, settings);
    CALL(gpuenh_job_set(file, "output.format", "gtiff"));
    CALL(gpuenh_job_set(file, "output.compress", "none"));
    CALL(gpuenh_job_input_file(file, in));
    CALL(gpuenh_job_output_file(file, out, 0));
    int code = library_run(file);

    bool from_file = !rig->always && harness_int(rng, 0, 7) == 0;
    array_send(&input, somewhere(rig));
    if (from_file)
        CALL(gpuenh_job_input_file(job, in));
    else
        library_give_input(job, &input, type);
    struct test_array output = library_give_output(job, rng, somewhere(rig));
    REFUSED(library_run(job), code, code ? "no output type holds" : "");
    if (!code) {
        array_fetch(&output);
        check_equals_tiff(&output, out);
        array_check_gaps(&output);
        check_unchanged(&input);
        check_same_findings(file, job);
    }
    gpuenh_job_free(file);
    gpuenh_job_free(job);
    array_free(&input);
    array_free(&output);
    unlink(in);
    unlink(out);
}

static void any_type_and_layout_gives_a_files_pixels(void **state)
{
    static const char *const types[] = {"uint8", "uint16", "float32", "int16",   "int8",   "uint32",
                                        "int32", "uint64", "int64",   "float16", "float64"};
    static const char *const settings[] = {
        "wallis.window=15",
        "job.pipeline=stretch;output.type=uint8",
        "job.pipeline=none",
        "job.pipeline=stretch;input.nodata=0;input.bands=3,1,2",
        "wallis.window=9;input.window=7 5 40 30;output.type=float32",
        "job.pipeline=stretch;input.transform=sqrt;input.range=shared;output.type=int16",
        "job.pipeline=none;output.type=uint16;input.bands=rgb",
    };
    struct array_rig rig = rig_for(state, "");
    for (int i = 0; i < (rig.gpu ? 2 : 7) * GE_COUNT(types); i++) {
        const char *chosen = settings[i % GE_COUNT(settings)];
        int64_t shape[] = {harness_int(rng, strstr(chosen, "3,1,2") ? 3 : 1, 5),
                           harness_int(rng, 40, 70),
                           harness_int(rng, 0, 1) ? 64 : harness_int(rng, 50, 90)};
        char all[160];
        snprintf(all, sizeof all, "output.block=256;%s", chosen);
        compare_with_file(&rig, types[i % GE_COUNT(types)], shape,
                          (enum paint)harness_int(rng, 0, PAINTS - 1), all);
    }
    gpuenh_engine_close(rig.engine);
}

static void tiles_and_thin_arrays(void **state)
{
    struct array_rig rig = rig_for(state, "tile = 256\n[output]\nblock = 256\n");
    rig.always = true;
    static const int64_t shapes[][3] = {{1, 1, 1},    {2, 1, 300},   {1, 270, 1},
                                        {1, 270, 64}, {2, 40, 1100}, {1, 520, 520}};
    for (int i = 0; i < GE_COUNT(shapes); i++)
        compare_with_file(&rig, i % 2 ? "float32" : "uint16", shapes[i], i < 3 ? PLAIN : COLLAR,
                          i == 3 ? "job.pipeline=highboost,stretch" : "wallis.window=15");
    rig.dense = true;
    compare_with_file(&rig, "int16", (int64_t[]){3, 300, 64}, COLLAR,
                      "wallis.window=15;input.bands=2;input.window=4 3 56 290");
    compare_with_file(&rig, "float32", (int64_t[]){2, 270, 32}, SENTINELS, "wallis.window=15");
    rig.dense = false;
    gpuenh_engine_close(rig.engine);
    rig.engine = rig_for(state, "[output]\nblock = 256\n").engine; /* which takes whole rows */
    compare_with_file(&rig, "float64", (int64_t[]){2, 20, 2100}, SENTINELS, "job.pipeline=stretch");
    gpuenh_engine_close(rig.engine);
}

/* On a GPU, stages read such floats where they lie, unless a tile has an invalid one. */
static void dense_floats_give_a_files_pixels(void **state)
{
    struct array_rig rig = rig_for(state, "tile = 256\n[output]\nblock = 256\n");
    rig.always = rig.dense = true;
    for (const struct ge_stage *const *stage = ge_stages; rig.gpu && *stage; stage++)
        if (strcmp((*stage)->name, "pansharpen") != 0)
            compare_with_file(&rig, "float32", (int64_t[]){3, 9, 32}, PLAIN,
                              GE_PATH("job.pipeline=%s", (*stage)->name));
    compare_with_file(&rig, "float32", (int64_t[]){1, 530, 32}, INFINITE,
                      "job.pipeline=wallis,stretch;wallis.window=15");
    gpuenh_engine_close(rig.engine);
}

/* Their lattices tell too little, so all samples are counted. */
static void empty_and_flat_bands_give_a_files_pixels(void **state)
{
    struct array_rig rig = rig_for(state, "tile = 4096x256\n[output]\nblock = 256\n");
    rig.always = rig.dense = true;
    for (enum paint paint = SPECKS; paint <= FLAT; paint++)
        compare_with_file(&rig, "float32", (int64_t[]){1, 65, 4096}, paint,
                          paint == FLAT ? "output.type=uint8;input.nodata=3" : "output.type=uint8");
    gpuenh_engine_close(rig.engine);
}

/* What lies under the mask must not show, and every value of the type stays valid. */
static void masks_lose_no_value(void **state)
{
    static const char *const types[] = {"uint8", "int16", "float32", "int64"};
    struct array_rig rig = rig_for(state, "");
    for (int round = 0; round < (harness_is_simulated() ? 1 : 2 * GE_COUNT(types)); round++) {
        const char *type = types[round % GE_COUNT(types)];
        struct ge_coding coding = coding_of(type);
        int64_t shape[] = {1 + round / GE_COUNT(types), 30, 41};
        struct test_array input = array_new(rng, shape, ge_array_item_size(coding));
        struct test_array mask = array_new(rng, shape, 1), marks = array_new(rng, shape, 1);
        double least = coding.bits == 8 ? 0 : -32768;
        for (int64_t i = 0; i < array_count(&input); i++) {
            bool hidden = i % 7 == 3;
            *array_item(&mask, i) = (char)(hidden * (1 + i % 100));
            store(array_item(&input, i), coding, hidden ? 123456789 : least + (double)(i % 256));
        }
        const struct ge_device *from = somewhere(&rig), *to = somewhere(&rig);
        array_send(&input, from);
        array_send(&mask, from);
        array_send(&marks, to);
        gpuenh_job *job = library_job(rig.engine, "job.pipeline=none;output.block=256");
        library_give_input(job, &input, type);
        CALL(gpuenh_job_input_mask(job, array_data(&mask), mask.strides));
        struct test_array output = library_give_output(job, rng, to);
        REFUSED(gpuenh_job_start(job, NULL), 64, "needs an output array with a mask");
        CALL(gpuenh_job_output_mask(job, array_data(&marks), marks.strides));
        CALL(library_run(job));
        array_fetch(&output);
        array_fetch(&marks);
        for (int64_t i = 0; i < array_count(&input); i++) {
            float sample = 0;
            memcpy(&sample, array_item(&output, i), output.size);
            sample = ge_sample_at(&sample, ge_coding_type(coding), 0);
            assert_int_equal(*array_item(&marks, i), i % 7 == 3);
            assert_true(i % 7 == 3 || sample == least + (double)(i % 256));
        }
        assert_non_null(strstr(gpuenh_job_report(job), "\"nodata\": null"));
        assert_null(gpuenh_job_warning(job, 0));
        array_check_gaps(&marks);
        gpuenh_job_free(job);
        for (struct test_array **each =
                 (struct test_array *[]){&input, &mask, &marks, &output, NULL};
             *each; each++)
            array_free(*each);
    }
    gpuenh_engine_close(rig.engine);
}

/* Returns the dense result. Takes over the input. */
static struct test_array enhance(const struct array_rig *rig, struct test_array input,
                                 const char *type, const char *settings)
{
    gpuenh_job *job = library_job(rig->engine, settings);
    array_send(&input, strcmp(type, "float128") ? rig->gpu : NULL);
    library_give_input(job, &input, type);
    struct test_array output = library_give_output(job, NULL, NULL);
    CALL(library_run(job));
    gpuenh_job_free(job);
    array_free(&input);
    return output;
}

static void bools_long_doubles_and_broadcasts(void **state)
{
    struct array_rig rig = rig_for(state, "[output]\nblock = 256\n");
    const int64_t row[] = {1, 1, 4};
    struct test_array input = array_new(NULL, row, 1);
    memcpy(input.memory, "\0\1\xff\0", 4);
    input.shape[0] = input.shape[1] = 2;
    input.strides[0] = input.strides[1] = 0;
    struct test_array output = enhance(&rig, input, "bool", "job.pipeline=none");
    assert_memory_equal(output.memory, "\0\1\1\0\0\1\1\0\0\1\1\0\0\1\1\0", 16);
    array_free(&output);

    input = array_new(NULL, row, sizeof(long double));
    memcpy(input.memory, (long double[]){1.5L, -2, 1e4000L, 0.1L}, input.bytes);
    output = enhance(&rig, input, "float128", "job.pipeline=none;output.type=float32");
    assert_memory_equal(output.memory, ((float[]){1.5F, -2, FLT_MAX, 0.1F}), 16);
    array_free(&output);
    gpuenh_engine_close(rig.engine);
}

static void bands_are_described_as_in_a_file(void **state)
{
    struct array_rig rig = rig_for(state, "[output]\nblock = 256\n");
    struct test_array input = array_new(NULL, (int64_t[]){4, 1, 3}, 1);
    memcpy(input.memory, (uint8_t[]){9, 9, 9, 1, 2, 3, 1, 2, 3, 1, 2, 3}, 12);
    array_send(&input, rig.gpu);
    gpuenh_job *job = library_job(rig.engine, "job.pipeline=none;input.bands=rgb");
    library_give_input(job, &input, "uint8");
    for (int band = 1; band < 4; band++)
        CALL(gpuenh_job_input_band(job, band, GE_WORDS("", "green", "blue", "red")[band],
                                   &(double){band}, 1, 0));
    struct test_array output = library_give_output(job, NULL, NULL);
    CALL(library_run(job));
    /* Each band's nodata is valid in another, so the result takes a spare value. */
    assert_memory_equal(output.memory, ((uint8_t[]){1, 2, 0, 0, 2, 3, 1, 0, 3}), 9);
    json_t *report = report_of(job);
    json_t *wanted =
        json_loads("{\"name\": \"array\", \"bands\": 3, \"type\": \"uint8\", \"bytes\": 0,"
                   "\"nodata\": \"0\", \"window\": [0, 0, 3, 1], \"gain\": null,"
                   "\"source_bands\": [4, 2, 3], \"band_names\": null,"
                   "\"keeps_units\": true, \"offset\": null}",
                   0, NULL);
    assert_true(json_equal(json_object_get(report, "output"), wanted));
    json_decref(wanted);
    json_decref(report);
    gpuenh_job_free(job);
    array_free(&input);
    array_free(&output);
    gpuenh_engine_close(rig.engine);
}

int main(void)
{
    TIFFSetWarningHandler(NULL);
    const struct CMUnitTest tests[] = {
        NATIVE_TEST(any_type_and_layout_gives_a_files_pixels),
        NATIVE_TEST(tiles_and_thin_arrays),
        NATIVE_TEST(dense_floats_give_a_files_pixels),
        NATIVE_TEST(empty_and_flat_bands_give_a_files_pixels),
        HARNESS_TEST(masks_lose_no_value),
        NATIVE_TEST(bools_long_doubles_and_broadcasts),
        NATIVE_TEST(bands_are_described_as_in_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
