#include "job/settings.h"

#include <fcntl.h>
#include <string.h>

#include "base/path.h"

static int load_file(struct ge_setup *setup, const char *text, unsigned flags, struct ge_error *err)
{
    static const char result_only[] = "[output]\nquicklook = no\n[log]\ncsv = off\n";
    const char *path = setup->options.file;
    if (!path && flags & GE_SETUP_DAEMON_FILE && ge_exists(AT_FDCWD, GE_DAEMON_FILE))
        path = GE_DAEMON_FILE;
    setup->file = ge_config_new(NULL);
    if (!setup->file)
        return ge_fail_memory(err);
    if (flags & GE_SETUP_RESULT_ONLY &&
        ge_config_parse(setup->file, result_only, strlen(result_only), "", GE_TRUST_ADMIN, err))
        return (int)err->status;
    if (text)
        return ge_config_parse(setup->file, text, strlen(text), "settings", GE_TRUST_ADMIN, err);
    return path ? ge_config_load(setup->file, path, err) : 0;
}

static int load(struct ge_setup *setup, const struct ge_options *options, const char *text,
                unsigned flags, struct ge_error *err)
{
    *setup = (struct ge_setup){.options = *options};
    struct ge_settings *settings = &setup->recipe.settings;
    if (load_file(setup, text, flags, err))
        return (int)err->status;
    setup->config = ge_config_new(setup->file);
    if (!setup->config)
        return ge_fail_memory(err);
    if (ge_options_apply(options, setup->config, err) ||
        ge_settings_bind(setup->config, settings, err))
        return (int)err->status;
    if (flags & GE_SETUP_NO_KERNELS)
        settings->engine.kernel_dir = "";
    if (ge_catalog_open(&setup->catalog, settings, options, flags & GE_SETUP_GUARD_KERNELS, err))
        return (int)err->status;
    return flags & GE_SETUP_NO_PIPELINE
               ? 0
               : ge_recipe_bind_from(setup->catalog.stages, setup->config, &setup->recipe, err);
}

int ge_setup_load(struct ge_setup *setup, const struct ge_options *options, unsigned flags,
                  struct ge_error *err)
{
    return load(setup, options, NULL, flags, err);
}

int ge_setup_parse(struct ge_setup *setup, const char *text, unsigned flags, struct ge_error *err)
{
    return load(setup, &(struct ge_options){0}, text, flags, err);
}

void ge_setup_close(struct ge_setup *setup)
{
    ge_catalog_close(&setup->catalog);
    ge_config_free(setup->config);
    ge_config_free(setup->file);
}
