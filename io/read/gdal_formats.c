/* The formats that the spool lets GDAL open, and how to tell that a file of each is whole. */
#include <stdlib.h>
#include <string.h>

#include "io/read/gdal.h"

#define MAX_BOXES 4096

/* JPEG and JPEG 2000 end with the same marker, which their coded data never holds. */
static int check_marker(const struct ge_input *file, size_t padding, struct ge_error *err)
{
    uint8_t tail[4096];
    size_t size = GE_MIN(file->size, GE_MIN(padding + 2, sizeof tail));
    int status = ge_input_read(file, tail, size, file->size - size, err);
    return status || memmem(tail, size, "\xff\xd9", 2) ? status : ge_fail_truncated(file, err);
}

static int check_codestream(const struct ge_input *file, struct ge_error *err)
{
    return check_marker(file, 16, err);
}

/* Cameras append anything to a JPEG, so one with no marker at its end is searched for one that
 * follows the start of the picture's own data, as opposed to a thumbnail's. */
static int check_jpeg(const struct ge_input *file, struct ge_error *err)
{
    uint8_t bytes[16 * GE_KIB];
    uint64_t at = 2;
    if (!check_marker(file, 0, err))
        return 0;
    for (int i = 0; i < MAX_BOXES; i++, at += 2 + ge_big_endian(bytes + 2, 2)) {
        int status = ge_input_read(file, bytes, 4, at, err);
        if (status)
            return status;
        if (bytes[0] != 0xff || bytes[1] == 0xda)
            break;
    }
    for (size_t size; at + 2 <= file->size; at += size - 1) {
        size = GE_MIN(sizeof bytes, file->size - at);
        int status = ge_input_read(file, bytes, size, at, err);
        if (status || memmem(bytes, size, "\xff\xd9", 2))
            return status;
    }
    return ge_fail_truncated(file, err);
}

static int check_boxes(const struct ge_input *file, struct ge_error *err)
{
    bool has_image = false;
    uint64_t at = 0;
    for (int i = 0; i < MAX_BOXES && (!has_image || at + 8 <= file->size); i++) {
        uint8_t box[16];
        int status = ge_input_read(file, box, 8, at, err);
        uint64_t length = status ? 0 : ge_big_endian(box, 4);
        if (length == 1 && !(status = ge_input_read(file, box + 8, 8, at + 8, err)))
            length = ge_big_endian(box + 8, 8);
        if (status)
            return status;
        if (length < 8) /* the box runs to the end of the file */
            return has_image ? 0 : check_codestream(file, err);
        if (length > file->size - at)
            return ge_fail_truncated(file, err);
        has_image |= !memcmp(box + 4, "jp2c", 4);
        at += length;
    }
    return 0;
}

static int check_nitf(const struct ge_input *file, struct ge_error *err)
{
    enum { DOWNGRADE = 280, LENGTH = 342, EVENT = 40, DIGITS = 12 };
    char header[LENGTH + EVENT + DIGITS + 1] = "";
    int status = ge_input_read(file, header, sizeof header - 1, 0, err);
    if (status)
        return status;
    /* Before version 2.1, one optional field comes before the file's length. */
    bool old = !strncmp(header, "NITF02.00", 9) || !strncmp(header, "NITF01.", 7);
    char *field = header + LENGTH + (old && !strncmp(header + DOWNGRADE, "999998", 6) ? EVENT : 0);
    field[DIGITS] = '\0';
    bool unknown = strspn(field, "9") == DIGITS;
    return !unknown && strtoull(field, NULL, 10) > file->size ? ge_fail_truncated(file, err) : 0;
}

int ge_gdal_identify(const struct ge_input *file, const char **driver, struct ge_error *err)
{
    static const struct {
        const char *magic;
        size_t length;
        const char *driver;
        int (*check)(const struct ge_input *file, struct ge_error *err);
    } formats[] = {
        {"\0\0\0\x0cjP  ", 8, "JP2OpenJPEG", check_boxes},
        {"\xff\x4f\xff\x51", 4, "JP2OpenJPEG", check_codestream},
        {"NITF", 4, "NITF", check_nitf},
        {"NSIF", 4, "NITF", check_nitf},
        {"\xff\xd8\xff", 3, "JPEG", check_jpeg},
    };
    char magic[8];
    size_t size = GE_MIN(sizeof magic, file->size);
    int status = ge_input_read(file, magic, size, 0, err);
    *driver = NULL;
    for (int i = 0; !status && i < GE_COUNT(formats); i++)
        if (!memcmp(magic, formats[i].magic, GE_MIN(size, formats[i].length))) {
            *driver = formats[i].driver;
            return formats[i].check(file, err);
        }
    return status;
}
