/* Decodes a round of a scene's stripes on their GPUs, in four groups of tasks:
 *
 *   upload the file's chunks -> decode -> repair on the host what was rejected -> find extremes
 *
 * Uploads are small, to share the tiles' pinned buffers, and decoding takes many of them at once.
 */
#include "kernels/decode/decode.h"

#include <stdlib.h>
#include <string.h>

#include "scheduler/plan/stripes.h"
#include "scheduler/run/active_job.h"

#define MOST_CHUNKS 2048 /* in one call, so that a cancel is prompt */
#define LEAST_UPLOAD GE_MIB

/* A tile or strip of the file, on its way into a stripe. */
struct file_chunk {
    struct ge_stripe *stripe;
    int layer;
    bool decoded;
    int64_t index;   /* in the layer */
    size_t at, size; /* in stripe->coded */
};

struct decoding {
    struct ge_active_job *job;
    const struct ge_coded_layer *layer;
    struct file_chunk *chunk;
    int64_t chunks;
    int64_t *start; /* each task's first chunk, and then the end of the last */
};

/* What one task works on. */
struct chunk_run {
    struct ge_active_job *job;
    const struct ge_coded_layer *layer; /* of the first chunk */
    struct file_chunk *first, *end;
};

static struct chunk_run run_of(const struct ge_task *task)
{
    const struct decoding *decoding = task->group->context;
    struct file_chunk *first = decoding->chunk + decoding->start[task->index];
    return (struct chunk_run){decoding->job, &decoding->layer[first->layer], first,
                              decoding->chunk + decoding->start[task->index + 1]};
}

/* The part of a chunk that lies inside the scene. */
static struct ge_rect rect_of(const struct ge_coded_layer *layer, int64_t index,
                              struct ge_rect whole)
{
    int w = layer->coding.width, h = layer->coding.height, columns = GE_DIV_UP(whole.w, w);
    return ge_rect_clip(
        (struct ge_rect){(int)(index % columns) * w, (int)(index / columns) * h, w, h}, whole);
}

/* Without its GPU a stripe is given up, and its tiles go through the host. */
static bool bind_to(struct ge_task *task, struct ge_stripe *stripe)
{
    task->skipped = stripe->lost || !ge_task_bind(task, stripe);
    if (task->skipped)
        stripe->lost = true;
    return !task->skipped;
}

static const struct ge_backend *backend_of(const struct ge_task *task)
{
    return task->lane->device->backend;
}

static int mark(struct ge_task *task, int index, struct ge_error *err)
{
    return backend_of(task)->mark(task->lane, index, err);
}

static void time_as_reading(struct ge_task *task, double share)
{
    struct ge_active_job *job = ((const struct decoding *)task->group->context)->job;
    ge_add_seconds(job, &job->device_times.read,
                   share * backend_of(task)->elapsed(task->lane, 0, 1));
}

static int run_group(struct decoding *decoding, const struct ge_task_ops *ops, int64_t count,
                     size_t host_bytes, size_t device_bytes, struct ge_error *err)
{
    struct ge_active_job *job = decoding->job;
    struct ge_task_group group = {
        ops, decoding, count, .host_bytes = GE_MAX(host_bytes, job->plan.task_host),
        .device_bytes = device_bytes ? GE_MAX(device_bytes, job->plan.task_device) : 0};
    int status = ge_run_tasks(job, &group, 0, err);
    job->host_read += group.load_seconds;
    return status;
}

static int read_coded(struct ge_task *task, struct ge_error *err)
{
    struct chunk_run run = run_of(task);
    if (!bind_to(task, run.first->stripe))
        return 0;
    for (const struct file_chunk *chunk = run.first; chunk < run.end; chunk++)
        if (chunk->size &&
            (ge_thread_pool_beat(err) ||
             ge_source_read_coded(run.job->spec->source, chunk->layer, chunk->index,
                                  task->host.data + (chunk->at - run.first->at), err)))
            return (int)err->status;
    return 0;
}

static int queue_upload(struct ge_task *task, struct ge_error *err)
{
    struct chunk_run run = run_of(task);
    size_t at = run.first->at, bytes = run.end[-1].at + run.end[-1].size - at;
    bool failed = mark(task, 0, err) ||
                  backend_of(task)->copy(task->lane, task->stripe->coded.data + at, task->host.data,
                                         bytes, err) ||
                  mark(task, 1, err);
    return failed ? (int)err->status : 0;
}

static int upload(struct decoding *decoding, struct ge_error *err)
{
    static const struct ge_task_ops ops = {read_coded, queue_upload, time_as_reading, NULL};
    const struct ge_plan *plan = &decoding->job->plan;
    size_t total = 0, largest = 0;
    for (int64_t i = 0; i < decoding->chunks; i++) {
        total += decoding->chunk[i].size;
        largest = GE_MAX(largest, decoding->chunk[i].size);
    }
    size_t most =
        GE_MIN(GE_MAX(total / (size_t)plan->budget.threads, LEAST_UPLOAD), plan->task_host);
    int64_t tasks = 0;
    const struct file_chunk *first = NULL;
    for (int64_t i = 0; i < decoding->chunks; i++) {
        const struct file_chunk *chunk = &decoding->chunk[i];
        if (!first || chunk->stripe != first->stripe ||
            chunk->at + chunk->size - first->at > most) {
            decoding->start[tasks++] = i;
            first = chunk;
        }
    }
    decoding->start[tasks] = decoding->chunks;
    return run_group(decoding, &ops, tasks, largest, 0, err);
}

/* The pinned buffer of a decoding task: the chunks, the planes' samples, and the verdicts. */
static size_t call_bytes(int chunks, int planes)
{
    return (sizeof(struct ge_coded_chunk) + 1) * (size_t)chunks + sizeof(int32_t) * (size_t)planes;
}

static struct ge_decode call_of(const struct ge_task *task, const struct chunk_run *run)
{
    struct ge_coded_chunk *chunks = (struct ge_coded_chunk *)task->host.data;
    int count = (int)(run->end - run->first);
    int32_t *plane_samples = (int32_t *)(chunks + count);
    return (struct ge_decode){
        .coding = run->layer->coding,
        .count = count,
        .chunks = chunks,
        .failed = (uint8_t *)(plane_samples + run->layer->planes),
        .planes = run->layer->planes,
        .plane_samples = plane_samples,
        .pitch = task->stripe->planes.pitch,
        .plane_stride = task->stripe->planes.stride,
        .scratch = task->device.data,
    };
}

static int list_for_call(struct ge_task *task, struct ge_error *err)
{
    (void)err;
    const struct decoding *decoding = task->group->context;
    struct chunk_run run = run_of(task);
    if (!bind_to(task, run.first->stripe))
        return 0;
    struct ge_coded_chunk *listed = (struct ge_coded_chunk *)task->host.data;
    for (const struct file_chunk *chunk = run.first; chunk < run.end; chunk++) {
        const struct ge_coded_layer *layer = &decoding->layer[chunk->layer];
        struct ge_rect rect = rect_of(layer, chunk->index, run.job->chain.whole);
        char *to = ge_patch_at(&task->stripe->planes, run.job->chain.scene->type, layer->plane,
                               rect.x, rect.y);
        *listed++ = (struct ge_coded_chunk){task->stripe->coded.data + chunk->at, chunk->size, to,
                                            rect.w, rect.h};
    }
    memcpy(listed, run.layer->plane_samples, sizeof(int32_t) * (size_t)run.layer->planes);
    return 0;
}

static int queue_call(struct ge_task *task, struct ge_error *err)
{
    struct chunk_run run = run_of(task);
    struct ge_decode call = call_of(task, &run);
    bool failed = mark(task, 0, err) || backend_of(task)->decode(task->lane, &call, err) ||
                  mark(task, 1, err);
    return failed ? (int)err->status : 0;
}

static int note_decoded(struct ge_task *task, struct ge_error *err)
{
    (void)err;
    struct chunk_run run = run_of(task);
    struct ge_decode call = call_of(task, &run);
    for (int i = 0; i < call.count; i++)
        run.first[i].decoded = run.first[i].size && !call.failed[i];
    return 0;
}

/* The bands of a planar file are layers of their own, but can share a call. */
static bool decode_alike(const struct ge_coded_layer *a, const struct ge_coded_layer *b)
{
    const struct ge_chunk_coding *p = &a->coding, *q = &b->coding;
    return a == b ||
           (p->compress == q->compress && p->predictor == q->predictor &&
            p->big_endian == q->big_endian && p->tiled == q->tiled && p->samples == q->samples &&
            p->width == q->width && p->height == q->height && a->planes == b->planes &&
            memcmp(a->plane_samples, b->plane_samples, sizeof(int32_t) * (size_t)a->planes) == 0);
}

static size_t scratch_for(const struct decoding *decoding, const struct file_chunk *chunk,
                          int count)
{
    const struct ge_device *gpu = &decoding->job->engine->gpu[chunk->stripe->gpu];
    return gpu->backend->decode_scratch(gpu, &decoding->layer[chunk->layer].coding, count);
}

static int decode(struct decoding *decoding, struct ge_error *err)
{
    static const struct ge_task_ops ops = {list_for_call, queue_call, time_as_reading,
                                           note_decoded};
    const struct ge_active_job *job = decoding->job;
    size_t scratch = 0;
    int64_t tasks = 0;
    for (int64_t at = 0, count; at < decoding->chunks; at += count) {
        const struct file_chunk *first = &decoding->chunk[at];
        size_t room = ge_budget_device_scenes(&job->engine->gpu_budget[first->stripe->gpu]) / 2;
        for (count = 1; count < MOST_CHUNKS && at + count < decoding->chunks; count++)
            if (first[count].stripe != first->stripe ||
                !decode_alike(&decoding->layer[first[count].layer],
                              &decoding->layer[first->layer]) ||
                scratch_for(decoding, first, (int)count + 1) > room)
                break;
        scratch = GE_MAX(scratch, scratch_for(decoding, first, (int)count));
        decoding->start[tasks++] = at;
    }
    decoding->start[tasks] = decoding->chunks;
    return run_group(decoding, &ops, tasks,
                     call_bytes(MOST_CHUNKS, ge_scene_planes(job->chain.scene)), scratch, err);
}

static struct ge_patch repair_patch(const struct ge_task *task, const struct chunk_run *run)
{
    struct ge_rect rect = rect_of(run->layer, run->first->index, run->job->chain.whole);
    return (struct ge_patch){task->host.data,   rect,
                             run->layer->plane, run->layer->planes,
                             (size_t)rect.w,    .stride = (size_t)ge_rect_area(rect)};
}

/* The host's decoder knows sparse chunks too, and says what is wrong with a damaged one. */
static int decode_on_host(struct ge_task *task, struct ge_error *err)
{
    struct chunk_run run = run_of(task);
    struct ge_patch patch = repair_patch(task, &run);
    struct ge_store *host = run.job->resident->host;
    return bind_to(task, run.first->stripe) ? host->read(host, &patch, err) : 0;
}

static int queue_repair(struct ge_task *task, struct ge_error *err)
{
    struct chunk_run run = run_of(task);
    struct ge_patch patch = repair_patch(task, &run);
    return ge_stripe_copy(task->stripe, &patch, run.job->chain.scene->type, true, task->lane, err);
}

static int repair(struct decoding *decoding, struct ge_error *err)
{
    static const struct ge_task_ops ops = {.load = decode_on_host, .queue = queue_repair};
    size_t bytes = 0;
    int64_t tasks = 0;
    for (int64_t i = 0; i < decoding->chunks; i++) {
        const struct ge_coded_layer *layer = &decoding->layer[decoding->chunk[i].layer];
        if (decoding->chunk[i].decoded)
            continue;
        decoding->start[tasks++] = i;
        size_t samples =
            (size_t)layer->coding.width * (size_t)layer->coding.height * (size_t)layer->planes;
        bytes = GE_MAX(bytes, samples * (size_t)layer->coding.sample_bytes);
    }
    decoding->start[tasks] = decoding->chunks;
    return run_group(decoding, &ops, tasks, bytes, 0, err);
}

/* A plane's squares in one stripe. */
static size_t squares_in(const struct ge_stripe *stripe)
{
    return (size_t)ge_rect_area(ge_rect_cells(stripe->own, GE_SQUARE_SIDE));
}

/* The pinned buffer has each plane's nodata, and then the squares. */
static struct ge_extremes extremes_of(const struct ge_task *task)
{
    enum ge_type type = ((const struct decoding *)task->group->context)->job->chain.scene->type;
    const struct ge_patch *planes = &task->stripe->planes;
    struct ge_rect own = task->stripe->own;
    float *nodata = (float *)task->host.data;
    return (struct ge_extremes){ge_patch_at(planes, type, 0, 0, own.y),
                                type,
                                own.w,
                                own.h,
                                planes->planes,
                                planes->pitch,
                                planes->stride,
                                nodata,
                                (struct ge_square *)(nodata + planes->planes)};
}

static int list_nodata(struct ge_task *task, struct ge_error *err)
{
    (void)err;
    const struct ge_active_job *job = ((const struct decoding *)task->group->context)->job;
    const struct ge_scene *scene = job->chain.scene;
    struct ge_stripe *stripe = &job->resident->stripe[job->resident->first + task->index];
    task->skipped = stripe->has_squares || !bind_to(task, stripe);
    for (int plane = 0; plane < ge_scene_planes(scene); plane++)
        ((float *)task->host.data)[plane] = plane < scene->bands ? scene->nodata[plane] : NAN;
    return 0;
}

static int queue_extremes(struct ge_task *task, struct ge_error *err)
{
    struct ge_extremes call = extremes_of(task);
    bool failed = mark(task, 0, err) || backend_of(task)->extremes(task->lane, &call, err) ||
                  mark(task, 1, err);
    return failed ? (int)err->status : 0;
}

static int keep_squares(struct ge_task *task, struct ge_error *err)
{
    (void)err;
    const struct ge_active_job *job = ((const struct decoding *)task->group->context)->job;
    struct ge_extremes call = extremes_of(task);
    size_t each = squares_in(task->stripe);
    for (int plane = 0; plane < call.planes; plane++)
        memcpy(ge_resident_square(job->resident, plane, 0, task->stripe->own.y),
               call.squares + (size_t)plane * each, each * sizeof *call.squares);
    task->stripe->has_squares = true;
    return 0;
}

static int find_extremes(struct decoding *decoding, struct ge_error *err)
{
    static const struct ge_task_ops ops = {list_nodata, queue_extremes, time_as_reading,
                                           keep_squares};
    const struct ge_resident *resident = decoding->job->resident;
    size_t each = sizeof(float) + sizeof(struct ge_square) * squares_in(resident->stripe);
    return run_group(decoding, &ops, resident->end - resident->first,
                     each * (size_t)resident->store.planes, 0, err);
}

/* Appends a stripe's chunks, or only counts them while there is no list. */
static void list_chunks(struct decoding *decoding, struct ge_stripe *stripe)
{
    const struct ge_source *source = decoding->job->spec->source;
    size_t at = 0;
    for (int i = 0, layers = ge_source_coded_layers(source, &decoding->layer); i < layers; i++) {
        struct ge_rect cells = ge_stripe_chunks(stripe, &decoding->layer[i]);
        for (int64_t k = 0; decoding->chunk && k < ge_rect_area(cells); k++) {
            int64_t index = (int64_t)cells.y * cells.w + k;
            size_t size = ge_uploaded_bytes(source, i, index);
            decoding->chunk[decoding->chunks + k] =
                (struct file_chunk){stripe, i, false, index, at, size};
            at += GE_ROUND_UP(size, 16);
        }
        decoding->chunks += ge_rect_area(cells);
    }
}

/* Another program may have taken the memory. */
static void take_memory(const struct ge_active_job *job, struct ge_stripe *stripe)
{
    struct ge_buffer_pool *buffers = ge_thread_pool_buffers(job->thread_pool, stripe->gpu);
    struct ge_error ignored;
    stripe->lost = stripe->downloader->retired ||
                   ge_buffer_take(&stripe->memory, buffers,
                                  ge_stripe_bytes(stripe, job->chain.scene->type), &ignored) ||
                   ge_buffer_take(&stripe->coded, buffers, stripe->coded_bytes, &ignored);
    if (stripe->lost)
        ge_buffer_give(&stripe->memory);
    stripe->planes.data = stripe->memory.data;
}

static int decode_stripes(struct ge_active_job *job, struct ge_error *err)
{
    struct ge_stripe *stripe, *first = job->resident->stripe + job->resident->first,
                              *end = job->resident->stripe + job->resident->end;
    struct decoding decoding = {.job = job};
    for (stripe = first; stripe < end; stripe++) {
        take_memory(job, stripe);
        list_chunks(&decoding, stripe);
    }
    decoding.chunk = calloc((size_t)decoding.chunks + 1, sizeof *decoding.chunk);
    decoding.start = calloc((size_t)decoding.chunks + 1, sizeof *decoding.start);
    int status = decoding.chunk && decoding.start ? 0 : ge_fail_memory(err);
    for (decoding.chunks = 0, stripe = first; stripe < end && !status; stripe++)
        if (!stripe->lost)
            list_chunks(&decoding, stripe);
    if (!status && (upload(&decoding, err) || decode(&decoding, err) || repair(&decoding, err) ||
                    find_extremes(&decoding, err)))
        status = (int)err->status;
    for (stripe = first; stripe < end; stripe++)
        ge_buffer_give(&stripe->coded);
    free(decoding.chunk);
    free(decoding.start);
    return status;
}

int ge_decode_round(struct ge_active_job *job, int y, struct ge_rect *rows, struct ge_error *err)
{
    struct ge_resident *resident = job->resident;
    int first = y / resident->stripe->own.h,
        end = GE_MIN(first + resident->each_round, resident->stripes);
    *rows = resident->stripe[end - 1].own;
    *rows = (struct ge_rect){0, y, rows->w, rows->y + rows->h - y};
    if (resident->first == first && resident->end == end)
        return 0;
    ge_resident_drop_round(resident);
    resident->first = first;
    resident->end = end;
    return decode_stripes(job, err);
}
