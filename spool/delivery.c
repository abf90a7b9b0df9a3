#include "spool/delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/names.h"

int ge_delivery_start(struct ge_delivery *delivery, const char *folder, bool is_job)
{
    *delivery = (struct ge_delivery){.folder = strdup(folder), .is_job = is_job};
    return delivery->folder ? 0 : -1;
}

int ge_delivery_add(struct ge_delivery *delivery, const char *name, bool shared)
{
    struct ge_member *members = ge_grow(delivery->member, delivery->count, sizeof *members);
    if (!members)
        return -1;
    delivery->member = members;
    members[delivery->count] = (struct ge_member){strdup(name), shared};
    if (!members[delivery->count].name)
        return -1;
    delivery->count++;
    return 0;
}

int ge_delivery_copy(struct ge_delivery *to, const struct ge_delivery *from)
{
    int status = ge_delivery_start(to, from->folder, from->is_job);
    to->appeared = from->appeared;
    for (int i = 0; !status && i < from->count; i++)
        status = ge_delivery_add(to, from->member[i].name, from->member[i].shared);
    return status;
}

void ge_delivery_free(struct ge_delivery *delivery)
{
    for (int i = 0; i < delivery->count; i++)
        free(delivery->member[i].name);
    free(delivery->member);
    free(delivery->folder);
    *delivery = (struct ge_delivery){0};
}

const char *ge_delivery_find(const struct ge_delivery *delivery, const char *suffix)
{
    for (int i = 1; i < delivery->count; i++)
        if (ge_has_suffix(delivery->member[i].name, suffix))
            return delivery->member[i].name;
    return NULL;
}

bool ge_delivery_is_surely_job(const struct ge_delivery *delivery)
{
    const char *name = delivery->member[0].name;
    return ge_file_kind_of(name) != GE_FILE_UNKNOWN ||
           (ge_is_raw_name(name) && ge_delivery_find(delivery, ".hdr"));
}

/* `levels` is how far down folders may be entered. */
static int stat_tree(int folder, const char *name, int levels, struct ge_file_stats *stats,
                     struct ge_file_problems *problems)
{
    struct stat info;
    if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    if (!S_ISDIR(info.st_mode) || levels == 0) {
        ge_file_stats_add(stats, name, &info);
        if (problems)
            ge_file_problems_add(problems, folder, name, &info);
        return 0;
    }
    stats->changed = GE_MAX(stats->changed, info.st_ctim.tv_sec);
    int inner = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (inner < 0)
        return errno == EACCES ? 0 : -1;
    struct ge_entries listing = {0};
    int status = ge_list(inner, ".", &listing);
    for (int i = 0; !status && i < listing.count; i++) {
        if (ge_is_housekeeping(listing.name[i]))
            continue;
        stats->ready |= levels == GE_MAX_DEPTH && strcasecmp(listing.name[i], "ready") == 0;
        if (stat_tree(inner, listing.name[i], levels - 1, stats,
                      ge_is_ignored(name) ? NULL : problems) != 0 &&
            errno != ENOENT && errno != EACCES)
            status = -1;
    }
    ge_entries_free(&listing);
    close(inner);
    return status;
}

int ge_delivery_stat(const struct ge_delivery *delivery, int folder, struct ge_file_stats *stats,
                     struct ge_file_problems *problems)
{
    *stats = (struct ge_file_stats){.ready = ge_delivery_find(delivery, ".ready")};
    if (problems)
        *problems = (struct ge_file_problems){0};
    int levels = delivery->is_job ? GE_MAX_DEPTH : 0;
    for (int i = 0; i < delivery->count; i++)
        if (stat_tree(folder, delivery->member[i].name, levels, stats, problems) != 0 &&
            (i == 0 || errno != ENOENT))
            return -1;
    return 0;
}
