/* Runs users' kernels from text or from kernels/examples, on small scenes. */
#ifndef GE_TESTS_USER_KERNEL_H
#define GE_TESTS_USER_KERNEL_H

#include "kernels/user/user.h"
#include "tests/support/harness.h"

/* The language is that of `path`. These fail the test if the header is faulty. */
struct ge_user_kernel *user_kernel_parse(const char *path, const char *text);
struct ge_user_kernel *user_kernel_example(const char *name);

/* Planes are dense. Each band's range is 0..255. */
struct user_run {
    int width, height, bands;
    const char *settings; /* lines of the kernel's section, or NULL */
    int tile;             /* if not 0, the side of tiles, and bands go singly */
    bool guarded;         /* see guard.h */
    int beats;            /* if not 0, the watcher wants no more after so many */
    float *in, *out;
    int out_bands;
    struct ge_error err;
};

/* Fills `in` with noise from 20 to 220. On the left it has holes, different in each band. */
void user_run_paint(struct user_run *run);

/* Returns the status, and fills `out`. */
int user_run_on(struct user_run *run, struct ge_lane *lane, const struct ge_user_kernel *kernel);

/* The same, and fails the test unless it succeeds; or unless its error has `message` in it. */
void user_run_succeeds(struct user_run *run, struct ge_lane *lane,
                       const struct ge_user_kernel *kernel);
void user_run_fails(struct user_run *run, struct ge_lane *lane, const struct ge_user_kernel *kernel,
                    const char *message);

/* Fails the test unless `kernel` on `lane` gives what `model` does on the CPU, within `bound`. */
void user_run_compare(struct user_run *run, struct ge_lane *lane,
                      const struct ge_user_kernel *kernel, const struct ge_user_kernel *model,
                      double bound);

void user_run_free(struct user_run *run);

static inline float *user_run_at(const struct user_run *run, float *planes, int band, int x, int y)
{
    return planes + ((ptrdiff_t)band * run->height + y) * run->width + x;
}

#endif
