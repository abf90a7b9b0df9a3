#include "spool/bad_gpus.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/date.h"
#include "base/json.h"

int ge_bad_gpus_add(const char *root, const char *uuid, const char *cause)
{
    char when[24];
    struct ge_path folder = ge_path_of("%s/" GE_BAD_GPUS, root);
    struct ge_path line = ge_path_of("%s: %s\n", ge_format_time(when, time(NULL)), cause);
    if (ge_make_folders(folder.text) != 0 ||
        ge_write_file(GE_PATH("%s/%s", folder.text, uuid), line.text, strlen(line.text)) != 0)
        return -1;
    return ge_sync_path(folder.text);
}

json_t *ge_bad_gpus_list(const char *root)
{
    struct ge_path folder = ge_path_of("%s/" GE_BAD_GPUS, root);
    struct ge_entries listing = {0};
    if (ge_list(AT_FDCWD, folder.text, &listing) != 0)
        return errno == ENOENT ? json_array() : NULL;
    json_t *list = json_array();
    for (int i = 0; i < listing.count; i++) {
        if (strncasecmp(listing.name[i], "GPU-", 4) != 0)
            continue;
        struct ge_text cause = {0};
        ge_read_file(AT_FDCWD, GE_PATH("%s/%s", folder.text, listing.name[i]), 4 * GE_KIB, &cause);
        if (cause.data)
            cause.data[strcspn(cause.data, "\r\n")] = '\0';
        list = ge_json_append(list, json_pack("{so so}", "uuid", ge_json_text(listing.name[i]),
                                              "cause", ge_json_text(cause.data ? cause.data : "")));
        free(cause.data);
    }
    ge_entries_free(&listing);
    return list;
}
