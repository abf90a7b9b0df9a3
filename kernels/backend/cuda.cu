/* NVIDIA GPUs, through the statically linked runtime, which loads the driver on first use. */
#include <stdio.h>
#include <stdlib.h>

#include "kernels/backend/cuda.cuh"
#include "kernels/backend/cuda_select.cuh"

extern "C" {
#include "base/exit.h"
#include "base/fork.h"
#include "base/pages.h"
#include "base/system.h"
#include "kernels/decode/decode.h"
#include "kernels/pack/pack.h"
#include "kernels/pack/resample.h"
#include "kernels/pack/unpack.h"
#include "kernels/survey/extremes.h"
#include "kernels/survey/survey.h"
}

static void explain_absence(cudaError_t code, int driver, struct ge_error *err)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (driver == 0 || code == cudaErrorStubLibrary)
        ge_error_set(err, GE_ERR_DEVICE, "no NVIDIA driver is installed");
    else if (code == cudaErrorInsufficientDriver)
        ge_error_set(err, GE_ERR_DEVICE,
                     "the NVIDIA driver supports CUDA %d.%d and this build needs %d; update it",
                     driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    else if (code == cudaErrorInitializationError)
        ge_error_set(err, GE_ERR_DEVICE,
                     "CUDA cannot start; if this process was forked from one that uses CUDA, use "
                     "the spawn start method, or else check the GPU with nvidia-smi");
    else if (code != cudaSuccess && code != cudaErrorNoDevice)
        ge_cuda_check(code, "starting CUDA", err);
    else if (visible)
        ge_error_set(err, GE_ERR_DEVICE, "no GPU is visible with CUDA_VISIBLE_DEVICES=\"%s\"",
                     visible);
    else
        ge_error_set(err, GE_ERR_DEVICE,
                     "the NVIDIA driver finds no GPU; check nvidia-smi and access to /dev/nvidia*");
}

static int cuda_count(struct ge_error *err)
{
    static unsigned started;
    if (ge_fork_check_driver(&started, "CUDA", err))
        return 0;
    int count = 0;
    cudaError_t code = cudaGetDeviceCount(&count);
    if (code == cudaSuccess && count > 0)
        return count;
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (!driver) /* nothing was started, so a child gives the true cause too */
        started = 0;
    explain_absence(code, driver, err);
    return 0;
}

static int cuda_use(const struct ge_device *device, struct ge_error *err)
{
    return ge_cuda_check(ge_cuda_use(device->ordinal), "selecting the GPU", err);
}

/* As nvidia-smi prints it. */
static void format_uuid(char *out, const cudaUUID_t &uuid)
{
    out += snprintf(out, 4, "GPU");
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        out += snprintf(out, 4, "%s%02x", starts_group ? "-" : "", (unsigned char)uuid.bytes[i]);
    }
}

static __global__ void probe()
{
}

static int check_code(const struct ge_device *device, struct ge_error *err)
{
    cudaFuncAttributes attributes;
    cudaError_t code = cudaFuncGetAttributes(&attributes, probe);
    if (code != cudaErrorNoKernelImageForDevice && code != cudaErrorInvalidDeviceFunction &&
        code != cudaErrorUnsupportedPtxVersion)
        return ge_cuda_check_opening(code, "loading the kernels", err);
    cudaGetLastError();
    int arch = device->major * 10 + device->minor;
    if (arch < 75)
        return ge_fail(err, GE_ERR_DEVICE, "%s has compute capability %d.%d; 7.5 is the least",
                       device->name, device->major, device->minor);
    return ge_fail(err, GE_ERR_DEVICE, "this build has no code for %s; make it with CUDA_ARCHS=%d",
                   device->name, arch);
}

static int cuda_describe(struct ge_device *device, int ordinal, struct ge_error *err)
{
    *device = {};
    device->backend = ge_backend_cuda();
    device->ordinal = ordinal;
    cudaDeviceProp card;
    int status =
        ge_cuda_check_opening(cudaGetDeviceProperties(&card, ordinal), "querying the GPU", err);
    if (status)
        return status;
    snprintf(device->name, sizeof device->name, "%.127s", card.name);
    format_uuid(device->uuid, card.uuid);
    cudaDriverGetVersion(&device->driver);
    device->major = card.major;
    device->minor = card.minor;
    device->multiprocessors = card.multiProcessorCount;
    device->shared_memory = card.sharedMemPerBlockOptin;
    return 0;
}

static int cuda_open(struct ge_device *device, int ordinal, struct ge_error *err)
{
    const char *what = "opening the GPU";
    int status = cuda_describe(device, ordinal, err);
    if (status)
        return status;
    device_scope scope(ordinal);
    if ((status = ge_cuda_check_opening(scope.code, what, err)) ||
        (status = check_code(device, err)))
        return status;
    ge_exit_guard_renew();
    return ge_cuda_check_opening(cudaMemGetInfo(&device->free_memory, &device->memory), what, err);
}

static size_t cuda_free_memory(const struct ge_device *device)
{
    device_scope scope(device->ordinal);
    size_t left = 0, all = 0;
    if (!scope.code && !cudaMemGetInfo(&left, &all))
        return GE_MAX(left, 1);
    cudaGetLastError();
    return 0;
}

static int cuda_alloc(const struct ge_device *device, size_t size, void **memory,
                      struct ge_error *err)
{
    *memory = nullptr;
    device_scope scope(device->ordinal);
    cudaError_t code = scope.code ? scope.code : cudaMalloc(memory, GE_MAX(size, 1));
    if (code == cudaSuccess)
        return 0;
    char what[64], bytes[16];
    snprintf(what, sizeof what, "allocating %s on GPU %d", ge_format_bytes(bytes, size),
             device->ordinal);
    return ge_cuda_check(code, what, err);
}

static void cuda_free(const struct ge_device *device, void *memory)
{
    if (!memory)
        return;
    device_scope scope(device->ordinal);
    cudaFree(memory);
}

static bool uses_huge_pages(size_t size)
{
    return size >= GE_HUGE_PAGE;
}

/* Pinning is paid for by the page, so huge pages are pinned much faster than the driver's own. */
static void *pin_huge_pages(int ordinal, size_t size)
{
    int same_address = 0;
    cudaDeviceGetAttribute(&same_address, cudaDevAttrCanUseHostPointerForRegisteredMem, ordinal);
    size = GE_ROUND_UP(size, GE_HUGE_PAGE);
    void *memory = same_address ? ge_pages_alloc(size) : nullptr;
    if (!memory)
        return nullptr;
    if (cudaHostRegister(memory, size, cudaHostRegisterPortable | cudaHostRegisterMapped)) {
        cudaGetLastError();
        ge_pages_free(memory, size);
        return nullptr;
    }
    return memory;
}

static int cuda_alloc_pinned(const struct ge_device *device, size_t size, void **memory,
                             struct ge_error *err)
{
    *memory = nullptr;
    device_scope scope(device->ordinal);
    cudaError_t code = scope.code;
    if (code == cudaSuccess && uses_huge_pages(size))
        *memory = pin_huge_pages(device->ordinal, size);
    if (code == cudaSuccess && !*memory)
        code = cudaHostAlloc(memory, GE_MAX(size, 1), cudaHostAllocPortable | cudaHostAllocMapped);
    if (code != cudaErrorMemoryAllocation)
        return ge_cuda_check(code, "pinning host memory", err);
    cudaGetLastError();
    char bytes[16];
    return ge_fail(err, GE_ERR_NOMEM, "cannot pin %s of host memory; lower engine.memory",
                   ge_format_bytes(bytes, size));
}

static void cuda_free_pinned(const struct ge_device *device, void *memory, size_t size)
{
    if (!memory)
        return;
    device_scope scope(device->ordinal);
    if (uses_huge_pages(size) && cudaHostUnregister(memory) == cudaSuccess)
        ge_pages_free(memory, GE_ROUND_UP(size, GE_HUGE_PAGE));
    else
        cudaFreeHost(memory);
    cudaGetLastError();
}

struct lane_events {
    cudaEvent_t done; /* puts the thread that waits for it to sleep */
    cudaEvent_t marks[GE_MAX_MARKS];
};

static lane_events *events_of(const struct ge_lane *lane)
{
    return static_cast<lane_events *>(lane->backend_data);
}

static void cuda_lane_close(struct ge_lane *lane)
{
    device_scope scope(lane->device->ordinal);
    if (lane->stream) {
        cudaStreamSynchronize(ge_stream(lane));
        cudaStreamDestroy(ge_stream(lane));
    }
    lane_events *events = events_of(lane);
    for (cudaEvent_t mark : events->marks)
        if (mark)
            cudaEventDestroy(mark);
    if (events->done)
        cudaEventDestroy(events->done);
    free(events);
}

static int cuda_lane_open(struct ge_lane *lane, struct ge_error *err)
{
    lane->backend_data = calloc(1, sizeof(lane_events));
    if (!lane->backend_data)
        return ge_fail_memory(err);
    device_scope scope(lane->device->ordinal);
    cudaStream_t stream = nullptr;
    cudaError_t code =
        scope.code ? scope.code : cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    lane->stream = stream;
    if (code == cudaSuccess)
        code = cudaEventCreateWithFlags(&events_of(lane)->done,
                                        cudaEventBlockingSync | cudaEventDisableTiming);
    if (code != cudaSuccess)
        cuda_lane_close(lane);
    return ge_cuda_check(code, "creating a stream", err);
}

static int cuda_copy(struct ge_lane *lane, void *to, const void *from, size_t size,
                     struct ge_error *err)
{
    if (size == 0)
        return 0;
    return ge_cuda_check(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, ge_stream(lane)),
                         "copying", err);
}

static cudaPitchedPtr pitched(const struct ge_image *image, int band)
{
    size_t pitch = sizeof(float) * image->pitch;
    size_t rows = GE_MAX(image->plane / image->pitch, image->rect.h);
    return make_cudaPitchedPtr(image->data + band * image->plane, pitch, pitch, rows);
}

static int cuda_copy_image(struct ge_lane *lane, const struct ge_image *to,
                           const struct ge_image *from, struct ge_error *err)
{
    if (ge_rect_empty(to->rect))
        return 0;
    /* One copy takes all the bands if planes are a whole number of rows apart. */
    int together = to->plane % to->pitch || from->plane % from->pitch ? 1 : to->bands;
    cudaError_t code = cudaSuccess;
    for (int band = 0; band < to->bands && code == cudaSuccess; band += together) {
        cudaMemcpy3DParms copy = {};
        copy.srcPtr = pitched(from, band);
        copy.dstPtr = pitched(to, band);
        copy.extent = make_cudaExtent(sizeof(float) * to->rect.w, to->rect.h, together);
        copy.kind = cudaMemcpyDefault;
        code = cudaMemcpy3DAsync(&copy, ge_stream(lane));
    }
    return ge_cuda_check(code, "copying an image", err);
}

static int cuda_copy_rows(struct ge_lane *lane, void *to, size_t to_pitch, const void *from,
                          size_t from_pitch, size_t row_bytes, int rows, struct ge_error *err)
{
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(const_cast<void *>(from), from_pitch, row_bytes, rows);
    copy.dstPtr = make_cudaPitchedPtr(to, to_pitch, row_bytes, rows);
    copy.extent = make_cudaExtent(row_bytes, rows, 1);
    copy.kind = cudaMemcpyDefault;
    return ge_cuda_check(cudaMemcpy3DAsync(&copy, ge_stream(lane)), "copying rows", err);
}

static int cuda_mark(struct ge_lane *lane, int index, struct ge_error *err)
{
    cudaEvent_t *mark = &events_of(lane)->marks[index];
    cudaError_t code = *mark ? cudaSuccess : cudaEventCreateWithFlags(mark, cudaEventDefault);
    return ge_cuda_check(code ? code : cudaEventRecord(*mark, ge_stream(lane)), "timing", err);
}

static double cuda_elapsed(struct ge_lane *lane, int from, int to)
{
    const cudaEvent_t *marks = events_of(lane)->marks;
    float milliseconds = 0;
    if (marks[from] && marks[to] && cudaEventElapsedTime(&milliseconds, marks[from], marks[to]))
        cudaGetLastError();
    return milliseconds * 1e-3;
}

static int cuda_poll(struct ge_lane *lane, bool *idle, struct ge_error *err)
{
    cudaError_t code = cudaStreamQuery(ge_stream(lane));
    *idle = code == cudaSuccess;
    return code == cudaErrorNotReady ? 0 : ge_cuda_check(code, "running kernels", err);
}

/* Spins for about as long as a wake-up takes, then sleeps: the codecs need the cores. */
static int cuda_wait(struct ge_lane *lane, struct ge_error *err)
{
    const double spin_until = ge_now() + 200e-6;
    do {
        bool idle;
        int status = cuda_poll(lane, &idle, err);
        if (status || idle)
            return status;
    } while (ge_now() < spin_until);
    cudaEvent_t done = events_of(lane)->done;
    cudaError_t code = cudaEventRecord(done, ge_stream(lane));
    return ge_cuda_check(code ? code : cudaEventSynchronize(done), "running kernels", err);
}

static constexpr struct ge_backend make_backend()
{
    struct ge_backend cuda = {};
    cuda.name = "cuda";
    cuda.kind = GE_CUDA;
    cuda.count = cuda_count;
    cuda.describe = cuda_describe;
    cuda.open = cuda_open;
    cuda.free_memory = cuda_free_memory;
    cuda.use = cuda_use;
    cuda.alloc = cuda_alloc;
    cuda.free = cuda_free;
    cuda.alloc_pinned = cuda_alloc_pinned;
    cuda.free_pinned = cuda_free_pinned;
    cuda.lane_open = cuda_lane_open;
    cuda.lane_close = cuda_lane_close;
    cuda.copy = cuda_copy;
    cuda.copy_image = cuda_copy_image;
    cuda.copy_rows = cuda_copy_rows;
    cuda.mark = cuda_mark;
    cuda.elapsed = cuda_elapsed;
    cuda.poll = cuda_poll;
    cuda.wait = cuda_wait;
    cuda.unpack = ge_unpack_cuda;
    cuda.resample = ge_resample_cuda;
    cuda.sample = ge_sample_cuda;
    cuda.percentiles = ge_percentiles_cuda;
    cuda.extremes = ge_extremes_cuda;
    cuda.pack_scratch = ge_pack_scratch_cuda;
    cuda.pack = ge_pack_cuda;
    cuda.decode_scratch = ge_decode_scratch_cuda;
    cuda.decode = ge_decode_cuda;
    return cuda;
}

const struct ge_backend *ge_backend_cuda(void)
{
    static constexpr struct ge_backend cuda = make_backend();
    return &cuda;
}
