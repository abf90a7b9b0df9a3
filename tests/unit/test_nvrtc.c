/* Which NVRTC is chosen, with a make-believe toolkit outside the linker's path. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/step.h"
#include "kernels/user/nvrtc.h"
#include "tests/support/harness.h"

/* Version 11.4, for cards 7.5 and 8.0. Like the real one, it loads its builtins by name.
 * Its code is the option that named the architecture. */
static const char fake[] =
    "void *dlopen(const char *, int); char *strcpy(char *, const char *); static char made[32];"
    "int nvrtcVersion(int *a, int *b) { *a = 11; *b = 4; return 0; }"
    "int nvrtcGetNumSupportedArchs(int *n) { *n = 2; return 0; }"
    "int nvrtcGetSupportedArchs(int *a) { a[0] = 75; a[1] = 80; return 0; }"
    "int nvrtcCreateProgram(void) { return 0; } int nvrtcDestroyProgram(void) { return 0; }"
    "int nvrtcCompileProgram(void *p, int n, char **options)"
    "{ strcpy(made, options[0]); return dlopen(\"libnvrtc-builtins.so.11.4\", 1) ? 0 : 7; }\n"
    "#define GET(what) int nvrtcGet##what##Size(void *p, long *n) { *n = 32; return 0; }"
    "int nvrtcGet##what(void *p, char *to) { strcpy(to, made); return 0; }\n"
    "GET(ProgramLog) GET(CUBIN) GET(PTX)";

static char toolkit[] = "/tmp/gpuenh-toolkit-XXXXXX";

static void install(const char *name)
{
    char command[256];
    snprintf(
        command, sizeof command,
        "cd $CUDA_HOME && mkdir -p lib && cc -w -shared -fPIC -Wl,-soname,%s -o lib/%s -xc - -ldl",
        name, name);
    FILE *compiler = popen(command, "w");
    assert_non_null(compiler);
    fputs(fake, compiler);
    assert_int_equal(pclose(compiler), 0);
}

/* In the code, or else in the error. */
static void expect(int driver, int card, const char *text)
{
    static const char source[] = "//! name: k\nfloat pixel(PIXEL) { return 0; }";
    struct ge_device device = {.major = card / 10, .minor = card % 10, .driver = driver};
    union ge_user_value params[GE_USER_MAX_PARAMS] = {0};
    struct ge_user_kernel *kernel;
    struct ge_step step;
    struct ge_error err;
    struct ge_text code = {0};
    struct ge_rect scene = {0, 0, 9, 9};
    assert_int_equal(ge_user_kernel_parse(&kernel, "k", source, strlen(source), &err), 0);
    assert_int_equal(ge_step_plan(&step, &kernel->stage, "k", params, scene, 1, NULL, 0, &err), 0);
    int status = ge_user_cuda_code(&step, &device, &code, &err);
    if ((status && status != GE_ERR_SETTING) || !strstr(status ? err.text : code.data, text))
        fail_msg("\"%s\" for \"%s\"", status ? err.text : code.data, text);
    free(code.data);
    ge_step_free(&step);
    ge_user_kernel_free(kernel);
}

static void the_driver_and_the_card_decide(void **state)
{
    (void)state;
    char path[sizeof toolkit + 32];
    snprintf(path, sizeof path, "%s/lib/libnvrtc.so.11.2", toolkit);
    setenv("GPUENH_NVRTC", path, 1);
    expect(11040, 75, "libnvrtc.so.11.2 cannot be loaded");
    install("libnvrtc.so.11.2");
    unsetenv("GPUENH_NVRTC"); /* newer ones that the host may have are passed over */
    expect(11040, 75, "11.4 lacks its libnvrtc-builtins.so");
    install("libnvrtc-builtins.so.11.4");
    expect(11020, 75, "-arch=sm_75");
    setenv("GPUENH_NVRTC", path, 1);
    expect(11020, 86, "-arch=sm_80");
    expect(11040, 90, "-arch=compute_80");
    expect(11020, 90, "11.4 is too new for the driver; install the CUDA Toolkit 11.2");
    expect(10020, 75, "too new");
    expect(11040, 70, "does not know this GPU");
}

int main(void)
{
    setenv("CACHE_DIRECTORY", "/dev/null", 1); /* leaves no cache folder to fill */
    if (!mkdtemp(toolkit) || setenv("CUDA_HOME", toolkit, 1) != 0)
        return 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_driver_and_the_card_decide)};
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return system("rm -r \"$CUDA_HOME\"") != 0 || failed;
}
