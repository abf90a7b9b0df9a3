#include "tools/commands/client.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/json.h"
#include "config/scan.h"
#include "spool/snapshot.h"

static int load_daemon_file(struct ge_setup *setup, struct ge_error *err)
{
    return ge_setup_load(setup, &(struct ge_options){0},
                         GE_SETUP_DAEMON_FILE | GE_SETUP_NO_KERNELS | GE_SETUP_NO_PIPELINE, err);
}

int ge_client_spool(const struct ge_invocation *call, struct ge_path *root, struct ge_error *err)
{
    const char *given = ge_options_given(&call->options, "spool");
    if (given) {
        *root = ge_path_of("%s", given);
        return 0;
    }
    struct ge_setup setup;
    int status = load_daemon_file(&setup, err);
    if (!status)
        *root = ge_path_of("%s", setup.recipe.settings.spool.dir);
    ge_setup_close(&setup);
    return status;
}

int ge_client_check_job_file(const char *root, const char *path, struct ge_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot open it", path);
    json_t *snapshot = NULL;
    struct ge_text folder = {0};
    if (ge_spool_has_daemon(root) && ge_snapshot_read(root, &snapshot, err) == 0 &&
        *ge_json_string_at(snapshot, "kernel_dir"))
        ge_quote(&folder, ge_json_string_at(snapshot, "kernel_dir"));
    struct ge_options options = {.count = folder.data != NULL,
                                 .override =
                                     &(struct ge_override){root, "engine.kernel_dir", folder.data}};
    struct ge_setup setup;
    struct ge_recipe recipe;
    struct ge_config *config = ge_config_new(NULL);
    bool failed =
        ge_setup_load(&setup, &options,
                      GE_SETUP_NO_PIPELINE | (folder.data ? 0 : GE_SETUP_DAEMON_FILE), err) ||
        (config ? ge_config_read(config, fd, path, GE_TRUST_JOB, err) : ge_fail_memory(err)) ||
        ge_recipe_bind_from(setup.catalog.stages, config, &recipe, err);
    ge_config_free(config);
    ge_setup_close(&setup);
    free(folder.data);
    json_decref(snapshot);
    close(fd);
    return failed ? (int)err->status : 0;
}

struct ge_path ge_client_daemon_mask(const char *root)
{
    struct ge_path mask = {""};
    struct ge_error ignored;
    json_t *snapshot = NULL;
    if (ge_spool_has_daemon(root) && ge_snapshot_read(root, &snapshot, &ignored) == 0 &&
        json_object_get(snapshot, "mask")) {
        mask = ge_path_of("%s", ge_json_string_at(snapshot, "mask"));
    } else {
        struct ge_setup setup;
        if (load_daemon_file(&setup, &ignored) == 0 &&
            ge_same_path(root, setup.recipe.settings.spool.dir))
            mask = ge_path_of("%s", setup.recipe.settings.input.mask);
        ge_setup_close(&setup);
    }
    json_decref(snapshot);
    return mask;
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
