#include "kernels/user/glsl/context.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/fork.h"
#include "base/thread.h"

#define PIECE (64 * GE_MIB)
#define BEAT 0.1 /* seconds */

/* It allows 65535, and in some versions all loops of a shader share them; see entry.glsl. */
#define LLVMPIPE_TURNS 65000

struct gl_request {
    ge_gl_task *task;
    void *argument;
    struct ge_error *err;
    bool started, done;
    int status;
    TAILQ_ENTRY(gl_request) link;
};

/* These last as long as the process, since drivers are not made to be stopped and started. */
struct gl_thread {
    struct ge_device device;
    struct ge_gl_context context;
    TAILQ_HEAD(, gl_request) requests;
    pthread_cond_t changed;
    struct gl_thread *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gl_thread *threads;

static int open_context(struct ge_gl_context *context, const struct ge_device *device,
                        struct ge_error *err)
{
    const struct ge_gl *gl = &context->gl;
    if (ge_egl_open(&context->egl, device, &context->gl, err)) {
        context->lost = true;
        return (int)err->status;
    }
    int64_t buffer = 0, shared_memory = 0;
    int groups = 0;
    gl->GetInteger64v(GL_MAX_SHADER_STORAGE_BLOCK_SIZE, &buffer);
    gl->GetInteger64v(GL_MAX_COMPUTE_SHARED_MEMORY_SIZE, &shared_memory);
    gl->GetIntegeri_v(GL_MAX_COMPUTE_WORK_GROUP_COUNT, 0, &groups);
    const char *renderer = gl->GetString(GL_RENDERER);
    renderer = renderer ? renderer : "";
    /* A size of 2 GiB or more can come as a negative number. */
    size_t most = GE_MIN((size_t)buffer, (size_t)INT_MAX);
    context->on_llvmpipe = strstr(renderer, "llvmpipe");
    context->limits =
        (struct ge_gl_limits){most, (size_t)shared_memory, GE_MIN(most, PIECE), groups,
                              context->on_llvmpipe ? LLVMPIPE_TURNS : INT_MAX};
    gl->GenQueries(1, &context->timer);
    return ge_gl_finish(context, err);
}

static int serve(struct gl_thread *thread, const struct gl_request *request)
{
    struct ge_gl_context *context = &thread->context;
    int status = context->egl.context ? 0 : open_context(context, &thread->device, request->err);
    if (!status)
        status = request->task(context, request->argument, request->err);
    if (context->lost) {
        ge_egl_close(&context->egl);
        *context = (struct ge_gl_context){.seconds = context->seconds};
    }
    return status;
}

static void *run_thread(void *argument)
{
    struct gl_thread *thread = argument;
    pthread_mutex_lock(&lock);
    for (;;) {
        struct gl_request *request = TAILQ_FIRST(&thread->requests);
        if (!request) {
            pthread_cond_wait(&thread->changed, &lock);
            continue;
        }
        TAILQ_REMOVE(&thread->requests, request, link);
        request->started = true;
        pthread_mutex_unlock(&lock);
        request->status = serve(thread, request);
        pthread_mutex_lock(&lock);
        request->done = true;
        pthread_cond_broadcast(&thread->changed);
    }
    return NULL;
}

/* Needs the lock. */
static struct gl_thread *thread_for(const struct ge_device *device, struct ge_error *err)
{
    struct gl_thread *thread = threads;
    for (; thread; thread = thread->next)
        if (thread->device.backend == device->backend && thread->device.ordinal == device->ordinal)
            return thread;
    if (!(thread = calloc(1, sizeof *thread))) {
        (void)ge_fail_memory(err);
        return NULL;
    }
    thread->device = *device;
    thread->next = threads;
    TAILQ_INIT(&thread->requests);
    ge_cond_init(&thread->changed);
    pthread_t started;
    if (ge_thread_start(&started, "ge-glsl", run_thread, thread, err)) {
        free(thread);
        return NULL;
    }
    pthread_detach(started);
    return threads = thread;
}

/* Needs the lock. Once the task has started, the lane is its to use. */
static int await_request(struct gl_thread *thread, struct gl_request *request, struct ge_lane *lane)
{
    TAILQ_INSERT_TAIL(&thread->requests, request, link);
    pthread_cond_broadcast(&thread->changed);
    while (!request->done) {
        if (lane && !request->started && ge_lane_beat(lane, request->err)) {
            TAILQ_REMOVE(&thread->requests, request, link);
            return (int)request->err->status;
        }
        ge_cond_wait_for(&thread->changed, &lock, BEAT);
    }
    return request->status;
}

static int free_buffers(struct ge_gl_context *context, void *argument, struct ge_error *err)
{
    (void)argument;
    context->gl.DeleteBuffers(GE_COUNT(context->buffer), context->buffer);
    memset(context->buffer, 0, sizeof context->buffer);
    memset(context->buffer_size, 0, sizeof context->buffer_size);
    return ge_gl_finish(context, err);
}

static void leave_lane(void *thread)
{
    struct ge_error ignored; /* a lost context has no buffers */
    pthread_mutex_lock(&lock);
    await_request(thread, &(struct gl_request){.task = free_buffers, .err = &ignored}, NULL);
    pthread_mutex_unlock(&lock);
}

int ge_gl_run(const struct ge_device *device, struct ge_lane *lane, ge_gl_task *task,
              void *argument, struct ge_error *err)
{
    static unsigned started;
    if (ge_fork_check_driver(&started, "OpenGL", err))
        return (int)err->status;
    struct gl_request request = {.task = task, .argument = argument, .err = err};
    pthread_mutex_lock(&lock);
    struct gl_thread *thread = thread_for(device, err);
    int status = thread ? await_request(thread, &request, lane) : (int)err->status;
    pthread_mutex_unlock(&lock);
    if (request.done && lane && !ge_lane_cache_get(lane, "glsl"))
        ge_lane_cache_put(lane, "glsl", thread, leave_lane);
    return status;
}

/* Any error leaves the context in doubt. */
static int check(struct ge_gl_context *context, bool failed, struct ge_error *err)
{
    unsigned reset = context->gl.GetGraphicsResetStatus(), code = context->gl.GetError();
    context->lost |= failed || reset || code;
    if (!reset && code == GL_OUT_OF_MEMORY)
        return ge_fail(err, GE_ERR_DEVICE_MEMORY,
                       "OpenGL is out of memory; lower engine.device_memory");
    if (reset)
        return ge_fail(err, GE_ERR_DEVICE, "the GPU was reset, and its OpenGL context is lost");
    return context->lost ? ge_fail(err, GE_ERR_DEVICE, "OpenGL failed with error %#x", code) : 0;
}

int ge_gl_reserve(struct ge_gl_context *context, enum ge_gl_buffer which, size_t size,
                  struct ge_error *err)
{
    const struct ge_gl *gl = &context->gl;
    const unsigned mapped =
        GL_MAP_READ_BIT | GL_MAP_WRITE_BIT | GL_MAP_PERSISTENT_BIT | GL_MAP_COHERENT_BIT;
    unsigned *buffer = &context->buffer[which];
    if (size <= context->buffer_size[which])
        return 0;
    context->buffer_size[which] = size;
    gl->DeleteBuffers(1, buffer);
    gl->CreateBuffers(1, buffer);
    if (which == GE_GL_STAGING) {
        gl->NamedBufferStorage(*buffer, size, NULL, mapped | GL_CLIENT_STORAGE_BIT);
        context->staging = gl->MapNamedBufferRange(*buffer, 0, size, mapped);
        return check(context, !context->staging, err);
    }
    gl->NamedBufferStorage(*buffer, size, NULL, which < GE_GL_SLICE ? 0 : GL_DYNAMIC_STORAGE_BIT);
    gl->BindBufferBase(GL_SHADER_STORAGE_BUFFER, which, *buffer);
    if (which == GE_GL_FACTS || which == GE_GL_SLICE)
        gl->BindBufferBase(GL_UNIFORM_BUFFER, which, *buffer);
    return check(context, false, err);
}

int ge_gl_finish(struct ge_gl_context *context, struct ge_error *err)
{
    const struct ge_gl *gl = &context->gl;
    void *fence = gl->FenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
    unsigned outcome = fence ? GL_TIMEOUT_EXPIRED : GL_WAIT_FAILED;
    int status = 0;
    while (!status && outcome == GL_TIMEOUT_EXPIRED) {
        outcome = gl->ClientWaitSync(fence, GL_SYNC_FLUSH_COMMANDS_BIT, (uint64_t)(BEAT * 1e9));
        status = check(context, outcome == GL_WAIT_FAILED, err);
    }
    gl->DeleteSync(fence);
    return fence ? status : check(context, true, err);
}
