#include "kernels/user/cache.h"

#include <stdlib.h>

#include "kernels/backend/code_cache.h"

struct user_build {
    const struct ge_step *step;
    const struct ge_compiler *compiler;
};

static int compile(void *context, const char *source, struct ge_text *code, struct ge_error *err)
{
    const struct user_build *build = context;
    return build->compiler->compile(build->compiler, ge_user_kernel_of(build->step), source, code,
                                    err);
}

int ge_user_code(const struct ge_step *step, const struct ge_compiler *compiler,
                 struct ge_text *code, struct ge_error *err)
{
    struct ge_text key = {0};
    ge_text_printf(&key, "// %s\n", compiler->identity);
    ge_user_source(step, compiler->target, &key);
    struct ge_code_request request = {&key, compile, &(struct user_build){step, compiler}, false};
    int status = ge_cached_code(&request, code, err);
    free(key.data);
    return status;
}
