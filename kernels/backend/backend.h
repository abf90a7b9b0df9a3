/* A kind of device: its memory, its queues of work, and the kernels that every job needs. */
#ifndef GE_KERNELS_BACKEND_H
#define GE_KERNELS_BACKEND_H

#include "kernels/image.h"

#ifndef __OPENCL_VERSION__
#include "base/error.h"
#include "kernels/backend/heartbeat.h"

enum ge_kind { GE_CPU, GE_CUDA, GE_OPENCL, GE_KINDS };

#ifdef GE_HAVE_CUDA
#define GE_IF_CUDA(symbol) (symbol)
#else
#define GE_IF_CUDA(symbol) NULL
#endif

struct ge_chunk_coding; /* base/chunk_coding.h */
struct ge_decode;       /* kernels/decode/decode.h */
struct ge_extremes;     /* kernels/survey/extremes.h */
struct ge_pack;         /* kernels/pack/pack.h */
struct ge_resample;     /* kernels/pack/resample.h */
struct ge_unpack;       /* kernels/pack/unpack.h */
struct ge_percentiles;  /* kernels/survey/survey.h */
struct ge_percents;
struct ge_step;

struct ge_device {
    const struct ge_backend *backend;
    int ordinal;
    char name[128];       /* "NVIDIA H200"; "CPU (AVX-512)" */
    char uuid[48];        /* empty for the CPU */
    int major, minor;     /* CUDA's compute capability */
    int driver;           /* the newest CUDA that the driver supports, such as 12040 for 12.4 */
    int multiprocessors;  /* 0 for the CPU */
    size_t shared_memory; /* the most that a block of threads may ask for */
    size_t memory, free_memory; /* bytes, when the device was opened; 0 for the CPU */
};

#define GE_MAX_MARKS 48
#define GE_LANE_CACHE_SIZE 8

/* Called while work on a lane makes progress. Returns whether its result is still wanted. */
typedef bool ge_watcher(void *context);

/* An ordered queue of work on one device, used by one thread at a time. */
struct ge_lane {
    const struct ge_device *device;
    void *stream; /* a cudaStream_t */
    void *backend_data;

    ge_watcher *watcher;
    void *context;                           /* the watcher's argument */
    volatile struct ge_heartbeat *heartbeat; /* NULL where kernels run on the calling thread */
    unsigned last_beat;                      /* the latest that reached the watcher */
    /* Turns the heartbeat's fault into an error. Set by whoever queues a kernel that can fault. */
    int (*explain_fault)(const void *faulty_step, int fault, struct ge_error *err);

    struct ge_lane_cache_entry {
        char key[96];
        void *value;
        void (*destroy)(void *value);
    } cache[GE_LANE_CACHE_SIZE]; /* most recently used first */
};

/* Caches what serves many jobs, such as FFT plans. Get returns NULL for a new key.
 * Put may destroy the least recently used value, after waiting for the lane. */
void *ge_lane_cache_get(struct ge_lane *lane, const char *key);
void ge_lane_cache_put(struct ge_lane *lane, const char *key, void *value, void (*destroy)(void *));

int ge_lane_open(struct ge_lane *lane, const struct ge_device *device, struct ge_error *err);
void ge_lane_close(struct ge_lane *lane);

/* Sets who watches the next task, which may be nobody. The lane must be idle. */
void ge_lane_watch(struct ge_lane *lane, ge_watcher *watcher, void *context);

/* For the host, between pieces of work that take from microseconds to a tenth of a second.
 * Fails with GE_ERR_CANCELLED once the watcher wants no more. */
int ge_lane_beat(struct ge_lane *lane, struct ge_error *err);

/* The same for CUDA's kernels: brings their beats to the watcher, and its answer back. Call it
 * several times a second while the lane is busy, from a thread that never waits for the GPU. */
void ge_lane_relay_beats(struct ge_lane *lane);

/* Once the lane is idle: fails if a kernel was stopped or faulted, and so left no result. */
int ge_lane_status(struct ge_lane *lane, struct ge_error *err);

/* Failures are GE_ERR_DEVICE_MEMORY, GE_ERR_DEVICE, or GE_ERR_RESTART for a poisoned context. */
struct ge_backend {
    const char *name;
    enum ge_kind kind; /* which of a stage's ops to call */
    bool is_host;      /* work is done when a call returns, and device memory is host memory */

    /* Counts the devices. If there is none, `err` says why. */
    int (*count)(struct ge_error *err);
    /* Fills the name and the UUID, and does not start the device: it may be one to keep off. */
    int (*describe)(struct ge_device *device, int ordinal, struct ge_error *err);
    int (*open)(struct ge_device *device, int ordinal, struct ge_error *err);

    /* The bytes that are free now, or 0 if that is not known. May be NULL. */
    size_t (*free_memory)(const struct ge_device *device);

    /* Makes the device current. A thread calls this before it touches the device's lanes. */
    int (*use)(const struct ge_device *device, struct ge_error *err);

    /* Aligned to 256 bytes. Any thread may call these. Pinned memory serves every device. Only
     * CUDA's kernels may write to it directly. */
    int (*alloc)(const struct ge_device *device, size_t size, void **memory, struct ge_error *err);
    void (*free)(const struct ge_device *device, void *memory);
    int (*alloc_pinned)(const struct ge_device *device, size_t size, void **memory,
                        struct ge_error *err);
    void (*free_pinned)(const struct ge_device *device, void *memory, size_t size);

    int (*lane_open)(struct ge_lane *lane, struct ge_error *err);
    void (*lane_close)(struct ge_lane *lane);

    /* Queued. Copies go in any direction; images have the same size and bands. */
    int (*copy)(struct ge_lane *lane, void *to, const void *from, size_t size,
                struct ge_error *err);
    int (*copy_image)(struct ge_lane *lane, const struct ge_image *to, const struct ge_image *from,
                      struct ge_error *err);

    /* Queues a mark: a time stamp, for `elapsed` to read in seconds once the lane is idle.
     * On the CPU it also beats. */
    int (*mark)(struct ge_lane *lane, int index, struct ge_error *err);
    double (*elapsed)(struct ge_lane *lane, int from, int to);

    /* Whether all that was queued is done, and waiting until it is. */
    int (*poll)(struct ge_lane *lane, bool *idle, struct ge_error *err);
    int (*wait)(struct ge_lane *lane, struct ge_error *err);

    /* Builds the kernels that a loaded step will launch, or with NULL those below. May be NULL. */
    int (*prepare)(const struct ge_device *device, const struct ge_step *step,
                   struct ge_error *err);

    /* Kernels, queued. See their headers. */
    int (*unpack)(struct ge_lane *lane, const struct ge_unpack *unpack, struct ge_error *err);
    int (*resample)(struct ge_lane *lane, const struct ge_resample *resample, struct ge_error *err);
    int (*sample)(struct ge_lane *lane, const struct ge_image *in, int cell, int box,
                  const struct ge_image *part, struct ge_error *err);
    int (*percentiles)(struct ge_lane *lane, const struct ge_percentiles *args,
                       const struct ge_percents *percents, struct ge_error *err);
    size_t (*pack_scratch)(const struct ge_pack *pack);
    int (*pack)(struct ge_lane *lane, const struct ge_pack *pack, struct ge_error *err);

    /* For scenes that are decoded and kept on the device. All NULL where the host's decoders serve.
     */
    size_t (*decode_scratch)(const struct ge_device *device, const struct ge_chunk_coding *coding,
                             int count);
    int (*decode)(struct ge_lane *lane, const struct ge_decode *decode, struct ge_error *err);
    int (*extremes)(struct ge_lane *lane, const struct ge_extremes *extremes, struct ge_error *err);

    /* For stores on the device, or NULL. Queued, in any direction. Pitches are in bytes. */
    int (*copy_rows)(struct ge_lane *lane, void *to, size_t to_pitch, const void *from,
                     size_t from_pitch, size_t row_bytes, int rows, struct ge_error *err);
};

extern const struct ge_backend ge_backend_cpu, ge_backend_opencl;

/* NULL in a build without CUDA. */
const struct ge_backend *ge_backend_cuda(void);
#endif

#endif
