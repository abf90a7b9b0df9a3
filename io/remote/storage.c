#include "io/remote/storage.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/url.h"
#include "io/names.h"
#include "io/read/gdal.h"
#include "io/remote/actions.h"
#include "io/remote/cache.h"

/* A name that the server was asked for. */
struct known_file {
    const char *name;
    struct ge_remote_file remote;
    struct ge_cached_file *cached; /* NULL if it is absent */
    struct ge_error why;           /* why it is */
    struct known_file *next;
};

struct known_listing {
    const char *subfolder;
    char **names;   /* all of them; a folder's may end in a slash */
    char **folders; /* the folders among them, as they are visited, in the order of strcmp() */
    size_t folder_count;
    bool cursory; /* it had a limit, and a failure was passed over */
    enum ge_listing_outcome outcome;
    struct known_listing *next;
};

struct remote_folder {
    struct ge_address address;
    struct ge_remote_cache *cache;
    pthread_mutex_t lock; /* for what follows: GDAL opens files on any thread */
    struct ge_arena arena;
    struct known_file *files;
    struct known_listing *listings;
    bool lists; /* some listing has worked */
};

static void locate(const struct ge_folder *folder, const char *name, struct ge_location *location)
{
    const struct remote_folder *remote = folder->state;
    ge_address_locate(&remote->address, name,
                      ge_shown_path(GE_PATH("%s%s", folder->prefix, name)).text, location);
}

static int ask_for(const struct ge_folder *folder, const char *name, struct known_file **known,
                   struct ge_error *err)
{
    struct remote_folder *remote = folder->state;
    struct known_file *file = ge_arena_alloc(&remote->arena, sizeof *file);
    if (!file || !(file->name = ge_arena_text(&remote->arena, name)))
        return ge_fail_memory(err);
    struct ge_transfer transfer = {.action = ge_vsi_describe};
    locate(folder, name, &transfer.location);
    int status = ge_transfer_run(&transfer, err);
    if (!status && transfer.file.is_page && !transfer.file.has_ranges)
        status =
            ge_fail(err, GE_ERR_NOINPUT,
                    "%s: is a web page; give a file's own address, or a folder's with input.files",
                    transfer.location.shown.text);
    if (status == GE_ERR_NOINPUT)
        file->why = *err;
    else if (status || (status = ge_remote_cache_add(remote->cache, &transfer.location,
                                                     &transfer.file, &file->cached, err)))
        return status;
    file->remote = transfer.file;
    file->next = remote->files;
    *known = remote->files = file;
    return 0;
}

/* A file that the server will not give is no failure here. */
static int look_up(const struct ge_folder *folder, const char *name, struct known_file **known,
                   struct ge_error *err)
{
    struct remote_folder *remote = folder->state;
    pthread_mutex_lock(&remote->lock);
    *known = remote->files;
    while (*known && strcmp((*known)->name, name) != 0)
        *known = (*known)->next;
    int status = *known ? 0 : ge_remote_cache_failure(remote->cache, err);
    if (!status && !*known && (status = ask_for(folder, name, known, err)))
        ge_remote_cache_fail(remote->cache, err);
    pthread_mutex_unlock(&remote->lock);
    return status;
}

static int open_remote(struct ge_input *input, struct ge_error *err)
{
    if (input->name[0] == '/') {
        input->storage = &ge_local_storage;
        return ge_local_storage.open(input, err);
    }
    struct known_file *file;
    int status = look_up(input->folder, input->name, &file, err);
    if (status)
        return status;
    if (!file->cached) {
        *err = file->why;
        return GE_ERR_NOINPUT;
    }
    input->size = file->remote.size;
    input->state = file->cached;
    return 0;
}

bool ge_remote_find(struct ge_input *file)
{
    struct known_file *known;
    struct ge_error ignored;
    file->fd = -1;
    file->storage = &ge_remote_storage;
    return file->name[0] != '/' && !look_up(file->folder, file->name, &known, &ignored) &&
           !known->remote.is_page && !open_remote(file, &ignored);
}

static int read_remote(const struct ge_input *input, void *data, size_t size, uint64_t offset,
                       struct ge_error *err)
{
    return ge_cached_file_read(input->state, data, size, offset, err);
}

static void expect_remote(const struct ge_input *input, uint64_t offset, uint64_t size)
{
    ge_cached_file_expect(input->state, offset, size);
}

static int count_of(char **names)
{
    int count = 0;
    while (names && names[count])
        count++;
    return count;
}

/* Web servers do all sorts of things when they have no index, so there no failure counts. */
static int ask_for_listing(const struct ge_folder *folder, const struct ge_remote_search *search,
                           struct known_listing *listing, struct ge_error *err)
{
    const struct ge_address *address = &((struct remote_folder *)folder->state)->address;
    bool web = address->service == GE_WEB;
    listing->outcome = GE_UNLISTED;
    if (*address->query.text)
        return 0;
    struct ge_transfer transfer = {.action = ge_vsi_list, .most = search->most};
    transfer.once = web && search->most;
    snprintf(transfer.prefix, sizeof transfer.prefix, "%s", search->prefix);
    locate(folder, ge_without_final_slashes(search->subfolder).text, &transfer.location);
    int status = ge_transfer_run(&transfer, err);
    if (status)
        return status == GE_ERR_NOINPUT || (transfer.once && status == GE_ERR_TRANSFER) ? 0
                                                                                        : status;
    listing->names = transfer.names;
    if (!web)
        listing->outcome =
            search->most && count_of(transfer.names) >= search->most ? GE_TOO_LONG : GE_LISTED;
    else if (transfer.names)
        listing->outcome = GE_LISTED;
    return 0;
}

static struct ge_path name_of_entry(const struct remote_folder *remote, const char *entry)
{
    struct ge_path name = ge_without_final_slashes(entry);
    if (remote->address.service == GE_WEB)
        ge_url_decode(name.text, "/");
    return name;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int note_folders(struct remote_folder *remote, struct known_listing *listing,
                        struct ge_error *err)
{
    int count = count_of(listing->names);
    listing->folders = ge_arena_alloc(&remote->arena, sizeof(char *) * (size_t)(count + 1));
    for (int i = 0; listing->folders && i < count; i++)
        if (!*ge_base_name(listing->names[i]))
            listing->folders[listing->folder_count++] =
                ge_arena_text(&remote->arena, name_of_entry(remote, listing->names[i]).text);
    if (!listing->folders || remote->arena.failed) {
        listing->folder_count = 0;
        return ge_fail_memory(err);
    }
    qsort(listing->folders, listing->folder_count, sizeof(char *), by_name);
    return 0;
}

static int find_listing(const struct ge_folder *folder, const struct ge_remote_search *search,
                        struct known_listing **found, struct ge_error *err)
{
    struct remote_folder *remote = folder->state;
    for (*found = remote->listings; *found; *found = (*found)->next)
        if ((*found)->subfolder && !strcmp((*found)->subfolder, search->subfolder) &&
            ((*found)->outcome == GE_LISTED || !(*found)->cursory || search->most))
            return 0;
    struct known_listing *listing = ge_arena_alloc(&remote->arena, sizeof *listing);
    if (!listing)
        return ge_fail_memory(err);
    int status = ask_for_listing(folder, search, listing, err);
    if (status)
        return status;
    listing->subfolder = *search->prefix ? NULL : ge_arena_text(&remote->arena, search->subfolder);
    listing->next = remote->listings;
    *found = remote->listings = listing;
    listing->cursory = search->most;
    remote->lists |= listing->outcome == GE_LISTED;
    return note_folders(remote, listing, err);
}

int ge_remote_search(const struct ge_folder *folder, struct ge_remote_search *search,
                     struct ge_error *err)
{
    struct remote_folder *remote = folder->state;
    struct known_listing *listing;
    pthread_mutex_lock(&remote->lock);
    int status = find_listing(folder, search, &listing, err);
    pthread_mutex_unlock(&remote->lock);
    if (status) {
        ge_remote_cache_fail(remote->cache, err);
        return status;
    }
    search->outcome = listing->outcome;
    for (int i = 0; !status && listing->outcome == GE_LISTED && listing->names && listing->names[i];
         i++) {
        struct ge_path name = name_of_entry(remote, listing->names[i]);
        if (*name.text && strcmp(name.text, ".") != 0 && strcmp(name.text, "..") != 0)
            status = search->visit(name.text, search->context, err);
    }
    return status;
}

static int list_remote(struct ge_folder *folder, const char *subfolder, ge_entry_visitor *visit,
                       void *context, struct ge_error *err)
{
    if (subfolder[0] == '/')
        return ge_local_storage.list(folder, subfolder, visit, context, err);
    struct ge_remote_search search = {subfolder, "", 0, visit, context, GE_LISTED};
    int status = ge_remote_search(folder, &search, err);
    if (status || search.outcome == GE_LISTED || ((struct remote_folder *)folder->state)->lists)
        return status;
    return ge_fail(
        err, GE_ERR_NOINPUT,
        "%s%s: is not there, or cannot be listed; check the address and the credentials, "
        "or write out the names in input.files",
        folder->prefix, subfolder);
}

/* Only of a name from a listing. */
static bool is_remote_folder(const struct ge_folder *folder, const char *name)
{
    const struct remote_folder *remote = folder->state;
    if (name[0] == '/')
        return ge_local_storage.is_folder(folder, name);
    const char *base = ge_base_name(name);
    struct ge_path parent = ge_path_of("%.*s", (int)(base - name), name);
    for (const struct known_listing *listing = remote->listings; listing; listing = listing->next)
        if (listing->folder_count && listing->subfolder &&
            !strcmp(listing->subfolder, parent.text) &&
            bsearch(&base, listing->folders, listing->folder_count, sizeof base, by_name))
            return true;
    return false;
}

static void close_remote(struct ge_folder *folder)
{
    struct remote_folder *remote = folder->state;
    for (const struct known_listing *listing = remote->listings; listing; listing = listing->next)
        if (listing->names)
            ge_gdal()->CSLDestroy(listing->names);
    ge_remote_cache_close(remote->cache);
    ge_arena_free(&remote->arena);
    pthread_mutex_destroy(&remote->lock);
}

const struct ge_storage ge_remote_storage = {
    .open = open_remote,
    .read = read_remote,
    .expect = expect_remote,
    .list = list_remote,
    .is_folder = is_remote_folder,
    .close = close_remote,
};

static int set_prefix(struct ge_folder *folder, const char *shown, struct ge_error *err)
{
    folder->path = folder->prefix = ge_arena_text(folder->arena, shown);
    return folder->prefix ? 0 : ge_fail_memory(err);
}

static bool is_file(const struct known_file *file)
{
    return file->cached && file->remote.size && !file->remote.is_page;
}

/* Sets *name only if the address leads into an archive. A prefix may have such a name too. */
static int find_archive(struct ge_folder *folder, const char *shown, const char **name,
                        const char **inner, struct ge_error *err)
{
    struct remote_folder *remote = folder->state;
    const struct ge_address whole = remote->address;
    struct ge_path rest;
    if (!ge_address_split(&remote->address, &rest))
        return 0;
    int length =
        (int)strlen(shown) - (int)(strlen(remote->address.name.text) + 1 + strlen(rest.text));
    struct ge_path archive = ge_address_name(&remote->address);
    struct known_file *file;
    if (set_prefix(folder, GE_PATH("%.*s", GE_MAX(length, 0), shown), err) ||
        look_up(folder, archive.text, &file, err))
        return (int)err->status;
    if (!is_file(file)) {
        remote->address = whole;
        remote->files = NULL;
        return 0;
    }
    if (whole.service == GE_WEB)
        ge_url_decode(rest.text, "/");
    *name = file->name;
    *inner = ge_arena_text(folder->arena, rest.text);
    return *inner ? 0 : ge_fail_memory(err);
}

int ge_remote_open(struct ge_folder *folder, const char *url, bool may_be_folder,
                   const char *scratch_dir, const char **name, const char **inner,
                   struct ge_error *err)
{
    struct remote_folder *remote = ge_arena_alloc(folder->arena, sizeof *remote);
    if (!remote)
        return ge_fail_memory(err);
    struct ge_address *address = &remote->address;
    struct ge_path shown = ge_shown_path(url);
    ge_address_parse(address, url);
    if (!*address->folder.text)
        return ge_fail(err, GE_ERR_USAGE, "%.200s: this address is incomplete or too long",
                       shown.text);
    if (ge_remote_cache_open(&remote->cache, scratch_dir, err))
        return (int)err->status;
    pthread_mutex_init(&remote->lock, NULL);
    folder->storage = &ge_remote_storage;
    folder->state = remote;
    *name = NULL;
    int status = find_archive(folder, shown.text, name, inner, err);
    if (status || *name)
        return status;
    if (*address->name.text) {
        struct known_file *file;
        *name = ge_arena_text(folder->arena, ge_address_name(address).text);
        if (set_prefix(folder,
                       GE_PATH("%.*s", (int)(ge_base_name(shown.text) - shown.text), shown.text),
                       err))
            return (int)err->status;
        if (!may_be_folder)
            return 0;
        status = look_up(folder, *name, &file, err);
        if (status || is_file(file))
            return status;
        address->folder = ge_path_of("%s%s/", address->folder.text, address->name.text);
        address->name = (struct ge_path){""};
        remote->files = NULL;
    }
    *name = NULL;
    return set_prefix(folder, GE_PATH("%s/", ge_without_final_slashes(shown.text).text), err);
}

int ge_remote_status(const struct ge_folder *folder, int status, struct ge_error *err)
{
    int failure = ge_is_remote(folder)
                      ? ge_remote_cache_failure(((struct remote_folder *)folder->state)->cache, err)
                      : 0;
    return failure ? failure : status;
}

bool ge_remote_uses(const struct ge_folder *folder, const char *url)
{
    struct ge_address address;
    struct ge_location wanted, own;
    ge_address_parse(&address, url);
    ge_address_locate(&address, ge_address_name(&address).text, "", &wanted);
    for (const struct known_file *file = ((struct remote_folder *)folder->state)->files; file;
         file = file->next) {
        locate(folder, file->name, &own);
        if (file->cached && !strcmp(own.vsi.text, wanted.vsi.text))
            return true;
    }
    return false;
}

/* Where the server tells no version, some of the bytes stand for it. */
static int add_samples(const struct known_file *file, uint64_t *hash, struct ge_error *err)
{
    enum { PIECES = 16 };
    char piece[16 * GE_KIB];
    size_t size = GE_MIN(sizeof piece, file->remote.size);
    for (uint64_t i = 0; i < PIECES; i++) {
        if (ge_cached_file_read(file->cached, piece, size,
                                (file->remote.size - size) * i / (PIECES - 1), err))
            return (int)err->status;
        *hash = ge_hash_mix(*hash + ge_hash(piece, size));
    }
    return 0;
}

int ge_remote_fingerprint(const struct ge_folder *folder, uint64_t *fingerprint,
                          struct ge_error *err)
{
    *fingerprint = 0;
    for (const struct known_file *file = ((struct remote_folder *)folder->state)->files; file;
         file = file->next) {
        if (!file->cached || file->remote.is_page || ge_is_sidecar(ge_base_name(file->name)))
            continue;
        struct ge_path shown = ge_shown_path(GE_PATH("%s%s", folder->prefix, file->name));
        uint64_t hash = ge_hash_mix(ge_hash(shown.text, strlen(shown.text)) + file->remote.size);
        if (!file->remote.version && add_samples(file, &hash, err))
            return (int)err->status;
        *fingerprint += ge_hash_mix(hash + file->remote.version);
    }
    return 0;
}
