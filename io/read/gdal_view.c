#include "io/read/gdal_view.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fork.h"
#include "io/read/gdal.h"
#include "io/remote/storage.h"

#define PREFIX "/vsigpuenh/"

/* The start of GDAL's VSIFilesystemPluginCallbacksStruct, which only ever grows at its end. */
struct callbacks {
    void *context;
    int (*stat)(void *context, const char *path, struct stat *info, int flags);
    void *unlink, *rename, *mkdir, *rmdir;
    char **(*list)(void *context, const char *path, int most);
    void *(*open)(void *context, const char *path, const char *mode);
    uint64_t (*tell)(void *file);
    int (*seek)(void *file, uint64_t offset, int whence);
    size_t (*read)(void *file, void *data, size_t size, size_t count);
    void *read_ranges, *range_status;
    int (*eof)(void *file);
    void *write, *flush, *truncate;
    int (*close)(void *file);
};

struct open_file {
    struct ge_input input;
    uint64_t position;
    bool ended, owns_descriptor;
    uint8_t header[16]; /* takes the place of the file's first bytes */
    size_t header_size;
};

static _Thread_local const struct ge_gdal_view *current;

/* What follows the current view's folder in a path, or NULL. */
static const char *inside(const char *path)
{
    size_t length = current ? strlen(current->folder) : 0;
    if (!length || strncmp(path, current->folder, length) != 0 || !strchr("/", path[length]))
        return NULL;
    return path + length + strspn(path + length, "/");
}

/* Returns the file's place in the view, or `count` for one of a remote folder, or -1. */
static int find(const char *path, struct ge_input *file)
{
    const char *name = inside(path);
    for (int i = 0; name && i < current->count; i++)
        if (!strcasecmp(name, current->names[i])) {
            *file = current->files[i];
            return i;
        }
    if (name && *name && current->remote) {
        *file = (struct ge_input){.folder = current->remote, .path = "", .name = name};
        if (ge_remote_find(file))
            return current->count;
    }
    errno = ENOENT;
    return -1;
}

static int stat_file(void *context, const char *path, struct stat *info, int flags)
{
    (void)context, (void)flags;
    struct ge_input file;
    if (find(path, &file) < 0)
        return -1;
    *info = (struct stat){.st_mode = S_IFREG | S_IRUSR, .st_size = (off_t)file.size};
    return 0;
}

static int add_name(const char *name, void *names, struct ge_error *err)
{
    (void)err;
    *(char ***)names = ge_gdal()->CSLAddString(*(char ***)names, name);
    return 0;
}

/* With no listing, GDAL tries names. */
static char **list_folder(void *context, const char *path, int most)
{
    (void)context, (void)most;
    const char *name = inside(path);
    char **names = NULL;
    for (int i = 0; name && !*name && i < current->count; i++)
        names = ge_gdal()->CSLAddString(names, current->names[i]);
    if (name && current->remote) {
        struct ge_path subfolder = ge_path_of("%s%s", name, *ge_base_name(name) ? "/" : "");
        struct ge_remote_search search = {subfolder.text, "",       GE_SHORT_LISTING, add_name,
                                          (void *)&names, GE_LISTED};
        struct ge_error ignored;
        ge_remote_search(current->remote, &search, &ignored);
    }
    return names;
}

static void point_header(struct open_file *file, uint64_t directory)
{
    struct ge_error ignored;
    if (ge_input_read(&file->input, file->header, 4, 0, &ignored))
        return;
    size_t word = memchr(file->header, '+', 4) ? 8 : 4;
    ge_input_read(&file->input, file->header, word, 0, &ignored);
    memcpy(file->header + word, &directory, word);
    if (file->header[0] == 'M')
        ge_swap_bytes(file->header + word, 1, word);
    file->header_size = 2 * word;
}

static void *open_file(void *context, const char *path, const char *mode)
{
    (void)context;
    struct ge_input input;
    int index = mode[0] == 'r' && !strchr(mode, '+') ? find(path, &input) : -1;
    struct open_file *file = index < 0 ? NULL : calloc(1, sizeof *file);
    if (!file)
        return NULL;
    file->input = input;
    file->owns_descriptor = file->input.fd < 0 && ge_input_is_local(&file->input);
    if (file->owns_descriptor && (file->input.fd = ge_input_reopen(&file->input)) < 0) {
        free(file);
        return NULL;
    }
    if (!index && current->first_directory)
        point_header(file, current->first_directory);
    return file;
}

static uint64_t tell(void *file)
{
    return ((struct open_file *)file)->position;
}

static int seek(void *handle, uint64_t offset, int whence)
{
    struct open_file *file = handle;
    file->position = offset + (whence == SEEK_END   ? file->input.size
                               : whence == SEEK_CUR ? file->position
                                                    : 0);
    file->ended = false;
    return 0;
}

static size_t read_file(void *handle, void *data, size_t size, size_t count)
{
    struct open_file *file = handle;
    uint64_t at = GE_MIN(file->position, file->input.size);
    size_t bytes = GE_MIN(size * count, file->input.size - at);
    struct ge_error ignored;
    file->ended = bytes < size * count;
    if (!bytes || ge_input_read(&file->input, data, bytes, at, &ignored))
        return 0;
    if (at < file->header_size)
        memcpy(data, file->header + at, GE_MIN(bytes, file->header_size - at));
    file->position += bytes;
    return bytes / size;
}

static int has_ended(void *file)
{
    return ((struct open_file *)file)->ended;
}

static int close_file(void *handle)
{
    struct open_file *file = handle;
    if (file->owns_descriptor)
        close(file->input.fd);
    free(file);
    return 0;
}

static void install(void)
{
    struct callbacks *callbacks = ge_gdal()->VSIAllocFilesystemPluginCallbacksStruct();
    *callbacks = (struct callbacks){
        .stat = stat_file,
        .list = list_folder,
        .open = open_file,
        .tell = tell,
        .seek = seek,
        .read = read_file,
        .eof = has_ended,
        .close = close_file,
    };
    ge_gdal()->VSIInstallPluginHandler(PREFIX, callbacks);
    ge_gdal()->VSIFreeFilesystemPluginCallbacksStruct(callbacks);
}

void ge_view_add(struct ge_gdal_view *view, const char *name, const struct ge_input *file)
{
    view->names[view->count] = name;
    view->files[view->count++] = *file;
}

const struct ge_gdal_view *ge_view_enter(const struct ge_gdal_view *view)
{
    const struct ge_gdal_view *left = current;
    current = view;
    return left;
}

unsigned long long ge_view_new_folder(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_ullong views; /* GDAL caches some things by path */
    ge_fork_hold();
    pthread_once(&once, install);
    ge_fork_allow();
    return ++views;
}

struct ge_path ge_view_path(unsigned long long folder, const char *name)
{
    return ge_path_of(PREFIX "%llu/%s", folder, name);
}

void ge_view_enter_remote(struct ge_gdal_view *view, unsigned long long folder,
                          struct ge_folder *remote)
{
    snprintf(view->folder, sizeof view->folder, "%llu", folder);
    view->remote = remote;
    current = view;
}

void *ge_view_open(struct ge_gdal_view *view, const char *driver)
{
    const struct ge_gdal *gdal = ge_gdal();
    char path[sizeof PREFIX + sizeof view->folder + NAME_MAX + 1];
    snprintf(view->folder, sizeof view->folder, "%llu", ge_view_new_folder());
    snprintf(path, sizeof path, PREFIX "%s/%s", view->folder, view->names[0]);
    bool confined = view->files[0].folder->confined;
    current = view;
    view->dataset = gdal->GDALOpenEx(path, GE_GDAL_OPEN_FLAGS,
                                     confined ? (const char *[]){driver, NULL} : NULL, NULL, NULL);
    /* Asking for a mask would open the file that this names, wherever it is. */
    if (view->dataset && gdal->GDALGetMetadataItem(view->dataset, "OVERVIEW_FILE", "OVERVIEWS"))
        gdal->GDALSetMetadataItem(view->dataset, "OVERVIEW_FILE", NULL, "OVERVIEWS");
    return view->dataset;
}

void ge_view_close(struct ge_gdal_view *view)
{
    const struct ge_gdal_view *left = ge_view_enter(view);
    if (view->dataset)
        ge_gdal()->GDALClose(view->dataset);
    view->dataset = NULL;
    current = left == view ? NULL : left;
}

struct ge_gdal_message ge_view_message(const char *text)
{
    struct ge_gdal_message message = {""};
    for (size_t length = 0; *text && length + 1 < sizeof message.text;) {
        int folder = 0;
        (void)sscanf(text, PREFIX "%*[0-9]/%n", &folder);
        if (folder)
            text += folder;
        else
            message.text[length++] = *text++;
    }
    return message;
}
