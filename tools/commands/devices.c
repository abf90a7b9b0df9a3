/* gpuenh devices: what jobs would run on. */
#include <stdio.h>

#include "scheduler/devices.h"
#include "scheduler/engine.h"
#include "tools/command.h"

static void print_gpu(const struct ge_device *gpu)
{
    char memory[16], spare[16];
    printf("%-5d%s, compute capability %d.%d, %d multiprocessors, %s (%s free), %s\n", gpu->ordinal,
           gpu->name, gpu->major, gpu->minor, gpu->multiprocessors,
           ge_format_bytes(memory, gpu->memory), ge_format_bytes(spare, gpu->free_memory),
           gpu->uuid);
}

/* Also those that the engine would not take, as these can still be named. */
static void print_opencl(void)
{
    struct ge_error err;
    for (int i = 0, count = ge_backend_opencl.count(&err); i < count; i++) {
        struct ge_device device;
        char memory[16];
        if (ge_backend_opencl.open(&device, i, &err))
            printf("opencl:%d  %s\n", i, err.text);
        else
            printf("opencl:%d  %s, %d compute units, %s, %s\n", i, device.name,
                   device.multiprocessors, ge_format_bytes(memory, device.memory), device.uuid);
    }
}

static int print_devices(const struct ge_engine_settings *settings, struct ge_error *err)
{
    struct ge_device cpu;
    struct ge_engine *engine;
    int status = ge_backend_cpu.open(&cpu, 0, err);
    if (!status)
        status = ge_engine_open(&engine, settings, err);
    if (settings->devices.mode == GE_DEVICES_OPENCL ||
        (settings->devices.mode == GE_DEVICES_AUTO && ge_auto_tries_opencl()))
        print_opencl();
    if (status)
        return status;
    struct ge_engine_info info;
    ge_engine_info(engine, &info);
    ge_engine_close(engine);
    for (int i = 0; i < info.workers; i++)
        if (info.worker[i].device.backend->kind == GE_CUDA)
            print_gpu(&info.worker[i].device);
    char memory[16];
    printf("%-5s%s, %d thread%s, a memory budget of %s\n\n%s\n", "cpu", cpu.name, info.threads,
           info.threads == 1 ? "" : "s", ge_format_bytes(memory, info.memory), info.choice);
    return 0;
}

static int devices(const struct ge_invocation *call, struct ge_error *err)
{
    struct ge_setup setup;
    int status = ge_setup_load(&setup, &call->options, 0, err);
    if (!status)
        status = print_devices(&setup.recipe.settings.engine, err);
    ge_setup_close(&setup);
    return status;
}

const struct ge_command ge_command_devices = {
    .name = "devices",
    .operands = "",
    .summary = "list the usable GPUs and the CPU",
    .details = "The first column is what -d takes. The last line says what jobs would use,\n"
               "and why. GPU numbers follow CUDA_VISIBLE_DEVICES.\n\n"
               "Examples:\n"
               "  gpuenh devices -d cuda      exit with 69 unless CUDA has a usable GPU\n"
               "  gpuenh devices -d opencl    list every OpenCL device, CPUs too\n",
    .options = GE_OPTION_CONFIG | GE_OPTION_DEVICES | GE_OPTION_SET,
    .run = devices,
};
