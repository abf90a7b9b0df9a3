#include "io/archive/walk.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "io/archive/gunzip.h"
#include "io/archive/library.h"
#include "io/names.h"

enum { TAR_BLOCK = 512, TAR_RECORD = 20 * TAR_BLOCK, HEADER_READ = 4096 };

struct ge_archive_walk {
    const struct ge_libarchive *lib;
    struct archive *reader;
    const struct ge_input *file;
    enum ge_archive_kind kind;
    struct ge_gunzip *gunzip; /* of a tar.gz */
    struct ge_progress *progress;

    uint64_t position; /* of the next read: in the file, or in what a tar.gz inflates to */
    uint64_t given;    /* bytes that libarchive has read */
    bool copying;      /* so large reads pay */
    bool ran_out;      /* libarchive has asked for more than there is */
    int status;        /* of a read that failed, which has filled `err` */
    struct ge_error *err;

    struct ge_archive_member member; /* the current one */
    int members;
    uint64_t name_bytes, packed_bytes;
    bool past_limit;
    uint8_t buffer[GE_MIB];
};

static bool is_zero(const uint8_t *bytes, size_t size)
{
    return !size || (!bytes[0] && !memcmp(bytes, bytes + 1, size - 1));
}

int ge_archive_kind_of(const struct ge_input *file, enum ge_archive_kind *kind,
                       struct ge_error *err)
{
    enum { USTAR = 257 };
    uint8_t head[TAR_BLOCK] = {0};
    int status = ge_input_read(file, head, GE_MIN(sizeof head, file->size), 0, err);
    *kind = !memcmp(head + USTAR, "ustar", 5) ? GE_TAR
            : !memcmp(head, GE_GZIP_MAGIC, 3) ? GE_TAR_GZ
            : !memcmp(head, "PK\3\4", 4)      ? GE_ZIP
            : !memcmp(head, "PK\5\6", 4)      ? GE_ZIP
                                              : GE_NO_ARCHIVE;
    if (status || *kind || !ge_is_archive_name(file->name) || !memcmp(head, "II*", 4) ||
        !memcmp(head, "MM\0*", 4))
        return status;
    bool tar = ge_has_suffix(file->name, ".tar");
    if (is_zero(head + 4, sizeof head - 4) || (tar && file->size < sizeof head))
        return ge_fail_truncated(file, err);
    if (tar && memchr(head, 0, 100)) { /* the oldest format has a name first, and no signature */
        *kind = GE_TAR;
        return 0;
    }
    return ge_fail(err, GE_ERR_SCENE, "%s: is not a tar, tar.gz or zip archive; get a good copy",
                   file->path);
}

static int fail_limit(struct ge_archive_walk *walk, uint64_t limit, const char *unit)
{
    walk->past_limit = true;
    return ge_fail(walk->err, GE_ERR_SCENE,
                   "%s: is past the limit of %llu %s; unpack the files that you need",
                   walk->file->path, (unsigned long long)limit, unit);
}

static int fail_expanded_size(struct ge_archive_walk *walk)
{
    return fail_limit(walk, GE_MAX_EXPANDED / GE_GIB, "GiB once expanded");
}

static int fail_list_size(struct ge_archive_walk *walk)
{
    return fail_limit(walk, GE_MAX_NAME_BYTES / GE_MIB, "MiB for its list of members");
}

/* Sets *size to what has come into the buffer: 0 at the end. */
static int fetch(struct ge_archive_walk *walk, size_t *size)
{
    int status = 0;
    for (*size = 0; !status && !*size;) {
        if (walk->progress)
            walk->progress->beats++;
        if (walk->progress && walk->progress->cancel)
            return ge_fail_cancelled(walk->err);
        if (walk->gunzip ? ge_gunzip_ended(walk->gunzip) : walk->position >= walk->file->size) {
            walk->ran_out = true;
            return 0;
        }
        *size = walk->gunzip || walk->copying ? sizeof walk->buffer : HEADER_READ;
        if (walk->gunzip) {
            status = ge_gunzip_read(walk->gunzip, walk->buffer, size, walk->err);
        } else {
            *size = GE_MIN(*size, walk->file->size - walk->position);
            status = ge_input_read(walk->file, walk->buffer, *size, walk->position, walk->err);
        }
    }
    walk->position += *size;
    walk->given += *size;
    if (!status && walk->gunzip && walk->position > GE_MAX_EXPANDED)
        return fail_expanded_size(walk);
    /* libarchive takes a zip's whole directory into memory before it gives a member. */
    if (!status && walk->kind == GE_ZIP && !walk->members && walk->given > GE_MAX_NAME_BYTES)
        return fail_list_size(walk);
    return status;
}

static la_ssize_t on_read(struct archive *reader, void *context, const void **bytes)
{
    (void)reader;
    struct ge_archive_walk *walk = context;
    size_t size = 0;
    *bytes = walk->buffer;
    if (!walk->status)
        walk->status = fetch(walk, &size);
    return walk->status ? ARCHIVE_FATAL : (la_ssize_t)size;
}

static la_int64_t on_skip(struct archive *reader, void *context, la_int64_t request)
{
    (void)reader;
    struct ge_archive_walk *walk = context;
    uint64_t size = GE_MIN((uint64_t)request, walk->file->size - walk->position);
    walk->position += size;
    return (la_int64_t)size;
}

static la_int64_t on_seek(struct archive *reader, void *context, la_int64_t offset, int whence)
{
    (void)reader;
    struct ge_archive_walk *walk = context;
    uint64_t from = whence == SEEK_END ? walk->file->size : whence == SEEK_CUR ? walk->position : 0;
    if (from + (uint64_t)offset > walk->file->size)
        return ARCHIVE_FATAL;
    walk->position = from + (uint64_t)offset;
    return (la_int64_t)walk->position;
}

/* Why a call of libarchive has failed. */
static int explain(const struct ge_archive_walk *walk)
{
    if (walk->status)
        return walk->status;
    if (walk->ran_out && walk->kind != GE_ZIP)
        return ge_fail_truncated(walk->file, walk->err);
    const char *said = walk->lib->error_string(walk->reader);
    struct ge_path cause = ge_path_of("%s", said ? said : "bad header");
    cause.text[strcspn(cause.text, "\n")] = '\0';
    return ge_fail_damaged(
        walk->file, walk->copying ? GE_PATH("%s: %s", walk->member.name, cause.text) : cause.text,
        walk->err);
}

int ge_archive_walk_copy(struct ge_archive_walk *walk, const struct ge_input *to, uint64_t offset,
                         struct ge_error *err)
{
    const void *bytes;
    size_t size;
    la_int64_t at;
    int result;
    walk->copying = true;
    while ((result = walk->lib->read_data_block(walk->reader, &bytes, &size, &at)) == ARCHIVE_OK) {
        if ((uint64_t)at > walk->member.size || size > walk->member.size - (uint64_t)at)
            return ge_fail_damaged(walk->file,
                                   GE_PATH("%s is longer than it claims", walk->member.name), err);
        if (!is_zero(bytes, size) && ge_pwrite_all(to->fd, bytes, size, offset + (uint64_t)at))
            return ge_fail_errno(err, GE_ERR_IO, "%s cannot be written", to->path);
    }
    int status = result == ARCHIVE_EOF ? 0 : explain(walk);
    walk->copying = false;
    return status;
}

static uint64_t consumed(const struct ge_archive_walk *walk)
{
    return (uint64_t)walk->lib->filter_bytes(walk->reader, 0);
}

static enum ge_member_state state_of(const struct ge_archive_walk *walk,
                                     struct archive_entry *entry)
{
    const struct ge_libarchive *lib = walk->lib;
    if (lib->entry_filetype(entry) != AE_IFREG || lib->entry_hardlink(entry))
        return GE_MEMBER_LINK;
    if (lib->entry_is_encrypted(entry))
        return GE_MEMBER_ENCRYPTED;
    if (walk->kind != GE_ZIP)
        return walk->gunzip || lib->entry_sparse_count(entry) ? GE_MEMBER_PACKED
                                                              : GE_MEMBER_IN_PLACE;
    /* Only the format's name tells the method. The others take as much memory as the file asks. */
    const char *format = lib->format_name(walk->reader);
    if (strstr(format, "(deflation)") || strstr(format, "(bzip)"))
        return GE_MEMBER_PACKED;
    return strstr(format, "(uncompressed)") ? GE_MEMBER_IN_PLACE : GE_MEMBER_OTHER_METHOD;
}

static int read_member(struct ge_archive_walk *walk, struct archive_entry *entry)
{
    const char *name = walk->lib->entry_pathname(entry);
    struct ge_archive_member *member = &walk->member;
    *member = (struct ge_archive_member){name ? name : "", state_of(walk, entry),
                                         (uint64_t)walk->lib->entry_size(entry), consumed(walk)};
    if (++walk->members > GE_MAX_MEMBERS)
        return fail_limit(walk, GE_MAX_MEMBERS, "members");
    if ((walk->name_bytes += strlen(member->name)) > GE_MAX_NAME_BYTES)
        return fail_list_size(walk);
    if (member->state == GE_MEMBER_PACKED &&
        (member->size > GE_MAX_EXPANDED || (walk->packed_bytes += member->size) > GE_MAX_EXPANDED))
        return fail_expanded_size(walk);
    if (member->state == GE_MEMBER_IN_PLACE && member->size > walk->file->size - member->offset)
        return ge_fail_truncated(walk->file, walk->err);
    return 0;
}

/* A tar ends with zeros, so one that was sized before it was filled seems to end early. What gives
 * it away is more zeros than would round it up to a record. */
static bool is_padded_too_far(uint64_t size, uint64_t end)
{
    enum { TAPE_RECORD = 126 * TAR_BLOCK }; /* tar -b takes this, or a power of two */
    uint64_t record =
        GE_CLAMP(size & -size, size % TAPE_RECORD ? TAR_RECORD : TAPE_RECORD, 4 * GE_MIB);
    return size - end >= record + 2 * (uint64_t)TAR_BLOCK;
}

/* libarchive is content if a tar stops between members. `end` is where the last one ends. */
static int check_end(struct ge_archive_walk *walk, uint64_t end)
{
    for (size_t size = 1; walk->gunzip && size;) /* on to the checksum */
        if (fetch(walk, &size))
            return (int)walk->err->status;
    uint64_t size = walk->gunzip ? walk->position : walk->file->size;
    if (size < end + TAR_BLOCK)
        return ge_fail_truncated(walk->file, walk->err);
    if (walk->kind == GE_TAR && is_padded_too_far(size, end))
        return ge_fail(
            walk->err, GE_ERR_TRUNCATED,
            "%s: is incomplete, for its members end at %llu of %llu bytes; copy it again",
            walk->file->path, (unsigned long long)end, (unsigned long long)size);
    return 0;
}

static int start_reader(struct ge_archive_walk *walk)
{
    const struct ge_libarchive *lib = walk->lib;
    if (walk->kind == GE_ZIP) {
        lib->read_support_format_zip_seekable(walk->reader);
        lib->read_set_seek_callback(walk->reader, on_seek);
    } else {
        lib->read_support_format_tar(walk->reader);
    }
    if (walk->gunzip) /* cat a.tgz b.tgz. In a plain tar, zeros may be a part yet to come */
        lib->read_set_options(walk->reader, "read_concatenated_archives");
    if (lib->read_open2(walk->reader, walk, NULL, on_read, walk->gunzip ? NULL : on_skip, NULL) ==
        ARCHIVE_OK)
        return 0;
    if (walk->status || (walk->kind != GE_ZIP && !walk->gunzip))
        return explain(walk);
    if (walk->kind == GE_ZIP) /* its directory comes last */
        return ge_fail_truncated(walk->file, walk->err);
    return ge_fail(walk->err, GE_ERR_SCENE, "%s: is gzip, but holds no tar archive; gunzip it",
                   walk->file->path);
}

static int visit_all(struct ge_archive_walk *walk, ge_member_visitor *visit, void *context)
{
    const struct ge_libarchive *lib = walk->lib;
    int status = start_reader(walk);
    while (!status) {
        struct archive_entry *entry;
        uint64_t end = consumed(walk);
        int result = lib->read_next_header(walk->reader, &entry);
        if (result == ARCHIVE_EOF && !walk->status)
            return walk->kind == GE_ZIP ? 0 : check_end(walk, end);
        /* A warning is about such things as the encoding of an owner's name. */
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return explain(walk);
        status = read_member(walk, entry);
        if (!status && lib->entry_filetype(entry) != AE_IFDIR)
            status = visit(walk, walk->member, context, walk->err);
        if (!status && walk->kind != GE_ZIP && lib->read_data_skip(walk->reader) != ARCHIVE_OK)
            return explain(walk);
    }
    return status;
}

/* Whether it has more zeros at its end than a whole one would, as if it were still being filled. */
static bool ends_blank(struct ge_archive_walk *walk)
{
    struct ge_error ignored;
    size_t size = walk->kind == GE_TAR ? TAR_RECORD + 3 * TAR_BLOCK : 16;
    return walk->file->size >= size &&
           !ge_input_read(walk->file, walk->buffer, size, walk->file->size - size, &ignored) &&
           is_zero(walk->buffer, size);
}

int ge_archive_walk(const struct ge_input *file, enum ge_archive_kind kind,
                    struct ge_progress *progress, ge_member_visitor *visit, void *context,
                    struct ge_error *err)
{
    const struct ge_libarchive *lib = ge_libarchive();
    if (!lib)
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: archives need " GE_LIBARCHIVE_FILE "; install it, or unpack this one",
                       file->path);
    struct ge_archive_walk *walk = calloc(1, sizeof *walk);
    if (!walk)
        return ge_fail_memory(err);
    walk->lib = lib, walk->file = file, walk->kind = kind, walk->progress = progress;
    walk->err = err;
    walk->reader = lib->read_new();
    walk->gunzip = kind == GE_TAR_GZ ? ge_gunzip_new(file) : NULL;
    locale_t before = uselocale(lib->utf8);
    int status = !walk->reader || (kind == GE_TAR_GZ && !walk->gunzip)
                     ? ge_fail_memory(err)
                     : visit_all(walk, visit, context);
    uselocale(before);
    if (status == GE_ERR_SCENE && !walk->past_limit && ends_blank(walk))
        status = ge_fail_truncated(file, err);
    lib->read_free(walk->reader);
    free(walk->gunzip);
    free(walk);
    return status;
}
