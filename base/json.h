/* What Jansson lacks for our reports and replies. NULL stands for a failed allocation. */
#ifndef GE_BASE_JSON_H
#define GE_BASE_JSON_H

#include <jansson.h>

#include "base/error.h"
#include "base/text.h"

/* Appends `json`, indented and with a final newline. */
int ge_json_format(const json_t *json, struct ge_text *out, struct ge_error *err);

/* Takes over both arguments, and returns the array, or NULL if either was NULL. */
json_t *ge_json_append(json_t *array, json_t *item);

/* A string from any bytes: what is not UTF-8 is shown as by ge_printable(). */
json_t *ge_json_text(const char *text);

/* An array of strings. */
json_t *ge_json_warnings(const struct ge_warnings *warnings);

/* An object's member: "" or 0 if either is missing or of another type. */
const char *ge_json_string_at(const json_t *object, const char *key);
double ge_json_number_at(const json_t *object, const char *key);

#endif
