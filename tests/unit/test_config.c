/* INI files, values and layers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "config/settings.h"
#include "config/syntax.h"

struct toy {
    int window;
    double contrast, gamma, clip;
    struct ge_levels mean, limits, row;
    struct ge_numbers scales, looks;
};

#define TOY(key, kind, value)                                                                      \
    .name = #key, .type = GE_PARAM_##kind, .def = (value), .offset = offsetof(struct toy, key)

static const struct ge_param toy_params[] = {
    {TOY(window, INT, "63"), .min = 3, .max = 1023, .flags = GE_ODD, .unit = "px"},
    {TOY(contrast, REAL, "0.85"), .max = 1, .flags = GE_ABOVE_MIN | GE_BELOW_MAX},
    {TOY(gamma, REAL, "1"), .min = 0.1, .max = 10},
    {TOY(clip, REAL, "1"), .max = 25, .unit = "percent"},
    {TOY(mean, LEVELS, "50%")},
    {TOY(limits, LEVEL_PAIRS, "auto"), .words = GE_WORDS("auto")},
    {TOY(row, CUSTOM, "1 2 3"), .syntax = &ge_syntax_level_rows, .most = 3, .flags = GE_NO_SHARE},
    {TOY(scales, NUMBERS, "15, 80"), .max = 1000, .most = 4},
    {TOY(looks, NUMBERS, "1"), .most = 4, .flags = GE_PER_BAND},
    {0},
};

struct config_test {
    struct ge_config *config;
    struct ge_settings settings;
    struct toy toy;
    struct ge_error err;
};

static int setup(void **state)
{
    *state = calloc(1, sizeof(struct config_test));
    return !*state;
}

static int teardown(void **state)
{
    ge_config_free(((struct config_test *)*state)->config);
    free(*state);
    return 0;
}

static int bind(struct config_test *f, const char *section)
{
    int status = ge_settings_bind(f->config, &f->settings, &f->err);
    return status ? status : ge_config_bind(f->config, section, toy_params, &f->toy, &f->err);
}

static int load_bytes(struct config_test *f, const void *bytes, size_t size)
{
    ge_config_free(f->config);
    f->config = ge_config_new(NULL);
    int status = ge_config_parse(f->config, bytes, size, "a.ini", GE_TRUST_ADMIN, &f->err);
    return status ? status : bind(f, "toy");
}

static int load(struct config_test *f, const char *text)
{
    return load_bytes(f, text, strlen(text));
}

static int add_layer(struct config_test *f, const char *text, enum ge_trust trust)
{
    return ge_config_parse(f->config, text, strlen(text), "b.ini", trust, &f->err);
}

static void assert_said(const struct config_test *f, const char *start, const char *part)
{
    if (strncmp(f->err.text, start, strlen(start)) != 0 || !strstr(f->err.text, part))
        fail_msg("wanted \"%s...%s\", got \"%s\"", start, part, f->err.text);
}

static int load_value(struct config_test *f, const char *section, const char *key,
                      const char *value)
{
    char text[512];
    snprintf(text, sizeof text, "[%s]\n%s = %s\n", section, key, value);
    return load(f, text);
}

static void assert_reads_as(struct config_test *f, const char *name, const char *key,
                            const char *typed, const char *want)
{
    if (load_value(f, name, key, typed))
        fail_msg("%s", f->err.text);
    const struct ge_section *section = ge_section_find(name);
    struct ge_text text = {0};
    ge_param_format(ge_param_find(section ? section->params : toy_params, key),
                    section ? (void *)((char *)&f->settings + section->offset) : &f->toy, &text);
    assert_string_equal(text.data, want);
    free(text.data);
}

static void values_read_as_meant_and_read_back(void **state)
{
    static const char *const cases[][4] = {
        {"toy", "window", "+21", "21"},
        {"toy", "window", "21.0", "21"},
        {"toy", "window", "021 px", "21"},
        {"toy", "contrast", "0,8", "0.8"},
        {"toy", "contrast", "0,125", "0.125"},
        {"toy", "contrast", "' .5 '", "0.5"},
        {"toy", "contrast", "0.30000000000000004", "0.30000000000000004"},
        {"toy", "gamma", "1,250", "1.25"},
        {"toy", "clip", "2 %", "2"},
        {"toy", "mean", "1, 5", "1, 5"},
        {"toy", "mean", "1.5, 2.5 %", "1.5, 2.5%"},
        {"toy", "mean", "10,20,30", "10, 20, 30"},
        {"toy", "mean", "1.5,2.5", "1.5, 2.5"},
        {"toy", "mean", "7%,57%", "7%, 57%"},
        {"toy", "mean", "100,120,130", "100, 120, 130"},
        {"toy", "looks", "4.4,5", "4.4, 5"},
        {"toy", "looks", "4, 4", "4, 4"},
        {"toy", "limits", "0 100,0 200", "0 100, 0 200"},
        {"toy", "limits", "2 % 98 %", "2% 98%"},
        {"toy", "scales", "6,40", "6, 40"},
        {"toy", "scales", "6 40 250", "6, 40, 250"},
        {"toy", "scales", "0.5,0.25, 1", "0.5, 0.25, 1"},
        {"job", "pipeline", "\"NLM,Wallis:Fine\"", "nlm, wallis:fine"},
        {"job", "pipeline", "\u201cnlm\u201d, 'msr',", "nlm, msr"},
        {"job", "pipeline", "None", "none"},
        {"job", "priority", "-1", "-1"},
        {"input", "files", "*_B4.TIF,my b3.tif", "*_B4.TIF, my b3.tif"},
        {"input", "files", "'a, b.tif', \"c#.tif\" # two", "\"a, b.tif\", \"c#.tif\""},
        {"input", "files", "'a,b.tif',", "\"a,b.tif\","},
        {"input", "bands", "1 - 3,5, 9-7", "1-3, 5, 9, 8, 7"},
        {"input", "bands", "3,2", "3, 2"},
        {"input", "nodata", "NaN", "nan"},
        {"input", "nodata", "-inf", "-inf"},
        {"input", "nodata", "-3.4028234663852886e38", "-3.4028234663852886e+38"},
        {"input", "range", "-30 0, 1 2", "-30 0, 1 2"},
        {"output", "rescale", "True", "yes"},
        {"output", "quicklook", "off", "no"},
        {"engine", "devices", "0, 0,1", "0,0,1"},
        {"engine", "devices", "OpenCL", "opencl"},
        {"engine", "devices", "opencl:1, OpenCL:0", "opencl:1,opencl:0"},
        {"engine", "tile", "1024 X 512", "1024x512"},
        {"engine", "memory", "1,5 GiB", "1536M"},
        {"engine", "memory", "8gb", "8G"},
        {"spool", "dir", "/home/o'brien ; mine", "/home/o'brien"},
        {"spool", "dir", "' a;\"b'", "\" a;\"\"b\""},
        {"spool", "dir", "'/a ;b' ; c", "\"/a ;b\""},
        {"spool", "dir", "/G\u00e4u\u3000\u5c71/a=b:c", "/G\u00e4u\u3000\u5c71/a=b:c"},
        {"spool", "settle", "0,5s", "0.5"},
        {"spool", "keep_done", "30 days", "30"},
        {"log", "csv", "", "off"},
        {"http", "listen", "[::1]:8470", "[::1]:8470"},
    };
    for (int i = 0; i < GE_COUNT(cases); i++)
        for (int from = 2; from <= 3; from++)
            assert_reads_as(*state, cases[i][0], cases[i][1], cases[i][from], cases[i][3]);
    for (const struct ge_section *section = ge_sections; section->name; section++)
        for (const struct ge_param *param = section->params; param->name; param++)
            assert_reads_as(*state, section->name, param->name, param->def, param->def);
}

static void keywords_bind_to_their_constants(void **state)
{
    struct config_test *f = *state;
    assert_int_equal(load(f, "[input]\nbands=4,1\nrange=shared\nnodata=none\ntransform=sqrt\n"
                             "[output]\ncompress=none\n[engine]\ndevices=cpu\n[log]\ncsv=off"),
                     0);
    const struct ge_settings *s = &f->settings;
    assert_memory_equal(s->input.bands.at, ((int[]){3, 0}), 2 * sizeof(int));
    assert_int_equal(s->input.range.word, GE_RANGE_SHARED);
    assert_int_equal(s->input.nodata.mode, GE_NODATA_NONE);
    assert_int_equal(s->input.transform, GE_TRANSFORM_SQRT);
    assert_int_equal(s->output.type, GE_TYPE_SAME);
    assert_int_equal(s->output.compress, GE_UNCOMPRESSED);
    assert_int_equal(s->output.level, GE_AUTO);
    assert_int_equal(s->engine.devices.mode, GE_DEVICES_CPU);
    assert_string_equal(s->engine.scratch_dir, "");
    assert_string_equal(s->log.csv, "");
    assert_true(s->spool.keep_done < 0);
    assert_true(f->toy.mean.at[0].share && f->toy.mean.at[0].value == 0.5);
}

static void bad_values_say_what_is_allowed(void **state)
{
    static const char *const cases[][4] = {
        {"toy", "window", "20", "odd, 3..1023 px"},
        {"toy", "window", "21.5", "odd"},
        {"toy", "window", "5,000", "odd"},
        {"toy", "window", "0x15", "odd"},
        {"toy", "window", "4294967317", "odd"},
        {"toy", "window", "", "cannot be empty"},
        {"toy", "contrast", "1", "above 0 and below 1"},
        {"toy", "contrast", "nan", "above 0"},
        {"toy", "contrast", "0.7x", "above 0"},
        {"toy", "mean", "1,500", "comma in 1,500 is ambiguous"},
        {"toy", "mean", "1,5", "comma in 1,5 is ambiguous"},
        {"toy", "mean", "0,5 %", "comma in 0,5 is ambiguous"},
        {"toy", "mean", "10%, 12,5%", "comma in 12,5 is ambiguous"},
        {"toy", "mean", "127,5, 100", "comma in 127,5 is ambiguous"},
        {"toy", "mean", "1,000,000", "comma in 1,000,000 is ambiguous"},
        {"toy", "looks", "4,4", "comma in 4,4 is ambiguous"},
        {"toy", "limits", "0,5 1,5", "comma in 0,5 is ambiguous"},
        {"toy", "limits", "0 1,5", "comma in 1,5 is ambiguous"},
        {"toy", "scales", "0,5, 0,25", "comma in 0,5 is ambiguous"},
        {"toy", "scales", "1,05", "comma in 1,05 is ambiguous"},
        {"toy", "mean", "\u22123", "U+2212, which is not ASCII"},
        {"toy", "mean",
         "\x96"
         "3",
         "byte 0x96"},
        {"toy", "window", "21\u00a0", "U+00A0, which is invisible"},
        {"input", "bands", "1\u20133", "U+2013"},
        {"input", "files", "a.tif,\u00a0b.tif", "U+00A0"},
        {"spool", "dir", "/srv/spool\u200b", "U+200B"},
        {"log", "csv", "off\x1a", "U+001A"},
        {"toy", "mean", "1 500", "a level"},
        {"toy", "mean", "1,,2", "a level"},
        {"toy", "mean", "1e39", "a level"},
        {"toy", "row", "1 2", "3 levels from low to high"},
        {"toy", "limits", "5 5", "A < B"},
        {"toy", "limits", "1, 2", "A < B"},
        {"toy", "limits", "0,100", "'0,100'; allowed: auto, or two levels"},
        {"input", "range", "0,255", "'0,255'; allowed: auto, shared, or LO HI"},
        {"toy", "scales", "15,80, 250", "ambiguous"},
        {"toy", "scales", "1,2,3,4,5", "up to 4"},
        {"job", "pipeline", "nlm, nlm", "nlm:1, nlm:2"},
        {"job", "pipeline", "none, nlm", "stands alone"},
        {"input", "bands", "0-2", "from 1"},
        {"input", "bands", "1-4096, 1", "limit is 4096"},
        {"input", "nodata", "-9,999", "write -9999"},
        {"input", "range", "2% 98%", "LO HI"},
        {"output", "compress", "deflat", "did you mean deflate?"},
        {"output", "block", "128", "256, 512, 1024"},
        {"output", "level", "13", "1..12"},
        {"engine", "tile", "256", "multiple of output.block 512"},
        {"engine", "threads", "-1", "auto, or 1..1024"},
        {"engine", "memory", "0", "512M"},
        {"engine", "devices", "gpu0", "0,1"},
        {"engine", "devices", "opencl:", "opencl:0"},
        {"engine", "devices", "opencl:0,1", "one kind"},
        {"engine", "devices", "cuda,opencl", "one kind"},
        {"http", "listen", "localhost:70000", "ADDRESS:PORT"},
    };
    for (int i = 0; i < GE_COUNT(cases); i++) {
        if (load_value(*state, cases[i][0], cases[i][1], cases[i][2]) != GE_ERR_SETTING)
            fail_msg("%s = %s was taken", cases[i][1], cases[i][2]);
        assert_said(*state, "a.ini:2: ", cases[i][3]);
    }
}

static void layout_does_not_matter(void **state)
{
    static const char *const files[] = {
        "[toy]\r\nwindow = 21\r\n",
        "[toy]\rwindow = 21\r",
        "\ufeff[TOY]\nWINDOW=21",
        "\ufeff\ufeff[toy]\nwindow = 21",
        "[toy]\ngamma = 2\n\t  window = 21\n",
        " [ toy ] # it's here\n; window = 5\nwindow : 21#px\n",
        "[toy]\n\twindow\t=\t\"21\"\t;\u00a0\n",
        "; caf\xe9\n[toy]\n[job]\n[toy]\nwindow = 21\n",
    };
    struct config_test *f = *state;
    for (int i = 0; i < GE_COUNT(files); i++) {
        if (load(f, files[i]))
            fail_msg("%s", f->err.text);
        assert_int_equal(f->toy.window, 21);
    }
}

static void utf16_needs_its_mark(void **state)
{
    static const uint16_t text[] = u"\ufeff[spool]\r\ndir = G\u00e4u\u5c71\U0001f6f0\r\n";
    struct config_test *f = *state;
    for (int form = 0; form < 4; form++) {
        unsigned char bytes[sizeof text];
        size_t size = 0;
        for (const uint16_t *unit = text + form / 2; *unit; unit++, size += 2) {
            bytes[size + form % 2] = *unit & 0xff;
            bytes[size + 1 - form % 2] = *unit >> 8;
        }
        if (form / 2) {
            assert_int_equal(load_bytes(f, bytes, size), GE_ERR_SETTING);
            assert_said(f, "a.ini:1: ", "without a byte-order mark");
            continue;
        }
        assert_int_equal(load_bytes(f, bytes, size - 1), GE_ERR_SETTING);
        assert_said(f, "a.ini:1: ", "cut off");
        assert_int_equal(load_bytes(f, bytes, size), 0);
        assert_string_equal(f->settings.spool.dir, "G\u00e4u\u5c71\U0001f6f0");
    }
    assert_int_equal(load_bytes(f, "II*\0\b\0\0\0", 8), GE_ERR_SETTING);
    assert_said(f, "a.ini:1: ", "not a text file");
}

static void long_lines_are_whole_up_to_the_limit(void **state)
{
    struct config_test *f = *state;
    struct ge_text text = {0};
    ge_text_printf(&text, "[toy]\n;%*swindow = 5\nmean = 0", 198, "");
    for (int i = 1; i < GE_MAX_BANDS; i++)
        ge_text_printf(&text, ", %d", i);
    ge_text_printf(&text, "%*s", (int)(GE_MIB - text.length), "");
    assert_int_equal(load(f, text.data), 0);
    assert_int_equal(f->toy.window, 63);
    assert_int_equal(f->toy.mean.count, GE_MAX_BANDS);
    assert_true(f->toy.mean.at[GE_MAX_BANDS - 1].value == GE_MAX_BANDS - 1);
    ge_text_add(&text, " ", 1);
    assert_int_equal(load(f, text.data), GE_ERR_SETTING);
    assert_said(f, "a.ini: ", "1 MiB");
    free(text.data);
}

static void mistakes_name_their_line(void **state)
{
    static const char *const cases[][3] = {
        {"[toy]\r\n\r\nwindwo = 3", "a.ini:3: ", "did you mean window?"},
        {"[toy]\r\rzzz = 3", "a.ini:3: ", "choose from window, contrast"},
        {"[toy]\npipeline = nlm", "a.ini:2: ", "belongs in [job]"},
        {"[toy]\nwindow = 3\n[job]\n[TOY]\nWindow = 3", "a.ini:5: ", "already set on line 2"},
        {"\nwindow = 3", "a.ini:2: ", "before any section"},
        {"[toy]\nwindow 3\ngamma = 1", "a.ini:2: ", "KEY = VALUE"},
        {"[toy]\nwindow", "a.ini:2: ", "KEY = VALUE"},
        {"[job]\n[toy\nwindow = 3", "a.ini:2: ", "[SECTION]"},
        {"[toy] window = 3", "a.ini:1: ", "[SECTION]"},
        {"[toy]\nwindow ; = 3", "a.ini:2: ", "KEY = VALUE"},
        {"[toy]\nwindow = 3\n\x1a", "a.ini:3: ", "U+001A"},
        {"[toy]\n\u00a0window = 3", "a.ini:2: ", "U+00A0"},
        {"\u00a0[toy:fine]\n", "a.ini:1: ", "U+00A0"},
        {"[job]\n\ufeff[toy]\n", "a.ini:2: ", "U+FEFF"},
        {"[]", "a.ini:1: ", "not a section's name"},
        {"[toy]\nwindow = \"3", "a.ini:2: ", "quote"},
    };
    for (int i = 0; i < GE_COUNT(cases); i++) {
        assert_int_equal(load(*state, cases[i][0]), GE_ERR_SETTING);
        assert_said(*state, cases[i][1], cases[i][2]);
    }
}

static void the_later_layer_wins_and_then_the_label(void **state)
{
    struct config_test *f = *state;
    assert_int_equal(load(f, "[Toy : Fine]\nwindow=5\ngamma=2\n[toy]\nwindow=7\nclip=3"), 0);
    assert_int_equal(f->toy.window, 7);
    struct ge_config *base = f->config;
    f->config = ge_config_new(base);
    ge_config_free(base);
    assert_int_equal(add_layer(f, "[toy]\ngamma=4", GE_TRUST_JOB), 0);
    assert_int_equal(bind(f, "toy:fine"), 0);
    assert_true(f->toy.window == 5 && f->toy.gamma == 4 && f->toy.clip == 3);
    assert_int_equal(ge_config_find(f->config, "toy:fine", "window")->line, 2);
    assert_string_equal(ge_config_find(f->config, "toy:fine", "gamma")->origin, "b.ini");

    const char *const sets[] = {"toy:fine.window=9", "TOY:fine.Window = 11", "toy.window=13"};
    for (int i = 0; i < GE_COUNT(sets); i++)
        assert_int_equal(ge_config_set(f->config, sets[i], &f->err), 0);
    assert_int_equal(bind(f, "toy:fine"), 0);
    assert_int_equal(f->toy.window, 11);
    assert_int_equal(ge_config_set(f->config, "window=0.5", &f->err), GE_ERR_USAGE);
}

static void an_overridden_mistake_is_still_one(void **state)
{
    struct config_test *f = *state;
    assert_int_equal(load(f, "[toy]\nwindow = 4"), GE_ERR_SETTING);
    assert_int_equal(ge_config_set(f->config, "toy.window=5", &f->err), 0);
    assert_int_equal(bind(f, "toy"), GE_ERR_SETTING);
    assert_said(f, "a.ini:2: ", "odd");
}

static void a_job_cannot_set_the_daemon(void **state)
{
    struct config_test *f = *state;
    assert_int_equal(load(f, "[engine]\ntile = 512"), 0);
    assert_int_equal(add_layer(f, "[toy]\nwindow=3\n[LOG]\ncsv=x", GE_TRUST_JOB), GE_ERR_SETTING);
    assert_said(f, "b.ini:3: ", "[log]");
    assert_null(ge_config_find(f->config, "toy", "window"));
    assert_int_equal(add_layer(f, "[output]\nblock = 1024", GE_TRUST_JOB), 0);
    assert_int_equal(bind(f, "toy"), GE_ERR_SETTING);
    assert_said(f, "b.ini:2: ", "multiple");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_read_as_meant_and_read_back),
        cmocka_unit_test(keywords_bind_to_their_constants),
        cmocka_unit_test(bad_values_say_what_is_allowed),
        cmocka_unit_test(layout_does_not_matter),
        cmocka_unit_test(utf16_needs_its_mark),
        cmocka_unit_test(long_lines_are_whole_up_to_the_limit),
        cmocka_unit_test(mistakes_name_their_line),
        cmocka_unit_test(the_later_layer_wins_and_then_the_label),
        cmocka_unit_test(an_overridden_mistake_is_still_one),
        cmocka_unit_test(a_job_cannot_set_the_daemon),
    };
    return cmocka_run_group_tests(tests, setup, teardown);
}
