/* The list of built-in stages. */
#include <string.h>

#include "kernels/stage.h"

const struct ge_stage *const ge_stages[] = {
    NULL,
};

const struct ge_stage *ge_stage_find(const char *name)
{
    for (const struct ge_stage *const *stage = ge_stages; *stage; stage++)
        if (strcmp((*stage)->name, name) == 0)
            return *stage;
    return NULL;
}
