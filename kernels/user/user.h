/* Users' kernels as stages: what the planning, the compilers and the two back ends share. */
#ifndef GE_KERNELS_USER_H
#define GE_KERNELS_USER_H

#include "kernels/survey/survey.h"
#include "kernels/user/abi.h"
#include "kernels/user/header.h"

/* All of a user's stage but its name, help and parameters. */
extern const struct ge_stage ge_user_stage;
extern const struct ge_stage_ops ge_user_cpu, ge_user_cuda;

/* A step's state. */
struct ge_user_plan {
    int reach_x, reach_y;
    int planes;         /* that one pixel may read */
    uint64_t code_hash; /* a hash of all that decides the compiled code, but the target */
};

static inline const struct ge_user_kernel *ge_user_kernel_of(const struct ge_step *step)
{
    return (const struct ge_user_kernel *)step->stage;
}

static inline const struct ge_user_plan *ge_user_plan_of(const struct ge_step *step)
{
    return (const struct ge_user_plan *)step->state;
}

/* The samples that one pixel may read. */
static inline double ge_user_window(const struct ge_user_plan *plan)
{
    return (2.0 * plan->reach_x + 1) * (2 * plan->reach_y + 1) * plan->planes;
}

/* Fails with what a fault means. `step` is a struct ge_step. */
int ge_user_explain_fault(const void *step, int fault, struct ge_error *err);

double ge_user_param(const struct ge_step *step, int index);

struct ge_user_args ge_user_args_of(const struct ge_call *call, const struct ge_image *in,
                                    const struct ge_image *out);

struct ge_user_planes ge_user_planes_of(const struct ge_image *image);

/* Each plane's minimum, maximum, mean and standard deviation. */
int ge_user_moments_cuda(struct ge_lane *lane, const struct ge_image *summary, float *table,
                         struct ge_error *err);

/* source.c */
enum ge_user_target { GE_TARGET_CPU, GE_TARGET_CUDA_TILED, GE_TARGET_CUDA_DIRECT };

/* Appends the whole text to compile. */
void ge_user_source(const struct ge_step *step, enum ge_user_target target, struct ge_text *out);

/* Appends the definitions that depend on the step: the sizes, or else the parameters. */
void ge_user_define_sizes(const struct ge_step *step, struct ge_text *out);
void ge_user_define_params(const struct ge_step *step, struct ge_text *out);

/* Turns a compiler's log into one line that starts with the user's file and line. */
int ge_user_compile_error(const struct ge_user_kernel *kernel, const char *log,
                          struct ge_error *err);

/* The name under which the compilers know the user's file. */
#define GE_USER_FILE "kernel.c"

#endif
