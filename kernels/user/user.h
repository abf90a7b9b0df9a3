/* Users' kernels as stages: what the planning, the compilers and the back ends share. */
#ifndef GE_KERNELS_USER_H
#define GE_KERNELS_USER_H

#include "kernels/survey/survey.h"
#include "kernels/user/abi.h"
#include "kernels/user/header.h"

/* All of a user's stage but its name, help and parameters. */
extern const struct ge_stage ge_user_stage;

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

static inline struct ge_rect ge_user_with_reach(const struct ge_user_plan *plan,
                                                struct ge_rect rect)
{
    struct ge_rect grown = {rect.x - plan->reach_x, rect.y - plan->reach_y,
                            rect.w + 2 * plan->reach_x, rect.h + 2 * plan->reach_y};
    return grown;
}

/* The shared memory that a GPU's block needs for its tile, if each thread makes `rows` pixels. */
size_t ge_user_tile_size(const struct ge_step *step, int rows);

/* Whether a tile is of use, and leaves room for a few flags. */
bool ge_user_fits_tile(const struct ge_step *step, int rows, size_t shared_memory);

/* How many pixels of a column a GPU's thread computes together, so that they share their loads. */
int ge_user_shared_rows(const struct ge_step *step);

/* Fails with what a fault means. `step` is a struct ge_step. */
int ge_user_explain_fault(const void *step, int fault, struct ge_error *err);

double ge_user_param(const struct ge_step *step, int index);

struct ge_user_args ge_user_args_of(const struct ge_call *call, const struct ge_image *in,
                                    const struct ge_image *out);

struct ge_user_planes ge_user_planes_of(const struct ge_image *image);

/* The back ends of kernels in C: as a stage's scratch, prepare and run. */
size_t ge_user_cpu_scratch(const struct ge_step *step, int width, int height);
int ge_user_cpu_run(const struct ge_call *call, const struct ge_image *in,
                    const struct ge_image *out);
int ge_user_cuda_run(const struct ge_call *call, const struct ge_image *in,
                     const struct ge_image *out);
size_t ge_user_opencl_scratch(void);
int ge_user_opencl_prepare(const struct ge_step *step, const struct ge_device *device,
                           struct ge_error *err);
int ge_user_opencl_run(const struct ge_call *call, const struct ge_image *in,
                       const struct ge_image *out);

/* source.c */
enum ge_user_target { GE_TARGET_CPU, GE_TARGET_CUDA_TILED, GE_TARGET_CUDA_DIRECT };

/* Appends the whole text to compile. */
void ge_user_source(const struct ge_step *step, enum ge_user_target target, struct ge_text *out);

/* Appends the start of that: the sizes, abi.h and dialect.inc. */
void ge_user_add_dialect(const struct ge_step *step, bool tiled, bool bounded, struct ge_text *out);

/* What shapes the code is compiled in. Other floats are read at run time, so that trying another
 * value needs no compiler. */
bool ge_user_is_compiled_in(const struct ge_user_kernel *kernel, int param);

/* Append the definitions that depend on the step: its sizes, the totals it calls, its parameters.
 */
void ge_user_define_sizes(const struct ge_step *step, struct ge_text *out);
void ge_user_define_totals(const struct ge_user_kernel *kernel, struct ge_text *out);
void ge_user_define_params(const struct ge_step *step, struct ge_text *out);

/* Fails with a compiler's complaint, the first line of `what`, in the user's own names. */
int ge_user_refuse(const struct ge_user_kernel *kernel, long line, const char *what,
                   struct ge_error *err);

/* Turns a compiler's log into one line that starts with the user's file and line. */
int ge_user_compile_error(const struct ge_user_kernel *kernel, const char *log,
                          struct ge_error *err);

/* The name under which the compilers know the user's file. */
#define GE_USER_FILE "kernel.c"

#endif
