#include "job/describe.h"

#include <math.h>
#include <stdlib.h>

#include "config/syntax.h"

json_t *ge_json_take_text(struct ge_text *text)
{
    json_t *string = text->failed ? NULL : ge_json_text(text->data ? text->data : "");
    free(text->data);
    return string;
}

static json_t *bound_json(const struct ge_param *param, double bound)
{
    return ge_param_is_bounded(param) && isfinite(bound) ? json_real(bound) : json_null();
}

/* How many numbers make one entry of a list. */
static int row_length(const struct ge_param *param)
{
    return param->type == GE_PARAM_LEVEL_PAIRS      ? 2
           : param->syntax == &ge_syntax_level_rows ? param->most
                                                    : 1;
}

json_t *ge_describe_param(const struct ge_param *param)
{
    static const char *const types[GE_PARAM_CUSTOM + 1] = {
        [GE_PARAM_INT] = "int",       [GE_PARAM_REAL] = "real",    [GE_PARAM_BOOL] = "bool",
        [GE_PARAM_CHOICE] = "choice", [GE_PARAM_LEVELS] = "level",
    };
    struct ge_text allowed = {0};
    ge_param_allowed(param, &allowed);
    json_t *words = json_array();
    for (int i = 0; param->words && param->words[i]; i++)
        words = ge_json_append(words, json_string(param->words[i]));
    return json_pack("{ss ss so so so sb sb sb so ss? so so si}", "name", param->name, "type",
                     types[param->type] ? types[param->type] : "text", "default",
                     ge_json_text(param->def), "min", bound_json(param, param->min), "max",
                     bound_json(param, param->max), "odd", param->flags & GE_ODD, "aboveMin",
                     param->flags & GE_ABOVE_MIN, "belowMax", param->flags & GE_BELOW_MAX, "words",
                     words, "unit", param->unit, "help",
                     ge_json_text(param->help ? param->help : ""), "allowed",
                     ge_json_take_text(&allowed), "row", row_length(param));
}

json_t *ge_describe_params(const struct ge_param *params)
{
    json_t *list = json_array();
    for (; params && params->name; params++)
        list = ge_json_append(list, ge_describe_param(params));
    return list;
}

static json_t *stage_json(const struct ge_stage *stage)
{
    return json_pack("{ss so sb so}", "name", stage->name, "summary", ge_json_text(stage->summary),
                     "own", !ge_stage_find(stage->name), "params",
                     ge_describe_params(stage->params));
}

json_t *ge_describe_stages(const struct ge_stage *const *stages)
{
    json_t *list = json_array();
    for (; *stages; stages++)
        list = ge_json_append(list, stage_json(*stages));
    return list;
}
