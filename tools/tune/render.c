/* Pictures of the scene under the page's job.
 *
 * A reply is one line of JSON and then planes, row by row: `before`, if it was asked for, and
 * `after`. Nothing is compressed, since on loopback that would take longer than sending. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "config/scan.h"
#include "tools/tune/tuner.h"

#define MAX_PIXELS ((int64_t)4096 * 4096)

enum { SHADED_RUN = 4096 };

typedef void encoder(const struct ge_thumbnail *picture, struct ge_text *out);

/* Leaves `value` alone if the argument is absent. */
static bool read_int(const struct ge_request *request, const char *name, int most, int *value)
{
    const char *text = ge_request_argument(request, name);
    return !text || (ge_span_int(ge_span_of(text), value) && *value >= 0 && *value <= most);
}

static int read_view(const struct ge_request *request, struct ge_view *view, struct ge_error *err)
{
    *view = (struct ge_view){.shrink = 1,
                             .bands = ge_request_argument(request, "grey") ? 1 : 3,
                             .masked = ge_request_argument(request, "masked") != NULL};
    const struct {
        const char *name;
        int *value, most;
    } arguments[] = {
        {"x", &view->rect.x, GE_MAX_SIDE},      {"y", &view->rect.y, GE_MAX_SIDE},
        {"w", &view->rect.w, GE_MAX_SIDE},      {"h", &view->rect.h, GE_MAX_SIDE},
        {"shrink", &view->shrink, GE_MAX_SIDE}, {"grey", &view->band[0], GE_MAX_BANDS},
        {"red", &view->band[0], GE_MAX_BANDS},  {"green", &view->band[1], GE_MAX_BANDS},
        {"blue", &view->band[2], GE_MAX_BANDS},
    };
    for (int i = 0; i < GE_COUNT(arguments); i++)
        if (!read_int(request, arguments[i].name, arguments[i].most, arguments[i].value))
            return ge_fail(err, GE_ERR_USAGE, "%s must be a whole number, 0..%d", arguments[i].name,
                           arguments[i].most);
    if (view->shrink == 0 || view->shrink & (view->shrink - 1))
        return ge_fail(err, GE_ERR_USAGE, "shrink must be a power of two");
    if (ge_rect_area(ge_rect_cells(view->rect, view->shrink)) > MAX_PIXELS)
        return ge_fail(err, GE_ERR_USAGE, "the picture would be too large; raise shrink");
    return 0;
}

static size_t pixels_of(const struct ge_thumbnail *picture)
{
    return (size_t)picture->width * (size_t)picture->height;
}

/* A byte for each sample, and then a bit for each pixel, set where no band is valid. */
static void add_shades(const struct ge_thumbnail *picture, struct ge_text *out)
{
    size_t pixels = pixels_of(picture), bits = GE_DIV_UP(pixels, 8);
    uint8_t *shades = malloc((size_t)picture->bands * pixels + bits);
    if (!shades) {
        out->failed = true;
        return;
    }
    uint8_t *mask = memset(shades + (size_t)picture->bands * pixels, 0, bits);
    for (size_t at = 0; at < pixels; at += SHADED_RUN) {
        uint8_t holes[SHADED_RUN];
        size_t run = GE_MIN(pixels - at, SHADED_RUN);
        memset(holes, 1, run);
        for (size_t band = 0; band < (size_t)picture->bands; band++)
            ge_shade(picture->samples + band * pixels + at, (int)run, picture->range[band],
                     shades + band * pixels + at, holes);
        if (memchr(holes, 1, run))
            for (size_t i = 0; i < run; i++)
                mask[(at + i) / 8] |= (uint8_t)(holes[i] << i % 8);
    }
    ge_text_add(out, shades, (size_t)picture->bands * pixels + bits);
    free(shades);
}

static void add_floats(const struct ge_thumbnail *picture, struct ge_text *out)
{
    ge_text_add(out, picture->samples, (size_t)picture->bands * pixels_of(picture) * sizeof(float));
}

static json_t *ranges_json(const struct ge_thumbnail *picture)
{
    json_t *ranges = json_array();
    for (int band = 0; band < picture->bands; band++)
        ranges = ge_json_append(
            ranges, json_pack("[ff]", picture->range[band].lo, picture->range[band].hi));
    return ranges;
}

static json_t *heading_json(const struct ge_rendering *rendering,
                            const struct ge_warnings *warnings)
{
    return json_pack("{si si si ss s{so so} so}", "width", rendering->after.width, "height",
                     rendering->after.height, "outBands", rendering->out_bands, "outType",
                     ge_type_name(rendering->out_type), "ranges", "before",
                     ranges_json(&rendering->before), "after", ranges_json(&rendering->after),
                     "warnings", ge_json_warnings(warnings));
}

/* Starts the reply with the picture's heading. */
static int render(const struct ge_request *request, const struct ge_recipe *recipe,
                  struct ge_rendering *rendering, struct ge_reply *reply, struct ge_error *err)
{
    struct ge_tuner *tuner = request->context;
    struct ge_view view;
    int status = read_view(request, &view, err);
    if (status)
        return status;
    if (!ge_viewer_lock_acquire(&tuner->viewer_lock, ge_request_argument(request, "patient")))
        return ge_fail(err, GE_ERR_CANCELLED, "a newer view was asked for");
    tuner->warnings.count = 0;
    status = ge_viewer_render(tuner->viewer, recipe, &view, &tuner->viewer_lock.progress, rendering,
                              err);
    if (!status)
        ge_reply_json(reply, heading_json(rendering, &tuner->warnings));
    ge_viewer_lock_release(&tuner->viewer_lock);
    return status;
}

static void serve(const struct ge_request *request, struct ge_reply *reply, encoder *encode)
{
    struct ge_page_job job;
    struct ge_rendering rendering = {0};
    struct ge_error err;
    if (ge_page_job_open(&job, request, &err) ||
        render(request, &job.recipe, &rendering, reply, &err)) {
        ge_reply_error(reply, &err);
    } else {
        reply->type = "application/octet-stream";
        if (ge_request_argument(request, "before"))
            encode(&rendering.before, &reply->body);
        encode(&rendering.after, &reply->body);
    }
    ge_rendering_free(&rendering);
    ge_page_job_close(&job);
}

void ge_tune_view(const struct ge_request *request, struct ge_reply *reply)
{
    serve(request, reply, add_shades);
}

void ge_tune_values(const struct ge_request *request, struct ge_reply *reply)
{
    serve(request, reply, add_floats);
}
