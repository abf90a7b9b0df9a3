#include "kernels/opencl/devices.h"

#include <CL/cl_ext.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/exit.h"
#include "base/fork.h"
#include "base/guest.h"
#include "base/system.h"
#include "kernels/opencl/opencl.h"

#define MAX_PLATFORMS 16

static struct ge_cl_device devices[GE_CL_MAX_DEVICES];
static int device_count;
static struct ge_error absence;
static unsigned listed_at; /* ge_fork_count() */

/* A number or a set of bits, of any width; or 0. */
static cl_ulong number_of(cl_device_id id, cl_device_info what)
{
    union {
        cl_uint narrow;
        cl_ulong wide;
    } value = {.wide = 0};
    size_t size = 0;
    ge_cl.GetDeviceInfo(id, what, sizeof value, &value, &size);
    return size == sizeof value.narrow ? value.narrow : value.wide;
}

struct info_text {
    char text[256];
};

static struct info_text text_of(cl_device_id id, cl_device_info what)
{
    struct info_text info = {""};
    ge_cl.GetDeviceInfo(id, what, sizeof info.text - 1, info.text, NULL);
    return info;
}

static bool has_extension(cl_device_id id, const char *name)
{
    char all[8192] = "";
    ge_cl.GetDeviceInfo(id, CL_DEVICE_EXTENSIONS, sizeof all - 1, all, NULL);
    return strstr(all, name);
}

/* The driver's UUID, as nvidia-smi prints it, so that a card has one name under CUDA and here.
 * If it gives none, one is made from what the device is and how many came before it. */
static void find_uuid(struct ge_cl_device *device, cl_uint index)
{
    unsigned char bytes[CL_UUID_SIZE_KHR] = {0}, zeros[CL_UUID_SIZE_KHR] = {0};
    device->has_uuid =
        has_extension(device->id, "cl_khr_device_uuid") &&
        !ge_cl.GetDeviceInfo(device->id, CL_DEVICE_UUID_KHR, sizeof bytes, bytes, NULL) &&
        memcmp(bytes, zeros, sizeof bytes) != 0;
    uint64_t platform = ge_hash(device->platform_name, strlen(device->platform_name));
    uint64_t made[2] = {platform, ge_hash_mix(ge_hash(device->name, strlen(device->name)) + index)};
    if (!device->has_uuid)
        memcpy(bytes, made, sizeof bytes);
    char *out = device->uuid + snprintf(device->uuid, 4, "GPU");
    const unsigned starts_group = 1U << 0 | 1U << 4 | 1U << 6 | 1U << 8 | 1U << 10;
    for (int i = 0; i < CL_UUID_SIZE_KHR; i++)
        out += snprintf(out, 4, "%s%02x", starts_group >> i & 1 ? "-" : "", bytes[i]);
}

static void add_device(cl_platform_id platform, cl_device_id id, cl_uint index)
{
    struct ge_cl_device *device = &devices[device_count++];
    cl_ulong type = number_of(id, CL_DEVICE_TYPE);
    *device = (struct ge_cl_device){
        .platform = platform,
        .id = id,
        .is_gpu = type & CL_DEVICE_TYPE_GPU && !(type & CL_DEVICE_TYPE_CPU),
        .is_cpu = type & CL_DEVICE_TYPE_CPU,
        .shares_memory = number_of(id, CL_DEVICE_HOST_UNIFIED_MEMORY),
        .vendor = (cl_uint)number_of(id, CL_DEVICE_VENDOR_ID),
        .largest_buffer = number_of(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
    };
    ge_printable(device->name, sizeof device->name, text_of(id, CL_DEVICE_NAME).text);
    ge_cl.GetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof device->platform_name - 1,
                          device->platform_name, NULL);
    snprintf(device->driver, sizeof device->driver, "%.120s, %.120s, %.120s",
             text_of(id, CL_DEVICE_NAME).text, text_of(id, CL_DEVICE_VERSION).text,
             text_of(id, CL_DRIVER_VERSION).text);
    bool rounds = number_of(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    snprintf(device->options, sizeof device->options, "-cl-std=CL1.2 -w%s%s",
             rounds ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
             !device->is_gpu                                     ? ""
             : strcmp(device->platform_name, "NVIDIA CUDA") == 0 ? " -DGE_NVIDIA"
             : device->vendor == GE_CL_AMD                       ? " -DGE_AMD"
                                                                 : "");
    find_uuid(device, index);
}

/* Cards, then integrated GPUs, then all else. */
static int rank_of(const struct ge_cl_device *device)
{
    return device->is_gpu ? device->shares_memory : 2;
}

/* The loader lists platforms as their files happen to lie on the disk. */
static bool comes_before(const struct ge_cl_device *a, const struct ge_cl_device *b)
{
    return rank_of(a) != rank_of(b) ? rank_of(a) < rank_of(b)
                                    : strcmp(a->platform_name, b->platform_name) < 0;
}

static void sort_devices(void)
{
    for (int i = 1; i < device_count; i++) {
        struct ge_cl_device moved = devices[i];
        int at = i;
        for (; at && comes_before(&moved, &devices[at - 1]); at--)
            devices[at] = devices[at - 1];
        devices[at] = moved;
    }
}

static void list_devices(void)
{
    if (ge_cl_load(&absence))
        return;
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    if (ge_cl.GetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count))
        platform_count = 0;
    for (cl_uint p = 0; p < GE_MIN(platform_count, MAX_PLATFORMS); p++) {
        cl_device_id ids[GE_CL_MAX_DEVICES];
        cl_uint count = 0;
        if (ge_cl.GetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, GE_CL_MAX_DEVICES, ids, &count))
            continue;
        for (cl_uint i = 0; i < count && device_count < GE_CL_MAX_DEVICES; i++)
            add_device(platforms[p], ids[i], i);
    }
    sort_devices();
    listed_at = ge_fork_count();
    ge_exit_guard_renew();
    ge_error_set(&absence, GE_ERR_DEVICE,
                 platform_count ? "the OpenCL drivers find no device; check clinfo and access to "
                                  "/dev/dri, /dev/kfd or /dev/nvidia*"
                                : "no OpenCL driver is installed");
}

static void start_drivers(void)
{
    ge_fork_hold();
    ge_guest_start_driver(list_devices);
    ge_fork_allow();
}

int ge_cl_count(struct ge_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_drivers);
    if (!device_count)
        *err = absence;
    else if (listed_at != ge_fork_count()) /* the driver's threads are gone, and calls would hang */
        ge_error_set(err, GE_ERR_DEVICE,
                     "OpenCL was started before this process was forked; start workers with spawn");
    else
        return device_count;
    return 0;
}

const struct ge_cl_device *ge_cl_device_of(const struct ge_device *device)
{
    return &devices[device->ordinal];
}

int ge_cl_describe(struct ge_device *device, int ordinal, struct ge_error *err)
{
    if (!ge_cl_count(err))
        return GE_ERR_DEVICE;
    if (ordinal >= device_count)
        return ge_fail(err, GE_ERR_DEVICE, "there is no opencl:%d", ordinal);
    const struct ge_cl_device *own = &devices[ordinal];
    *device = (struct ge_device){
        .ordinal = ordinal,
        .multiprocessors = (int)number_of(own->id, CL_DEVICE_MAX_COMPUTE_UNITS),
        .shared_memory = number_of(own->id, CL_DEVICE_LOCAL_MEM_SIZE),
    };
    snprintf(device->name, sizeof device->name, "%.110s on OpenCL", own->name);
    memcpy(device->uuid, own->uuid, sizeof device->uuid);
    return 0;
}

/* What our kernels need and the device lacks, or NULL. */
static const char *lack_of(cl_device_id id)
{
    if (!number_of(id, CL_DEVICE_COMPILER_AVAILABLE))
        return "a compiler";
    if (strcmp(text_of(id, CL_DEVICE_OPENCL_C_VERSION).text, "OpenCL C 1.2") < 0)
        return "OpenCL C 1.2";
    if (!number_of(id, CL_DEVICE_DOUBLE_FP_CONFIG))
        return "double precision (cl_khr_fp64)";
    /* The host's structs are copied to kernels as they are. */
    if (number_of(id, CL_DEVICE_ADDRESS_BITS) != 64 || !number_of(id, CL_DEVICE_ENDIAN_LITTLE))
        return "64-bit little-endian addresses";
    if (number_of(id, CL_DEVICE_MAX_WORK_GROUP_SIZE) < GE_CL_GROUP_SIZE)
        return "work-groups of 256 items";
    if (number_of(id, CL_DEVICE_LOCAL_MEM_SIZE) < GE_CL_LOCAL_MEMORY)
        return "32 KiB of local memory";
    return NULL;
}

static cl_int start(struct ge_cl_device *device)
{
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)device->platform, 0};
    cl_int code = CL_SUCCESS;
    if (!device->context)
        device->context = ge_cl.CreateContext(properties, 1, &device->id, NULL, NULL, &code);
    if (!code && !device->queue)
        device->queue = ge_cl.CreateCommandQueue(device->context, device->id, 0, &code);
    return code;
}

/* OpenCL itself does not say how much is free. AMD's extension does, in KiB. */
static size_t free_memory(const struct ge_cl_device *device, size_t all)
{
    if (device->shares_memory) /* the host's own budget is half */
        return GE_MIN(all, ge_memory_limit() / 4);
    size_t kib[2] = {0};
    bool known =
        has_extension(device->id, "cl_amd_device_attribute_query") &&
        !ge_cl.GetDeviceInfo(device->id, CL_DEVICE_GLOBAL_FREE_MEMORY_AMD, sizeof kib, kib, NULL);
    return known && kib[0] ? GE_MIN(kib[0] * GE_KIB, all) : all;
}

int ge_cl_open(struct ge_device *device, struct ge_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct ge_cl_device *own = &devices[device->ordinal];
    const char *lack = lack_of(own->id);
    if (lack)
        return ge_fail(err, GE_ERR_DEVICE, "%s lacks %s", own->name, lack);
    pthread_mutex_lock(&lock);
    cl_int code = start(own);
    pthread_mutex_unlock(&lock);
    device->memory = number_of(own->id, CL_DEVICE_GLOBAL_MEM_SIZE);
    device->free_memory = free_memory(own, device->memory);
    return ge_cl_check(code, "opening the device", err);
}
