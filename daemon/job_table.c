#include "daemon/job_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"

struct ge_job_entry *ge_job_entry_new(struct ge_daemon *daemon, struct ge_id id, const char *path,
                                      int priority, uint64_t bytes)
{
    struct ge_job_entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return NULL;
    entry->daemon = daemon;
    entry->id = id;
    entry->path = ge_path_of("%s", path);
    entry->priority = priority;
    entry->large = bytes >= GE_LARGE_JOB_BYTES;
    entry->since = ge_now();
    return entry;
}

void ge_job_entry_free(struct ge_job_entry *entry)
{
    if (entry)
        ge_delivery_free(&entry->new_delivery);
    free(entry);
}

void ge_job_table_add(struct ge_job_table *table, struct ge_job_entry *entry)
{
    struct ge_job_entry **link = &table->first;
    while (*link && strcmp((*link)->id.text, entry->id.text) < 0)
        link = &(*link)->next;
    entry->next = *link;
    *link = entry;
    table->count++;
}

struct ge_job_entry *ge_job_table_find(const struct ge_job_table *table, const char *id)
{
    struct ge_job_entry *entry = table->first;
    while (entry && strcmp(entry->id.text, id) != 0)
        entry = entry->next;
    return entry;
}

struct ge_job_entry *ge_job_table_find_name(const struct ge_job_table *table, const char *path)
{
    int length = ge_stem_length(path);
    for (struct ge_job_entry *entry = table->first; entry; entry = entry->next)
        if (strncmp(entry->path.text, path, (size_t)length) == 0 &&
            ge_stem_length(entry->path.text) == length)
            return entry;
    return NULL;
}
