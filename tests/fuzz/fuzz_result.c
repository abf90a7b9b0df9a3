/* Any bytes as what a batch's result records: its trailer, user.gpuenh.batch and GPUENH_SETTINGS.
 */
#include <string.h>
#include <sys/xattr.h>

#include "job/record/trailer.h"
#include "tests/fuzz/scratch.h"

static void read_any(const uint8_t *data, size_t size, const struct ge_result_settings *settings)
{
    const char *path = scratch_file(data, size);
    setxattr(path, "user.gpuenh.batch", data, size, 0); /* not every kernel has these in memory */
    struct ge_trailer trailer;
    struct ge_text was = {0};
    REQUIRE(ge_trailer_read(path, size, &trailer) == 0);
    if (trailer.settings) {
        REQUIRE(memmem(data, size, trailer.settings, strlen(trailer.settings)));
        REQUIRE(ge_result_settings_match(settings, trailer.settings, &was) == !was.length);
    }
    free(trailer.settings);
    free(was.data);
}

/* The trailer that is written after any bytes matches those settings, and no others. */
static void write_and_read(const uint8_t *data, size_t size, struct ge_result_settings *settings)
{
    const char *path = scratch_file(data, size);
    int fd = open(path, O_RDWR);
    uint64_t content = ge_hash(data, size);
    bool is_png = size % 2;
    REQUIRE(fd >= 0 && ge_trailer_write(fd, is_png, settings, path, content, ~content) == 0);
    uint64_t length = (uint64_t)lseek(fd, 0, SEEK_END);
    close(fd);

    struct ge_trailer back;
    struct ge_text was = {0};
    REQUIRE(ge_trailer_read(path, length, &back) == 0 && back.settings && back.content == content);
    REQUIRE(!*back.scene || (ge_same_path(back.scene, path) && back.size == length &&
                             back.hash == ge_result_settings_hash(settings)));
    REQUIRE(ge_result_settings_match(settings, back.settings, &was));
    settings->at->value = "no line\nholds this";
    REQUIRE(!ge_result_settings_match(settings, back.settings, &was));
    free(back.settings);
    free(was.data);
}

static void read_tag(const char *text, const struct ge_result_settings *settings)
{
    struct ge_text was = {0}, own = {0};
    REQUIRE(ge_result_settings_match_tag(settings, text, &was) == !was.length);
    ge_text_printf(&own, "[input]\nrange = %s\n\n%s", settings->at->value, text);
    REQUIRE(ge_result_settings_match_tag(settings, own.data, &was));
    free(was.data);
    free(own.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct ge_recipe recipe;
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    char *value = strndup(text, strcspn(text, "\r\n"));
    REQUIRE(value);
    struct ge_result_setting range = {"input", "range", -1, "input.range", value, .typed = true};
    struct ge_result_settings settings = {1, &range, .recipe = &recipe};
    read_any(data, size, &settings);
    read_tag(text, &settings);
    if (size >= 24) /* no image is smaller */
        write_and_read(data, size, &settings);
    free(value);
    free(text);
    return 0;
}
