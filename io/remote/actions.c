#include "io/remote/actions.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/url.h"
#include "io/read/gdal.h"

#define COPY_STEP GE_MIB
#define AZURE_PART (4 * GE_MIB - 1)
#define MOST_PARTS 1000 /* GDAL's limit */

/* The start of GDAL's VSIDIREntry. */
struct vsi_entry {
    const char *name;
    int mode;
};

/* For the rest of the transfer. NULL changes nothing. */
static void set_option(const char *name, const char *value)
{
    if (value)
        ge_gdal()->CPLSetThreadLocalConfigOption(name, value);
}

/* Overrides what users have set so that GDAL's own readers look for fewer sidecars. */
static const char *path_of(const struct ge_transfer *transfer)
{
    const char *path = transfer->location.vsi.text;
    enum ge_service service = transfer->location.service;
    set_option("GDAL_DISABLE_READDIR_ON_OPEN", service == GE_WEB ? "NO" : "YES");
    set_option("CPL_VSIL_CURL_ALLOWED_EXTENSIONS",
               service != GE_OTHER &&
                       ge_gdal()->CPLGetConfigOption("CPL_VSIL_CURL_ALLOWED_EXTENSIONS", NULL)
                   ? GE_PATH("{noext},%c", path[strcspn(path, "?") - 1])
                   : NULL);
    set_option("GDAL_HTTP_MAX_RETRY", transfer->action == ge_vsi_upload ? NULL : "0");
    return path;
}

/* GDAL remembers sizes and failures for as long as the process lasts. */
static void forget(const struct ge_transfer *transfer)
{
    ge_gdal()->VSICurlPartialClearCache(transfer->location.vsi.text);
}

static void *open_file(const char *path)
{
    return ge_gdal()->VSIFOpenExL(path, "rb", true);
}

/* Two ranges that touch make one request for just these bytes. A single range would go through
 * GDAL's cache, which reads ahead, and which keeps the short result of a broken transfer. */
static bool read_range(void *file, char *data, size_t size, uint64_t offset)
{
    size_t half = size - size / 2;
    return !ge_gdal()->VSIFReadMultiRangeL(2, (void *[]){data, data + half},
                                           (uint64_t[]){offset, offset + half},
                                           (size_t[]){half, size - half}, file);
}

static bool describe_by_reply(struct ge_transfer *transfer)
{
    const struct ge_http_reply *reply = &transfer->reply;
    bool ranges = reply->code == 206 && reply->has_range;
    transfer->file = (struct ge_remote_file){.size = ranges ? reply->total : reply->length,
                                             .version = ge_http_reply_version(reply),
                                             .time = reply->time,
                                             .has_ranges = ranges,
                                             .is_page = reply->is_page};
    if (reply->code == 416) /* it has no first byte */
        transfer->file = (struct ge_remote_file){0};
    else if (reply->code / 100 == 2 && !ranges && !reply->is_page &&
             (!reply->has_length || reply->code != 200))
        return !ge_fail(&transfer->err, GE_ERR_NOINPUT,
                        "%s: the server does not tell its size; download it first",
                        transfer->location.shown.text);
    return reply->code == 416 || reply->code / 100 == 2;
}

bool ge_vsi_describe(struct ge_transfer *transfer)
{
    const struct ge_gdal *gdal = ge_gdal();
    forget(transfer);
    void *file = open_file(path_of(transfer));
    if (!file)
        return false;
    bool done;
    if (transfer->location.service == GE_OTHER) {
        done = !gdal->VSIFSeekL(file, 0, SEEK_END);
        transfer->file = (struct ge_remote_file){.size = gdal->VSIFTellL(file)};
    } else {
        char first;
        if (transfer->reply.code != 206)
            read_range(file, &first, 1, 0);
        done = describe_by_reply(transfer);
    }
    gdal->VSIFCloseL(file);
    return done;
}

static bool fail_changed(struct ge_transfer *transfer)
{
    return !ge_fail(&transfer->err, GE_ERR_TRANSFER,
                    "%s: changed while it was read; try again once it is at rest",
                    transfer->location.shown.text);
}

static bool keep(struct ge_transfer *transfer, const char *data, size_t size, uint64_t at)
{
    if (ge_pwrite_all(transfer->fd, data, size, transfer->local_offset + at) == 0)
        return true;
    return !ge_fail_errno(&transfer->err, GE_ERR_IO,
                          "%s: cannot keep a copy; give engine.scratch_dir or TMPDIR more room",
                          transfer->location.shown.text);
}

static bool download_range(struct ge_transfer *transfer, void *file, char *buffer)
{
    const struct ge_http_reply *reply = &transfer->reply;
    bool done = read_range(file, buffer, transfer->size, transfer->offset);
    if (reply->code == 416 || (reply->code == 206 && reply->has_range &&
                               (reply->total != transfer->file.size ||
                                ge_http_reply_version(reply) != transfer->file.version)))
        return fail_changed(transfer);
    if (reply->code == 200 && reply->has_length && reply->length == transfer->size &&
        transfer->size == transfer->file.size) {
        transfer->file.has_ranges = false; /* some servers answer so for a range that is all */
        return false;
    }
    if (reply->code / 100 == 2 && !reply->fault &&
        (reply->code != 206 || !reply->has_range || reply->first != transfer->offset))
        return !ge_fail(&transfer->err, GE_ERR_TRANSFER,
                        "%s: the server sent other bytes than were asked for; try again, or "
                        "download it first",
                        transfer->location.shown.text);
    return done && keep(transfer, buffer, transfer->size, 0);
}

static bool download_whole(struct ge_transfer *transfer, void *file, char *buffer)
{
    uint64_t at = 0;
    for (size_t size; (size = ge_gdal()->VSIFReadL(buffer, 1, COPY_STEP, file)); at += size) {
        if (size > transfer->size - at || transfer->reply.changed)
            return fail_changed(transfer);
        if (ge_transfers_cancelled() || !keep(transfer, buffer, size, at))
            return false;
    }
    return at == transfer->size;
}

bool ge_vsi_download(struct ge_transfer *transfer)
{
    struct ge_path path = ge_path_of("%s", path_of(transfer));
    bool ranges = transfer->file.has_ranges;
    if (!ranges && transfer->location.service != GE_OTHER) {
        const char *rest = path.text + 1 + strcspn(path.text + 1, "/?");
        path = ge_path_of("%.*s_streaming/%s", (int)(rest - path.text), path.text,
                          *rest == '?' ? ge_url_among(rest + 1).text : rest + 1);
        transfer->reply.asked = true; /* on a thread of GDAL's, which leaves no trace */
    }
    char *buffer = malloc(ranges ? transfer->size : COPY_STEP);
    if (!buffer)
        return !ge_fail_memory(&transfer->err);
    void *file = open_file(path.text);
    bool done = file && (ranges ? download_range : download_whole)(transfer, file, buffer);
    if (file)
        ge_gdal()->VSIFCloseL(file);
    free(buffer);
    if (!done)
        forget(transfer);
    return ranges == transfer->file.has_ranges ? done : ge_vsi_download(transfer);
}

static void list_objects(struct ge_transfer *transfer, const char *path)
{
    const struct ge_gdal *gdal = ge_gdal();
    struct ge_path prefix = ge_path_of("PREFIX=%s", transfer->prefix);
    struct ge_path page = ge_path_of("MAXFILES=%d", transfer->most ? transfer->most + 1 : 0);
    void *folder = gdal->VSIOpenDir(path, 0, GE_WORDS(prefix.text, page.text, "CACHE_ENTRIES=NO"));
    int count = 0;
    for (const struct vsi_entry *entry; folder && (!transfer->most || count < transfer->most) &&
                                        (entry = gdal->VSIGetNextDirEntry(folder));
         count++)
        transfer->names = gdal->CSLAddString(
            transfer->names, GE_PATH("%s%s", entry->name, S_ISDIR(entry->mode) ? "/" : ""));
    if (folder)
        gdal->VSICloseDir(folder);
}

/* GDAL has noted which entries are folders, so asking takes no request. */
static void list_index(struct ge_transfer *transfer, const char *path)
{
    enum { EXISTENCE_AND_KIND = 0x01 | 0x02 };
    const struct ge_gdal *gdal = ge_gdal();
    transfer->names = gdal->VSIReadDirEx(path, 0);
    for (char **name = transfer->names; name && *name; name++) {
        struct stat info;
        if (gdal->VSIStatExL(GE_PATH("%s%%2F%s", path, ge_url_encode(*name, "").text), &info,
                             EXISTENCE_AND_KIND) ||
            !S_ISDIR(info.st_mode))
            continue;
        char *marked = gdal->CPLStrdup(GE_PATH("%s/", *name));
        gdal->VSIFree(*name);
        *name = marked;
    }
}

bool ge_vsi_list(struct ge_transfer *transfer)
{
    const struct ge_http_reply *reply = &transfer->reply;
    const char *path = path_of(transfer);
    enum ge_service service = transfer->location.service;
    if (service == GE_WEB)
        list_index(transfer, path);
    else if (service == GE_BUCKET)
        list_objects(transfer, path);
    else /* after a final slash, GDAL does not tell an archive's folders from its files */
        list_objects(transfer, ge_without_final_slashes(path).text);
    /* GDAL ends a listing in silence at a page that fails. With no request, it came from its cache.
     */
    bool failed = *ge_gdal()->CPLGetLastErrorMsg() && service == GE_BUCKET;
    if (reply->asked ? reply->code / 100 == 2 && !reply->fault && !failed : service != GE_BUCKET)
        return true;
    ge_gdal()->CSLDestroy(transfer->names);
    transfer->names = NULL;
    if (reply->code / 100 != 4)
        forget(transfer);
    return false;
}

static int go_on(double done, const char *message, void *context)
{
    (void)done, (void)message, (void)context;
    return !ge_transfers_cancelled();
}

/* Closing a file of GDAL's publishes whatever was written to it. Only VSISync() aborts. */
bool ge_vsi_upload(struct ge_transfer *transfer)
{
    const struct ge_gdal *gdal = ge_gdal();
    const char *path = path_of(transfer);
    struct stat info;
    forget(transfer);
    if (!gdal->VSIStatExL(path, &info, 0) && S_ISDIR(info.st_mode)) /* GDAL would write into it */
        return !ge_fail(&transfer->err, GE_ERR_CREATE,
                        "'%s' names a folder; add a name such as out.tif",
                        transfer->location.shown.text);
    /* GDAL would append a larger piece to a blob in plain sight. The option allows small parts. */
    bool azure = !strncmp(path, "/vsiaz/", 7) && transfer->size > AZURE_PART;
    bool in_parts = azure || transfer->size > GE_UPLOAD_PART;
    uint64_t least = azure ? AZURE_PART : GE_UPLOAD_PART;
    struct ge_path part =
        ge_path_of("CHUNK_SIZE=%llu",
                   (unsigned long long)GE_MAX(least, GE_DIV_UP(transfer->size, MOST_PARTS)));
    set_option("VSIS3_SIMULATE_THREADING", azure ? "YES" : NULL);
    /* Joining the parts can keep a server silent for long. */
    set_option("GDAL_HTTP_LOW_SPEED_TIME",
               in_parts && !getenv("GDAL_HTTP_LOW_SPEED_TIME") ? "120" : NULL);
    gdal->VSIErrorReset();
    bool done = gdal->VSISync(GE_PATH("/proc/self/fd/%d", transfer->fd), path,
                              GE_WORDS("SYNC_STRATEGY=OVERWRITE", "NUM_THREADS=4", part.text),
                              in_parts ? go_on : NULL, NULL, NULL);
    forget(transfer);
    return done;
}

bool ge_vsi_remove(struct ge_transfer *transfer)
{
    forget(transfer);
    return !ge_gdal()->VSIUnlink(path_of(transfer));
}
