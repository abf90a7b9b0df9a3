/* Any bytes as a kernel file. */
#include <stdlib.h>
#include <string.h>

#include "config/config.h"
#include "kernels/user/checks.h"
#include "kernels/user/opencl/translate.h"
#include "kernels/user/user.h"
#include "tests/fuzz/fuzz.h"

const struct ge_stage ge_user_stage; /* the parser only copies it */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ge_user_kernel *kernel = NULL;
    struct ge_error err;
    if (ge_user_kernel_parse(&kernel, "k", (const char *)data, size, &err) != 0) {
        REQUIRE(strncmp(err.text, "k:", 2) == 0);
        return 0;
    }
    /* A header that was accepted must have defaults that bind. */
    union ge_user_value values[GE_USER_MAX_PARAMS];
    struct ge_config *config = ge_config_new(NULL);
    REQUIRE(!ge_config_bind(config, kernel->stage.name, kernel->param, values, &err));
    ge_config_free(config);
    struct ge_text rewritten = {0};
    ge_user_add_checks(kernel->source, true, &rewritten);
    ge_translate_to_opencl("", kernel->source, &rewritten);
    free(rewritten.data);
    ge_user_kernel_free(kernel);
    return 0;
}
