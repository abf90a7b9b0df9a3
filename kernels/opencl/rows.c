#include "kernels/opencl/rows.h"

#include "kernels/opencl/memory.h"
#include "kernels/opencl/opencl.h"
#include "kernels/opencl/queue.h"

extern const char ge_opencl_rows_cl[];
static const struct ge_cl_program program = {.source = ge_opencl_rows_cl};

int ge_cl_build_rows(const struct ge_device *device, struct ge_error *err)
{
    return ge_cl_build(device, &program, err);
}

/* OpenCL's own copy refuses two pitches in one buffer. */
static int copy_on_device(struct ge_lane *lane, void *to, size_t to_pitch, const void *from,
                          size_t from_pitch, size_t row_bytes, int rows, struct ge_error *err)
{
    size_t all = (uintptr_t)to | to_pitch | (uintptr_t)from | from_pitch | row_bytes;
    int unit = all % 16 == 0 ? 16 : all % 4 == 0 ? 4 : 1, units = (int)(row_bytes / (size_t)unit);
    cl_ulong pitches[] = {to_pitch, from_pitch};
    return GE_CL_LAUNCH(lane, err, &program, "copy_rows", ge_cl_items(units, rows, 1),
                        GE_CL_POINTER(to), GE_CL_VALUE(pitches[0]), GE_CL_POINTER(from),
                        GE_CL_VALUE(pitches[1]), GE_CL_INT(unit), GE_CL_INT(units),
                        GE_CL_INT(rows));
}

static int copy_over_bus(struct ge_lane *lane, void *to, size_t to_pitch, const void *from,
                         size_t from_pitch, size_t row_bytes, int rows, struct ge_error *err)
{
    cl_command_queue commands = ge_cl_queue_of(lane)->commands;
    const bool up = ge_cl_place_of(to).buffer;
    const struct ge_cl_place place = ge_cl_place_of(up ? to : from);
    const size_t pitch = up ? to_pitch : from_pitch, offset = (size_t)place.offset;
    const size_t origin[] = {offset % pitch, offset / pitch, 0}, corner[] = {0, 0, 0};
    const size_t region[] = {row_bytes, (size_t)rows, 1};
    cl_event event = NULL;
    cl_int code = up ? ge_cl.EnqueueWriteBufferRect(commands, place.buffer, !ge_cl_is_pinned(from),
                                                    origin, corner, region, pitch, 0, from_pitch, 0,
                                                    from, 0, NULL, &event)
                     : ge_cl.EnqueueReadBufferRect(commands, place.buffer, !ge_cl_is_pinned(to),
                                                   origin, corner, region, pitch, 0, to_pitch, 0,
                                                   to, 0, NULL, &event);
    return ge_cl_queued(lane, code, event, "copying rows", err);
}

int ge_cl_copy_rows(struct ge_lane *lane, void *to, size_t to_pitch, const void *from,
                    size_t from_pitch, size_t row_bytes, int rows, struct ge_error *err)
{
    if (!row_bytes || rows <= 0 || !ge_cl_queue_of(lane)->commands)
        return 0;
    if (rows == 1 || (to_pitch == row_bytes && from_pitch == row_bytes))
        return ge_cl_copy(lane, to, from, row_bytes * (size_t)rows, err);
    if (ge_cl_place_of(to).buffer && ge_cl_place_of(from).buffer)
        return copy_on_device(lane, to, to_pitch, from, from_pitch, row_bytes, rows, err);
    /* Drivers differ on whether the last row's whole pitch must lie within the buffer. */
    size_t last = (size_t)rows - 1;
    int status = copy_over_bus(lane, to, to_pitch, from, from_pitch, row_bytes, rows - 1, err);
    return status ? status
                  : ge_cl_copy(lane, (char *)to + last * to_pitch,
                               (const char *)from + last * from_pitch, row_bytes, err);
}

static bool has_no_gaps(const struct ge_image *image)
{
    return image->plane == (int64_t)image->pitch * image->rect.h;
}

int ge_cl_copy_image(struct ge_lane *lane, const struct ge_image *to, const struct ge_image *from,
                     struct ge_error *err)
{
    if (ge_rect_empty(to->rect))
        return 0;
    int together = has_no_gaps(to) && has_no_gaps(from) ? to->bands : 1, status = 0;
    for (int band = 0; band < to->bands && !status; band += together)
        status =
            ge_cl_copy_rows(lane, to->data + band * to->plane, sizeof(float) * (size_t)to->pitch,
                            from->data + band * from->plane, sizeof(float) * (size_t)from->pitch,
                            sizeof(float) * (size_t)to->rect.w, to->rect.h * together, err);
    return status;
}
