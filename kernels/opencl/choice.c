#include "kernels/opencl/choice.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "kernels/opencl/devices.h"

static bool hides_nvidia(void)
{
    return getenv("CUDA_VISIBLE_DEVICES") != NULL;
}

static bool any_file(const char *pattern, bool (*suits)(const char *path))
{
    glob_t found;
    bool any = false;
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0) // NOLINT(concurrency-mt-unsafe): no ~ in it
        for (size_t i = 0; i < found.gl_pathc && !any; i++)
            any = suits(found.gl_pathv[i]);
    globfree(&found);
    return any;
}

static bool can_use(const char *node)
{
    return access(node, R_OK | W_OK) == 0;
}

static bool may_drive_gpu(const char *library)
{
    static const char *const for_cpus[] = {"libpocl", "libintelocl", "liboclgrind"};
    for (int i = 0; i < GE_COUNT(for_cpus); i++)
        if (strstr(library, for_cpus[i]))
            return false;
    return !(strstr(library, "libnvidia") && hides_nvidia());
}

/* Such a file holds the name of a driver's library. */
static bool names_gpu_driver(const char *icd)
{
    struct ge_text library = {0};
    bool names = ge_read_file(AT_FDCWD, icd, 4 * GE_KIB, &library) == 0 && library.data &&
                 may_drive_gpu(library.data);
    free(library.data);
    return names;
}

bool ge_cl_may_have_gpu(void)
{
    /* The loaders' own variable: a folder, one of its files, or a library. */
    const char *given = getenv("OCL_ICD_VENDORS");
    if (!given || !*given)
        return any_file("/dev/{dri/renderD*,kfd,nvidiactl,dxg}", can_use) &&
               any_file("/etc/OpenCL/vendors/*.icd", names_gpu_driver);
    if (strstr(ge_base_name(given), ".so"))
        return may_drive_gpu(given);
    return any_file(ge_has_suffix(given, ".icd") ? given : GE_PATH("%s/*.icd", given),
                    names_gpu_driver);
}

static const struct ge_cl_device *at(int ordinal)
{
    return ge_cl_device_of(&(struct ge_device){.ordinal = ordinal});
}

bool ge_cl_is_gpu(int ordinal)
{
    return at(ordinal)->is_gpu;
}

bool ge_cl_is_cpu(int ordinal)
{
    return at(ordinal)->is_cpu;
}

bool ge_cl_is_barred(int ordinal, bool some_are_faulty)
{
    return at(ordinal)->vendor == GE_CL_NVIDIA &&
           (hides_nvidia() || (some_are_faulty && !at(ordinal)->has_uuid));
}

bool ge_cl_are_alike(int a, int b)
{
    return at(a)->platform == at(b)->platform && at(a)->is_gpu == at(b)->is_gpu &&
           at(a)->shares_memory == at(b)->shares_memory;
}
