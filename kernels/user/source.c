/* The text that a compiler gets, and what to make of its complaints. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/embed.h"
#include "kernels/user/checks.h"
#include "kernels/user/tokens.h"
#include "kernels/user/user.h"

GE_EMBED(ge_user_heartbeat, "kernels/backend/heartbeat.h");
GE_EMBED(ge_user_cuda_heartbeat, "kernels/backend/heartbeat.cuh");
GE_EMBED(ge_user_abi, "kernels/user/abi.h");
GE_EMBED(ge_user_dialect, "kernels/user/dialect.inc");
GE_EMBED(ge_user_cpu_entry, "kernels/user/cpu.inc");
GE_EMBED(ge_user_cuda_entry, "kernels/user/cuda.inc");

void ge_user_define_sizes(const struct ge_step *step, struct ge_text *out)
{
    const struct ge_user_plan *plan = ge_user_plan_of(step);
    ge_text_printf(out,
                   "#define REACH_X %d\n#define REACH_Y %d\n#define GE_MAPS_BANDS %d\n"
                   "#define GE_IN_BANDS %d\n#define GE_OUT_BANDS %d\n#define GE_KEEPS_VALID %d\n",
                   plan->reach_x, plan->reach_y, step->joint, plan->planes,
                   step->joint ? step->out_bands : 1, !step->change.invalidates);
}

bool ge_user_is_compiled_in(const struct ge_user_kernel *kernel, int param)
{
    return kernel->param[param].type != GE_PARAM_REAL || kernel->reach[0].param == param ||
           kernel->reach[1].param == param;
}

void ge_user_define_totals(const struct ge_user_kernel *kernel, struct ge_text *out)
{
    static const char *const which[] = {"MIN", "MAX", "SUM", "MEAN"};
    for (int i = 0; i < GE_COUNT(which); i++)
        if (kernel->traits.totals & 1U << i)
            ge_text_printf(out, "#define %s(ge_of) ge_total_%s(%sge_of, GE_TOTAL_%s)\n",
                           GE_TOTAL_NAMES[i], i < 2 ? "float" : "double",
                           kernel->glsl ? "" : "HERE, ", which[i]);
}

/* Only numbers that we format reach the text, never a job file's words. */
void ge_user_define_params(const struct ge_step *step, struct ge_text *out)
{
    const struct ge_user_kernel *kernel = ge_user_kernel_of(step);
    for (int i = 0; i < kernel->param_count; i++) {
        double value = ge_user_param(step, i);
        ge_text_printf(out, "#undef %s\n#define %s ", kernel->param[i].name, kernel->param[i].name);
        if (kernel->param[i].type != GE_PARAM_REAL)
            ge_text_printf(out, "(%d)\n", (int)value);
        else if (ge_user_is_compiled_in(kernel, i))
            ge_text_printf(out, "(%.9ef)\n", (double)(float)value);
        else
            ge_text_printf(out, "ge_value(HERE, %d)\n", i);
    }
}

void ge_user_add_dialect(const struct ge_step *step, bool tiled, bool bounded, struct ge_text *out)
{
    ge_user_define_sizes(step, out);
    ge_text_printf(out, "#define GE_TILED %d\n#define GE_BOUNDED %d\n%s%s", tiled, bounded,
                   ge_user_abi, ge_user_dialect);
}

void ge_user_source(const struct ge_step *step, enum ge_user_target target, struct ge_text *out)
{
    if (!ge_user_kernel_of(step)->traits.totals)
        ge_text_printf(out, "#define GE_NO_TOTALS\n");
    if (target != GE_TARGET_CPU)
        ge_text_printf(out, "%s%s", ge_user_heartbeat, ge_user_cuda_heartbeat);
    ge_user_add_dialect(step, target == GE_TARGET_CUDA_TILED,
                        target == GE_TARGET_CUDA_DIRECT && step->halo > 0, out);
    ge_text_printf(out, "%s", target == GE_TARGET_CPU ? ge_user_cpu_entry : ge_user_cuda_entry);
    ge_user_define_totals(ge_user_kernel_of(step), out);
    ge_user_define_params(step, out);
    ge_text_printf(out, "#line 1 \"" GE_USER_FILE "\"\n");
    ge_user_add_checks(ge_user_kernel_of(step)->source, target != GE_TARGET_CPU, out);
    ge_text_printf(out, "\n");
}

static bool is_macro(const struct ge_user_kernel *kernel, struct ge_token name)
{
    for (int i = 0; i < kernel->param_count && !kernel->glsl; i++)
        if (ge_token_is(name, kernel->param[i].name))
            return true;
    return ge_token_among(name, "X Y WIDTH HEIGHT BAND BANDS");
}

int ge_user_refuse(const struct ge_user_kernel *kernel, long line, const char *what,
                   struct ge_error *err)
{
    /* Of a variable that has a macro's name, a compiler sees only the expansion. */
    struct ge_token last = {0}, token = ge_token_first(kernel->source);
    for (; token.length && token.line <= line; token = ge_token_after(last = token))
        if (token.line == line && ge_token_among(last, "float double int bool vec2 vec3 vec4") &&
            is_macro(kernel, token))
            return ge_fail(err, GE_ERR_SETTING,
                           "%s:%ld: '%.*s' means something in all of this kernel; give the "
                           "variable another name",
                           kernel->path, line, (int)token.length, token.at);
    char text[sizeof err->text];
    snprintf(text, sizeof text, "%.*s", (int)strcspn(what, "\r\n"), what);
    const size_t length = strlen(GE_USERS_PREFIX);
    for (char *at = text; (at = strstr(at, GE_USERS_PREFIX));)
        memmove(at, at + length, strlen(at + length) + 1);
    return ge_fail(err, GE_ERR_SETTING, "%s:%ld: %s", kernel->path, line, text);
}

/* GCC and Clang write "FILE:LINE:COLUMN: error: WHAT", and NVRTC "FILE(LINE): error: WHAT". Some
 * OpenCL drivers write "error: FILE:LINE:COLUMN: WHAT". An error inside one of our macros names the
 * user's line in a note that follows. */
int ge_user_compile_error(const struct ge_user_kernel *kernel, const char *log,
                          struct ge_error *err)
{
    const char *error = strstr(log, "error: ");
    if (!error)
        return ge_fail(err, GE_ERR_SETTING, "%s: the compiler failed: %.*s", kernel->path,
                       (int)strcspn(log, "\n"), log);
    const char *start = error, *what = error + strlen("error: ");
    while (start > log && start[-1] != '\n')
        start--;
    long line = 0;
    for (const char *at = start; !line && (at = strstr(at, GE_USER_FILE)); at++)
        line = at[strlen(GE_USER_FILE)] ? strtol(at + strlen(GE_USER_FILE) + 1, NULL, 10) : 0;
    const char *after_place = start == error ? strstr(what, ": ") : NULL;
    if (after_place && after_place < what + strcspn(what, "\n"))
        what = after_place + strlen(": ");
    return ge_user_refuse(kernel, GE_MAX(line, 1), what, err);
}
