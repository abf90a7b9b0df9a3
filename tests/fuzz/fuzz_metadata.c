/* Whatever a scene's metadata holds, the output's is well-formed and reads back the same. */
#include <string.h>

#include "io/meta/parse.h"
#include "tests/fuzz/fuzz.h"

enum { BANDS = 3 };

/* The text of the metadata tag that an output would get. */
static char *write_metadata(const struct ge_meta *meta)
{
    struct ge_block_format format = {.bands = BANDS};
    struct ge_tags tags;
    struct ge_error err;
    REQUIRE(!ge_tags_make(&tags, meta, &(struct ge_changes){.format = &format}, &err));
    char *xml = NULL;
    for (int i = 0; i < tags.count; i++)
        if (tags.at[i].id == GE_TAG_GDAL_METADATA)
            xml = ge_arena_text(meta->arena, tags.at[i].data);
    ge_tags_free(&tags);
    REQUIRE(xml);
    return xml;
}

static char *pass_on(struct ge_arena *arena, const char *xml)
{
    struct ge_meta meta;
    REQUIRE(ge_meta_init(&meta, arena, BANDS));
    REQUIRE(ge_parse_gdal_metadata(&meta, xml));
    return write_metadata(&meta);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct ge_arena arena = {0};
    struct ge_meta meta;
    REQUIRE(text && ge_meta_init(&meta, &arena, BANDS));
    ge_parse_gdal_metadata(&meta, text);
    ge_parse_real(text, &meta.band[0].nodata);
    ge_item_add(&arena, &meta.items, "any", text, text);

    /* The first pass may normalise white space. */
    const char *settled = pass_on(&arena, write_metadata(&meta));
    REQUIRE(!strcmp(settled, pass_on(&arena, settled)));
    ge_arena_free(&arena);
    free(text);
    return 0;
}
