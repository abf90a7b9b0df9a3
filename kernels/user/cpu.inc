/* The CPU's entry point: one block of one band, or of all bands if the kernel maps them. */

__attribute__((visibility("default"))) struct ge_user_link ge_link;

GE_COLD int ge_poll(int since, int line)
{
    ge_link.poll(ge_link.context, line);
    return since;
}

/* The compiler's own checks (see cc.c) call these, with data that starts with the place. */
static __attribute__((noreturn)) void ge_fail(const void *data, int cause)
{
    const struct { const char *file; int line; } *place = data;
    ge_link.fail(ge_link.context, cause + GE_FAULTS * place->line);
    __builtin_unreachable();
}

void __ubsan_handle_divrem_overflow_abort(void *data, void *dividend, void *divisor)
{
    ge_fail(data, divisor ? GE_FAULT_OVERFLOW : GE_FAULT_ZERO);
}

void __ubsan_handle_out_of_bounds_abort(void *data, void *index)
{
    ge_fail(data, GE_FAULT_INDEX);
}

/* Invalid pixels are computed too, since a branch would stop the loop from being vectorised. */
GE_INLINE void ge_rows(const struct ge_user_args args, bool clean)
{
    for (int y = args.out.y; y < args.out.y + args.out.h; y++) {
        for (int band = 0; band < GE_OUT_BANDS; band++) {
            const float *from = ge_sample(args.in, 0, args.out.x, y);
            float *to = ge_sample(args.out, band, args.out.x, y);
#pragma GCC ivdep
            for (int i = 0; i < args.out.w; i++) {
                struct ge_pixel here = ge_pixel_in(args, band, args.out.x + i, y);
                here.centre = from + i;
                here.clean = clean;
                to[i] = ge_result(here, pixel(here));
            }
        }
    }
}

__attribute__((visibility("default"))) void ge_user_entry(const struct ge_user_args *args)
{
    if (args->clean)
        ge_rows(*args, true);
    else
        ge_rows(*args, false);
}
