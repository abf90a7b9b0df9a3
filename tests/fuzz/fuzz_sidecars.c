/* Every sidecar's parser on the same text, and the matching of sidecars' names. */
#include <math.h>
#include <string.h>

#include "io/meta/parse.h"
#include "io/source.h"
#include "tests/fuzz/fuzz.h"

static void check_location(const struct ge_geo *geo)
{
    for (int i = 0; geo->has_transform && i < 6; i++)
        REQUIRE(!isnan(geo->transform[i]));
    for (int i = 0; geo->rpc && i < GE_RPC_COUNT; i++)
        REQUIRE(isfinite(geo->rpc[i]));
    const uint16_t *keys = geo->keys.data;
    REQUIRE(!keys || geo->keys.count == 4U + 4 * keys[3]);
    REQUIRE(!geo->ascii.data || geo->ascii.count == strlen(geo->ascii.data) + 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct ge_heap heap = {0};
    struct ge_meta meta;
    REQUIRE(text && ge_meta_init(&meta, &heap, 2));
    meta.geo.point = size % 2;

    double tile[2];
    ge_parse_world_file(&meta, text);
    ge_parse_crs(&meta, text);
    ge_parse_rpc_text(&meta, text);
    ge_parse_rpc_xml(&meta, text, 1, 2);
    ge_parse_tile_size(&meta, text, tile);
    ge_parse_aux_xml(&meta, text);
    ge_parse_envi_header(&(struct ge_envi_header){0}, text);
    check_location(&meta.geo);

    char *slash = strchr(text, '/');
    if (slash) {
        *slash = '\0';
        REQUIRE(!ge_is_sidecar_of(text, slash + 1) || strcmp(text, slash + 1) != 0);
        ge_is_sidecar(text);
    }
    ge_heap_free(&heap);
    free(text);
    return 0;
}
