#include "spool/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/mask_names.h"
#include "io/names.h"
#include "spool/late.h"

/* One folder while it is being sorted. */
struct scanned_folder {
    const char *root, *path;
    int fd, depth;
    uint64_t defaults; /* the stamp of the default.ini files here and above */
    struct ge_entries listing;
    const char *mask; /* input.mask under those; "" for none */
    struct scanned_name {
        int users;        /* the deliveries that it belongs to */
        bool is_mask;     /* so it is no scene */
        const char *mask; /* for an INI, input.mask under it */
    } * state;            /* for each name */
};

static int index_of(const struct ge_entries *listing, const char *name)
{
    int index = ge_entries_first(listing, name);
    while (strcmp(listing->name[index], name) != 0)
        index++;
    return index;
}

static bool is_listed(const struct ge_entries *listing, const char *name)
{
    int index = ge_entries_first(listing, name);
    return index < listing->count && strcasecmp(listing->name[index], name) == 0;
}

/* a.tif.aux.xml fits a.tif.png too, but is a.tif's if that is there. A .SAFE folder takes no
 * companions, so it leaves them to its zip. */
static bool is_anothers(const char *name, const char *scene, const struct ge_entries *listing)
{
    struct ge_path other = ge_path_of("%.*s", ge_stem_length(scene), scene);
    return strchr(other.text, '.') && strcmp(other.text, scene) != 0 &&
           !ge_has_suffix(other.text, ".SAFE") && is_listed(listing, other.text) &&
           ge_is_companion_of(name, other.text) &&
           strncasecmp(name, GE_PATH("%s.", scene), strlen(scene) + 1) != 0;
}

static bool belongs_to(const char *name, const struct ge_delivery *delivery,
                       const struct ge_entries *listing)
{
    const char *scene = delivery->member[0].name;
    return (!delivery->is_job || ge_has_suffix(name, ".ready")) &&
           ge_is_companion_of(name, scene) && !is_anothers(name, scene, listing);
}

static bool has_member(const struct ge_delivery *delivery, const char *name)
{
    for (int i = 0; i < delivery->count; i++)
        if (strcmp(delivery->member[i].name, name) == 0)
            return true;
    return false;
}

static int gather_with_prefix(struct ge_delivery *delivery, const struct ge_entries *listing,
                              const char *prefix)
{
    for (int i = ge_entries_first(listing, prefix); ge_entry_starts_with(listing, i, prefix); i++)
        if (belongs_to(listing->name[i], delivery, listing) &&
            !has_member(delivery, listing->name[i]) &&
            ge_delivery_add(delivery, listing->name[i], false) != 0)
            return -1;
    return 0;
}

/* Only names that start alike are compared, so that a full folder takes linear time. */
int ge_gather_companions(struct ge_delivery *delivery, const struct ge_entries *listing)
{
    const char *scene = delivery->member[0].name;
    if (gather_with_prefix(delivery, listing, GE_PATH("%.*s", ge_stem_length(scene), scene)) != 0)
        return -1;
    /* JAXA's IMG-<product>.tif or IMG-01-<product>.tif has RPC-<product>.txt. */
    for (int start = 3; start <= 6 && start < ge_stem_length(scene); start += 3) {
        struct ge_path rest = ge_path_of("%.*s", ge_stem_length(scene) - start, scene + start);
        if (gather_with_prefix(delivery, listing, GE_PATH("RPC%s", rest.text)) != 0 ||
            gather_with_prefix(delivery, listing, GE_PATH("HDR%s", rest.text)) != 0)
            return -1;
    }
    /* Airbus names these after the product: IMG_<product>_RGB_R1C1.TIF has RPC_<product>.XML. */
    const char *product = scene + (strncasecmp(scene, "IMG_", 4) == 0 ? 4 : 0);
    int length = ge_stem_length(product);
    for (int cuts = 0; cuts < 2 && memrchr(product, '_', (size_t)length); cuts++)
        length = (int)((const char *)memrchr(product, '_', (size_t)length) - product);
    if (gather_with_prefix(delivery, listing, GE_PATH("RPC_%.*s", length, product)) != 0)
        return -1;
    return gather_with_prefix(delivery, listing, GE_PATH("DIM_%.*s", length, product));
}

static struct ge_arrival *add_arrival(struct ge_scan *scan, struct scanned_folder *folder,
                                      int index, bool is_job, const char *unclaimed)
{
    struct ge_arrival *arrivals = ge_grow(scan->at, scan->count, sizeof *arrivals);
    if (!arrivals)
        return NULL;
    scan->at = arrivals;
    const char *name = folder->listing.name[index];
    struct ge_arrival *arrival = &arrivals[scan->count++];
    *arrival = (struct ge_arrival){.path = strdup(GE_PATH("%s%s", folder->path, name)),
                                   .unclaimed = unclaimed};
    folder->state[index].users++;
    bool failed = !arrival->path || ge_delivery_start(&arrival->delivery, folder->path, is_job) ||
                  ge_delivery_add(&arrival->delivery, name, false);
    return failed ? NULL : arrival;
}

static int add_unclaimed(struct ge_scan *scan, struct scanned_folder *folder, int index,
                         const char *why)
{
    return add_arrival(scan, folder, index, false, why) ? 0 : -1;
}

/* A late marker would vouch for the wrong scene. A late companion that would change the result
 * stays a member, and fails the job. */
static void drop_late_companions(const struct ge_scan *scan, const struct scanned_folder *folder,
                                 struct ge_delivery *delivery)
{
    int kept = 1;
    for (int i = 1; i < delivery->count; i++) {
        char *name = delivery->member[i].name;
        if (!ge_affects_result(name) && !ge_is_ignored(name) &&
            ge_is_late(folder->root, folder->fd, delivery, i, scan->settle))
            free(name);
        else
            delivery->member[kept++] = delivery->member[i];
    }
    delivery->count = kept;
}

int ge_gather_mask(struct ge_delivery *delivery, const struct ge_entries *listing, const char *mask)
{
    struct ge_delivery own;
    int status = ge_delivery_start(&own, "", false) || ge_delivery_add(&own, mask, false) ||
                 ge_gather_companions(&own, listing);
    for (int i = 0; !status && i < own.count; i++) {
        const char *name = own.member[i].name;
        if (!ge_has_any_suffix(name, GE_WORDS(".ini", ".ready")) && !has_member(delivery, name))
            status = ge_delivery_add(delivery, name, false);
    }
    ge_delivery_free(&own);
    return status ? -1 : 0;
}

static int add_mask(const struct scanned_folder *folder, struct ge_delivery *delivery)
{
    const char *pattern = folder->mask;
    for (int i = 1; i < delivery->count; i++) {
        const char *own = folder->state[index_of(&folder->listing, delivery->member[i].name)].mask;
        pattern = own ? own : pattern;
    }
    int index = ge_find_mask(&folder->listing, pattern, delivery->member[0].name);
    return index < 0 ? 0 : ge_gather_mask(delivery, &folder->listing, folder->listing.name[index]);
}

static int add_delivery(struct ge_scan *scan, struct scanned_folder *folder, int index, bool is_job)
{
    struct ge_arrival *arrival = add_arrival(scan, folder, index, is_job, NULL);
    if (!arrival || ge_gather_companions(&arrival->delivery, &folder->listing) != 0)
        return -1;
    int before = scan->previous ? ge_scan_find(scan->previous, arrival->path) : -1;
    if (before >= 0)
        arrival->delivery.appeared = scan->previous->at[before].delivery.appeared;
    drop_late_companions(scan, folder, &arrival->delivery);
    if (!is_job && !ge_is_archive_name(folder->listing.name[index]) &&
        add_mask(folder, &arrival->delivery) != 0)
        return -1;
    for (int i = 1; i < arrival->delivery.count; i++)
        arrival->blocked |=
            folder->state[index_of(&folder->listing, arrival->delivery.member[i].name)].users++ > 0;
    /* A file that may be no scene at all must not hold up a scene. */
    arrival->blocked &= ge_delivery_is_surely_job(&arrival->delivery);
    return 0;
}

/* An ENVI scene is known by its header. */
static bool is_surely_scene(const struct ge_entries *listing, const char *name)
{
    return ge_file_kind_of(name) == GE_FILE_SCENE ||
           (ge_is_raw_name(name) &&
            (is_listed(listing, GE_PATH("%.*s.hdr", ge_stem_length(name), name)) ||
             is_listed(listing, GE_PATH("%s.hdr", name))));
}

static bool outranks(const struct ge_entries *listing, const char *other, const char *name)
{
    if (ge_is_archive_name(other)) /* x.tar.gz outranks x.log, but not an ENVI scene */
        return !ge_is_archive_name(name) && !is_surely_scene(listing, name);
    if (ge_file_kind_of(other) == GE_FILE_UNKNOWN && !ge_is_document(other) && ge_is_document(name))
        return true;
    return is_surely_scene(listing, other) &&
           (ge_file_kind_of(other) == GE_FILE_SCENE || !is_surely_scene(listing, name));
}

/* x.log, x.zip and x.tif.bak are not tried as scenes while x.tif is there, lest they keep its
 * x.ini. */
static bool is_outranked(const struct ge_entries *listing, const char *name)
{
    int stem = ge_stem_length(name);
    struct ge_path prefix = ge_path_of("%.*s", stem, name);
    for (int i = ge_entries_first(listing, prefix.text);
         ge_entry_starts_with(listing, i, prefix.text) &&
         (unsigned char)listing->name[i][stem] <= '.';
         i++) {
        const char *other = listing->name[i];
        if (other != name && (!other[stem] || ge_stem_length(other) == stem) &&
            outranks(listing, other, name))
            return true;
    }
    return false;
}

static bool is_folder(const struct scanned_folder *folder, const char *name)
{
    struct stat info;
    return fstatat(folder->fd, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(info.st_mode);
}

static void announce(const struct ge_scan *scan, const struct scanned_folder *folder,
                     const char *name)
{
    if (scan->entering)
        scan->entering(GE_PATH("%s/incoming/%s%s", folder->root, folder->path, name),
                       scan->context);
}

static int scan_folder(struct ge_scan *scan, struct scanned_folder *folder);

static int descend(struct ge_scan *scan, struct scanned_folder *folder, int index)
{
    const char *name = folder->listing.name[index];
    if (folder->depth == GE_MAX_DEPTH)
        return add_unclaimed(scan, folder, index, "folders are nested too deep; move it up");
    struct ge_path path = ge_path_of("%s%s/", folder->path, name);
    struct scanned_folder inner = {
        .root = folder->root,
        .path = path.text,
        .fd = openat(folder->fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
        .depth = folder->depth + 1,
        .defaults = folder->defaults,
        .mask = folder->mask,
    };
    if (inner.fd < 0)
        return add_unclaimed(scan, folder, index,
                             "the folder cannot be read; check its permissions");
    folder->state[index].users++;
    return scan_folder(scan, &inner);
}

static int sort_name(struct ge_scan *scan, struct scanned_folder *folder, int index)
{
    const char *name = folder->listing.name[index];
    enum ge_file_kind kind = ge_file_kind_of(name);
    if (kind == GE_FILE_IGNORED || ge_is_default_ini(name))
        return 0;
    if (is_folder(folder, name)) {
        if (kind != GE_FILE_JOB)
            return descend(scan, folder, index);
        announce(scan, folder, name);
        return add_delivery(scan, folder, index, true);
    }
    bool may_be_scene = kind == GE_FILE_UNKNOWN || kind == GE_FILE_ARCHIVE
                            ? !folder->state[index].users && !is_outranked(&folder->listing, name)
                            : kind != GE_FILE_COMPANION;
    return may_be_scene && !folder->state[index].is_mask ? add_delivery(scan, folder, index, false)
                                                         : 0;
}

static bool is_unclaimed(const struct scanned_folder *folder, int index)
{
    const char *name = folder->listing.name[index];
    return !folder->state[index].users && !ge_is_ignored(name) && !ge_is_default_ini(name);
}

static void finish_arrival(const struct scanned_folder *folder, struct ge_arrival *arrival)
{
    struct ge_delivery *delivery = &arrival->delivery;
    for (int i = 1; i < delivery->count; i++)
        delivery->member[i].shared =
            folder->state[index_of(&folder->listing, delivery->member[i].name)].users > 1;
    /* After a failure the stamp matches nothing, and the next scan tries again. */
    if (ge_delivery_stat(delivery, folder->fd, &arrival->stats, NULL) == 0)
        arrival->stats.strict_stamp += folder->defaults;
    if (!delivery->appeared)
        delivery->appeared = arrival->stats.changed;
}

/* Returns whether the folder has any. */
static bool stamp_defaults(struct scanned_folder *folder)
{
    struct stat info;
    struct ge_file_stats stats = {0};
    for (const char *const *name = ge_default_names; *name; name++)
        if (fstatat(folder->fd, *name, &info, AT_SYMLINK_NOFOLLOW) == 0)
            ge_file_stats_add(&stats, folder->path, &info);
    folder->defaults += stats.strict_stamp;
    return stats.strict_stamp != 0;
}

/* input.mask under the INI so called, or without one under the defaults. NULL without memory. */
static const char *mask_under(struct ge_scan *scan, const struct scanned_folder *folder,
                              const char *ini)
{
    struct stat info;
    struct ge_file_stats stats = {0};
    if (ini && fstatat(folder->fd, ini, &info, AT_SYMLINK_NOFOLLOW) == 0)
        ge_file_stats_add(&stats, ini, &info);
    uint64_t stamp =
        stats.strict_stamp + folder->defaults + ge_hash(scan->mask, strlen(scan->mask));
    const char *known =
        scan->previous ? ge_mask_settings_find(&scan->previous->masks, stamp) : NULL;
    return ge_mask_settings_add(
        &scan->masks, stamp,
        known ? known : scan->read_mask(folder->path, folder->fd, ini, scan->context).text);
}

/* An INI stands for its scene, which may be yet to come. */
static int mark_masks(struct ge_scan *scan, struct scanned_folder *folder, bool has_defaults)
{
    if (has_defaults && !(folder->mask = mask_under(scan, folder, NULL)))
        return -1;
    for (int i = 0; i < folder->listing.count; i++) {
        const char *name = folder->listing.name[i];
        folder->state[i].is_mask |= *folder->mask && ge_is_mask_name(folder->mask, name);
        if (!ge_has_suffix(name, ".ini") || ge_is_default_ini(name) || ge_is_ignored(name))
            continue;
        if (!(folder->state[i].mask = mask_under(scan, folder, name)))
            return -1;
        int index = ge_find_mask(&folder->listing, folder->state[i].mask, name);
        if (index >= 0)
            folder->state[index].is_mask = true;
    }
    return 0;
}

static int sort_folder(struct ge_scan *scan, struct scanned_folder *folder)
{
    bool has_defaults = stamp_defaults(folder);
    int first = scan->count, status = scan->read_mask ? mark_masks(scan, folder, has_defaults) : 0;
    /* Documents come last, when it is known which of them describe a scene. */
    for (int documents = 0; documents <= 1; documents++)
        for (int i = 0; !status && i < folder->listing.count; i++)
            if (ge_is_document(folder->listing.name[i]) == documents)
                status = sort_name(scan, folder, i);
    for (int i = 0; !status && i < folder->listing.count; i++)
        if (is_unclaimed(folder, i))
            status = add_unclaimed(scan, folder, i, "no scene here claims it");
    for (int i = first; !status && i < scan->count; i++)
        if (strcmp(scan->at[i].delivery.folder, folder->path) == 0)
            finish_arrival(folder, &scan->at[i]);
    return status;
}

/* Closes folder->fd. */
static int scan_folder(struct ge_scan *scan, struct scanned_folder *folder)
{
    announce(scan, folder, "");
    int status = ge_list(folder->fd, ".", &folder->listing);
    if (!status) {
        folder->state = calloc((size_t)folder->listing.count + 1, sizeof *folder->state);
        status = folder->state ? sort_folder(scan, folder) : -1;
    } else if (folder->depth && errno != ENOMEM) {
        status = 0; /* one sender's bad folder must not stop the others */
    }
    free(folder->state);
    ge_entries_free(&folder->listing);
    close(folder->fd);
    return status;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct ge_arrival *)a)->path, ((const struct ge_arrival *)b)->path);
}

int ge_scan_incoming(const char *root, struct ge_scan *scan)
{
    struct scanned_folder top = {.root = root,
                                 .path = "",
                                 .mask = scan->read_mask ? scan->mask : "",
                                 .fd = ge_open_below(GE_PATH("%s/incoming", root), "")};
    if (top.fd < 0 || scan_folder(scan, &top) != 0) {
        ge_scan_free(scan);
        return -1;
    }
    ge_mask_settings_sort(&scan->masks);
    if (scan->count)
        qsort(scan->at, (size_t)scan->count, sizeof *scan->at, by_path);
    return 0;
}

void ge_scan_free(struct ge_scan *scan)
{
    for (int i = 0; i < scan->count; i++) {
        free(scan->at[i].path);
        ge_delivery_free(&scan->at[i].delivery);
    }
    ge_mask_settings_free(&scan->masks);
    free(scan->at);
    scan->at = NULL;
    scan->count = 0;
}

int ge_scan_find(const struct ge_scan *scan, const char *path)
{
    if (!scan->count)
        return -1;
    const struct ge_arrival key = {.path = (char *)path};
    const struct ge_arrival *found =
        bsearch(&key, scan->at, (size_t)scan->count, sizeof key, by_path);
    return found ? (int)(found - scan->at) : -1;
}
