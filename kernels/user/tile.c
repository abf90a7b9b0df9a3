/* The shape of a block of threads, on any kind of GPU. */
#include "kernels/user/user.h"

#define FLAGS 64 /* bytes */

size_t ge_user_tile_size(const struct ge_step *step, int rows)
{
    const struct ge_user_plan *plan = ge_user_plan_of(step);
    size_t width = GE_USER_COLUMNS + 2 * (size_t)GE_ROUND_UP(plan->reach_x, 4);
    size_t height = (size_t)GE_USER_THREAD_ROWS * (size_t)rows + 2 * (size_t)plan->reach_y;
    return sizeof(float) * width * height * (size_t)plan->planes;
}

bool ge_user_fits_tile(const struct ge_step *step, int rows, size_t shared_memory)
{
    return step->halo && ge_user_tile_size(step, rows) + FLAGS <= shared_memory;
}

/* As cuda.inc has it: more would cost more in compiling and in registers than they save. */
int ge_user_shared_rows(const struct ge_step *step)
{
    double window = ge_user_window(ge_user_plan_of(step));
    return window <= 64 ? GE_USER_ROWS : window <= GE_USER_SMALL ? 4 : 1;
}
