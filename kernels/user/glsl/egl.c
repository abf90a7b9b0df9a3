#include "kernels/user/glsl/egl.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/library.h"
#include "base/log.h"
#include "config/scan.h"

#define MOST_DEVICES 64

enum {
    EGL_PBUFFER_BIT = 0x1,
    EGL_OPENGL_BIT = 0x8,
    EGL_SURFACE_TYPE = 0x3033,
    EGL_NONE = 0x3038,
    EGL_RENDERABLE_TYPE = 0x3040,
    EGL_EXTENSIONS = 0x3055,
    EGL_CONTEXT_MAJOR_VERSION = 0x3098,
    EGL_OPENGL_API = 0x30A2,
    EGL_CONTEXT_MINOR_VERSION = 0x30FB,
    EGL_PLATFORM_DEVICE_EXT = 0x313F,
    EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY = 0x31BD,
    EGL_LOSE_CONTEXT_ON_RESET = 0x31BF,
    EGL_CUDA_DEVICE_NV = 0x323A,
    EGL_DEVICE_UUID_EXT = 0x335C,
};

/* Calls return 0 or NULL for failure. */
static struct {
    void *(*address_of)(const char *name);
    int (*error)(void);
    unsigned (*bind_api)(unsigned api);
    unsigned (*initialize)(void *display, int *major, int *minor);
    unsigned (*choose_config)(void *display, const int *wanted, void **configs, int most,
                              int *count);
    void *(*create_context)(void *display, void *config, void *shared, const int *wanted);
    unsigned (*destroy_context)(void *display, void *context);
    unsigned (*make_current)(void *display, void *draw, void *read, void *context);

    void *(*display_of)(unsigned platform, void *device, const int *wanted);
    unsigned (*devices)(int most, void **devices, int *count);
    const char *(*device_text)(void *device, int name);
    unsigned (*device_number)(void *device, int name, intptr_t *value);
    unsigned (*device_bytes)(void *device, int name, int most, void *bytes, int *size);
} egl;

/* Returns whether it found them all. */
static bool find_functions(const struct ge_symbol *symbols)
{
    bool all = true;
    for (; symbols->name; symbols++) {
        void *address = egl.address_of(symbols->name);
        memcpy(symbols->pointer, (const void *)&address, sizeof address);
        all &= address != NULL;
    }
    return all;
}

/* Only success is remembered, so a library that is installed later needs no restart. */
static bool load_egl(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;
    const struct ge_symbol core[] = {
        {"eglGetProcAddress", &egl.address_of},
        {"eglGetError", &egl.error},
        {"eglBindAPI", &egl.bind_api},
        {"eglInitialize", &egl.initialize},
        {"eglChooseConfig", &egl.choose_config},
        {"eglCreateContext", &egl.create_context},
        {"eglDestroyContext", &egl.destroy_context},
        {"eglMakeCurrent", &egl.make_current},
        {0},
    };
    const struct ge_symbol extensions[] = {
        {"eglGetPlatformDisplayEXT", &egl.display_of},
        {"eglQueryDevicesEXT", &egl.devices},
        {"eglQueryDeviceStringEXT", &egl.device_text},
        {"eglQueryDeviceAttribEXT", &egl.device_number},
        {0},
    };
    const struct ge_symbol optional[] = {{"eglQueryDeviceBinaryEXT", &egl.device_bytes}, {0}};
    pthread_mutex_lock(&lock);
    if (!loaded && ge_load_library(GE_WORDS("libEGL.so.1"), core, NULL)) {
        find_functions(optional);
        loaded = find_functions(extensions);
    }
    bool found = loaded;
    pthread_mutex_unlock(&lock);
    return found;
}

static struct ge_egl_device describe(void *handle, const struct ge_device *wanted)
{
    const char *offers = egl.device_text(handle, EGL_EXTENSIONS);
    offers = offers ? offers : "";
    struct ge_egl_device device = {handle, strstr(offers, "EGL_MESA_device_software") != NULL,
                                   strstr(offers, "EGL_NV_device_cuda") != NULL, "", -1};
    unsigned char uuid[16];
    int size = 0;
    if (egl.device_bytes && strstr(offers, "EGL_EXT_device_persistent_id") &&
        egl.device_bytes(handle, EGL_DEVICE_UUID_EXT, sizeof uuid, uuid, &size))
        for (size_t i = 0; i < sizeof uuid; i++)
            snprintf(device.uuid + 2 * i, 3, "%02x", uuid[i]);
    intptr_t ordinal;
    /* Asking would start CUDA. */
    if (device.nvidia && wanted->backend->kind == GE_CUDA &&
        egl.device_number(handle, EGL_CUDA_DEVICE_NV, &ordinal))
        device.cuda_ordinal = (int)ordinal;
    return device;
}

static bool has_uuid(const struct ge_device *device, const char *digits)
{
    char own[sizeof device->uuid] = "", *end = own;
    for (const char *at = device->uuid; *at; at++)
        if (isxdigit((unsigned char)*at))
            *end++ = (char)tolower(*at);
    return *digits && strcmp(own, digits) == 0;
}

int ge_egl_choose(const struct ge_egl_device *all, int count, const struct ge_device *device)
{
    int software = -1;
    for (int i = 0; i < count; i++) {
        if (all[i].software)
            software = i;
        else if (*all[i].uuid
                     ? has_uuid(device, all[i].uuid)
                     : device->backend->kind == GE_CUDA && all[i].cuda_ordinal == device->ordinal)
            return i;
    }
    return software;
}

static int find_device(const struct ge_device *device, void **handle, struct ge_error *err)
{
    void *handles[MOST_DEVICES];
    struct ge_egl_device all[MOST_DEVICES];
    int count = 0, chosen;
    if (!egl.devices(MOST_DEVICES, handles, &count))
        count = 0;
    const char *named = getenv("GPUENH_EGL_DEVICE");
    if (named && *named) {
        if (!ge_span_int(ge_span_of(named), &chosen) || chosen < 0 || chosen >= count)
            return ge_fail(err, GE_ERR_SETTING,
                           "GPUENH_EGL_DEVICE cannot be '%.20s': EGL has %d devices, from 0", named,
                           count);
        *handle = handles[chosen];
        return 0;
    }
    for (int i = 0; i < count; i++)
        all[i] = describe(handles[i], device);
    if ((chosen = ge_egl_choose(all, count, device)) < 0)
        return ge_fail(err, GE_ERR_SETTING,
                       "GLSL needs OpenGL, and none of EGL's %d devices is %s; install %sMesa's "
                       "llvmpipe (libegl-mesa0 and libgl1-mesa-dri), or set GPUENH_EGL_DEVICE",
                       count, device->name,
                       device->backend->is_host ? "" : "its driver's EGL library or ");
    if (all[chosen].software && !device->backend->is_host)
        ge_log(GE_LOG_WARNING,
               "none of EGL's devices has the UUID of %s, so GLSL kernels run on the CPU; name its "
               "number with GPUENH_EGL_DEVICE, or install its driver's EGL library",
               device->name);
    *handle = handles[chosen];
    return 0;
}

int ge_egl_open(struct ge_egl_context *context, const struct ge_device *device, struct ge_gl *gl,
                struct ge_error *err)
{
    static const int kind[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE,
                               EGL_OPENGL_BIT, EGL_NONE};
    static const int version[] = {EGL_CONTEXT_MAJOR_VERSION,
                                  4,
                                  EGL_CONTEXT_MINOR_VERSION,
                                  5,
                                  EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY,
                                  EGL_LOSE_CONTEXT_ON_RESET,
                                  EGL_NONE};
#define SYMBOL(result, name, ...) {"gl" #name, &gl->name},
    const struct ge_symbol symbols[] = {GE_GL_FUNCTIONS(SYMBOL){0}};
    if (!load_egl())
        return ge_fail(err, GE_ERR_SETTING,
                       "GLSL needs libEGL.so.1 and a driver for it; install libegl1");
    void *handle, *config;
    int configs = 0;
    if (find_device(device, &handle, err))
        return (int)err->status;
    if ((context->display = egl.display_of(EGL_PLATFORM_DEVICE_EXT, handle, NULL)) &&
        egl.initialize(context->display, NULL, NULL) && egl.bind_api(EGL_OPENGL_API) &&
        egl.choose_config(context->display, kind, &config, 1, &configs) && configs &&
        (context->context = egl.create_context(context->display, config, NULL, version)) &&
        egl.make_current(context->display, NULL, NULL, context->context) && find_functions(symbols))
        return 0;
    return ge_fail(err, GE_ERR_SETTING,
                   "GLSL needs OpenGL 4.5, which EGL does not give on %s (error %#x); check its "
                   "driver, and access to /dev/dri",
                   device->name, egl.error());
}

/* The display is never terminated: whoever else in the process uses its device has the same one. */
void ge_egl_close(struct ge_egl_context *context)
{
    if (context->context) {
        egl.make_current(context->display, NULL, NULL, NULL);
        egl.destroy_context(context->display, context->context);
    }
    *context = (struct ge_egl_context){0};
}
