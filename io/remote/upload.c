#include "io/remote/upload.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/url.h"
#include "io/read/gdal.h"
#include "io/remote/actions.h"
#include "io/sidecar_names.h"

/* For a file beside `url`, or with no `name` for that itself. */
static void aim(struct ge_transfer *transfer, const char *url, const char *name)
{
    struct ge_address address;
    ge_address_parse(&address, url);
    ge_address_locate(&address, name ? name : address.name.text, ge_shown_path(url).text,
                      &transfer->location);
    transfer->writes = true;
}

int ge_upload_check(const char *url, bool force, bool *exists, struct ge_error *err)
{
    struct ge_address address;
    struct ge_transfer transfer = {.action = ge_vsi_describe};
    ge_address_parse(&address, url);
    aim(&transfer, url, NULL);
    const char *path = address.folder.text, *shown = transfer.location.shown.text;
    /* To the others, GDAL would publish part of a file if it were stopped. */
    if (strncmp(path, "/vsis3/", 7) != 0 && strncmp(path, "/vsigs/", 7) != 0 &&
        strncmp(path, "/vsiaz/", 7) != 0)
        return ge_fail(err, GE_ERR_CREATE,
                       "%s: results go only to s3://, gs://, az:// and local files; choose one",
                       shown);
    if (strcmp(shown, url) != 0)
        return ge_fail(err, GE_ERR_CREATE,
                       "%s: cannot have a password or a query; set credentials as for GDAL", shown);
    if (!*address.name.text)
        return ge_fail(err, GE_ERR_CREATE, "'%s' names no file; add a name such as out.tif", shown);
    int status = ge_transfer_run(&transfer, err);
    *exists = !status;
    if (transfer.forbidden && !force)
        return ge_fail(err, GE_ERR_CREATE, "%s. With a right to write only, add --force",
                       err->text);
    return transfer.missing || transfer.forbidden ? 0 : status;
}

int ge_uploaded_open(struct ge_uploaded *uploaded, const char *url, const char *scratch_dir,
                     struct ge_error *err)
{
    *uploaded = (struct ge_uploaded){0};
    struct ge_transfer transfer = {.action = ge_vsi_describe};
    aim(&transfer, url, NULL);
    if (ge_transfer_run(&transfer, err))
        return transfer.missing ? 0 : (int)err->status;
    uploaded->remote = transfer.file;
    bool failed = ge_remote_cache_open(&uploaded->cache,
                                       *scratch_dir ? scratch_dir : ge_scratch_folder(), err) ||
                  ge_remote_cache_add(uploaded->cache, &transfer.location, &transfer.file,
                                      &uploaded->file, err);
    return failed ? (int)err->status : 0;
}

void ge_uploaded_close(struct ge_uploaded *uploaded)
{
    if (uploaded->cache)
        ge_remote_cache_close(uploaded->cache);
}

int ge_upload(int fd, const char *url, struct ge_error *err)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot read its local copy", url);
    struct ge_transfer transfer = {.action = ge_vsi_upload,
                                   .once = true,
                                   .awaited = (uint64_t)info.st_size > GE_UPLOAD_PART,
                                   .fd = fd,
                                   .size = (uint64_t)info.st_size};
    aim(&transfer, url, NULL);
    return ge_transfer_run(&transfer, err);
}

/* GE_AFTER_NAME, GE_AFTER_STEM, or 0 if GIS programs would not apply it to the result. */
static unsigned place_of(const char *sidecar, const char *result)
{
    size_t stem = (size_t)ge_stem_length(result);
    for (const struct ge_sidecar_suffix *suffix = ge_sidecar_suffixes; suffix->text; suffix++) {
        if (suffix->affects_results & GE_AFTER_NAME && !strncmp(sidecar, result, strlen(result)) &&
            !strcasecmp(sidecar + strlen(result), suffix->text))
            return GE_AFTER_NAME;
        if (suffix->affects_results & GE_AFTER_STEM && !strncmp(sidecar, result, stem) &&
            !strcasecmp(sidecar + stem, suffix->text) && strcmp(sidecar, result) != 0)
            return GE_AFTER_STEM;
    }
    return 0;
}

void ge_upload_clear_sidecars(const char *url, bool replaced, struct ge_warnings *warnings)
{
    const char *result = ge_base_name(url);
    struct ge_error ignored;
    struct ge_transfer listing = {.action = ge_vsi_list, .most = 999};
    snprintf(listing.prefix, sizeof listing.prefix, "%.*s", ge_stem_length(result), result);
    aim(&listing, url, "");
    if (ge_transfer_run(&listing, &ignored) || !listing.names)
        return;
    for (char **name = listing.names; *name; name++) {
        unsigned place = place_of(*name, result);
        struct ge_transfer removal = {.action = ge_vsi_remove};
        aim(&removal, url, *name);
        if (place && (place != GE_AFTER_NAME || !replaced || ge_transfer_run(&removal, &ignored)))
            ge_warn(warnings, "GIS programs may apply %s to %s; move it if it is another file's",
                    *name, result);
    }
    ge_gdal()->CSLDestroy(listing.names);
}
