#include "io/mask_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

bool ge_is_mask_name(const char *pattern, const char *path)
{
    pattern += strncmp(pattern, "**/", 3) ? 0 : 3;
    for (const char *end = path; end; end = strchr(end, '/'), end += end != NULL)
        if (!strcmp(pattern, end) || !fnmatch(pattern, end, FNM_PATHNAME | FNM_CASEFOLD))
            return true;
    return false;
}

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || (unsigned char)letter > 127;
}

bool ge_next_mask_pattern(const char *pattern, const char *scene, int *length,
                          struct ge_path *narrowed)
{
    const char *star = strchr(ge_base_name(pattern), '*');
    if (!star) {
        bool first = *length == GE_WHOLE_NAME;
        *narrowed = ge_path_of("%s", pattern);
        *length = 0;
        return first;
    }
    int end = GE_MIN(*length - 1, (int)strlen(scene));
    while (end > 0 && is_in_word(scene[end - 1]) && is_in_word(scene[end]))
        end--;
    *length = end;
    *narrowed =
        ge_path_of("%.*s%.*s%s", (int)(star - pattern), pattern, GE_MAX(end, 0), scene, star + 1);
    return end > 0;
}
