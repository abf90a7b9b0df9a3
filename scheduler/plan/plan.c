/* Turns a chain into passes, and chooses the tile. */
#include "scheduler/plan/plan.h"

#include "scheduler/plan/range.h"
#include "scheduler/store/buffers.h"

#define THUMBNAIL_SIDE 800
#define LEAST_KEPT_WORK 25             /* below this, steps are so fast that a GPU repeats them */
#define TASKS_AT_ONCE 4                /* an automatic tile leaves room for at least this many */
#define DEVICE_ARRAY_SAMPLES (1 << 25) /* in a task */

/* What suits a kind of device. Work is in nanoseconds of one CPU thread, as stages state it. */
struct device_profile {
    int side;          /* of a tile with small halos */
    int64_t samples;   /* in a task */
    double moving;     /* the work that takes as long as passing a sample through the host */
    double task_work;  /* the most in a task, so that progress shows and a cancel is prompt */
    int64_t min_tasks; /* to fill the threads of any likely host */
};

static const struct device_profile profiles[GE_KINDS] = {
    [GE_CPU] = {1024, 1 << 20, 2, 2e9, 64},
    [GE_CUDA] = {2048, 1 << 22, 200, 1e12, 1},
    [GE_OPENCL] = {2048, 1 << 22, 100, 1e11, 1}, /* some are integrated, and far slower */
};

static const struct device_profile *device_profile(const struct ge_plan *plan)
{
    return &profiles[plan->budget.backend->kind];
}

size_t ge_plan_table_budget(const struct ge_budget *budget)
{
    size_t host = ge_budget_jobs(budget) / 5;
    return budget->device_memory ? GE_MIN(host, ge_budget_device_tables(budget) / 2) : host;
}

void ge_pass_narrow(const struct ge_plan *plan, struct ge_pass *pass, struct ge_rect rect)
{
    struct ge_rect quads = ge_rect_cover(rect, 4, 4);
    struct ge_rect region = {4 * quads.x, 4 * quads.y, 4 * quads.w, 4 * quads.h};
    /* Small tiles, so that one view keeps many threads busy, unless halos would outweigh them. */
    int side = device_profile(plan)->side / 4, halo = ge_pass_halo(plan->chain, pass, 0);
    while (side < 4 * halo || ge_rect_area(region) > 64 * (int64_t)side * side)
        side *= 2;
    pass->tile_w = GE_MIN(pass->tile_w, side);
    pass->tile_h = GE_MIN(pass->tile_h, side);
    ge_pass_cover(pass, ge_rect_clip(region, pass->whole));
}

/* The area of a tile with its halo, over the tile's. */
static double growth(const struct ge_plan *plan, int w, int h, int halo)
{
    struct ge_rect whole = plan->chain->whole;
    return (double)GE_MIN(w + 2 * halo, whole.w) / GE_MIN(w, whole.w) *
           GE_MIN(h + 2 * halo, whole.h) / GE_MIN(h, whole.h);
}

static double work_of(const struct ge_chain *chain, int first, int last)
{
    double work = 0;
    for (int i = first; i < last; i++)
        work += chain->step[i].work;
    return work;
}

bool ge_plan_outlasts_the_host(const struct ge_plan *plan, int devices)
{
    return work_of(plan->chain, 0, plan->chain->count) > device_profile(plan)->moving * devices;
}

static int halo_of(const struct ge_chain *chain, int first, int last)
{
    return ge_pass_halo(chain, &(struct ge_pass){.last = last, .reduction = -1}, first);
}

/* Whether to store what reaches step `index`, rather than compute steps from `first` again for
 * each of its reductions, and once more over its halo. */
static bool worth_storing(const struct ge_plan *plan, int first, int index)
{
    const struct ge_chain *chain = plan->chain;
    const struct ge_step *step = &chain->step[index];
    double repeated = work_of(chain, first, index) * step->reductions, wasted = 0;
    for (int i = first; i < index; i++) {
        int halo = halo_of(chain, i + 1, index + 1);
        wasted += chain->step[i].work * (growth(plan, plan->tile_w, plan->tile_h, halo) - 1);
    }
    size_t bytes = (size_t)ge_rect_area(chain->whole) * (size_t)step->bands * sizeof(float);
    double storing =
        device_profile(plan)->moving * (bytes <= ge_budget_jobs(&plan->budget) / 4 ? 2 : 12);
    /* The GPU's memory costs next to nothing, but the plan must also suit a job that gets none. */
    bool suits_gpu = plan->budget.backend->copy_rows && !plan->low_h &&
                     bytes <= ge_budget_jobs(&plan->budget) / 4 &&
                     bytes <= ge_budget_device_scenes(&plan->budget) / 8;
    return repeated > (suits_gpu ? LEAST_KEPT_WORK : storing) ||
           wasted > GE_MAX(storing, work_of(chain, first, index));
}

/* The step after the last joint one, or 0. */
static int past_joint_steps(const struct ge_chain *chain)
{
    int index = chain->count;
    while (index > 0 && !chain->step[index - 1].joint)
        index--;
    return index;
}

static struct ge_pass *add_pass(struct ge_plan *plan, enum ge_origin from, int first, int last)
{
    struct ge_pass *pass = &plan->pass[plan->passes++];
    *pass = (struct ge_pass){
        .from = from,
        .first = first,
        .last = last,
        .reduction = -1,
        .whole = plan->chain->whole,
        .tile_w = plan->tile_w,
        .tile_h = plan->tile_h,
    };
    return pass;
}

/* Whether tiles of this side are whole blocks after halving `times`, or span the scene. */
static bool halves(int tile, int whole, int block, int times)
{
    return tile >= whole || tile % ((int64_t)block << times) == 0;
}

static void add_output_passes(struct ge_plan *plan, enum ge_origin from, int first)
{
    const struct ge_chain *chain = plan->chain;
    int block = chain->format.block;
    for (int level = 0; level < chain->levels;) {
        struct ge_pass *pass = level ? add_pass(plan, GE_FROM_CARRY, chain->count, chain->count)
                                     : add_pass(plan, from, first, chain->count);
        if (level) {
            /* A mean and a weight take more room than a sample, so these tiles are smaller. */
            pass->tile_w = GE_MIN(plan->tile_w, 2 * block);
            pass->tile_h = GE_MIN(plan->tile_h, 2 * block);
            pass->whole.w = ge_level_size(chain->whole.w, level);
            pass->whole.h = ge_level_size(chain->whole.h, level);
        }
        pass->output = true;
        pass->after = level == 0 && chain->settings->output.quicklook;
        pass->level = level;
        pass->levels = 1;
        while (level + pass->levels < chain->levels &&
               halves(pass->tile_w, pass->whole.w, block, pass->levels) &&
               halves(pass->tile_h, pass->whole.h, block, pass->levels))
            pass->levels++;
        level += pass->levels;
        pass->carry = level < chain->levels;
    }
}

static void list_passes(struct ge_plan *plan, bool store_always)
{
    const struct ge_chain *chain = plan->chain;
    enum ge_origin from = GE_FROM_SOURCE;
    int first = 0, cut = plan->low_h ? past_joint_steps(chain) : -1;
    plan->passes = 0;
    for (int i = 0; i <= chain->count; i++) {
        int reduction = 0, reductions = i < chain->count ? chain->step[i].reductions : 0;
        if (i > first && !chain->viewing.shrink &&
            (i == cut || (i < chain->count && (store_always || worth_storing(plan, first, i))))) {
            struct ge_pass *pass = add_pass(plan, from, first, i);
            pass->store = true;
            if (reductions && i != cut)
                pass->reduction = reduction++;
            from = GE_FROM_STORE;
            first = i;
        }
        for (; reduction < reductions; reduction++)
            add_pass(plan, from, first, i)->reduction = reduction;
    }
    if (chain->viewing.shrink) {
        struct ge_pass *pass = add_pass(plan, from, first, chain->count);
        pass->before = pass->after = true;
        return;
    }
    add_output_passes(plan, from, first);
    plan->pass[ge_pass_is_sparse(chain, plan->pass)].before = plan->thumbnail_cell > 0;
}

/* Up to the last joint step, tiles need not be whole blocks. After it, bands can go singly. */
static void use_low_tiles(const struct ge_plan *plan, struct ge_pass *pass)
{
    const struct ge_chain *chain = plan->chain;
    int cut = past_joint_steps(chain);
    if (pass->first >= cut) {
        pass->band_by_band =
            !chain->format.interleaved && ge_chain_bands(chain, cut) == chain->scene->bands;
        return;
    }
    bool low = pass->reduction < 0 || chain->step[pass->last].reduction[pass->reduction].low_tiles;
    pass->tile_w = GE_MAX_CELL;
    pass->tile_h = low ? plan->low_h : GE_MAX_CELL;
}

static void lay_out(struct ge_plan *plan, bool store_always)
{
    list_passes(plan, store_always);
    plan->task_host = plan->task_device = 0;
    for (struct ge_pass *pass = plan->pass; pass < plan->pass + plan->passes; pass++) {
        if (plan->low_h)
            use_low_tiles(plan, pass);
        ge_pass_cover(pass, pass->whole);
        ge_pass_lay_out(plan, pass);
        plan->task_host = GE_MAX(plan->task_host, ge_buffer_size(pass->layout.host_bytes));
        plan->task_device = GE_MAX(plan->task_device, ge_buffer_size(pass->layout.device_bytes));
    }
}

static bool tasks_fit(const struct ge_plan *plan, size_t at_once)
{
    return plan->task_host * at_once <= ge_budget_tiles(&plan->budget) &&
           plan->task_device * at_once <= ge_budget_device_tiles(&plan->budget);
}

static int64_t tile_area(const struct ge_plan *plan)
{
    struct ge_rect tile = {0, 0, plan->tile_w, plan->tile_h};
    return ge_rect_area(ge_rect_clip(tile, plan->chain->whole));
}

static int64_t tile_count(const struct ge_plan *plan)
{
    return ge_rect_area(ge_rect_cover(plan->chain->whole, plan->tile_w, plan->tile_h));
}

/* Halves the longer side, or the height of a square. False at one block. */
static bool shrink_tile(struct ge_plan *plan)
{
    int block = plan->chain->format.block;
    int *side = plan->tile_w > plan->tile_h ? &plan->tile_w : &plan->tile_h;
    if (*side <= block)
        return false;
    *side = GE_ROUND_UP(*side / 2, block);
    return true;
}

static bool shrink_group(struct ge_plan *plan)
{
    if (plan->chain->together || plan->band_group == 1)
        return false;
    plan->band_group /= 2;
    return true;
}

static int fitted_side(int side, int whole, int block)
{
    while (side / 2 >= GE_MAX(whole, block))
        side /= 2;
    return GE_MAX(side, block);
}

static void choose_tile(struct ge_plan *plan)
{
    const struct ge_chain *chain = plan->chain;
    const struct device_profile *profile = device_profile(plan);
    int halo = halo_of(chain, 0, chain->count), block = chain->format.block, side = profile->side;
    while (side < 4 * profile->side && growth(plan, side, side, halo) > 2)
        side *= 2;
    plan->tile_w = fitted_side(side, chain->whole.w, block);
    plan->tile_h = fitted_side(side, chain->whole.h, block);

    int bands = chain->together ? chain->scene->bands : 1,
        band_groups = chain->scene->bands / bands;
    double work = work_of(chain, 0, chain->count);
    for (;;) {
        int64_t samples = tile_area(plan) * bands;
        bool small_halo = growth(plan, plan->tile_w, plan->tile_h, halo) < 1.3;
        bool too_large = samples > 3 * profile->samples && small_halo;
        bool too_few = tile_count(plan) * band_groups < profile->min_tasks && small_halo;
        bool too_slow = (double)samples * work > profile->task_work;
        if (!(too_large || too_few || too_slow) || !shrink_tile(plan))
            break;
    }
}

/* Arrays on a GPU cross no bus, so their tiles have nothing to overlap, and each costs a trip
 * through the threads. Tiles of whole rows can also be unpacked in place. */
static void suit_device_arrays(struct ge_plan *plan)
{
    const struct ge_chain *chain = plan->chain;
    if (!ge_array_on_device(chain->scene->array) || !ge_array_on_device(chain->viewing.array))
        return;
    int block = chain->format.block, width = GE_ROUND_UP(chain->whole.w, block);
    double samples = GE_MIN(DEVICE_ARRAY_SAMPLES, device_profile(plan)->task_work /
                                                      GE_MAX(work_of(chain, 0, chain->count), 1));
    double rows = samples / width / (chain->together ? chain->scene->bands : 1);
    int height = GE_MIN((int)rows / block * block, GE_ROUND_UP(chain->whole.h, block));
    int halo = halo_of(chain, 0, chain->count);
    if (height &&
        growth(plan, width, height, halo) <= growth(plan, plan->tile_w, plan->tile_h, halo)) {
        plan->tile_w = width;
        plan->tile_h = height;
    }
}

static void choose_group(struct ge_plan *plan)
{
    const struct ge_chain *chain = plan->chain;
    const struct device_profile *profile = device_profile(plan);
    int64_t bands = chain->scene->bands;
    /* Output blocks are padded, so a small scene takes more room than its area says. */
    int64_t area = GE_MAX(tile_area(plan), (int64_t)chain->format.block * chain->format.block);
    double work = GE_MAX(work_of(chain, 0, chain->count), 1) * (double)tile_area(plan);
    int64_t band_group =
        GE_MIN(profile->samples / area, bands * tile_count(plan) / profile->min_tasks);
    band_group = GE_MIN(band_group, (int64_t)(profile->task_work / work));
    plan->band_group = (int)(chain->together ? bands : GE_CLAMP(band_group, 1, bands));
}

/* Strips are as wide as the scene, so only lower tiles make a row of them fit the cache. */
static void suit_source(struct ge_plan *plan)
{
    size_t room = ge_budget_jobs(&plan->budget) / 4;
    int block = plan->chain->format.block;
    while (plan->chain->scene->chunk_w > plan->tile_w && plan->tile_h > block) {
        lay_out(plan, false);
        if (ge_plan_shared_bytes(plan) <= room)
            break;
        plan->tile_h /= 2;
        plan->tile_w = fitted_side(2 * plan->tile_w, plan->chain->whole.w, block);
    }
}

static int refuse(const struct ge_plan *plan, bool automatic, struct ge_error *err)
{
    bool host = plan->task_host > ge_budget_tiles(&plan->budget);
    char need[16], room[16], budget[16];
    ge_format_bytes(need, host ? plan->task_host : plan->task_device);
    ge_format_bytes(room,
                    host ? ge_budget_tiles(&plan->budget) : ge_budget_device_tiles(&plan->budget));
    ge_format_bytes(budget, host ? plan->budget.memory : plan->budget.device_memory);
    if (plan->low_h && !plan->chain->format.interleaved)
        return ge_fail(err, GE_ERR_SETTING,
                       "the smallest tile of %d bands needs %s, but engine.%s (%s) leaves %s for "
                       "tiles; raise it",
                       plan->band_group, need, host ? "memory" : "device_memory", budget, room);
    return ge_fail(err, GE_ERR_SETTING,
                   "%s tile of %dx%dx%d needs %s, but engine.%s (%s) leaves %s for tiles; "
                   "raise it or lower %s",
                   automatic ? "the smallest" : "a", plan->tile_w, plan->tile_h, plan->band_group,
                   need, host ? "memory" : "device_memory", budget, room,
                   automatic ? "output.block" : "engine.tile");
}

/* The lowest tiles are mostly halo, so they are not chosen just to have more in flight. */
static void lower_tiles(struct ge_plan *plan)
{
    for (plan->low_h = GE_MAX_CELL; plan->low_h > GE_LOW_TILE; plan->low_h /= 2) {
        lay_out(plan, false);
        if (tasks_fit(plan, plan->low_h > 2 * GE_LOW_TILE ? TASKS_AT_ONCE : 1))
            return;
    }
    lay_out(plan, false);
    if (!tasks_fit(plan, 1))
        lay_out(plan, true);
}

static int fit_tasks(struct ge_plan *plan, bool automatic, struct ge_error *err)
{
    do
        lay_out(plan, false);
    while (!tasks_fit(plan, TASKS_AT_ONCE) &&
           (shrink_group(plan) || (automatic && shrink_tile(plan))));
    if (!tasks_fit(plan, 1))
        lay_out(plan, true); /* halos no longer add up */
    if (!tasks_fit(plan, 1) && past_joint_steps(plan->chain) &&
        GE_MAX(plan->tile_w, plan->tile_h) <= plan->chain->format.block)
        lower_tiles(plan);
    return tasks_fit(plan, 1) ? 0 : refuse(plan, automatic, err);
}

static void weigh_passes(struct ge_plan *plan)
{
    double moving = device_profile(plan)->moving, total = 0;
    /* Decoding is the dearest part of the first pass, whichever that is. */
    double decoding = 2 * moving;
    plan->survey_progress_share = plan->survey ? decoding : 0;
    for (int i = 0; i < plan->passes; i++) {
        struct ge_pass *pass = &plan->pass[i];
        bool decodes = pass->from == GE_FROM_SOURCE &&
                       (plan->reading == GE_READ_STREAM || (i == 0 && !plan->survey));
        pass->progress_share = moving * (pass->output ? 3 : 1) + (decodes ? decoding : 0) +
                               work_of(plan->chain, pass->first, pass->last);
        pass->progress_share /= (double)(INT64_C(1) << 2 * pass->level);
        total += pass->progress_share;
    }
    total += plan->survey_progress_share;
    plan->survey_progress_share /= total;
    for (int i = 0; i < plan->passes; i++)
        plan->pass[i].progress_share /= total;
}

int ge_plan_make(struct ge_plan *plan, const struct ge_chain *chain, const struct ge_budget *budget,
                 struct ge_size tile, struct ge_error *err)
{
    for (const struct ge_step *step = chain->step; step < chain->step + chain->count; step++)
        if (!step->stage->ops[budget->backend->kind])
            return ge_fail(err, GE_ERR_SETTING,
                           "%s does not run on the %s back end; choose another in engine.devices",
                           step->name, budget->backend->name);
    const struct ge_output_settings *output = &chain->settings->output;
    /* The baseline learns from the thumbnail how much of the scene is valid. */
    bool thumbnails = output->quicklook || chain->settings->log.baseline == GE_BASELINE_SAMPLED;
    int cell = thumbnails ? GE_DIV_UP(GE_MAX(chain->whole.w, chain->whole.h), THUMBNAIL_SIDE) : 0;
    *plan = (struct ge_plan){
        .chain = chain,
        .budget = *budget,
        .tile_w = tile.w,
        .tile_h = tile.h,
        .deflate = !budget->backend->is_host && budget->backend->kind != GE_OPENCL &&
                   ge_device_can_encode(output),
        .survey = ge_input_needs_survey(chain),
        .thumbnail_cell = chain->viewing.shrink ? chain->viewing.shrink : cell,
    };
    bool automatic = plan->tile_w == 0;
    if (automatic) {
        choose_tile(plan);
        suit_device_arrays(plan);
    }
    choose_group(plan);
    if (automatic)
        suit_source(plan);
    int status = fit_tasks(plan, automatic, err);
    if (!status)
        status = ge_plan_memory(plan, err);
    if (!status)
        weigh_passes(plan);
    return status;
}

struct ge_writer_spec ge_plan_writer_spec(const struct ge_plan *plan, const char *name)
{
    struct ge_writer_spec spec = ge_chain_writer_spec(plan->chain);
    spec.name = name;
    spec.memory = plan->writer_bytes;
    spec.threads = plan->budget.threads;
    return spec;
}
