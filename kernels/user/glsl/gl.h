/* The part of OpenGL 4.5 that shaders need, so that building takes no headers of it. */
#ifndef GE_KERNELS_USER_GL_H
#define GE_KERNELS_USER_GL_H

#include "base/common.h"

enum {
    GL_MAP_READ_BIT = 0x1,
    GL_MAP_WRITE_BIT = 0x2,
    GL_MAP_PERSISTENT_BIT = 0x40,
    GL_MAP_COHERENT_BIT = 0x80,
    GL_DYNAMIC_STORAGE_BIT = 0x100,
    GL_CLIENT_STORAGE_BIT = 0x200,
    GL_BUFFER_UPDATE_BARRIER_BIT = 0x200,
    GL_SYNC_FLUSH_COMMANDS_BIT = 0x1,
    GL_OUT_OF_MEMORY = 0x505,
    GL_RENDERER = 0x1F01,
    GL_MAX_COMPUTE_SHARED_MEMORY_SIZE = 0x8262,
    GL_QUERY_RESULT = 0x8866,
    GL_TIME_ELAPSED = 0x88BF,
    GL_UNIFORM_BUFFER = 0x8A11,
    GL_COMPILE_STATUS = 0x8B81,
    GL_LINK_STATUS = 0x8B82,
    GL_SHADER_STORAGE_BUFFER = 0x90D2,
    GL_MAX_SHADER_STORAGE_BLOCK_SIZE = 0x90DE,
    GL_SYNC_GPU_COMMANDS_COMPLETE = 0x9117,
    GL_TIMEOUT_EXPIRED = 0x911B,
    GL_WAIT_FAILED = 0x911D,
    GL_COMPUTE_SHADER = 0x91B9,
    GL_MAX_COMPUTE_WORK_GROUP_COUNT = 0x91BE,
};

/* Each function's result, its name less "gl", and its parameters. */
#define GE_GL_FUNCTIONS(F)                                                                         \
    F(void, AttachShader, unsigned program, unsigned shader)                                       \
    F(void, BeginQuery, unsigned target, unsigned query)                                           \
    F(void, BindBufferBase, unsigned target, unsigned index, unsigned buffer)                      \
    F(unsigned, ClientWaitSync, void *fence, unsigned flags, uint64_t nanoseconds)                 \
    F(void, CompileShader, unsigned shader)                                                        \
    F(void, CopyNamedBufferSubData, unsigned from, unsigned to, size_t from_at, size_t to_at,      \
      size_t size)                                                                                 \
    F(void, CreateBuffers, int count, unsigned *buffers)                                           \
    F(unsigned, CreateProgram, void)                                                               \
    F(unsigned, CreateShader, unsigned type)                                                       \
    F(void, DeleteBuffers, int count, const unsigned *buffers)                                     \
    F(void, DeleteProgram, unsigned program)                                                       \
    F(void, DeleteShader, unsigned shader)                                                         \
    F(void, DeleteSync, void *fence)                                                               \
    F(void, DispatchCompute, unsigned x, unsigned y, unsigned z)                                   \
    F(void, EndQuery, unsigned target)                                                             \
    F(void *, FenceSync, unsigned condition, unsigned flags)                                       \
    F(void, GenQueries, int count, unsigned *queries)                                              \
    F(unsigned, GetError, void)                                                                    \
    F(unsigned, GetGraphicsResetStatus, void)                                                      \
    F(void, GetInteger64v, unsigned name, int64_t *value)                                          \
    F(void, GetIntegeri_v, unsigned name, unsigned index, int *value)                              \
    F(void, GetProgramInfoLog, unsigned program, int size, int *length, char *log)                 \
    F(void, GetProgramiv, unsigned program, unsigned name, int *value)                             \
    F(void, GetQueryObjectui64v, unsigned query, unsigned name, uint64_t *value)                   \
    F(void, GetShaderInfoLog, unsigned shader, int size, int *length, char *log)                   \
    F(void, GetShaderiv, unsigned shader, unsigned name, int *value)                               \
    F(const char *, GetString, unsigned name)                                                      \
    F(void, LinkProgram, unsigned program)                                                         \
    F(void *, MapNamedBufferRange, unsigned buffer, size_t at, size_t size, unsigned access)       \
    F(void, MemoryBarrier, unsigned barriers)                                                      \
    F(void, NamedBufferStorage, unsigned buffer, size_t size, const void *data, unsigned flags)    \
    F(void, NamedBufferSubData, unsigned buffer, size_t at, size_t size, const void *data)         \
    F(void, ShaderSource, unsigned shader, int count, const char *const *texts, const int *sizes)  \
    F(void, UseProgram, unsigned program)

struct ge_gl {
#define GE_GL_MEMBER(result, name, ...) result (*name)(__VA_ARGS__); /* NOLINT */
    GE_GL_FUNCTIONS(GE_GL_MEMBER)
};

#endif
