/* The list of built-in stages. */
#include <string.h>

#include "kernels/denoise/denoise.h"
#include "kernels/despeckle/despeckle.h"
#include "kernels/highboost/highboost.h"
#include "kernels/msr/msr.h"
#include "kernels/nlm/nlm.h"
#include "kernels/pansharpen/pansharpen.h"
#include "kernels/retinex/retinex.h"
#include "kernels/stage.h"
#include "kernels/stretch/stretch.h"
#include "kernels/tone/tone.h"
#include "kernels/wallis/wallis.h"

const struct ge_stage *const ge_stages[] = {
    &ge_stage_wallis,
    &ge_stage_retinex,
    &ge_stage_msr,
    &ge_stage_stretch,
    &ge_stage_denoise,
    &ge_stage_nlm,
    &ge_stage_despeckle,
    &ge_stage_highboost,
    &ge_stage_tone,
    &ge_stage_pansharpen,
    NULL,
};

const struct ge_stage *ge_stage_among(const struct ge_stage *const *stages, const char *name)
{
    for (const struct ge_stage *const *stage = stages; *stage; stage++)
        if (strcmp((*stage)->name, name) == 0)
            return *stage;
    return NULL;
}
