/* Two files in a folder of the spool, with a slash between their names: a scene and one that may
 * belong to it. */
#include <string.h>

#include "io/mask_names.h"
#include "spool/id.h"
#include "spool/scan.h"
#include "tests/fuzz/fuzz.h"

static void check_names(char *scene, char *other)
{
    REQUIRE(!ge_is_companion_of(scene, scene));
    REQUIRE(ge_spool_job_matches(scene, NULL, GE_PATH("a/%s", scene)));
    REQUIRE(!ge_is_id(scene) || strlen(scene) == strlen(ge_id_new().text));

    /* The search compares only names that start alike, and must still miss none. */
    struct ge_delivery delivery;
    REQUIRE(!ge_delivery_start(&delivery, "", false) && !ge_delivery_add(&delivery, scene, false));
    REQUIRE(!ge_gather_companions(&delivery, &(struct ge_entries){1, &other}));
    REQUIRE(delivery.count == 1 + ge_is_companion_of(other, scene));
    ge_delivery_free(&delivery);

    /* Whatever is taken for a scene's mask is known for one by its name alone. */
    if (!strpbrk(scene, GE_WILDCARDS "\\") &&
        ge_find_mask(&(struct ge_entries){1, &other}, "*_qa*", scene) == 0)
        REQUIRE(ge_is_mask_name("*_qa*", other));
    REQUIRE(ge_find_mask(&(struct ge_entries){1, &scene}, other, scene) < 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, GE_MIN(size, NAME_MAX)), *rest = text;
    REQUIRE(text);
    char *scene = strsep(&rest, "/"), *other = strsep(&rest, "/");
    if (*scene && other && *other && ge_file_kind_of(scene) != GE_FILE_IGNORED)
        check_names(scene, other);
    free(text);
    return 0;
}
