/* Any bytes as a list of scenes for gpuenh batch. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tools/batch/scene_list.h"

static const struct ge_settings settings;

static bool stays_below(const char *name)
{
    struct ge_path framed = ge_path_of("/%s/", name);
    return *framed.text && !strstr(framed.text, "//") && !strstr(framed.text, "/../");
}

/* A Slurm task must get the scenes and the names that were submitted. */
static void check_round_trip(const struct ge_scene_list *scenes)
{
    struct ge_text text = {0};
    struct ge_error err;
    struct ge_scene_list back = {.settings = &settings};
    for (int i = 0; i < scenes->count; i++)
        REQUIRE(!ge_scene_list_format(&scenes->entry[i], &text, &err));
    REQUIRE(!ge_scene_list_parse(&back, text.data, text.length, "again", &err));
    REQUIRE(back.count == scenes->count);
    for (int i = 0; i < back.count; i++)
        REQUIRE(strcmp(back.entry[i].in, scenes->entry[i].in) == 0 &&
                strcmp(back.entry[i].name, scenes->entry[i].name) == 0);
    ge_scene_list_free(&back);
    free(text.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ge_scene_list scenes = {.settings = &settings};
    struct ge_error err;
    if (ge_scene_list_parse(&scenes, data, size, "list", &err) != 0) {
        REQUIRE(err.status == GE_ERR_USAGE && strncmp(err.text, "list:", strlen("list:")) == 0);
    } else if (scenes.count) {
        for (int i = 0; i < scenes.count; i++)
            REQUIRE(*scenes.entry[i].in && stays_below(scenes.entry[i].name));
        check_round_trip(&scenes);
    }
    ge_scene_list_free(&scenes);
    return 0;
}
