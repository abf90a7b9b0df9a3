#include "config/syntax.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

bool ge_param_is_bounded(const struct ge_param *param)
{
    return param->min != 0 || param->max != 0;
}

bool ge_param_in_bounds(const struct ge_param *param, double value)
{
    if (!ge_param_is_bounded(param))
        return true;
    return (param->flags & GE_ABOVE_MIN ? value > param->min : value >= param->min) &&
           (param->flags & GE_BELOW_MAX ? value < param->max : value <= param->max);
}

bool ge_parse_refuse(struct ge_parse *parse, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(parse->why, sizeof parse->why, format, args);
    va_end(args);
    return false;
}

/* Such as 1,500. */
static bool may_group_thousands(struct ge_span text)
{
    if (text.at < text.end && (*text.at == '-' || *text.at == '+'))
        text.at++;
    size_t length = ge_span_length(text);
    return length >= 5 && length <= 7 && text.end[-4] == ',' && *text.at != '0' &&
           isdigit((unsigned char)text.end[-2]) && isdigit((unsigned char)text.end[-3]);
}

bool ge_parse_bounded(struct ge_parse *parse, struct ge_span text, double scale, double *value)
{
    if (!ge_span_real(text, value))
        return false;
    if (scale == 1 && may_group_thousands(text) && ge_param_in_bounds(parse->param, *value * 1000))
        return ge_parse_refuse(parse, "the comma is ambiguous: write %.0f or %g", *value * 1000,
                               *value);
    *value /= scale;
    return ge_param_in_bounds(parse->param, *value);
}
