/* Sidecars as text. */
#include <stdlib.h>
#include <string.h>

#include "base/encoding.h"
#include "io/read/sidecar.h"

#define MAX_SIDECAR (512 * GE_MIB)

int ge_fail_sidecar(const struct ge_input *file, const char *cause, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_SCENE, "%s: this sidecar %s; mend it, or remove it", file->path,
                   cause);
}

/* C programs may write the NUL that ends their string. */
static size_t without_final_nul(const uint8_t *bytes, size_t size)
{
    size_t width = size && bytes[0] >= 0xfe ? 2 : 1; /* after UTF-16's byte-order mark */
    return size > width && !memcmp(bytes + size - width, "\0", width) ? size - width : size;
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
    struct ge_text decoded = {0};
    void *bytes = malloc(file->size + 1);
    int status = bytes ? ge_input_read(file, bytes, file->size, 0, err) : ge_fail_memory(err);
    if (!status &&
        ge_decode_text(bytes, without_final_nul(bytes, file->size), &decoded, GE_ERR_SCENE, err))
        status = ge_error_prefix(err, file->path);
    free(bytes);
    *text = decoded.data;
    return status;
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
