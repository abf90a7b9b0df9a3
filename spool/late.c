#include "spool/late.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "io/names.h"

#define FOLDER ".claimed"

/* A companion is the next scene's if it leads that by at most so many times spool.settle, or
 * follows the last scene by so many times its lead. */
#define FACTOR 10
#define LEAST_LEAD 1.0

enum { SECONDS_KEPT = 30 * 24 * 3600 };

/* `stem` is a path below incoming/, less the extension. */
static struct ge_path note_path(const char *root, struct ge_path stem, bool is_job)
{
    for (char *at = (char *)ge_base_name(stem.text); *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return ge_path_of("%s/" FOLDER "/%016" PRIx64 "%s", root, ge_hash(stem.text, strlen(stem.text)),
                      is_job ? ".job" : "");
}

static struct ge_path stem_of(const struct ge_delivery *delivery)
{
    const char *scene = delivery->member[0].name;
    return ge_path_of("%s%.*s", delivery->folder, ge_stem_length(scene), scene);
}

int ge_late_record_claim(const char *root, const struct ge_delivery *delivery, const char *journal)
{
    struct ge_path path = note_path(root, stem_of(delivery), delivery->is_job);
    struct stat info;
    if (stat(journal, &info) != 0 || ge_make_folders(GE_PATH("%s/" FOLDER, root)) != 0)
        return -1;
    unlink(path.text); /* only its owner may date a file */
    int fd = open(path.text, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd < 0)
        return -1;
    futimens(fd, (struct timespec[]){info.st_mtim, info.st_mtim});
    return close(fd);
}

static double seconds_of(struct statx_timestamp time)
{
    return (double)time.tv_sec + 1e-9 * time.tv_nsec;
}

static bool examine(int folder, const char *name, struct statx *info)
{
    return statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, info) == 0;
}

/* Where the note has expired or was never made, the report is the next best. */
static double latest_claim(const char *root, struct ge_path stem, bool is_job)
{
    struct statx info;
    bool known =
        examine(AT_FDCWD, note_path(root, stem, is_job).text, &info) ||
        (!is_job && examine(AT_FDCWD, GE_PATH("%s/output/%s.json", root, stem.text), &info));
    return known ? seconds_of(info.stx_mtime) : INFINITY;
}

/* A long transfer counts from its start, also under a temporary name. A file that was finished
 * elsewhere, or begun too early to have come with the companion, counts from its renaming. */
static double arrival_of(const struct statx *scene, double earliest)
{
    double arrived = seconds_of(scene->stx_ctime), written = seconds_of(scene->stx_mtime);
    if (!(scene->stx_mask & STATX_BTIME))
        return arrived;
    double born = seconds_of(scene->stx_btime);
    bool backdated = written < born;
    return (backdated ? born >= earliest : written >= arrived - LEAST_LEAD) ? born : arrived;
}

static double lead_allowed(double claimed, double came, double settle)
{
    return fmax(fmax(FACTOR * settle, LEAST_LEAD), (came - claimed) / FACTOR);
}

bool ge_is_late(const char *root, int folder, const struct ge_delivery *delivery, int member,
                double settle)
{
    struct statx scene, companion;
    double claimed = latest_claim(root, stem_of(delivery), delivery->is_job);
    if (isinf(claimed) || !examine(folder, delivery->member[0].name, &scene) ||
        !examine(folder, delivery->member[member].name, &companion) ||
        seconds_of(scene.stx_ctime) < claimed) /* the two scenes lay there together */
        return false;
    double came = seconds_of(companion.stx_ctime);
    double allowed = lead_allowed(claimed, came, settle);
    /* A companion that a claim left behind may be for a scene that was under way by then. */
    double since = came < claimed ? 0 : claimed;
    double arrived = arrival_of(&scene, fmax(since, came - allowed));
    if ((double)delivery->appeared > since)
        arrived = fmin(arrived, (double)delivery->appeared + 1);
    return arrived - came > allowed;
}

/* When the first companion came to a job folder, and the first other file. */
struct first_arrivals {
    double companion, other;
    struct ge_path *name;
};

static void find_firsts(struct first_arrivals *firsts, int folder, const char *path, int depth)
{
    struct ge_entries entries = {0};
    ge_list(folder, path, &entries);
    for (int i = 0; i < entries.count; i++) {
        const char *name = entries.name[i];
        struct ge_path entry = ge_path_of("%s/%s", path, name);
        struct statx info;
        if (ge_is_ignored(name) || !examine(folder, entry.text, &info))
            continue;
        if (S_ISDIR(info.stx_mode)) {
            if (depth < GE_MAX_DEPTH)
                find_firsts(firsts, folder, entry.text, depth + 1);
        } else if (!ge_is_sidecar(name) && strcasecmp(name, "ready") != 0) {
            firsts->other = fmin(firsts->other, arrival_of(&info, 0));
        } else if (seconds_of(info.stx_ctime) < firsts->companion) {
            firsts->companion = seconds_of(info.stx_ctime);
            *firsts->name = entry;
        }
    }
    ge_entries_free(&entries);
}

bool ge_job_folder_has_late(const char *root, int folder, const struct ge_delivery *delivery,
                            double settle, struct ge_path *name)
{
    const char *job = delivery->member[0].name;
    double claimed = latest_claim(root, stem_of(delivery), true);
    struct statx info;
    if (isinf(claimed) || !examine(folder, job, &info))
        return false;
    double filled = seconds_of(info.stx_mtime);
    bool backdated = info.stx_mask & STATX_BTIME && filled < seconds_of(info.stx_btime);
    if (!backdated && seconds_of(info.stx_ctime) > filled) /* it was renamed here, whole */
        return false;
    struct first_arrivals firsts = {INFINITY, INFINITY, name};
    find_firsts(&firsts, folder, job, 1);
    return firsts.companion >= claimed &&
           firsts.other - firsts.companion > lead_allowed(claimed, firsts.companion, settle);
}

/* x.ini, x.tif.ini, x.tif.aux.xml and x_RPC.TXT all belong to x.tif. */
bool ge_late_follows_claim(const char *root, const char *path)
{
    struct ge_path owner = ge_path_of("%.*s", ge_stem_length(path), path);
    for (const char *const *part = GE_WORDS(".aux", ".ovr", ".msk", "_rpc"); *part; part++)
        if (ge_has_suffix(owner.text, *part))
            owner.text[strlen(owner.text) - strlen(*part)] = '\0';
    if (ge_file_kind_of(ge_base_name(owner.text)) == GE_FILE_SCENE)
        owner.text[ge_stem_length(owner.text)] = '\0';
    if (isinf(latest_claim(root, owner, false)))
        return false;
    utimensat(AT_FDCWD, note_path(root, owner, false).text,
              (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}}, 0);
    return true;
}

void ge_late_expire(const char *root)
{
    int folder = ge_open_below(root, FOLDER);
    if (folder < 0)
        return;
    struct ge_entries notes = {0};
    struct stat info;
    ge_list(folder, ".", &notes);
    for (int i = 0; i < notes.count; i++)
        if (fstatat(folder, notes.name[i], &info, AT_SYMLINK_NOFOLLOW) == 0 &&
            time(NULL) - info.st_atime > SECONDS_KEPT)
            unlinkat(folder, notes.name[i], 0);
    ge_entries_free(&notes);
    close(folder);
}
