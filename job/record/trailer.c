#include "job/record/trailer.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/path.h"
#include "base/url.h"

#define ORIGIN_ATTRIBUTE "user.gpuenh.batch" /* "SIZE HASH PATH", with the numbers in hex */
#define STAMP_ATTRIBUTE "user.gpuenh.stamp"

/* The trailer's last line goes on with the content and the length of the lines before it. */
#define SIGNATURE "gpuenh-batch 1 "
enum { LAST_LINE = sizeof SIGNATURE - 1 + 16 + 1 + 8 + 1 };

/* In a PNG it is a private chunk before the closing one. */
#define CHUNK_TYPE "geBT"
static const char png_end[] = "\0\0\0\0IEND\xae\x42\x60\x82";
enum { PNG_END = sizeof png_end - 1, PNG_TAIL = 4 + PNG_END };

static void add_big_endian(struct ge_text *out, uint32_t value)
{
    ge_text_add(out, &(uint32_t){htobe32(value)}, sizeof value);
}

static void wrap_in_chunk(struct ge_text *text)
{
    struct ge_text chunk = {.failed = text->failed};
    add_big_endian(&chunk, (uint32_t)text->length);
    ge_text_add(&chunk, CHUNK_TYPE, 4);
    ge_text_add(&chunk, text->data, text->length);
    if (!chunk.failed)
        add_big_endian(&chunk, libdeflate_crc32(0, chunk.data + 4, chunk.length - 4));
    ge_text_add(&chunk, png_end, PNG_END);
    free(text->data);
    *text = chunk;
}

static void set_attribute(int fd, const char *name, const char *value)
{
    fsetxattr(fd, name, value, strlen(value), 0);
}

int ge_trailer_write(int fd, bool is_png, const struct ge_result_settings *settings,
                     const char *scene, uint64_t content, uint64_t stamp)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return -1;
    struct ge_text text = {0};
    ge_result_settings_format(settings, &text);
    ge_text_printf(&text, SIGNATURE "%016" PRIx64 " %08zx\n", content, text.length);
    if (is_png)
        wrap_in_chunk(&text);
    uint64_t at = (uint64_t)info.st_size - (is_png ? PNG_END : 0);
    errno = ENOMEM;
    int status = text.failed ? -1 : ge_pwrite_all(fd, text.data, text.length, at);
    free(text.data);
    struct ge_path real = ge_shown_path(scene);
    if (status || (!ge_is_url(scene) && !realpath(scene, real.text)))
        return status;
    set_attribute(fd, ORIGIN_ATTRIBUTE,
                  GE_PATH("%" PRIx64 " %" PRIx64 " %s", at + text.length,
                          ge_result_settings_hash(settings), real.text));
    set_attribute(fd, STAMP_ATTRIBUTE, GE_PATH("%" PRIx64, stamp));
    return 0;
}

static void read_attributes(int fd, struct ge_trailer *trailer)
{
    char origin[PATH_MAX] = "", stamp[32] = "", *rest;
    if (fgetxattr(fd, ORIGIN_ATTRIBUTE, origin, sizeof origin - 1) <= 0)
        return;
    trailer->size = strtoull(origin, &rest, 16);
    trailer->hash = strtoull(rest, &rest, 16);
    stpcpy(trailer->scene, rest + (*rest == ' '));
    if (fgetxattr(fd, STAMP_ATTRIBUTE, stamp, sizeof stamp - 1) > 0)
        trailer->stamp = strtoull(stamp, NULL, 16);
}

static int read_file(void *fd, void *data, size_t size, uint64_t offset)
{
    return ge_pread_all(*(int *)fd, data, size, offset);
}

int ge_trailer_read_text(ge_trailer_reader *fetch, void *context, uint64_t size,
                         struct ge_trailer *trailer)
{
    enum { TAIL = LAST_LINE + PNG_TAIL, LONGEST = 64 * GE_MIB };
    char tail[TAIL + 1] = "", *rest;
    if (size < TAIL)
        return 0;
    if (fetch(context, tail, TAIL, size - TAIL) != 0)
        return -1;
    size_t start = memcmp(tail + TAIL - PNG_END, png_end, PNG_END) == 0 ? 0 : PNG_TAIL;
    if (strncmp(tail + start, SIGNATURE, strlen(SIGNATURE)) != 0)
        return 0;
    trailer->content = strtoull(tail + start + strlen(SIGNATURE), &rest, 16);
    uint64_t length = strtoull(rest, NULL, 16), end = size - TAIL + start;
    if (length > GE_MIN(end, LONGEST))
        return 0;
    trailer->settings = calloc(length + 1, 1);
    return trailer->settings ? fetch(context, trailer->settings, length, end - length) : -1;
}

int ge_trailer_read(const char *path, uint64_t size, struct ge_trailer *trailer)
{
    *trailer = (struct ge_trailer){0};
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -1;
    read_attributes(fd, trailer);
    return ge_close_keeping_errno(fd, ge_trailer_read_text(read_file, &fd, size, trailer));
}
