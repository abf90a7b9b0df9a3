#include "kernels/user/glsl/program.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/user/glsl/source.h"

/* Mesa writes "0:LINE(COLUMN): error: WHAT", NVIDIA "0(LINE) : error C1008: WHAT", and AMD
 * "ERROR: 0:LINE: WHAT", perhaps with "error(#143) " before WHAT. Returns 0 for any other line. */
static long read_error(const char *text, const char **what)
{
    static const char *const formats[] = {
        "%*d:%9ld(%*d): error: %n",        "%*d:%9ld(%*d): preprocessor error: %n",
        "%*d(%9ld) : error C%*d: %n",      "%*d(%9ld) : fatal error C%*d: %n",
        "ERROR: %*d:%9ld: error(#%*d) %n", "ERROR: %*d:%9ld: %n",
    };
    for (int i = 0; i < GE_COUNT(formats); i++) {
        long line = 0;
        int length = 0;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        sscanf(text, formats[i], &line, &length); /* NOLINT(cert-err34-c): nine digits fit */
#pragma GCC diagnostic pop
        if (length) {
            *what = text + length;
            return line > 0 ? line : GE_GLSL_OWN_LINES;
        }
    }
    return 0;
}

/* What has no line of the user's, such as an error in linking, is laid to pixel(). */
int ge_glsl_compile_error(const struct ge_user_kernel *kernel, const char *log,
                          struct ge_error *err)
{
    const char *what = strstr(log, "error: ");
    what = what ? what + strlen("error: ") : *log ? log : "the driver cannot compile it";
    long line = 0;
    for (const char *at = log; *at && !line; at += *at == '\n') {
        line = read_error(at, &what);
        at += strcspn(at, "\n");
    }
    return ge_user_refuse(
        kernel, line && line < GE_GLSL_OWN_LINES ? line : kernel->traits.pixel_line, what, err);
}

static int compile(struct ge_gl_context *context, const struct ge_user_kernel *kernel,
                   const char *source, unsigned program, struct ge_error *err)
{
    const struct ge_gl *gl = &context->gl;
    char log[16 * GE_KIB] = "";
    int compiled = 0, linked = 0;
    unsigned shader = gl->CreateShader(GL_COMPUTE_SHADER);
    gl->ShaderSource(shader, 1, &source, NULL);
    gl->CompileShader(shader);
    gl->GetShaderiv(shader, GL_COMPILE_STATUS, &compiled);
    if (compiled) {
        gl->AttachShader(program, shader);
        gl->LinkProgram(program);
        gl->GetProgramiv(program, GL_LINK_STATUS, &linked);
        gl->GetProgramInfoLog(program, sizeof log, NULL, log);
    } else {
        gl->GetShaderInfoLog(shader, sizeof log, NULL, log);
    }
    gl->DeleteShader(shader);
    int status = ge_gl_finish(context, err);
    return status || linked ? status : ge_glsl_compile_error(kernel, log, err);
}

int ge_glsl_program(struct ge_gl_context *context, const struct ge_step *step,
                    struct ge_gl_program **program, struct ge_error *err)
{
    struct ge_gl_program made = {.code_hash = ge_user_plan_of(step)->code_hash};
    for (*program = context->program; *program < context->program + GE_GL_PROGRAMS; ++*program)
        if ((*program)->name && (*program)->code_hash == made.code_hash)
            return 0;

    const struct ge_user_kernel *kernel = ge_user_kernel_of(step);
    /* A thread's next pixel would find the globals as the last one left them. */
    int rows = kernel->traits.has_globals ? 1 : ge_user_shared_rows(step);
    /* llvmpipe is slow to compile many rows, and a pixel that loops may need all of its turns. */
    if (context->limits.turns < INT_MAX)
        rows = GE_MIN(rows, kernel->traits.has_loops ? 1 : 2);
    struct ge_text source = {0};
    ge_glsl_source(step, rows, context->limits.shared_memory, &source);
    made.rows = rows * GE_USER_THREAD_ROWS;
    made.name = context->gl.CreateProgram();
    int status =
        source.failed ? ge_fail_memory(err) : compile(context, kernel, source.data, made.name, err);
    free(source.data);
    *program = &context->program[context->oldest];
    context->gl.DeleteProgram(status ? made.name : (*program)->name);
    if (status)
        return status;
    **program = made;
    context->oldest = (context->oldest + 1) % GE_GL_PROGRAMS;
    return 0;
}
