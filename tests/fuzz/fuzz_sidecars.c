/* World files, ENVI headers, lists of bands and EXIF from the same bytes, and the matching of
 * sidecars' names. */
#include <math.h>
#include <string.h>

#include "io/meta/lists.h"
#include "io/meta/parse.h"
#include "io/names.h"
#include "io/read/exif.h"
#include "tests/fuzz/fuzz.h"

static void read_exif(const uint8_t *data, size_t size)
{
    struct ge_arena arena = {0};
    struct ge_meta meta;
    REQUIRE(ge_meta_init(&meta, &arena, 1));
    struct ge_input file = {.path = "exif", .size = size, .fd = -1, .bytes = data};
    ge_read_exif(&meta, &file, 0);
    ge_read_jpeg_exif(&meta, &file);
    struct ge_block_format format = {.bands = 1};
    struct ge_tags tags;
    struct ge_error err;
    REQUIRE(!ge_tags_make(&tags, &meta, &(struct ge_changes){.format = &format}, &err));
    ge_tags_free(&tags);
    ge_arena_free(&arena);
}

static void follow_list(const char *text)
{
    struct ge_arena arena = {0};
    struct ge_meta file, scene;
    REQUIRE(ge_meta_init(&file, &arena, 3) && ge_meta_init(&scene, &arena, 2));
    ge_item_add(&arena, &file.items, "ENVI", "fwhm", text);
    ge_follow_bands(&scene, &file, (struct ge_band_origin[]){{&file, 2}, {&file, 0}}, 2);
    REQUIRE(!scene.items || strlen(scene.items->value) <= strlen(text) + 3);
    ge_arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    double transform[6];
    if (ge_parse_world_file(transform, text))
        for (int i = 0; i < 6; i++)
            REQUIRE(isfinite(transform[i]));
    ge_parse_envi_header(&(struct ge_envi_header){0}, text);
    follow_list(text);
    read_exif(data, size);

    char *slash = strchr(text, '/');
    if (slash) {
        *slash = '\0';
        REQUIRE(!ge_is_sidecar_of(text, slash + 1) || strcmp(text, slash + 1) != 0);
        ge_is_sidecar(text);
    }
    free(text);
    return 0;
}
