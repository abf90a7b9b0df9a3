/* The calls that need no engine. */
#include "library/call.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "config/presets.h"
#include "config/sections.h"
#include "job/describe.h"

struct ge_error *ge_last_error(void)
{
    static _Thread_local struct ge_error last;
    return &last;
}

int ge_call_result(int status, const struct ge_error *err)
{
    if (status)
        *ge_last_error() = *err;
    return ge_exit_code(status);
}

const char *gpuenh_last_error(void)
{
    static _Thread_local char line[4 * sizeof ge_last_error()->text];
    ge_printable(line, sizeof line, ge_last_error()->text);
    return line;
}

const char *gpuenh_version(void)
{
    return GE_VERSION;
}

void gpuenh_set_log(gpuenh_log_function *function, void *context)
{
    ge_log_to(function, context);
}

static json_t *sections_json(void)
{
    json_t *sections = json_array();
    for (const char *const *name = GE_WORDS("job", "input", "output", "engine", "log"); *name;
         name++)
        sections =
            ge_json_append(sections, json_pack("{ss so}", "name", *name, "params",
                                               ge_describe_params(ge_section_find(*name)->params)));
    return sections;
}

static json_t *presets_json(void)
{
    json_t *presets = json_array();
    for (const char *const *name = ge_preset_names + 1; *name; name++) {
        const char *summary;
        int length = ge_preset_summary(*name, &summary);
        presets =
            ge_json_append(presets, json_pack("{ss ss# ss}", "name", *name, "summary", summary,
                                              length, "text", ge_preset_text(*name)));
    }
    return presets;
}

const char *gpuenh_reference(void)
{
    static char *_Atomic made;
    if (made)
        return made;
    GE_GUEST_SCOPE;
    json_t *json =
        json_pack("{ss so so so}", "version", GE_VERSION, "stages", ge_describe_stages(ge_stages),
                  "sections", sections_json(), "presets", presets_json());
    char *text = json ? json_dumps(json, JSON_REAL_PRECISION(15)) : NULL;
    json_decref(json);
    if (!text)
        (void)ge_fail_memory(ge_last_error());
    else if (!atomic_compare_exchange_strong(&made, &(char *){NULL}, text))
        free(text); /* another thread was faster */
    return made;
}
