#include "kernels/user/pace.h"

#include <limits.h>

#include "base/system.h"
#include "kernels/user/user.h"

#define SLICE 0.05 /* seconds */
#define LONGEST 4  /* seconds for a group: some drivers reset a GPU that is busy for ten */
#define GROWTH 4
#define FIRST_GROUPS 16
#define FIRST_TURNS 1024

struct pacing {
    const struct ge_call *call;
    const struct ge_paced_kernel *kernel;
    struct ge_slice_fault fault;
    double seconds;
};

static int run_slice(struct pacing *pacing, int first, int count, int turns)
{
    const struct ge_paced_kernel *kernel = pacing->kernel;
    double start = ge_now();
    int status = kernel->run(kernel->context, first, count, turns, &pacing->fault);
    pacing->seconds = ge_now() - start;
    return status ? status : ge_lane_beat(pacing->call->lane, pacing->call->err);
}

static bool ran_out(const struct pacing *pacing)
{
    return pacing->fault.fault % GE_FAULTS == GE_FAULT_ENDLESS;
}

/* Raises the budget until the group that ran out gets by, or else leaves its fault. Two tries in a
 * row, the second the longer, tell a slow pixel from a stalled machine. */
static int raise_budget(struct pacing *pacing, int *turns)
{
    double longest = fmin(ge_user_kernel_of(pacing->call->step)->timeout, LONGEST);
    int most = pacing->kernel->most_turns, status = 0;
    double last = 0; /* seconds */
    for (bool too_long = false; !status && ran_out(pacing) && !too_long; last = pacing->seconds) {
        if (*turns >= most) {
            pacing->fault.fault += most < INT_MAX ? GE_FAULT_CUT_SHORT - GE_FAULT_ENDLESS : 0;
            break;
        }
        *turns = *turns > most / GROWTH ? most : *turns * GROWTH;
        status = run_slice(pacing, pacing->fault.group, 1, *turns);
        too_long = last > longest / (GROWTH * GROWTH) && pacing->seconds > longest / GROWTH;
    }
    return status;
}

int ge_pace_run(struct ge_pace *pace, const struct ge_call *call,
                const struct ge_paced_kernel *kernel)
{
    struct pacing pacing = {call, kernel, {0}, 0};
    struct ge_pace now = pace->groups ? *pace : (struct ge_pace){FIRST_GROUPS, FIRST_TURNS};
    for (int first = 0; first < kernel->groups;) {
        now.groups = GE_MIN(now.groups, kernel->most_groups);
        int count = GE_MIN(now.groups, kernel->groups - first);
        int status = run_slice(&pacing, first, count, now.turns);
        bool again = ran_out(&pacing);
        if (again || pacing.seconds > SLICE * GROWTH)
            now.groups = GE_DIV_UP(count, GROWTH);
        else if (pacing.seconds < SLICE)
            now.groups = (int)fmin(fmax(now.groups, (double)count * GROWTH), kernel->most_groups);
        if (status || (status = raise_budget(&pacing, &now.turns)))
            return status;
        if (pacing.fault.fault)
            return ge_user_explain_fault(call->step, pacing.fault.fault, call->err);
        first += again ? 0 : count;
    }
    *pace = now;
    return 0;
}
