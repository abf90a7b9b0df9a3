/* Names that lie among scenes, but are not for us. */
#include "io/names.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/path.h"
#include "base/span.h"

/* clang-format off */
static const char *const housekeeping[] = {
    "@eaDir", "@tmp", "@sharebin", "#recycle", "#snapshot",                 /* Synology */
    "@sharesnap", "@SynologyDrive",
    "@Recycle", "@Recently-Snapshot", "@__thumb", "@Transcode",             /* QNAP */
    "~snapshot", "~snapshtable",                                            /* NetApp */
    "$RECYCLE.BIN", "RECYCLER", "System Volume Information", "DfsrPrivate", /* Windows */
    "Thumbs.db", "desktop.ini",
    "__MACOSX", "Network Trash Folder", "Temporary Items",                  /* macOS */
    "TheVolumeSettingsFolder", "TheFindByContentFolder", "Icon\r",
    ".DS_Store", ".AppleDouble", ".@__thumb", ".snapshot", ".recycle",
    "lost+found", "_gsdata_", NULL,
};

static const char *const temporary_endings[] = {
    ".part", ".partial", ".tmp", ".temp", ".incomplete", ".inprogress",
    ".in-progress", ".in_progress", ".upload", ".uploading", ".downloading",
    ".copying", ".writing", ".transferring", ".unfinished", ".pending",
    ".crdownload", ".crswap", ".download", ".opdownload", ".fdmdownload", /* browsers */
    ".filepart",                                                          /* WinSCP */
    ".gstmp", ".minio", "._COPYING_",                                     /* object stores */
    ".!qB", ".!ut", ".!bt", ".bc!", ".az!", ".parts",                     /* torrents */
    ".!sync", ".ffs_tmp", ".ffs_lock", ".ffs_db",                         /* synchronisers */
    ".lock", ".lck", ".swp", "~",                                         /* editors */
    ":Zone.Identifier", NULL,                                             /* Windows, under WSL */
};
/* clang-format on */

static const char *const progress_endings[] = {".aria2", ".lftp-pget-status", ".aspera-ckpt",
                                               ".aspx", NULL};

/* In a shape, 9 stands for a digit and f for a hexadecimal one. */
static const char *skip_shape(const char *text, const char *shape)
{
    for (; *shape; shape++, text++)
        if (*shape == '9'   ? !isdigit((unsigned char)*text)
            : *shape == 'f' ? !isxdigit((unsigned char)*text)
                            : *text != *shape)
            return NULL;
    return text;
}

static bool has_shape(const char *text, const char *shape)
{
    const char *end = skip_shape(text, shape);
    return end && !*end;
}

/* Scripts write a.tif.tmp.4711 or a.tif_tmp, and uploaders a.tif.part01. */
static bool is_draft_tag(const char *text)
{
    static const char *const words[] = {"tmp", "temp", "partial", "part", NULL};
    if (!*text || !strchr("._-", *text++))
        return false;
    for (const char *const *word = words; *word; word++) {
        size_t length = strlen(*word);
        if (strncasecmp(text, *word, length) == 0)
            return !text[length + strspn(text + length, "._-0123456789abcdefABCDEF")];
    }
    return false;
}

/* The AWS tools write a.tif.6eF5b5da, Cyberduck a.tif-UUID and s5cmd a.tif2790216113. */
static bool is_random_tag(const char *text)
{
    bool is_date = has_shape(text, ".20999999") || has_shape(text, ".19999999");
    const char *rest = skip_shape(text, "999999");
    return is_draft_tag(text) || (has_shape(text, ".ffffffff") && !is_date) ||
           has_shape(text, "-ffffffff-ffff-ffff-ffff-ffffffffffff") ||
           (rest && !rest[strspn(rest, "0123456789")]);
}

/* Only after a familiar extension, since folders and raw scenes have such names of their own. */
static bool has_random_tag(const char *name)
{
    static const char *const extensions[] = {
        ".tif", ".tiff", ".png",  ".jp2",  ".j2k", ".jpg", ".ntf", ".nitf", ".img",
        ".bil", ".bip",  ".bsq",  ".dat",  ".raw", ".h5",  ".he5", ".hdf",  ".nc",
        ".vrt", ".msk",  ".ovr",  ".hdr",  ".ini", ".xml", ".tfw", ".prj",  ".rpb",
        ".txt", ".btf",  ".gpkg", ".jpeg", ".tar", ".gz",  ".tgz", ".zip"};
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++)
        for (int i = 0; i < GE_COUNT(extensions); i++)
            if (strncasecmp(dot, extensions[i], strlen(extensions[i])) == 0 &&
                is_random_tag(dot + strlen(extensions[i])))
                return true;
    return false;
}

bool ge_is_housekeeping(const char *name)
{
    return ge_span_word(ge_span_of(name), housekeeping) >= 0;
}

size_t ge_progress_file_stem(const char *name)
{
    return ge_has_any_suffix(name, progress_endings) ? (size_t)ge_stem_length(name) : 0;
}

bool ge_is_ignored(const char *name)
{
    bool is_autosave = name[0] == '#' && name[strlen(name) - 1] == '#';
    return name[0] == '.' || strncmp(name, "~$", 2) == 0 || is_autosave ||
           ge_has_any_suffix(name, temporary_endings) || ge_progress_file_stem(name) ||
           has_random_tag(name) || ge_is_housekeeping(name);
}
