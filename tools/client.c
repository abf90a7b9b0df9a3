#include "tools/client.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "config/settings.h"

static int configured_spool(struct ge_path *root, struct ge_error *err)
{
    struct ge_config *config = ge_config_new(NULL);
    if (!config)
        return ge_fail_memory(err);
    const char *file = ge_daemon_file(NULL);
    struct ge_settings settings;
    int status = file ? ge_config_load(config, file, err) : 0;
    if (!status)
        status = ge_settings_bind(config, &settings, err);
    if (!status)
        *root = ge_path_of("%s", settings.spool.dir);
    ge_config_free(config);
    return status;
}

int ge_client_spool(const struct ge_invocation *call, struct ge_path *root, struct ge_error *err)
{
    const char *given = NULL;
    for (int i = 0; i < call->options.count; i++)
        if (strcmp(call->options.override[i].name, "spool.dir") == 0)
            given = call->options.override[i].value;
    if (given)
        *root = ge_path_of("%s", given);
    return given ? 0 : configured_spool(root, err);
}

void ge_say(const char *format, ...)
{
    char raw[2 * PATH_MAX], line[4 * PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    ge_printable(line, sizeof line, raw);
    puts(line);
}
