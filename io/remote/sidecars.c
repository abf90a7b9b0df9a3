#include "io/remote/sidecars.h"

#include <string.h>
#include <strings.h>

#include "io/remote/storage.h"
#include "io/sidecar_names.h"

struct sidecar_search {
    struct ge_folder *folder;
    const char *subfolder, *scene;
    struct ge_listing *sidecars;
    bool saw_scene;
};

static int add_if_sidecar(const char *name, void *context, struct ge_error *err)
{
    struct sidecar_search *search = context;
    search->saw_scene |= !strcmp(name, search->scene);
    if (!ge_is_sidecar_of(name, search->scene))
        return 0;
    return ge_listing_add(search->sidecars,
                          ge_arena_printf(search->folder->arena, "%s%s", search->subfolder, name),
                          err);
}

static int search_listing(struct sidecar_search *search, struct ge_error *err)
{
    struct ge_remote_search whole = {search->subfolder, "",     GE_SHORT_LISTING,
                                     add_if_sidecar,    search, GE_LISTED};
    int status = ge_remote_search(search->folder, &whole, err);
    if (status || whole.outcome != GE_TOO_LONG)
        return status;
    /* Airbus and JAXA start a scene's name with IMG, and its sidecars' otherwise. */
    struct ge_path stem = ge_path_of("%.*s", ge_stem_length(search->scene), search->scene);
    const char *const prefixes[] = {stem.text, "RPC", "DIM_", "HDR-"};
    for (int i = 0; !status && i < (strncasecmp(stem.text, "IMG", 3) ? 1 : GE_COUNT(prefixes));
         i++) {
        struct ge_remote_search part = {search->subfolder, prefixes[i], 0,
                                        add_if_sidecar,    search,      GE_LISTED};
        status = ge_remote_search(search->folder, &part, err);
    }
    return status;
}

static int try_name(struct sidecar_search *search, int kept, const char *suffix,
                    struct ge_error *err)
{
    struct ge_path name = ge_path_of("%s%.*s%s", search->subfolder, kept, search->scene, suffix);
    bool found = ge_remote_find(&(struct ge_input){.folder = search->folder, .name = name.text});
    return found ? add_if_sidecar(ge_base_name(name.text), search, err)
                 : ge_remote_status(search->folder, 0, err);
}

static int try_names(struct sidecar_search *search, const struct ge_raster *raster,
                     struct ge_error *err)
{
    const struct ge_geo *geo = &raster->meta.geo;
    const char *extension = ge_extension(search->scene);
    int stem = ge_stem_length(search->scene), whole = (int)strlen(search->scene);
    bool upper = *extension && extension[1] >= 'A' && extension[1] <= 'Z';
    struct ge_path world = ge_path_of(".%.1s%s%c", extension + !!*extension,
                                      search->scene + whole - 1, upper ? 'W' : 'w');
    const struct {
        bool matters;
        int kept;
        const char *suffix;
    } names[] = {
        {true, whole, ".aux.xml"},
        {true, whole, ".msk"},
        {!geo->rpc, stem, ".RPB"},
        {!geo->rpc, stem, upper ? "_RPC.TXT" : "_rpc.txt"},
        {!geo->rpc && !geo->has_transform, stem, upper ? "_rpc.txt" : "_RPC.TXT"},
        {!geo->rpc && !geo->has_transform, stem, ".rpb"},
        {!geo->has_transform && *extension, stem, world.text},
        {!geo->has_transform, stem, ".wld"},
        {!ge_geo_has_system(geo), stem, upper ? ".PRJ" : ".prj"},
        {!raster->driver, stem, upper ? ".HDR" : ".hdr"},
        {!raster->driver && *extension, whole, ".hdr"},
    };
    int status = 0;
    for (int i = 0; !status && i < GE_COUNT(names); i++)
        if (names[i].matters)
            status = try_name(search, names[i].kept, names[i].suffix, err);
    return status;
}

int ge_remote_list_sidecars(struct ge_folder *folder, const struct ge_raster *raster,
                            struct ge_listing *sidecars, struct ge_error *err)
{
    const char *name = raster->file->name, *scene = ge_base_name(name);
    struct ge_path subfolder = ge_path_of("%.*s", (int)(scene - name), name);
    struct sidecar_search search = {folder, subfolder.text, scene, sidecars, false};
    int status = search_listing(&search, err);
    return status || search.saw_scene ? status : try_names(&search, raster, err);
}
