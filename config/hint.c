#include "config/hint.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST = 48 };

/* Letters added, dropped, changed or swapped with a neighbour, ignoring case. */
static int edits(const char *a, int n, const char *b, int m)
{
    int cost[LONGEST + 1][LONGEST + 1] = {{0}};
    for (int i = 0; i <= n; i++) {
        for (int j = 0; j <= m; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool same = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
            int best = GE_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = GE_MIN(best, cost[i - 1][j - 1] + !same);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = GE_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[n][m];
}

void ge_hint_offer(struct ge_hint *hint, const char *name)
{
    size_t used = strlen(hint->known);
    snprintf(hint->known + used, sizeof hint->known - used, "%s%s", used ? ", " : "", name);

    int typed = (int)strnlen(hint->typed, LONGEST), length = (int)strnlen(name, LONGEST);
    int distance = edits(hint->typed, typed, name, length);
    bool contained =
        GE_MIN(typed, length) >= 3 && (strstr(name, hint->typed) || strstr(hint->typed, name));
    bool near = contained || 3 * distance <= GE_MAX(typed, length);
    if (near && (!hint->nearest || distance < hint->distance)) {
        hint->nearest = name;
        hint->distance = distance;
    }
}

const char *ge_hint_text(struct ge_hint *hint)
{
    if (hint->nearest)
        snprintf(hint->text, sizeof hint->text, "did you mean %s?", hint->nearest);
    else if (hint->known[0])
        snprintf(hint->text, sizeof hint->text, "choose from %s", hint->known);
    else
        snprintf(hint->text, sizeof hint->text, "none is expected here");
    return hint->text;
}
