#include "kernels/user/opencl/source.h"

#include <stdlib.h>

#include "base/embed.h"
#include "kernels/user/checks.h"
#include "kernels/user/opencl/translate.h"
#include "kernels/user/tokens.h"

GE_EMBED(ge_user_opencl_language, "kernels/user/opencl/language.inc");
GE_EMBED(ge_user_opencl_entry, "kernels/user/opencl/entry.inc");

#define OF_TWO "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder"

/* Appends `form` for each name, with the name in place of each @. */
static void add_for_each(const char *names, const char *form, struct ge_text *out)
{
    for (struct ge_token name = ge_token_first(names); name.length; name = ge_token_after(name))
        for (const char *c = form; *c; c++)
            ge_text_add(out, *c == '@' ? name.at : c, *c == '@' ? name.length : 1);
}

/* C's functions by way of OpenCL's, behind GE_OPENCL_PREFIX. Any other name is the user's own. */
static void define_mathematics(struct ge_text *out)
{
    add_for_each("acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs "
                 "floor ilogb lgamma log log10 log1p log2 logb rint round sin sinh sqrt tan tanh "
                 "tgamma trunc isfinite isinf isnan isnormal signbit",
                 "#define @(x) ge_cl_@(ge_real(+(x)))\n#define @f(x) ge_cl_@((float)(x))\n", out);
    add_for_each(OF_TWO,
                 "#define @(a, b) ge_with_two_@(ge_real(+(a)), ge_real(+(b)))\n"
                 "#define @f(a, b) ge_cl_@((float)(a), (float)(b))\n",
                 out);
    add_for_each("rint round",
                 "#define l@(x) ((long)ge_cl_@(ge_real(+(x))))\n"
                 "#define ll@(x) ((long)ge_cl_@(ge_real(+(x))))\n"
                 "#define l@f(x) ((long)ge_cl_@((float)(x)))\n"
                 "#define ll@f(x) ((long)ge_cl_@((float)(x)))\n",
                 out);
    add_for_each("ldexp scalbn",
                 "#define @(x, n) ge_cl_ldexp(ge_real(+(x)), (int)(n))\n"
                 "#define @f(x, n) ge_cl_ldexp((float)(x), (int)(n))\n",
                 out);
    ge_text_printf(out, "#define abs(x) ((x) < 0 ? -(x) : (x))\n"
                        "#define nearbyint(x) ge_cl_rint(ge_real(+(x)))\n"
                        "#define nearbyintf(x) ge_cl_rint((float)(x))\n"
                        "#define frexp(x, n) ge_cl_frexp(ge_real(+(x)), n)\n"
                        "#define frexpf(x, n) ge_cl_frexp((float)(x), n)\n"
                        "#define modf(x, whole) ge_cl_modf((__typeof__(+*(whole)))(x), whole)\n"
                        "#define modff(x, whole) ge_cl_modf((float)(x), whole)\n"
                        "#define fma(a, b, c) GE_FUSED((a), (b), (c))\n"
                        "#define fmaf(a, b, c) ge_cl_fma((float)(a), (float)(b), (float)(c))\n");
}

static void write_source(const void *context, struct ge_text *out)
{
    const struct ge_user_cl_variant *variant = context;
    const struct ge_step *step = variant->step;
    struct ge_text head = {0}, ours = {0}, translated = {0};
    ge_text_printf(&head,
                   "#define GE_GLOBAL global\n#define GE_ROWS %d\n#define GE_SHARED_ROWS %d\n"
                   "#define GE_PACED %d\n#define GE_HAS_ARRAYS %d\n",
                   variant->rows, GE_MIN(variant->rows, ge_user_shared_rows(step)), variant->paced,
                   ge_user_kernel_of(step)->traits.has_arrays);
    ge_user_add_dialect(step, variant->tiled, !variant->tiled && step->halo, &head);
    ge_text_printf(&ours, "#define __OPENCL_VERSION__ 120\n%s", head.failed ? "" : head.data);
    define_mathematics(&ours);
    ge_user_define_totals(ge_user_kernel_of(step), &ours);
    ge_user_define_params(step, &ours);
    if (!head.failed && !ours.failed)
        ge_translate_to_opencl(ours.data, ge_user_kernel_of(step)->source, &translated);
    out->failed |= !translated.data || translated.failed;
    if (!out->failed) {
        ge_text_printf(out, "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n%s%s", head.data,
                       ge_user_opencl_language);
        add_for_each(OF_TWO,
                     "GE_OF_TWO(@, float, float, float) GE_OF_TWO(@, float, double, double)\n"
                     "GE_OF_TWO(@, double, float, double) GE_OF_TWO(@, double, double, double)\n",
                     out);
        ge_text_printf(out, "%s#line 1 \"" GE_USER_FILE "\"\n", ge_user_opencl_entry);
        ge_user_add_checks(translated.data, false, out);
        ge_text_printf(out, "\n");
    }
    free(head.data);
    free(ours.data);
    free(translated.data);
}

static int explain(const void *context, const char *log, struct ge_error *err)
{
    const struct ge_user_cl_variant *variant = context;
    return ge_user_compile_error(ge_user_kernel_of(variant->step), log, err);
}

/* Lower groups are better than none in local memory. */
struct ge_user_cl_variant ge_user_cl_variant(const struct ge_step *step,
                                             const struct ge_device *device)
{
    bool paced = ge_user_kernel_of(step)->traits.has_loops ||
                 ge_user_window(ge_user_plan_of(step)) > GE_USER_SMALL;
    for (int rows = GE_USER_ROWS; rows; rows /= 2)
        if (ge_user_fits_tile(step, rows, device->shared_memory))
            return (struct ge_user_cl_variant){step, rows, true, paced};
    return (struct ge_user_cl_variant){step, ge_user_shared_rows(step), false, paced};
}

struct ge_cl_program ge_user_cl_program(const struct ge_user_cl_variant *variant)
{
    return (struct ge_cl_program){.hash = ge_user_plan_of(variant->step)->code_hash,
                                  .context = variant,
                                  .write = write_source,
                                  .explain = explain};
}
