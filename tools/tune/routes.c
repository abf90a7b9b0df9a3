/* The paths of the tuning page. */
#include "base/embed.h"
#include "tools/tune/tuner.h"

GE_EMBED(ge_tune_index_html, "tools/tune/assets/index.html");
GE_EMBED(ge_tune_tune_css, "tools/tune/assets/tune.css");
GE_EMBED(ge_tune_api_js, "tools/tune/assets/api.js");
GE_EMBED(ge_tune_bands_js, "tools/tune/assets/bands.js");
GE_EMBED(ge_tune_camera_js, "tools/tune/assets/camera.js");
GE_EMBED(ge_tune_controls_js, "tools/tune/assets/controls.js");
GE_EMBED(ge_tune_histogram_js, "tools/tune/assets/histogram.js");
GE_EMBED(ge_tune_job_js, "tools/tune/assets/job.js");
GE_EMBED(ge_tune_main_js, "tools/tune/assets/main.js");
GE_EMBED(ge_tune_notices_js, "tools/tune/assets/notices.js");
GE_EMBED(ge_tune_overview_js, "tools/tune/assets/overview.js");
GE_EMBED(ge_tune_picture_js, "tools/tune/assets/picture.js");
GE_EMBED(ge_tune_pipeline_js, "tools/tune/assets/pipeline.js");
GE_EMBED(ge_tune_presets_js, "tools/tune/assets/presets.js");
GE_EMBED(ge_tune_preview_js, "tools/tune/assets/preview.js");
GE_EMBED(ge_tune_probe_js, "tools/tune/assets/probe.js");
GE_EMBED(ge_tune_saving_js, "tools/tune/assets/saving.js");
GE_EMBED(ge_tune_stops_js, "tools/tune/assets/stops.js");
GE_EMBED(ge_tune_viewport_js, "tools/tune/assets/viewport.js");

static const struct ge_asset assets[] = {
    {"/", ge_tune_index_html},
    {"/tune.css", ge_tune_tune_css},
    {"/api.js", ge_tune_api_js},
    {"/bands.js", ge_tune_bands_js},
    {"/camera.js", ge_tune_camera_js},
    {"/controls.js", ge_tune_controls_js},
    {"/histogram.js", ge_tune_histogram_js},
    {"/job.js", ge_tune_job_js},
    {"/main.js", ge_tune_main_js},
    {"/notices.js", ge_tune_notices_js},
    {"/overview.js", ge_tune_overview_js},
    {"/picture.js", ge_tune_picture_js},
    {"/pipeline.js", ge_tune_pipeline_js},
    {"/presets.js", ge_tune_presets_js},
    {"/preview.js", ge_tune_preview_js},
    {"/probe.js", ge_tune_probe_js},
    {"/saving.js", ge_tune_saving_js},
    {"/stops.js", ge_tune_stops_js},
    {"/viewport.js", ge_tune_viewport_js},
    {0},
};

static const struct ge_endpoint endpoints[] = {
    {"GET", "/api/scene", ge_tune_scene},    {"GET", "/api/stages", ge_tune_stages},
    {"GET", "/api/poll", ge_tune_poll},      {"POST", "/api/view", ge_tune_view},
    {"POST", "/api/values", ge_tune_values}, {"POST", "/api/job", ge_tune_job},
    {"POST", "/api/save", ge_tune_save},     {0},
};

int ge_tune_serve(struct ge_server **server, struct ge_tuner *tuner, const char *listen,
                  struct ge_error *err)
{
    const struct ge_server_config config = {.listen = listen,
                                            .setting = "--listen",
                                            .wants_token = true,
                                            .assets = assets,
                                            .endpoints = endpoints,
                                            .context = tuner};
    return ge_server_open(server, &config, err);
}
