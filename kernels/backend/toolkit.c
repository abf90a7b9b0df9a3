#include "kernels/backend/toolkit.h"

#include <glob.h>
#include <stdlib.h>

#include "base/path.h"

static bool find_in(const char *roots, const char *name, bool (*try_file)(const char *, void *),
                    void *context)
{
    glob_t files = {0};
    bool taken = false;
    if (glob(GE_PATH("%s/{lib64,lib}/%s", roots, name), GLOB_BRACE, NULL, &files) == 0)
        for (size_t i = 0; i < files.gl_pathc && !taken; i++)
            taken = try_file(files.gl_pathv[i], context);
    globfree(&files);
    return taken;
}

bool ge_toolkit_find(const char *const *names, bool (*try_file)(const char *file, void *context),
                     void *context)
{
    for (const char *const *name = names; *name; name++)
        if (try_file(*name, context))
            return true;
    const char *roots[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "{/usr/local,/opt}/cuda*"};
    for (int i = 0; i < GE_COUNT(roots); i++)
        for (const char *const *name = names; *name && roots[i] && *roots[i]; name++)
            if (find_in(roots[i], *name, try_file, context))
                return true;
    return false;
}
