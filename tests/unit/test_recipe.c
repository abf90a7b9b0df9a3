/* Settings checked against the list of stages. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "kernels/recipe.h"
#include "kernels/wallis/wallis.h"

static struct ge_config *config;
static struct ge_recipe recipe;
static struct ge_error err;

/* Binds `text` as a.ini, under one assignment if there is one. */
static int cook(const char *text, const char *assignment)
{
    ge_config_free(config);
    config = ge_config_new(NULL);
    if (ge_config_parse(config, text, strlen(text), "a.ini", GE_TRUST_JOB, &err) ||
        (assignment && ge_config_set(config, assignment, &err)))
        return (int)err.status;
    return ge_recipe_bind_from(ge_stages, config, &recipe, &err);
}

static void labels_share_their_stage_s_section(void **state)
{
    (void)state;
    /* The shared grid would not fit the default window, which neither use has. */
    assert_int_equal(cook("[job]\npipeline = wallis:coarse, stretch, wallis:fine\n"
                          "[wallis]\ngrid = 100\n[wallis:coarse]\nwindow = 501\n"
                          "[wallis:fine]\nwindow = 101\n[wallis:spare]\ngrid = 2",
                          NULL),
                     0);
    assert_int_equal(recipe.count, 3);
    assert_string_equal(recipe.step[1].stage->name, "stretch");
    assert_string_equal(recipe.step[2].name, "wallis:fine");
    const struct ge_wallis_params *coarse = recipe.step[0].params, *fine = recipe.step[2].params;
    assert_true(coarse->window == 501 && coarse->grid == 100);
    assert_true(fine->window == 101 && fine->grid == 100);
}

static void mistakes_name_their_origin(void **state)
{
    static const char *const cases[][3] = {
        {"\n[walis]", NULL, "a.ini:2: there is no section [walis]; did you mean wallis?"},
        {"[output:big]", NULL, "a.ini:1: there is no section [output:big]; did you mean output?"},
        {"", "ouptut.type=uint8", "-s: there is no section [ouptut]; did you mean output?"},
        {"[job]\npipeline = strech", "job.pipeline=none", "a.ini:2: job.pipeline: there is no "},
        {"[stretch]\ngamma = 11", NULL, "a.ini:2: stretch.gamma cannot be '11'"},
        {"[wallis]\ngrid = 31\nwindow = 21", NULL, "a.ini:2: grid"},
        {"[wallis:spare]\ngrid = 101", NULL, "a.ini:2: grid"},
        {"[wallis:fien]", "job.pipeline=wallis:fine", "a.ini:1: the pipeline has no wallis:fien"},
    };
    (void)state;
    for (int i = 0; i < GE_COUNT(cases); i++) {
        assert_int_equal(cook(cases[i][0], cases[i][1]), GE_ERR_SETTING);
        err.text[strlen(cases[i][2])] = '\0';
        assert_string_equal(err.text, cases[i][2]);
    }
}

static void the_limit_on_stages_is_named(void **state)
{
    (void)state;
    struct ge_text text = {0};
    ge_text_printf(&text, "job.pipeline=");
    for (int i = 0; i < GE_MAX_STEPS; i++)
        ge_text_printf(&text, "stretch:%d,", i);
    assert_int_equal(cook("", text.data), 0);
    assert_int_equal(recipe.count, GE_MAX_STEPS);
    ge_text_printf(&text, "wallis");
    assert_int_equal(cook("", text.data), GE_ERR_SETTING);
    assert_non_null(strstr(err.text, "the limit is 32 stages"));
    free(text.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_share_their_stage_s_section),
        cmocka_unit_test(mistakes_name_their_origin),
        cmocka_unit_test(the_limit_on_stages_is_named),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    ge_config_free(config);
    return failed;
}
