/* Copies a rectangle within a device, in units of 16, 4 or 1 bytes. */
#include "kernels/opencl/prelude.clh"

kernel GE_GROUP(64, 4) void copy_rows(GE_POINTER_PARAM(to), ulong to_pitch, GE_POINTER_PARAM(from),
                                      ulong from_pitch, int unit, int units, int rows)
{
    const int x = ge_column(), y = ge_row();
    if (x >= units || y >= rows)
        return;
    global char *to = (global char *)GE_POINTER(to) + y * to_pitch;
    const global char *from = (global char *)GE_POINTER(from) + y * from_pitch;
    if (unit == 16)
        ((global uint4 *)to)[x] = ((const global uint4 *)from)[x];
    else if (unit == 4)
        ((global uint *)to)[x] = ((const global uint *)from)[x];
    else
        to[x] = from[x];
}
