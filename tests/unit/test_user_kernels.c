/* Kernel files' headers, and their code for GPUs, which compiles without one. */
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "config/config.h"
#include "kernels/step.h"
#include "kernels/user/nvrtc.h"
#include "tests/support/harness.h"

#define BODY "float pixel(PIXEL) { return 0; }\n"

static struct ge_error err;

static struct ge_user_kernel *parse(const char *text)
{
    struct ge_user_kernel *kernel = NULL;
    ge_user_kernel_parse(&kernel, "my.kernel", text, strlen(text), &err);
    return kernel;
}

/* With its defaults. */
static int plan(struct ge_step *step, const struct ge_user_kernel *kernel, int bands)
{
    union ge_user_value values[GE_USER_MAX_PARAMS] = {0};
    struct ge_config *config = ge_config_new(NULL);
    assert_int_equal(ge_config_bind(config, "k", kernel->param, values, &err), 0);
    ge_config_free(config);
    return ge_step_plan(step, &kernel->stage, "k", values, (struct ge_rect){0, 0, 900, 900}, bands,
                        NULL, GE_MIB, &err);
}

static void a_header_as_windows_saves_it(void **state)
{
    (void)state;
    struct ge_user_kernel *kernel = parse(
        "\xef\xbb\xbf//! Name: k\r\n  //!param:float s=0.3(0.1..9)how wide (in pixels)\r\n//!\r\n"
        "//! param: int r = 4 (0..8)\r\n//! reach: 10*s, 2 * r + 1\r\n//! bands: 3n->2n\r\n" BODY);
    assert_non_null(kernel);
    assert_string_equal(kernel->param[0].help, "how wide (in pixels)");
    struct ge_step step;
    assert_int_equal(plan(&step, kernel, 6), 0);
    assert_int_equal(ge_user_plan_of(&step)->reach_x, 3);
    assert_int_equal(ge_user_plan_of(&step)->reach_y, 9);
    assert_int_equal(step.out_bands, 4);
    ge_step_free(&step);
    assert_int_equal(plan(&step, kernel, 4), GE_ERR_SETTING);
    assert_non_null(strstr(err.text, "a multiple of 3"));
    ge_step_free(&step);
    ge_user_kernel_free(kernel);
}

static void a_kernel_in_utf16(void **state)
{
    (void)state;
    static const char text[] = "//! name: k\r\n//! reach: 2\r" BODY;
    char bytes[2 * sizeof text] = "\xff\xfe";
    for (size_t i = 0; text[i]; i++)
        bytes[2 + 2 * i] = text[i];
    struct ge_user_kernel *kernel = NULL;
    assert_int_equal(ge_user_kernel_parse(&kernel, "k", bytes, sizeof bytes, &err), 0);
    assert_string_equal(kernel->source, "//! name: k\n//! reach: 2\n" BODY);
    ge_user_kernel_free(kernel);
    /* Without its byte-order mark, nothing says what it is. */
    assert_int_equal(ge_user_kernel_parse(&kernel, "k", bytes + 2, sizeof bytes - 2, &err),
                     GE_ERR_SETTING);
    assert_memory_equal(err.text, "k: ", 3);
}

static void faulty_headers_name_their_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"//! name: other", "twice"},
        {"//! just a remark", "KEY: VALUE"},
        {"//! param: int r", "int radius = 2"},
        {"//! param: long r = 1 (0..2)", "int, float or bool"},
        {"//! param: int R = 1 (0..2)", "a-z"},
        {"//! param: int in = 1 (0..2)", "another name"},
        {"//! param: int r = 1", "needs its range"},
        {"//! param: int r = 1 (2..0)", "needs its range"},
        {"//! param: int r = 1.5 (0..2)", "default of r"},
        {"//! param: bool b = maybe", "default of b"},
        {"//! reach: 513", "0..512"},
        {"//! reach: -1", "0..512"},
        {"//! reach: 1, 2, 3", "reach cannot"},
        {"//! bands: 2 -> n", "bands cannot"},
        {"//! bands: 0 -> 1", "bands cannot"},
        {"//! output: a, b", "bands: 2 -> 2"},
        {"//! range: 1..1", "range cannot"},
        {"//! type: int8", "uint8"},
    };
    for (int i = 0; i < GE_COUNT(cases); i++) {
        char text[256];
        snprintf(text, sizeof text, "//! name: k\n%s\n" BODY, cases[i][0]);
        assert_null(parse(text));
        if (strncmp(err.text, "my.kernel:2: ", 13) != 0 || !strstr(err.text, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], err.text);
    }
    assert_null(parse(BODY));
    assert_null(parse("//! name: k\n"));
}

static int compile_for_turing(const struct ge_user_kernel *kernel, size_t shared_memory)
{
    struct ge_device turing = {
        .major = 7, .minor = 5, .driver = 13000, .shared_memory = shared_memory};
    struct ge_step step;
    struct ge_text code = {0};
    assert_int_equal(plan(&step, kernel, 2), 0);
    int status = ge_user_cuda_code(&step, &turing, &code, &err);
    assert_true(status || memcmp(code.data, "\177ELF", 4) == 0);
    ge_step_free(&step);
    free(code.data);
    return status;
}

static void the_examples_compile_for_a_gpu(void **state)
{
    (void)state;
    struct ge_user_kernel *faulty =
        parse("//! name: k\nfloat pixel(PIXEL)\n{\nreturn in(0, oops);\n}");
    assert_int_equal(compile_for_turing(faulty, 0), GE_ERR_SETTING);
    ge_user_kernel_free(faulty);
    if (strstr(err.text, "needs NVRTC"))
        skip(); /* no NVRTC here */
    assert_non_null(strstr(err.text, "my.kernel:4: "));

    glob_t files;
    assert_int_equal(glob("kernels/examples/*.kernel", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct ge_text text = {0};
        assert_int_equal(ge_read_file(AT_FDCWD, files.gl_pathv[i], GE_MIB, &text), 0);
        struct ge_user_kernel *kernel = parse(text.data);
        /* The second has too little shared memory for a tile. */
        if (!kernel || compile_for_turing(kernel, i == 1 ? 0 : 64 * GE_KIB))
            fail_msg("%s: %s", files.gl_pathv[i], err.text);
        ge_user_kernel_free(kernel);
        free(text.data);
    }
    globfree(&files);
}

int main(void)
{
    setenv("CACHE_DIRECTORY", "/dev/null", 1); /* leaves no cache folder to fill */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_header_as_windows_saves_it),
        cmocka_unit_test(a_kernel_in_utf16),
        cmocka_unit_test(faulty_headers_name_their_line),
        cmocka_unit_test(the_examples_compile_for_a_gpu),
    };
    return cmocka_run_group_tests_name("user kernels", tests, NULL, NULL);
}
