/* A device's OpenGL context. A context belongs to a thread, so each has one of its own, to which
 * others hand their work. No other thread's context is touched, be it a host program's. */
#ifndef GE_KERNELS_USER_CONTEXT_H
#define GE_KERNELS_USER_CONTEXT_H

#include "kernels/user/glsl/egl.h"
#include "kernels/user/pace.h"

#define GE_GL_PROGRAMS 16

/* entry.glsl binds all but the last by these numbers. The host sees only that one, since a driver
 * moves a buffer that is mapped off the card. */
enum ge_gl_buffer { GE_GL_IN, GE_GL_OUT, GE_GL_FACTS, GE_GL_SLICE, GE_GL_FAULT, GE_GL_STAGING };

struct ge_gl_limits {
    size_t buffer, shared_memory; /* bytes */
    size_t piece;                 /* the bytes that a buffer should stay within */
    int groups;                   /* in a dispatch */
    int turns;                    /* of loops, after which the driver ends them without a word */
};

struct ge_gl_program {
    uint64_t code_hash;
    unsigned name; /* 0 for none */
    int rows;      /* of pixels in a work-group */
    struct ge_pace pace;
};

struct ge_gl_context {
    struct ge_egl_context egl;
    struct ge_gl gl;
    struct ge_gl_limits limits;
    bool lost;
    bool on_llvmpipe; /* which runs a dispatch within the call, where its timer misses it */

    struct ge_gl_program program[GE_GL_PROGRAMS];
    int oldest;
    unsigned buffer[GE_GL_STAGING + 1];
    size_t buffer_size[GE_GL_STAGING + 1];
    char *staging;

    unsigned timer;
    double seconds; /* that shaders have run for */
};

typedef int ge_gl_task(struct ge_gl_context *context, void *argument, struct ge_error *err);

/* Runs a task on the thread of the device's context, when its turn comes, and waits for it. If a
 * lane is given, it beats meanwhile, and the buffers are freed when it closes. After a task that
 * lost the context, the next gets a new one. Thread-safe. */
int ge_gl_run(const struct ge_device *device, struct ge_lane *lane, ge_gl_task *task,
              void *argument, struct ge_error *err);

/* For tasks: */

/* Makes a buffer at least so large. What it held may be gone. */
int ge_gl_reserve(struct ge_gl_context *context, enum ge_gl_buffer which, size_t size,
                  struct ge_error *err);

/* Waits for all that was queued, and fails if any of it did. */
int ge_gl_finish(struct ge_gl_context *context, struct ge_error *err);

#endif
