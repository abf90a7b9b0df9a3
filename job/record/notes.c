/* Publishing that survives a kill. A note holds the log's rows from before the result appears until
 * they are logged. It names the result's inode, so it counts only if that very draft was published.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "job/record/record.h"
#include "job/speedlog.h"

/* A note's name goes on with the result's tag and inode, each in TAG_DIGITS digits. */
#define NOTE_PREFIX ".gpuenh-rows-"
#define TAG_DIGITS 16

static struct ge_path note_name(const char *result, const struct stat *info)
{
    return ge_path_of(NOTE_PREFIX "%016" PRIx64 "%016" PRIx64, ge_target_tag(result),
                      (uint64_t)info->st_ino);
}

/* Where there are no locks, two runs of one scene can fail each other, but spoil nothing. */
static bool try_lock(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void ge_lock_drafts(const struct ge_destination *destination)
{
    for (int i = 0; i < GE_COUNT(destination->target); i++)
        if (destination->target[i].open)
            try_lock(destination->target[i].draft.fd);
}

static int publish(struct ge_job *job, bool *published, struct ge_error *err)
{
    job->products.quicklook_first = true;
    int status = ge_products_publish(&job->products, job->source, &job->warnings, err);
    *published = !status;
    return status ? status : ge_products_finish(&job->products, false, err);
}

int ge_publish_with_note(const struct ge_destination *destination, bool *published,
                         struct ge_error *err)
{
    struct ge_job *job = destination->job;
    const struct ge_draft *draft = &destination->target[GE_RESULT].draft;
    const struct ge_text *rows = &job->products.rows;
    const char *path = destination->path;
    if (!*job->products.log.text || destination->target[GE_RESULT].remote)
        return publish(job, published, err);
    struct stat info, there;
    if (fstat(draft->fd, &info) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot write it", path);
    struct ge_path note = note_name(path, &info);
    int fd =
        openat(draft->folder, note.text, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd >= 0)
        try_lock(fd);
    int status = fd < 0 || ge_write_all(fd, rows->data, rows->length) != 0 || fsync(fd) != 0
                     ? ge_fail_errno(err, GE_ERR_IO, "%s: cannot write beside it", path)
                     : publish(job, published, err);
    /* A failure can come after the rename, and then the note is still needed. */
    if (!status || stat(path, &there) != 0 || !ge_same_file(&there, &info))
        unlinkat(draft->folder, note.text, 0);
    if (fd >= 0)
        close(fd);
    return status;
}

/* A result or a quicklook of one of the listed scenes. */
struct owned_file {
    uint64_t folder, tag; /* the hash of its folder's path, and ge_target_tag() */
    const char *name;
};

static int by_folder_and_tag(const void *a, const void *b)
{
    const struct owned_file *left = a, *right = b;
    if (left->folder != right->folder)
        return left->folder < right->folder ? -1 : 1;
    return (left->tag > right->tag) - (left->tag < right->tag);
}

static bool read_tag(const char *name, const char *prefix, uint64_t *tag)
{
    size_t length = strlen(prefix);
    if (strncmp(name, prefix, length) != 0 || strlen(name + length) != 2 * (size_t)TAG_DIGITS)
        return false;
    *tag = strtoull(GE_PATH("%.*s", TAG_DIGITS, name + length), NULL, 16);
    return true;
}

static struct ge_path path_of(const struct ge_result_list *results, const char *name)
{
    return ge_path_of("%s/%s", results->folder, name);
}

static int log_note(const struct ge_result_list *results, const char *name, int fd,
                    const char *note, struct ge_error *err)
{
    const char *csv = results->csv;
    struct stat info;
    if (!*csv || stat(path_of(results, name).text, &info) != 0 ||
        strcmp(note_name(name, &info).text, ge_base_name(note)) != 0)
        return 0;
    /* Through `fd`, since on NFS closing any other would drop the lock. */
    char *rows = fstat(fd, &info) == 0 ? calloc((size_t)info.st_size + 1, 1) : NULL;
    int status = rows && ge_pread_all(fd, rows, (size_t)info.st_size, 0) == 0
                     ? ge_speedlog_complete(csv, rows, err)
                     : ge_fail_errno(err, GE_ERR_IO, "%s: cannot read it", note);
    free(rows);
    return status;
}

/* A leftover that cannot be removed, such as another user's, does no harm. */
static int clear(const struct ge_result_list *results, const char *name, const char *path,
                 bool is_note, struct ge_error *err)
{
    int fd = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), status = 0;
    if (fd < 0)
        return 0;
    if (try_lock(fd)) {
        status = is_note ? log_note(results, name, fd, path, err) : 0;
        if (!status)
            unlink(path);
    }
    close(fd);
    return status;
}

/* All of `files` are in one folder. */
static int recover_folder(const struct ge_result_list *results, const struct owned_file *files,
                          size_t count, struct ge_error *err)
{
    struct ge_path folder = ge_folder_of(path_of(results, files->name).text);
    struct ge_entries entries = {0};
    if (ge_list(AT_FDCWD, folder.text, &entries) != 0)
        return 0; /* it is yet to be made, or its scenes will fail with the reason */
    int status = 0;
    for (int i = 0; i < entries.count && !status; i++) {
        struct owned_file key = {.folder = files->folder};
        bool is_note = read_tag(entries.name[i], NOTE_PREFIX, &key.tag);
        if (!is_note && !read_tag(entries.name[i], GE_DRAFT_PREFIX, &key.tag))
            continue;
        const struct owned_file *own = bsearch(&key, files, count, sizeof key, by_folder_and_tag);
        if (own)
            status = clear(results, own->name, GE_PATH("%s/%s", folder.text, entries.name[i]),
                           is_note, err);
    }
    ge_entries_free(&entries);
    return status;
}

int ge_recover_results(const struct ge_result_list *results, struct ge_error *err)
{
    struct owned_file *files = calloc(2 * (size_t)results->count + 1, sizeof *files);
    if (!files)
        return ge_fail_memory(err);
    size_t count = 0;
    for (int i = 0; i < results->count; i++) {
        const char *name = results->names[i];
        struct ge_path quicklook = ge_product_path(name, GE_QUICKLOOK);
        uint64_t folder = ge_hash(name, (size_t)(ge_base_name(name) - name));
        files[count++] = (struct owned_file){folder, ge_target_tag(name), name};
        files[count++] = (struct owned_file){folder, ge_target_tag(quicklook.text), name};
    }
    qsort(files, count, sizeof *files, by_folder_and_tag);
    int status = 0;
    for (size_t first = 0, end = 0; first < count && !status; first = end) {
        while (end < count && files[end].folder == files[first].folder)
            end++;
        status = recover_folder(results, files + first, end - first, err);
    }
    free(files);
    return status;
}
