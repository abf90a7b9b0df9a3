#include "base/json.h"

#include <limits.h>

json_t *ge_json_text(const char *text)
{
    const char *at = text;
    while (*at && ge_utf8_length(at))
        at += ge_utf8_length(at);
    if (!*at)
        return json_string(text);
    char shown[PATH_MAX];
    ge_printable(shown, sizeof shown, text);
    return json_string(shown);
}

static int add_to_text(const char *bytes, size_t size, void *text)
{
    ge_text_add(text, bytes, size);
    return 0;
}

int ge_json_format(const json_t *json, struct ge_text *out, struct ge_error *err)
{
    if (!json ||
        json_dump_callback(json, add_to_text, out, JSON_INDENT(2) | JSON_REAL_PRECISION(6)))
        return ge_fail_memory(err);
    ge_text_add(out, "\n", 1);
    return out->failed ? ge_fail_memory(err) : 0;
}

json_t *ge_json_append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *ge_json_warnings(const struct ge_warnings *warnings)
{
    json_t *list = json_array();
    for (int i = 0; i < warnings->count; i++)
        list = ge_json_append(list, ge_json_text(warnings->text[i]));
    return list;
}

const char *ge_json_string_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double ge_json_number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}
