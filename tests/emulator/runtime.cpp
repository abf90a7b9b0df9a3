/* Devices, memory, streams, events and injected faults. */
#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "tests/emulator/totals.h"

using Clock = std::chrono::steady_clock;
using Lock = std::lock_guard<std::mutex>;

struct emulated_stream {
    int device;
    std::mutex mutex; /* held while work runs, since freeing memory drains every stream */
    std::deque<std::function<void()>> queue;
    std::atomic<bool> has_work; /* a launch or a copy, and not just events */
};

struct emulated_event {
    int device;
    cudaStream_t stream;
    std::shared_ptr<Clock::time_point> time; /* zero until the stream gets there */
};

namespace {

constexpr int MAX_DEVICES = 16, PINNED = -1, PAGEABLE = -2;
constexpr size_t DEFAULT_SHARED = 48 << 10;

struct Device {
    size_t memory, used;
    long launches;
    std::atomic<cudaError_t> sticky;
    std::map<const void *, size_t> shared_allowed;
};

struct Region {
    size_t size;
    int device; /* or PINNED */
};

struct Machine {
    std::mutex mutex;
    std::atomic<int> count{1};
    size_t shared = 0;
    std::atomic<long> trap{-1};
    std::string faults;
    emulated_totals totals = {};
    Device devices[MAX_DEVICES] = {};
    std::map<const char *, Region> regions;
    std::map<cudaStream_t, std::shared_ptr<emulated_stream>> streams;
};

Machine &machine = *new Machine; /* never destroyed: threads may outlive main() */
thread_local int current;

long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? atol(text) : otherwise;
}

cudaError_t health(int device) { return machine.devices[device].sticky; }

bool exists(int ordinal) { return ordinal >= 0 && ordinal < machine.count; }

void count(long emulated_totals::*what, long more = 1)
{
    Lock lock(machine.mutex);
    machine.totals.*what += more;
}

/* Returns whether there was anything to do. */
bool drain(cudaStream_t stream)
{
    Lock lock(stream->mutex);
    bool busy = !stream->queue.empty();
    count(&emulated_totals::waits, stream->has_work.exchange(false));
    for (; !stream->queue.empty(); stream->queue.pop_front())
        if (health(stream->device) == cudaSuccess)
            stream->queue.front()();
    return busy;
}

void drain_device(int device)
{
    std::unique_lock<std::mutex> lock(machine.mutex);
    auto streams = machine.streams;
    lock.unlock();
    for (auto &[stream, keeps_it_alive] : streams)
        if (device == PINNED || stream->device == device)
            drain(stream);
}

/* Whose memory a range is in. One that runs off the end of its allocation stops the program. */
int owner(const void *memory, size_t size)
{
    Lock lock(machine.mutex);
    const char *start = static_cast<const char *>(memory);
    auto found = machine.regions.upper_bound(start);
    if (found == machine.regions.begin())
        return PAGEABLE;
    auto [base, region] = *--found;
    if (start >= base + region.size)
        return PAGEABLE;
    if (start + size > base + region.size) {
        fprintf(stderr, "emulator: a copy of %zu bytes overruns its allocation\n", size);
        abort();
    }
    return region.device;
}

cudaError_t add_region(void *memory, size_t size, int device)
{
    memset(memory, EMULATED_POISON, device == PINNED ? std::min<size_t>(size, 1 << 20) : size);
    Lock lock(machine.mutex);
    machine.regions[static_cast<char *>(memory)] = {size, device};
    machine.totals.allocations++;
    return cudaSuccess;
}

cudaError_t remove_region(void *memory)
{
    int device = owner(memory, 0);
    if (device == PAGEABLE)
        return cudaErrorInvalidValue;
    drain_device(device);
    Lock lock(machine.mutex);
    auto node = machine.regions.extract(static_cast<char *>(memory));
    if (node && device != PINNED)
        machine.devices[device].used -= node.mapped().size;
    return node ? cudaSuccess : cudaErrorInvalidValue;
}

size_t span(const cudaPitchedPtr &at, const cudaExtent &extent)
{
    return ((extent.depth - 1) * at.ysize + extent.height - 1) * at.pitch + extent.width;
}

void copy_rows(const cudaPitchedPtr &to, const cudaPitchedPtr &from, const cudaExtent &extent)
{
    for (size_t z = 0; z < extent.depth; z++)
        for (size_t y = 0; y < extent.height; y++)
            memcpy(static_cast<char *>(to.ptr) + (z * to.ysize + y) * to.pitch,
                   static_cast<char *>(from.ptr) + (z * from.ysize + y) * from.pitch, extent.width);
}

cudaError_t check_limits(const cudaLaunchConfig_t &config, const void *kernel)
{
    dim3 grid = config.gridDim, block = config.blockDim;
    uint64_t threads = uint64_t(block.x) * block.y * block.z;
    if (!threads || threads > 1024 || block.z > 64 || !grid.x || !grid.y || !grid.z ||
        grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535)
        return cudaErrorInvalidConfiguration;
    Lock lock(machine.mutex);
    size_t allowed =
        machine.devices[current].shared_allowed.emplace(kernel, DEFAULT_SHARED).first->second;
    return config.dynamicSmemBytes > std::min(allowed, machine.shared) ? cudaErrorInvalidValue
                                                                       : cudaSuccess;
}

cudaError_t fault_named(const std::string &kind)
{
    return isdigit(kind[0])   ? cudaError_t(stoi(kind))
           : kind == "poison" ? cudaErrorIllegalAddress
           : kind == "lost"   ? cudaErrorUnknown
                              : cudaErrorLaunchOutOfResources;
}

/* Needs the lock. */
cudaError_t fault_at(int ordinal, long launch)
{
    long at;
    int device, length;
    char kind[8];
    for (const char *rest = machine.faults.c_str();
         sscanf(rest, "%d:%ld:%7[a-z0-9]%n", &device, &at, kind, &length) == 3;
         rest += length + (rest[length] == ',')) {
        if (device == ordinal && (launch == at || (launch > at && strcmp(kind, "fail") == 0)))
            return fault_named(kind);
    }
    return cudaSuccess;
}

/* Counts a launch, and returns the fault that is due. */
cudaError_t next_fault()
{
    Lock lock(machine.mutex);
    machine.totals.launches++;
    return fault_at(current, ++machine.devices[current].launches);
}

cudaError_t break_later(cudaStream_t stream, cudaError_t fault)
{
    return emulated_enqueue(stream, [=] { machine.devices[stream->device].sticky = fault; });
}

} // namespace

emulated_totals emulated_count(void)
{
    Lock lock(machine.mutex);
    return machine.totals;
}

const char *cudaGetErrorName(cudaError_t) { return "emulated"; }

const char *cudaGetErrorString(cudaError_t code)
{
    switch (code) {
    case cudaErrorInvalidConfiguration:
        return "the grid or block is empty or too large";
    case cudaErrorInvalidDevice:
        return "no such device";
    case cudaErrorInvalidResourceHandle:
        return "the stream is not on the current device";
    case cudaErrorIllegalAddress:
        return "injected illegal memory access";
    case cudaErrorUnknown:
        return "the device has fallen off the bus";
    case cudaErrorSystemNotReady:
        return "system not yet initialized";
    case cudaErrorLaunchOutOfResources:
        return "injected launch failure";
    default:
        return "invalid argument, such as too much shared memory";
    }
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    Lock lock(machine.mutex);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES"), *faults = getenv("GPUENH_EMULATE_FAULT");
    bool hidden = visible && (!*visible || *visible == '-');
    *count = hidden ? 0 : std::clamp<long>(setting("GPUENH_EMULATE_DEVICES", 1), 0, MAX_DEVICES);
    machine.count = *count;
    machine.trap = setting("GPUENH_EMULATE_TRAP", -1);
    const char *sizes = getenv("GPUENH_EMULATE_MEMORY");
    for (Device &device : machine.devices) {
        device.memory = (sizes ? atol(sizes) : 1024) << 20;
        if (sizes && strchr(sizes, ','))
            sizes = strchr(sizes, ',') + 1;
    }
    machine.shared = setting("GPUENH_EMULATE_SHARED", 227) << 10;
    if (machine.faults != (faults ? faults : "")) {
        machine.faults = faults ? faults : "";
        for (int i = 0; i < MAX_DEVICES; i++) {
            machine.devices[i].launches = 0;
            machine.devices[i].sticky = fault_at(i, 0);
        }
    }
    if (long code = setting("GPUENH_EMULATE_START", 0))
        return cudaError_t(code);
    return *count ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int ordinal)
{
    int count;
    cudaGetDeviceCount(&count);
    Lock lock(machine.mutex);
    *properties = {"Emulated GPU", {}, 9, 0, 4, machine.shared};
    properties->uuid.bytes[15] = char(ordinal);
    return exists(ordinal) ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr, int)
{
    *value = 1;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int ordinal)
{
    if (!exists(ordinal))
        return cudaErrorInvalidDevice;
    current = ordinal;
    return cudaSuccess;
}

int cuCtxGetCurrent(void **context)
{
    *context = reinterpret_cast<void *>(intptr_t(current));
    return 0;
}

int cuCtxSetCurrent(void *context)
{
    current = int(reinterpret_cast<intptr_t>(context));
    return 0;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
    Lock lock(machine.mutex);
    *total = machine.devices[current].memory;
    *available = *total - std::min(*total, machine.devices[current].used);
    return health(current);
}

cudaError_t cudaMalloc(void **memory, size_t size)
{
    if (health(current))
        return health(current);
    {
        Lock lock(machine.mutex);
        size_t &used = machine.devices[current].used, all = machine.devices[current].memory;
        if (size > all || used + size > all || posix_memalign(memory, 256, size))
            return cudaErrorMemoryAllocation;
        used += size;
    }
    return add_region(*memory, size, current);
}

cudaError_t cudaFree(void *memory)
{
    cudaError_t code = remove_region(memory);
    if (code == cudaSuccess)
        free(memory);
    return code;
}

cudaError_t cudaHostAlloc(void **memory, size_t size, unsigned)
{
    if (health(current))
        return health(current);
    if (posix_memalign(memory, 256, size))
        return cudaErrorMemoryAllocation;
    return add_region(*memory, size, PINNED);
}

cudaError_t cudaFreeHost(void *memory) { return cudaFree(memory); }

cudaError_t cudaHostRegister(void *memory, size_t size, unsigned)
{
    return health(current) ? health(current) : add_region(memory, size, PINNED);
}

cudaError_t cudaHostUnregister(void *memory) { return remove_region(memory); }

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *address)
{
    int device = owner(address, 0);
    *attributes = {device == PAGEABLE ? cudaMemoryTypeUnregistered
                   : device == PINNED ? cudaMemoryTypeHost
                                      : cudaMemoryTypeDevice,
                   device};
    return health(current);
}

cudaError_t emulated_enqueue(cudaStream_t stream, std::function<void()> work)
{
    Lock lock(stream->mutex);
    stream->queue.push_back(std::move(work));
    return health(stream->device);
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms *parameters, cudaStream_t stream)
{
    cudaPitchedPtr to = parameters->dstPtr, from = parameters->srcPtr;
    cudaExtent extent = parameters->extent;
    if (!extent.width || !extent.height || !extent.depth)
        return cudaSuccess;
    if (extent.width > std::min(to.pitch, from.pitch) ||
        extent.height > std::min(to.ysize, from.ysize))
        return cudaErrorInvalidValue;
    /* Memory that is not pinned is done with when the call returns. */
    bool waits = owner(to.ptr, span(to, extent)) == PAGEABLE;
    waits |= owner(from.ptr, span(from, extent)) == PAGEABLE;
    stream->has_work = true;
    count(&emulated_totals::copies);
    count(&emulated_totals::copied_bytes, long(extent.width * extent.height * extent.depth));
    cudaError_t code = emulated_enqueue(stream, [=] { copy_rows(to, from, extent); });
    return waits ? cudaStreamSynchronize(stream) : code;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    uint16_t first;
    if (machine.trap >= 0 && size >= sizeof first && owner(from, size) == PINNED &&
        *static_cast<uint16_t *>(memcpy(&first, from, sizeof first)) == machine.trap)
        return break_later(stream, cudaErrorIllegalAddress);
    cudaMemcpy3DParms copy = {
        {const_cast<void *>(from), size, size, 1}, {to, size, size, 1}, {size, 1, 1}, kind};
    return cudaMemcpy3DAsync(&copy, stream);
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t size, cudaStream_t stream)
{
    if (size && owner(to, size) == PAGEABLE)
        return cudaErrorInvalidValue;
    return emulated_enqueue(stream, [=] { memset(to, byte, size); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned)
{
    if (health(current))
        return health(current);
    auto made = std::make_shared<emulated_stream>();
    made->device = current;
    *stream = made.get();
    Lock lock(machine.mutex);
    machine.streams[*stream] = made;
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    drain(stream);
    Lock lock(machine.mutex);
    machine.streams.erase(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return drain(stream) ? cudaErrorNotReady : health(stream->device);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    drain(stream);
    return health(stream->device);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned)
{
    *event = new emulated_event{current, nullptr, nullptr};
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    delete event;
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    if (stream && stream->device != event->device)
        return cudaErrorInvalidResourceHandle;
    *event = {event->device, stream, std::make_shared<Clock::time_point>()};
    if (!stream) /* nothing is ever queued on the default stream */
        return health(current);
    return emulated_enqueue(stream, [time = event->time] { *time = Clock::now(); });
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    return event->stream ? cudaStreamQuery(event->stream) : cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    return event->stream ? cudaStreamSynchronize(event->stream) : cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t from, cudaEvent_t to)
{
    for (cudaEvent_t event : {from, to})
        if (!event->time || *event->time == Clock::time_point())
            return cudaErrorNotReady;
    *milliseconds = std::chrono::duration<float, std::milli>(*to->time - *from->time).count();
    return cudaSuccess;
}

cudaError_t emulated_allow_shared(const void *kernel, int bytes)
{
    Lock lock(machine.mutex);
    if (size_t(bytes) > machine.shared)
        return cudaErrorInvalidValue;
    machine.devices[current].shared_allowed[kernel] = bytes;
    return cudaSuccess;
}

cudaError_t emulated_launch(const cudaLaunchConfig_t &config, const void *kernel,
                            std::function<void()> thread)
{
    if (config.stream->device != current)
        return cudaErrorInvalidResourceHandle;
    if (cudaError_t code = check_limits(config, kernel))
        return code;
    config.stream->has_work = true;
    cudaError_t fault = next_fault();
    if (fault)
        return fault == cudaErrorLaunchOutOfResources ? fault : break_later(config.stream, fault);
    return emulated_enqueue(config.stream, [config, thread = std::move(thread)] {
        emulated_run_grid(config.gridDim, config.blockDim, config.dynamicSmemBytes, thread);
    });
}

/* With these, the Python package's tests stand in for CuPy. Their names get them exported from the
 * shared library. Nothing that they make is freed. */
extern "C" void *gpuenh_emulated_alloc(int ordinal, size_t size)
{
    void *memory = nullptr;
    return cudaSetDevice(ordinal) || cudaMalloc(&memory, size) ? nullptr : memory;
}

/* A new stream, on which the copy is pending. */
extern "C" cudaStream_t gpuenh_emulated_copy(int ordinal, void *to, const void *from, size_t size)
{
    cudaStream_t stream = nullptr;
    bool failed = cudaSetDevice(ordinal) ||
                  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) ||
                  emulated_enqueue(stream, [=] { memcpy(to, from, size); });
    return failed ? nullptr : stream;
}
