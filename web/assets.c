#include "base/embed.h"
#include "web/server.h"

GE_EMBED(ge_web_base_css, "web/assets/base.css");
GE_EMBED(ge_web_dom_js, "web/assets/dom.js");
GE_EMBED(ge_web_icon_svg, "web/assets/icon.svg");

const struct ge_asset ge_shared_assets[] = {
    {"/base.css", ge_web_base_css},
    {"/dom.js", ge_web_dom_js},
    {"/icon.svg", ge_web_icon_svg},
    {0},
};
