#include "job/record/fingerprint.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/file_stats.h"
#include "base/path.h"
#include "base/url.h"
#include "io/archive/mount.h"
#include "io/meta.h"
#include "io/names.h"

/* A larger file is read in so many pieces, the first and last of which hold its directories. */
enum { WHOLE_BYTES = GE_MIB, PIECES = 16, PIECE_BYTES = 32 * GE_KIB };

struct fingerprint_walk {
    const char *top;
    const struct ge_source *source;
    struct ge_fingerprint *fingerprint; /* NULL if only the stamp is wanted */
    uint64_t stamp;
};

static int add_content(struct ge_fingerprint *fingerprint, const char *path, const char *below,
                       uint64_t size)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), status = 0;
    if (fd < 0)
        return -1;
    bool whole = size <= WHOLE_BYTES;
    uint64_t step = whole ? PIECE_BYTES : (size - PIECE_BYTES) / (PIECES - 1);
    uint64_t pieces = whole ? GE_DIV_UP(size, PIECE_BYTES) : PIECES;
    uint32_t crc = 0;
    for (uint64_t i = 0; !status && i < pieces; i++) {
        char piece[PIECE_BYTES];
        uint64_t offset = !whole && i == pieces - 1 ? size - PIECE_BYTES : i * step;
        size_t length = GE_MIN(sizeof piece, size - offset);
        status = ge_pread_all(fd, piece, length, offset);
        crc = libdeflate_crc32(crc, piece, status ? 0 : length);
    }
    close(fd);
    fingerprint->content += ge_hash_mix(ge_hash_mix(ge_hash(below, strlen(below)) + size) + crc);
    fingerprint->sampled |= !whole;
    return status;
}

static int add_file(struct fingerprint_walk *walk, const char *path, const char *below,
                    const struct stat *info)
{
    struct ge_file_stats stats = {0};
    ge_file_stats_add(&stats, below, info);
    walk->stamp += stats.strict_stamp;
    if (!walk->fingerprint ||
        (*below == '/' && !ge_source_uses(walk->source, info->st_dev, info->st_ino)))
        return 0;
    /* A time of modification can be set to the future. */
    walk->fingerprint->changed =
        fmax(walk->fingerprint->changed, fmin(stats.modified, ge_seconds_of(info->st_ctim)));
    /* A VRT only names its files, so two scenes can have the same text: its path counts too. */
    char real[PATH_MAX];
    if (ge_has_suffix(path, ".vrt") && realpath(path, real))
        below = real;
    return add_content(walk->fingerprint, path, below, (uint64_t)info->st_size);
}

/* Sidecars are left out, as GIS programs rewrite them at will. */
static int visit(struct fingerprint_walk *walk, const char *below, int depth)
{
    struct ge_path path = ge_path_of("%s%s", walk->top, below);
    struct stat info;
    size_t archive = depth ? 0 : ge_archive_in_path(path.text);
    if (archive) { /* a member counts as its archive and its name */
        below = path.text + archive + 1;
        path.text[archive] = '\0';
    }
    if (stat(path.text, &info) != 0)
        return depth ? 0 : -1;
    if (!S_ISDIR(info.st_mode))
        return add_file(walk, path.text, below, &info);
    struct ge_entries entries = {0};
    int status = 0;
    if (depth < GE_MAX_DEPTH)
        ge_list(AT_FDCWD, path.text, &entries);
    for (int i = 0; !status && i < entries.count; i++)
        if (!ge_is_sidecar(entries.name[i]) && !ge_is_housekeeping(entries.name[i]))
            status = visit(walk, GE_PATH("%s/%s", below, entries.name[i]), depth + 1);
    ge_entries_free(&entries);
    return status;
}

/* A mask within the scene's folder counts twice, which does no harm. One within an archive is not
 * found, but counts with that. */
static int add_mask(struct fingerprint_walk *walk)
{
    const char *name = walk->source ? ge_source_mask_name(walk->source) : NULL;
    if (!name)
        return 0;
    bool is_folder = ge_exists(AT_FDCWD, GE_PATH("%s/", walk->top));
    struct ge_path path =
        *name == '/'
            ? ge_path_of("%s", name)
            : ge_path_of("%s/%s", is_folder ? walk->top : ge_folder_of(walk->top).text, name);
    struct stat info;
    return stat(path.text, &info) == 0 ? add_file(walk, path.text, "mask", &info) : 0;
}

int ge_fingerprint_take(struct ge_fingerprint *fingerprint, const char *scene,
                        const struct ge_source *source, struct ge_error *err)
{
    *fingerprint = (struct ge_fingerprint){0};
    struct fingerprint_walk walk = {scene, source, fingerprint, 0};
    bool remote = ge_is_url(scene);
    if (remote && ge_source_fingerprint_url(source, &fingerprint->content, err))
        return (int)err->status;
    if ((!remote && visit(&walk, "", 0) != 0) || add_mask(&walk) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot read it", scene);
    return 0;
}

uint64_t ge_scene_stamp(const char *scene)
{
    struct fingerprint_walk walk = {.top = scene};
    visit(&walk, "", 0);
    return walk.stamp;
}

/* A pixel's leeway lets the conventions for corners and centres differ. */
bool ge_scenes_differ_in_extent(const struct ge_scene *a, const struct ge_scene *b)
{
    const struct ge_geo *one = &a->meta->geo, *other = &b->meta->geo;
    if (a->width != b->width || a->height != b->height ||
        (ge_geo_epsg(one) && ge_geo_epsg(other) && ge_geo_epsg(one) != ge_geo_epsg(other)))
        return true;
    if (!one->has_transform || !other->has_transform)
        return false;
    double s[6], t[6];
    ge_geo_get_transform(one, s);
    ge_geo_get_transform(other, t);
    return hypot(s[0] - t[0], s[3] - t[3]) > hypot(s[1], s[4]);
}
