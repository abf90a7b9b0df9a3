/* Sidecars as text. */
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "io/read/sidecar.h"

#define MAX_SIDECAR (512 * GE_MIB)

int ge_fail_sidecar(const struct ge_input *file, const char *cause, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_SCENE, "%s: this sidecar %s; mend it, or remove it", file->path,
                   cause);
}

static int convert_utf16(const struct ge_input *file, char **text, struct ge_error *err)
{
    size_t left = file->size, room = left / 2 * 3;
    char *from = *text, *converted = calloc(room + 1, 1), *to = converted;
    iconv_t codec = iconv_open("UTF-8", "UTF-16");
    bool opened = (intptr_t)codec != -1;
    int status = converted && opened ? 0 : ge_fail_memory(err);
    if (!status && iconv(codec, &from, &left, &to, &room) == (size_t)-1)
        status = ge_fail_sidecar(file, "is not valid UTF-16", err);
    if (opened)
        iconv_close(codec);
    free(*text);
    *text = converted;
    return status;
}

int ge_load_sidecar(const struct ge_input *file, char **text, struct ge_error *err)
{
    char limit[16];
    *text = NULL;
    if (file->size > MAX_SIDECAR)
        return ge_fail(err, GE_ERR_SCENE, "%s: is past the limit of %s for a sidecar; remove it",
                       file->path, ge_format_bytes(limit, MAX_SIDECAR));
    if (file->holes.count)
        return ge_fail_unwritten(file, err);
    *text = calloc(file->size + 1, 1);
    int status = *text ? ge_input_read(file, *text, file->size, 0, err) : ge_fail_memory(err);
    if (status)
        return status;
    if (!strncmp(*text, "\xff\xfe", 2) || !strncmp(*text, "\xfe\xff", 2))
        return convert_utf16(file, text, err);
    (*text)[strcspn(*text, "\x1a")] = '\0'; /* DOS programs end a text so */
    if (!strncmp(*text, "\xef\xbb\xbf", 3))
        memmove(*text, *text + 3, file->size - 2);
    return 0;
}

/* PROJ reads the file in +init=FILE:KEY, and GDAL the one in DICT:FILE,KEY. */
static bool names_a_file(const char *text)
{
    for (const char *at = text; (at = strcasestr(at, "init")); at += 4) {
        const char *value = at + 4 + strspn(at + 4, " \t\r\n");
        if (*value == '=' && memchr(value, '/', strcspn(value, ":<")))
            return true;
    }
    for (const char *at = text; (at = strcasestr(at, "DICT:")); at += 5)
        if (memchr(at, '/', strcspn(at, ",<")))
            return true;
    return false;
}

int ge_check_confined(const struct ge_input *file, const char *text, struct ge_error *err)
{
    if (file->folder->confined && names_a_file(text))
        return ge_fail_sidecar(file, "takes its coordinate system from outside the delivery", err);
    return 0;
}
