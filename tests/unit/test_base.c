/* Paths, lines and the text reader. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/encoding.h"
#include "base/path.h"
#include "base/span.h"

static void paths_come_apart(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"a/b.tif", "a", "b.tif", ".tif"},
        {"b.tif.aux.xml", ".", "b.tif.aux.xml", ".xml"},
        {"/b", "/", "b", ""},
        {"a.d//b", "a.d", "b", ""},
        {"a/.hidden", "a", ".hidden", ""},
        {"a.d/", "a.d", "", ""},
        {"", ".", "", ""},
    };
    for (int i = 0; i < GE_COUNT(cases); i++) {
        const char *path = cases[i][0];
        struct ge_path folder = ge_folder_of(path);
        assert_string_equal(folder.text, cases[i][1]);
        assert_string_equal(ge_base_name(path), cases[i][2]);
        assert_string_equal(ge_extension(path), cases[i][3]);
        assert_int_equal(ge_stem_length(path), strlen(path) - strlen(cases[i][3]));
    }
}

static void lines_end_in_any_way(void **state)
{
    (void)state;
    struct ge_span rest = ge_span_of("a\r\nb\r\rc\n\nd"), line;
    for (const char *const *want = GE_WORDS("a", "b", "", "c", "", "d"); *want; want++)
        assert_true(ge_span_line(&rest, &line) && ge_span_is(line, *want));
    assert_false(ge_span_line(&rest, &line));
}

static void long_utf16_is_converted_whole(void **state)
{
    (void)state;
    enum { CHARACTERS = 5000 };
    static uint16_t units[1 + CHARACTERS] = {0xfeff};
    for (int i = 1; i <= CHARACTERS; i++)
        units[i] = 0x5c71;
    struct ge_text text = {0};
    struct ge_error err;
    assert_int_equal(ge_decode_text(units, sizeof units, &text, GE_ERR_SCENE, &err), 0);
    assert_int_equal(text.length, 3 * CHARACTERS);
    for (size_t i = 0; i < text.length; i += 3)
        assert_memory_equal(text.data + i, "\u5c71", 3);
    units[CHARACTERS - 1] = 0xd83d; /* half a surrogate pair */
    assert_int_equal(ge_decode_text(units, sizeof units, &text, GE_ERR_SCENE, &err), GE_ERR_SCENE);
    free(text.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_come_apart),
        cmocka_unit_test(lines_end_in_any_way),
        cmocka_unit_test(long_utf16_is_converted_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
