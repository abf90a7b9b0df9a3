/* The CPU's entry point: one block of one band, or of all bands if the kernel maps them. */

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
                to[i] = ge_result(here);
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
