/* An OpenGL context with no display, through EGL, which is loaded on first use. */
#ifndef GE_KERNELS_USER_EGL_H
#define GE_KERNELS_USER_EGL_H

#include "kernels/backend/backend.h"
#include "kernels/user/glsl/gl.h"

/* What EGL tells of one of its devices. */
struct ge_egl_device {
    void *handle;
    bool software, nvidia;
    char uuid[33];    /* hexadecimal digits, or empty */
    int cuda_ordinal; /* or -1 */
};

/* Which of them serves a back end's device, or -1. No GPU but that very one is ever chosen, so
 * whatever hides the others from the engine hides them from shaders. */
int ge_egl_choose(const struct ge_egl_device *all, int count, const struct ge_device *device);

/* Zero it to start. */
struct ge_egl_context {
    void *display, *context;
};

/* Makes a context current on this thread, and fills `gl`. Close it also after a failure. */
int ge_egl_open(struct ge_egl_context *context, const struct ge_device *device, struct ge_gl *gl,
                struct ge_error *err);
void ge_egl_close(struct ge_egl_context *context);

#endif
