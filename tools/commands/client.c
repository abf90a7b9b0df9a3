#include "tools/commands/client.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/scan.h"
#include "config/settings.h"
#include "spool/snapshot.h"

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

int ge_client_catalog(const char *root, struct ge_catalog *catalog, struct ge_error *err)
{
    *catalog = (struct ge_catalog){0};
    struct ge_config *config = ge_config_new(NULL);
    if (!config)
        return ge_fail_memory(err);
    json_t *snapshot = NULL;
    const char *file = ge_daemon_file(NULL), *folder = NULL;
    if (ge_spool_has_daemon(root) && ge_snapshot_read(root, &snapshot, err) == 0)
        folder = json_string_value(json_object_get(snapshot, "kernel_dir"));
    struct ge_text quoted = {0};
    if (folder && *folder)
        ge_quote(&quoted, folder);
    int status = quoted.data ? ge_config_assign(config, root, "engine.kernel_dir", quoted.data, err)
                 : file      ? ge_config_load(config, file, err)
                             : 0;
    if (!status)
        status = ge_catalog_open(catalog, config, NULL, false, err);
    free(quoted.data);
    json_decref(snapshot);
    ge_config_free(config);
    return status;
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
