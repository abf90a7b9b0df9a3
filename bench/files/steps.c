#include "bench/files/steps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The speedup log's columns from the right, where none is quoted. */
enum { SPEEDUP, METHOD, BASELINE, MSAMPLES, MPIX, SECONDS, STEP, COLUMNS };

static bool split_row(char *line, const char *cell[COLUMNS])
{
    for (int i = 0; i < COLUMNS; i++) {
        char *comma = strrchr(line, ',');
        if (!comma)
            return false;
        *comma = '\0';
        cell[i] = comma + 1;
    }
    return strcmp(cell[STEP], "step") != 0;
}

int ge_step_means_read(struct ge_step_means *steps, const char *path, int skipped_jobs,
                       struct ge_error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot read", path);
    *steps = (struct ge_step_means){0};
    char line[1024];
    const char *cell[COLUMNS];
    int jobs = -skipped_jobs;
    for (int row = 0; row < GE_COUNT(steps->at) && fgets(line, sizeof line, file);) {
        if (!split_row(line, cell))
            continue;
        struct ge_step_mean *step = &steps->at[row++];
        snprintf(step->name, sizeof step->name, "%s", cell[STEP]);
        double share = jobs < 0 ? 0 : 1.0 / (jobs + 1);
        step->seconds += share * (strtod(cell[SECONDS], NULL) - step->seconds);
        step->baseline += share * (strtod(cell[BASELINE], NULL) - step->baseline);
        if (strcmp(step->name, "total") == 0) {
            steps->count = row;
            row = 0;
            jobs++;
        }
    }
    fclose(file);
    return jobs > 0 ? 0 : ge_fail(err, GE_ERR_IO, "%s: the log has no rows", path);
}
