/* Runs libtiff on one of our files, and collects its errors. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/read/tiff.h"

/* libtiff keeps every tag, and any number of tags may point at the same bytes. */
#define MAX_PARSED (320 * GE_MIB)

static tmsize_t read_bytes(thandle_t context, void *data, tmsize_t size)
{
    struct ge_tiff_handle *handle = context;
    const uint8_t *bytes = data;
    uint64_t end = handle->file->size;
    if (handle->decoding && handle->position < end) /* old-style JPEG reads ahead */
        size = (tmsize_t)GE_MIN((uint64_t)size, end - handle->position);
    if (!handle->decoding && (handle->parsed += (uint64_t)size) > MAX_PARSED) {
        ge_fail_damaged(handle->file, "its tags are impossibly large", &handle->io);
        return 0;
    }
    if (!handle->decoding && ge_hole_in(&handle->file->holes, handle->position, (uint64_t)size)) {
        ge_fail_unwritten(handle->file, &handle->io);
        return 0;
    }
    if (ge_input_read(handle->file, data, (size_t)size, handle->position, &handle->io))
        return 0;
    handle->position += (uint64_t)size;
    handle->reach = GE_MAX(handle->reach, handle->position);
    handle->read_zeros = size > 0 && !bytes[0] && !memcmp(bytes, bytes + 1, (size_t)size - 1);
    return size;
}

static tmsize_t write_bytes(thandle_t context, void *data, tmsize_t size)
{
    (void)context, (void)data, (void)size;
    return -1;
}

static toff_t file_size(thandle_t context)
{
    return ((struct ge_tiff_handle *)context)->file->size;
}

static toff_t seek(thandle_t context, toff_t offset, int whence)
{
    struct ge_tiff_handle *handle = context;
    uint64_t from = whence == SEEK_SET   ? 0
                    : whence == SEEK_CUR ? handle->position
                                         : file_size(handle);
    return handle->position = from + offset;
}

static int close_file(thandle_t context)
{
    (void)context;
    return 0;
}

/* libtiff reports a failed allocation like damage, or just warns and drops the tag. */
static void note_shortage(struct ge_tiff_handle *handle)
{
    if (errno == ENOMEM && !handle->io.status)
        (void)ge_fail_memory(&handle->io);
    errno = 0;
}

GE_PRINTF(4, 0)
static int on_error(TIFF *tiff, void *context, const char *module, const char *format, va_list args)
{
    (void)tiff, (void)module;
    struct ge_tiff_handle *handle = context;
    note_shortage(handle);
    if (!*handle->first_error)
        vsnprintf(handle->first_error, sizeof handle->first_error, format, args);
    return 1;
}

/* libtiff only warns when it makes up pixels for a damaged JPEG, fax or PackBits block, and when
 * it pads a short table of blocks, which would then pass for sparse. */
GE_PRINTF(4, 0)
static int on_warning(TIFF *tiff, void *context, const char *module, const char *format,
                      va_list args)
{
    static const char *const signs[] = {"Corrupt JPEG", "Premature", "Improper JPEG strip",
                                        "Line length mismatch", "Discarding"};
    (void)tiff;
    struct ge_tiff_handle *handle = context;
    note_shortage(handle);
    char text[sizeof handle->first_error];
    vsnprintf(text, sizeof text, format, args);
    bool damage = module && !strcmp(module, "TIFFFetchStripThing");
    for (int i = 0; handle->decoding && i < GE_COUNT(signs); i++)
        damage |= !strncmp(text, signs[i], strlen(signs[i]));
    if (damage && !*handle->first_error)
        memcpy(handle->first_error, text, strlen(text) + 1);
    return 1;
}

int ge_tiff_handle_open(struct ge_tiff_handle **handle, const struct ge_input *file,
                        struct ge_error *err)
{
    struct ge_tiff_handle *made = calloc(1, sizeof *made);
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    int status = made && options ? 0 : ge_fail_memory(err);
    if (!status) {
        made->file = file;
        errno = 0;
        TIFFOpenOptionsSetMaxSingleMemAlloc(options, (tmsize_t)(GE_MAX_UNIT_BYTES + GE_MIB));
        TIFFOpenOptionsSetErrorHandlerExtR(options, on_error, made);
        TIFFOpenOptionsSetWarningHandlerExtR(options, on_warning, made);
        /* m: a mapped file that shrinks kills the process. c: leave strips as they are.
         * D: load the table of blocks when asked. */
        made->tiff =
            TIFFClientOpenExt(ge_base_name(file->name), "rmcD", made, read_bytes, write_bytes, seek,
                              close_file, file_size, NULL, NULL, options);
        note_shortage(made);
        if (!made->tiff || made->io.status)
            status = ge_tiff_fail(made, err);
    }
    TIFFOpenOptionsFree(options);
    if (status)
        ge_tiff_handle_close(made);
    else
        *handle = made;
    return status;
}

void ge_tiff_handle_close(void *handle)
{
    struct ge_tiff_handle *open = handle;
    if (open && open->tiff)
        TIFFClose(open->tiff);
    free(open);
}

int ge_tiff_fail(const struct ge_tiff_handle *handle, struct ge_error *err)
{
    if (handle->io.status)
        return ge_fail(err, handle->io.status, "%s", handle->io.text);
    /* Writers point to the directory last, and some copiers set the size before the contents. */
    if (!handle->tiff && (handle->read_zeros || !*handle->first_error))
        return ge_fail_truncated(handle->file, err);
    return ge_fail_damaged(handle->file, *handle->first_error ? handle->first_error : "a bad block",
                           err);
}
