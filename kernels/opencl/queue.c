#include "kernels/opencl/queue.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "kernels/opencl/memory.h"
#include "kernels/opencl/opencl.h"

/* Replaces the event in `holder`. Either may be NULL. */
static void hold(cl_event *holder, cl_event event)
{
    if (event)
        ge_cl.RetainEvent(event);
    if (*holder)
        ge_cl.ReleaseEvent(*holder);
    *holder = event;
}

int ge_cl_lane_open(struct ge_lane *lane, struct ge_error *err)
{
    const struct ge_cl_device *device = ge_cl_device_of(lane->device);
    struct ge_cl_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return ge_fail_memory(err);
    cl_int code;
    queue->commands =
        ge_cl.CreateCommandQueue(device->context, device->id, CL_QUEUE_PROFILING_ENABLE, &code);
    if (code)
        free(queue);
    else
        lane->backend_data = queue;
    return ge_cl_check(code, "creating a queue", err);
}

void ge_cl_lane_close(struct ge_lane *lane)
{
    struct ge_cl_queue *queue = ge_cl_queue_of(lane);
    if (queue->commands)
        ge_cl.Finish(queue->commands);
    hold(&queue->latest, NULL);
    hold(&queue->last, NULL);
    hold(&queue->paced, NULL);
    for (int i = 0; i < GE_MAX_MARKS; i++)
        hold(&queue->marks[i].event, NULL);
    for (int i = 0; i < GE_CL_LANE_KERNELS; i++)
        if (queue->kernels[i].kernel)
            ge_cl.ReleaseKernel(queue->kernels[i].kernel);
    ge_cl_free(lane->device, queue->heartbeat);
    if (queue->commands)
        ge_cl.ReleaseCommandQueue(queue->commands);
    free(queue);
}

int ge_cl_queued(struct ge_lane *lane, cl_int code, cl_event event, const char *what,
                 struct ge_error *err)
{
    struct ge_cl_queue *queue = ge_cl_queue_of(lane);
    if (code)
        return ge_cl_check(code, what, err);
    hold(&queue->last, NULL);
    queue->last = event;
    hold(&queue->latest, event);
    queue->unflushed = true;
    for (; queue->waiting_marks; queue->waiting_marks &= queue->waiting_marks - 1) {
        struct ge_cl_mark *mark = &queue->marks[__builtin_ctzll(queue->waiting_marks)];
        hold(&mark->event, event);
        mark->moment = CL_PROFILING_COMMAND_START;
    }
    return 0;
}

int ge_cl_mark(struct ge_lane *lane, int index, struct ge_error *err)
{
    (void)err;
    struct ge_cl_queue *queue = ge_cl_queue_of(lane);
    hold(&queue->marks[index].event, queue->latest);
    queue->marks[index].moment = CL_PROFILING_COMMAND_END;
    queue->waiting_marks |= (uint64_t)!queue->last << index;
    return 0;
}

static bool read_mark(const struct ge_cl_mark *mark, cl_ulong *nanoseconds)
{
    return mark->event && !ge_cl.GetEventProfilingInfo(mark->event, mark->moment,
                                                       sizeof *nanoseconds, nanoseconds, NULL);
}

double ge_cl_elapsed(struct ge_lane *lane, int from, int to)
{
    const struct ge_cl_mark *marks = ge_cl_queue_of(lane)->marks;
    cl_ulong start, end;
    bool known = read_mark(&marks[from], &start) && read_mark(&marks[to], &end) && end > start;
    return known ? (double)(end - start) * 1e-9 : 0;
}

static int fail_work(struct ge_cl_queue *queue, cl_int code, struct ge_error *err)
{
    int status = ge_cl_check_work(queue->failure ? queue->failure : code, err);
    if (status == GE_ERR_RESTART && !queue->failure)
        queue->failure = code;
    return status;
}

static int poll_event(struct ge_cl_queue *queue, cl_event *event, struct ge_error *err)
{
    cl_int code = queue->unflushed ? ge_cl.Flush(queue->commands) : CL_SUCCESS, state = CL_QUEUED;
    queue->unflushed = false;
    if (!code && *event)
        code = ge_cl.GetEventInfo(*event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state,
                                  NULL);
    /* Only a wait is promised to make the results visible. It returns at once. */
    if (!code && state <= CL_COMPLETE) {
        code = state ? state : ge_cl.WaitForEvents(1, event);
        hold(event, NULL);
    }
    return fail_work(queue, code, err);
}

/* Drivers spin while they wait, and the codecs need the cores. */
static int await_event(struct ge_cl_queue *queue, cl_event *event, struct ge_error *err)
{
    const double start = ge_now();
    int status;
    while (!(status = poll_event(queue, event, err)) && *event) {
        double waited = ge_now() - start;
        if (waited > 200e-6)
            ge_sleep(GE_MIN(waited / 32, 2e-3));
    }
    return status;
}

/* Memory that is not pinned is the caller's again on return, as under CUDA. */
static int transfer(struct ge_lane *lane, void *to, const void *from, size_t size,
                    struct ge_error *err)
{
    cl_command_queue commands = ge_cl_queue_of(lane)->commands;
    struct ge_cl_place target = ge_cl_place_of(to), source = ge_cl_place_of(from);
    cl_event event = NULL;
    cl_int code;
    if (target.buffer && source.buffer)
        code =
            ge_cl.EnqueueCopyBuffer(commands, source.buffer, target.buffer, (size_t)source.offset,
                                    (size_t)target.offset, size, 0, NULL, &event);
    else if (target.buffer)
        code = ge_cl.EnqueueWriteBuffer(commands, target.buffer, !ge_cl_is_pinned(from),
                                        (size_t)target.offset, size, from, 0, NULL, &event);
    else
        code = ge_cl.EnqueueReadBuffer(commands, source.buffer, !ge_cl_is_pinned(to),
                                       (size_t)source.offset, size, to, 0, NULL, &event);
    return ge_cl_queued(lane, code, event, "copying", err);
}

int ge_cl_heartbeat(struct ge_lane *lane, void **heartbeat, struct ge_error *err)
{
    struct ge_cl_queue *queue = ge_cl_queue_of(lane);
    const size_t size = sizeof *lane->heartbeat;
    int status = 0;
    if (queue->commands && !queue->heartbeat)
        status = ge_cl_alloc(lane->device, size, &queue->heartbeat, err);
    if (queue->commands && !status && !queue->heartbeat_is_out)
        status = transfer(lane, queue->heartbeat, (const void *)lane->heartbeat, size, err);
    queue->heartbeat_is_out = queue->commands && !status;
    *heartbeat = queue->heartbeat;
    return status;
}

static int fetch_heartbeat(struct ge_lane *lane, struct ge_error *err)
{
    struct ge_cl_queue *queue = ge_cl_queue_of(lane);
    if (!queue->heartbeat_is_out)
        return 0;
    queue->heartbeat_is_out = false;
    return transfer(lane, (void *)lane->heartbeat, queue->heartbeat, sizeof *lane->heartbeat, err);
}

int ge_cl_poll(struct ge_lane *lane, bool *idle, struct ge_error *err)
{
    struct ge_cl_queue *queue = ge_cl_queue_of(lane);
    int status = fetch_heartbeat(lane, err);
    if (!status)
        status = poll_event(queue, &queue->last, err);
    *idle = !status && !queue->last;
    if (*idle) {
        hold(&queue->paced, NULL);
        queue->waiting_marks = 0;
    }
    return status;
}

int ge_cl_wait(struct ge_lane *lane, struct ge_error *err)
{
    struct ge_cl_queue *queue = ge_cl_queue_of(lane);
    if (!queue->commands)
        return 0;
    int status = fetch_heartbeat(lane, err);
    if (await_event(queue, &queue->last, err))
        status = (int)err->status;
    hold(&queue->paced, NULL);
    /* Tells a lost device from a command that was only refused, and ends whatever is left. */
    cl_int code = ge_cl.Finish(queue->commands);
    return code ? fail_work(queue, code, err) : status;
}

int ge_cl_pace(struct ge_lane *lane, struct ge_error *err)
{
    struct ge_cl_queue *queue = ge_cl_queue_of(lane);
    int status = await_event(queue, &queue->paced, err);
    hold(&queue->paced, queue->last);
    return status ? status : ge_lane_beat(lane, err);
}

int ge_cl_copy(struct ge_lane *lane, void *to, const void *from, size_t size, struct ge_error *err)
{
    if (!size || to == from || !ge_cl_queue_of(lane)->commands)
        return 0;
    if (ge_cl_place_of(to).buffer || ge_cl_place_of(from).buffer)
        return transfer(lane, to, from, size, err);
    int status = ge_cl_wait(lane, err);
    if (!status)
        memcpy(to, from, size);
    return status;
}

int ge_cl_clear(struct ge_lane *lane, void *memory, size_t size, struct ge_error *err)
{
    static const cl_uint zero = 0;
    cl_command_queue commands = ge_cl_queue_of(lane)->commands;
    if (!size || !commands)
        return 0;
    struct ge_cl_place place = ge_cl_place_of(memory);
    cl_event event = NULL;
    cl_int code = ge_cl.EnqueueFillBuffer(commands, place.buffer, &zero, sizeof zero,
                                          (size_t)place.offset, size, 0, NULL, &event);
    return ge_cl_queued(lane, code, event, "clearing memory", err);
}
