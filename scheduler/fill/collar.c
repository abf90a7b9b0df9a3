/* Shadow and saturation also reach the edges, but they fade in and their borders wander. A collar
 * was cut: behind its border the samples are at once like those further in.
 *
 *      side  depth
 *       |........#        The convex hull of the runs' ends has straight edges. What lies outside
 *       |......###        them is fill, if one is long and was cut. A pocket behind an edge is
 *       |....,,,,#        fill only if its own border is sharp: it may be a cloud on the rim of
 *       |..#######        the footprint, or a bay in it. */
#include "scheduler/fill/collar.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "scheduler/fill/sentinel.h"

#define MOST_PROBES 512 /* on a side */
#define FEW_LINES 4     /* of border, where something else already speaks for fill */
#define QUORUM 24       /* a pocket with fewer goes with the others of its side */
#define NEAR 8          /* samples behind a run's end that tell whether it is sharp */
#define REACHES 4       /* a straight border may blur: NEAR, and its doubles */
#define FAR (NEAR << (REACHES - 1))

_Static_assert(FAR == GE_PROBE_REACH, "callers size their buffers by it");

/* The corners at the first and the last line of each side. */
static const int corners_of[GE_SIDES][2] = {{0, 2}, {1, 3}, {0, 1}, {2, 3}};

static bool is_white(float value, enum ge_type type)
{
    for (int bits = 8; bits <= 16; bits++)
        if (value == (float)((1 << bits) - 1))
            return true;
    return type == GE_FLOAT32 && value == 1;
}

bool ge_collar_is_unlisted(float value)
{
    return value < 0 && isfinite(value) && !ge_may_be_sentinel(value);
}

float ge_collar_candidate(const float corners[GE_CORNERS], enum ge_type type, float nodata)
{
    /* Whoever declared another value had zeros to keep. One below a byte's marks only a mask. */
    bool declared = type == GE_UINT8 ? nodata >= 0 : !isnan(nodata);
    float best = NAN;
    for (int i = 0; i < GE_CORNERS; i++)
        if (ge_collar_is_unlisted(corners[i]) && corners[i] != nodata)
            best = fminf(best, corners[i]);
    for (int i = 0, most = 0; i < GE_CORNERS; i++) {
        float value = corners[i];
        bool usual = value == 0 ? !declared : is_white(value, type) || ge_may_be_sentinel(value);
        int votes = value == 0; /* settles a tie */
        for (int k = 0; k < GE_CORNERS; k++)
            votes += 2 * (corners[k] == value);
        if (usual && value != nodata && votes > most) {
            most = votes;
            best = value + 0.0F;
        }
    }
    return best;
}

static int lines_of(const struct ge_collar *collar, enum ge_side side)
{
    return side <= GE_RIGHT ? collar->height : collar->width;
}

static int across(const struct ge_collar *collar, enum ge_side side)
{
    return side <= GE_RIGHT ? collar->width : collar->height;
}

static size_t side_bytes(int lines)
{
    return sizeof(int32_t) * (size_t)lines +
           sizeof(struct ge_probe) * (size_t)GE_MIN(lines, MOST_PROBES);
}

size_t ge_collar_bytes(int width, int height)
{
    return 2 * (side_bytes(width) + side_bytes(height));
}

void ge_collar_start(struct ge_collar *collar, int width, int height, void *memory)
{
    collar->width = width;
    collar->height = height;
    for (int side = 0; side < GE_SIDES; side++) {
        int lines = lines_of(collar, side);
        collar->depth[side] = memory;
        collar->probe[side] = (struct ge_probe *)(collar->depth[side] + lines);
        memory = (char *)memory + side_bytes(lines);
        for (int i = 0; i < lines; i++)
            collar->depth[side][i] = across(collar, side);
    }
}

/* Merges the runs from two opposite sides of a part that lies `gap` from those of the scene. */
static void merge_runs(struct ge_collar *collar, const struct ge_runs *runs, enum ge_side side,
                       int first, int count, const int gap[2], pthread_mutex_t *locks)
{
    pthread_mutex_t *lock = &locks[first / GE_RUN_SIDE % GE_TRACE_LOCKS];
    pthread_mutex_lock(lock);
    for (int k = 0; k < 2; k++) {
        int32_t *depth = collar->depth[side + k] + first;
        GE_ISA_PICK(ge_shorten_runs)(depth, runs->length[side + k], count, gap[k]);
    }
    pthread_mutex_unlock(lock);
}

static void merge_part(struct ge_collar *collar, const struct ge_runs *runs, struct ge_rect r,
                       pthread_mutex_t *locks)
{
    merge_runs(collar, runs, GE_LEFT, r.y, r.h, (int[]){r.x, collar->width - r.x - r.w}, locks);
    merge_runs(collar, runs, GE_TOP, r.x, r.w, (int[]){r.y, collar->height - r.y - r.h}, locks);
}

void ge_collar_trace_none(struct ge_collar *collar, struct ge_rect rect,
                          pthread_mutex_t locks[GE_TRACE_LOCKS])
{
    static const struct ge_runs none;
    merge_part(collar, &none, rect, locks);
}

void ge_collar_trace(struct ge_collar *collar, const struct ge_plane *plane,
                     pthread_mutex_t locks[GE_TRACE_LOCKS])
{
    struct ge_rect cover = ge_rect_cover(plane->rect, GE_RUN_SIDE, GE_RUN_SIDE);
    for (int i = 0; i < cover.w * cover.h; i++) {
        struct ge_rect square = {(cover.x + i % cover.w) * GE_RUN_SIDE,
                                 (cover.y + i / cover.w) * GE_RUN_SIDE, GE_RUN_SIDE, GE_RUN_SIDE};
        struct ge_plane part = *plane;
        struct ge_rect r = part.rect = ge_rect_clip(square, plane->rect);
        part.data += ge_type_size(plane->type) *
                     ((size_t)(r.y - plane->rect.y) * plane->pitch + (size_t)(r.x - plane->rect.x));
        struct ge_runs runs;
        GE_ISA_PICK(ge_scan_runs)(&part, collar->value, &runs);
        merge_part(collar, &runs, r, locks);
    }
}

/* Whether the line has a run, and then something else. */
static bool has_end(const struct ge_collar *collar, enum ge_side side, int line)
{
    return collar->depth[side][line] > 0 && collar->depth[side][line] < across(collar, side);
}

void ge_collar_place_probes(struct ge_collar *collar)
{
    for (int side = 0; side < GE_SIDES; side++) {
        int lines = lines_of(collar, side), ends = 0;
        for (int i = 0; i < lines; i++)
            ends += has_end(collar, side, i);
        for (int i = 0, end = 0; i < lines; i++)
            if (has_end(collar, side, i) && end++ % GE_DIV_UP(ends, MOST_PROBES) == 0)
                collar->probe[side][collar->probes[side]++] = (struct ge_probe){.line = i};
    }
}

/* Some samples of a line, from the end of its run inwards. */
static struct ge_rect behind(const struct ge_collar *collar, enum ge_side side, int line, int count)
{
    int depth = collar->depth[side][line];
    int first = side == GE_LEFT || side == GE_TOP ? depth : across(collar, side) - depth - count;
    return side <= GE_RIGHT ? (struct ge_rect){first, line, count, 1}
                            : (struct ge_rect){line, first, 1, count};
}

/* Texture and speckle go either way, so only a majority of these means anything. */
static bool is_level(float outer, float inner)
{
    return outer >= inner * (2.0F / 3);
}

/* `distance` is that of each sample from the collar's value. */
static void read_probe(struct ge_probe *probe, const float *distance, int count)
{
    int near = GE_MIN(count, NEAR);
    probe->sharp = is_level(distance[0], distance[near - 1]);
    for (int i = 0; i < near; i++)
        probe->sharp &= distance[i] > 0;
    for (int i = 0; i < REACHES; i++) {
        int last = GE_MIN(count, NEAR << i) - 1;
        probe->level |= (uint8_t)(is_level(distance[last / 3], distance[last]) << i);
    }
}

/* The samples that a probe looks at. Empty unless its run ends in `rect`. */
static struct ge_rect probed(const struct ge_collar *collar, enum ge_side side, int line,
                             struct ge_rect rect)
{
    struct ge_rect end = behind(collar, side, line, 1);
    int count = GE_MIN(FAR, across(collar, side) - collar->depth[side][line] -
                                collar->depth[side ^ 1][line]);
    return behind(collar, side, line, ge_rect_has(rect, end.x, end.y) ? count : 0);
}

struct ge_rect ge_collar_probed_area(const struct ge_collar *collar, struct ge_rect rect)
{
    int left = collar->width, top = collar->height, right = 0, bottom = 0;
    for (int side = 0; side < GE_SIDES; side++) {
        for (int k = 0; k < collar->probes[side]; k++) {
            struct ge_rect r = probed(collar, side, collar->probe[side][k].line, rect);
            if (ge_rect_empty(r))
                continue;
            left = GE_MIN(left, r.x), right = GE_MAX(right, r.x + r.w);
            top = GE_MIN(top, r.y), bottom = GE_MAX(bottom, r.y + r.h);
        }
    }
    return (struct ge_rect){left, top, right - left, bottom - top};
}

int ge_collar_probe(struct ge_collar *collar, struct ge_store *store, int band, struct ge_rect rect,
                    struct ge_error *err)
{
    for (int side = 0; side < GE_SIDES; side++) {
        for (int k = 0; k < collar->probes[side]; k++) {
            struct ge_probe *probe = &collar->probe[side][k];
            struct ge_rect line = probed(collar, side, probe->line, rect);
            int count = (int)ge_rect_area(line);
            if (!count)
                continue;
            float samples[FAR], distance[FAR] = {0};
            struct ge_patch patch = {samples, line, band, 1, .pitch = 1};
            int status = store->read(store, &patch, err);
            if (status)
                return status;
            for (int i = 0; i < count; i++) {
                int index = side == GE_LEFT || side == GE_TOP ? i : count - 1 - i;
                distance[i] =
                    fabsf(ge_sample_at(samples, store->type, (size_t)index) - collar->value);
            }
            read_probe(probe, distance, count);
        }
    }
    return 0;
}

struct votes {
    int yes, all;
};

static void vote(struct votes *votes, bool yes)
{
    votes->yes += yes;
    votes->all++;
}

static void add_votes(struct votes *votes, struct votes more)
{
    votes->yes += more.yes;
    votes->all += more.all;
}

static bool carried(struct votes votes, int percent)
{
    return 100 * (int64_t)votes.yes > (int64_t)percent * votes.all;
}

/* An edge of the hull, from one line of a side to a later one. */
struct edge {
    enum ge_side side;
    int from, to;
    int start, end;                          /* the depths there */
    struct votes straight;                   /* of all its runs */
    struct votes sharp, level, sharp_pocket; /* of those probed */
};

/* How many of a line's samples lie outside the edge. */
static int outside(const struct edge *edge, int line)
{
    int64_t length = edge->to - edge->from;
    int64_t scaled =
        edge->start * length + (int64_t)(edge->end - edge->start) * (line - edge->from);
    return (int)GE_DIV_UP(scaled, length);
}

/* `next` is the first probe that no earlier edge has counted. */
static void poll_edge(const struct ge_collar *collar, struct edge *edge, int *next)
{
    const int32_t *depth = collar->depth[edge->side];
    int length = edge->to - edge->from + 1, reach = 0;
    /* JPEG rings as far as its blocks reach, so there the samples are judged beyond that. */
    int slack = GE_MIN(length / (collar->lossy ? 8 : 64), 16);
    while (reach + 1 < REACHES && (collar->lossy || 8 * (2 * NEAR << reach) <= length))
        reach++;
    for (int line = edge->from; line <= edge->to; line++)
        if (has_end(collar, edge->side, line))
            vote(&edge->straight, depth[line] <= outside(edge, line) + slack);
    for (; *next < collar->probes[edge->side]; ++*next) {
        const struct ge_probe *probe = &collar->probe[edge->side][*next];
        if (probe->line > edge->to)
            break;
        vote(&edge->sharp, probe->sharp);
        vote(&edge->level, probe->level >> reach & 1);
        if (depth[probe->line] > outside(edge, probe->line))
            vote(&edge->sharp_pocket, probe->sharp);
    }
}

/* The hull as one side sees it. */
struct hull {
    int count;
    struct edge *edge;
};

/* Andrew's monotone chain. Returns the number of vertices. */
static int find_vertices(const struct ge_collar *collar, enum ge_side side, int *vertex)
{
    const int32_t *depth = collar->depth[side];
    int count = 0;
    for (int line = 0; line < lines_of(collar, side); line++) {
        if (depth[line] == across(collar, side))
            continue;
        for (; count > 1; count--) {
            int a = vertex[count - 2], b = vertex[count - 1];
            if ((int64_t)(depth[b] - depth[a]) * (line - a) <
                (int64_t)(depth[line] - depth[a]) * (b - a))
                break;
        }
        vertex[count++] = line;
    }
    return count;
}

/* Returns false without memory. */
static bool find_hull(const struct ge_collar *collar, enum ge_side side, struct hull *hull)
{
    const int32_t *depth = collar->depth[side];
    int *vertex = malloc(sizeof *vertex * (size_t)lines_of(collar, side));
    int vertices = vertex ? find_vertices(collar, side, vertex) : 0;
    hull->edge = vertex ? calloc((size_t)vertices + 1, sizeof *hull->edge) : NULL;
    for (int next = 0; hull->edge && hull->count + 1 < vertices; hull->count++) {
        int from = vertex[hull->count], to = vertex[hull->count + 1];
        hull->edge[hull->count] = (struct edge){side, from, to, depth[from], .end = depth[to]};
        poll_edge(collar, &hull->edge[hull->count], &next);
    }
    free(vertex);
    return hull->edge != NULL;
}

/* The corner that an edge cuts off, as a bit. 0 for one along the side itself. */
static unsigned corner_of(const struct edge *edge)
{
    return edge->start || edge->end ? 1U << corners_of[edge->side][edge->end > edge->start] : 0;
}

/* The corners that a side shows to be cut off, by a straight or a sharp border of at least so many
 * lines. */
static unsigned find_cuts(const struct hull *hull, int least_straight, int least_sharp)
{
    unsigned cut = 0;
    struct votes sharp = {0};
    for (int i = 0, lines = 0; i < hull->count; i++) {
        const struct edge *edge = &hull->edge[i];
        if (edge->straight.all >= least_straight && carried(edge->straight, 50) &&
            carried(edge->level, 50))
            cut |= corner_of(edge);
        lines += edge->to - edge->from;
        add_votes(&sharp, edge->sharp);
        if (i + 1 < hull->count && corner_of(edge + 1) == corner_of(edge))
            continue;
        if (lines >= least_sharp && carried(sharp, 60))
            cut |= corner_of(edge);
        lines = 0;
        sharp = (struct votes){0};
    }
    return cut;
}

/* A side that the footprint never touches joins its two corners. */
static unsigned join_corners(const struct ge_collar *collar, unsigned cut)
{
    for (int round = 0; round < 2; round++) {
        for (int side = 0; side < GE_SIDES; side++) {
            unsigned both = 1U << corners_of[side][0] | 1U << corners_of[side][1];
            int line = 0;
            while (line < lines_of(collar, side) && collar->depth[side][line])
                line++;
            if (cut & both && line == lines_of(collar, side))
                cut |= both;
        }
    }
    return cut;
}

/* Shortens a side's runs to what is fill. */
static void trim_runs(struct ge_collar *collar, enum ge_side side, const struct hull *hull,
                      unsigned cut)
{
    int32_t *depth = collar->depth[side];
    struct votes pockets = {0};
    for (int i = 0; i < hull->count; i++)
        add_votes(&pockets, hull->edge[i].sharp_pocket);
    for (const struct edge *edge = hull->edge; edge < hull->edge + hull->count; edge++) {
        struct votes sharp = edge->sharp_pocket.all < QUORUM ? pockets : edge->sharp_pocket;
        bool is_cut = !corner_of(edge) || corner_of(edge) & cut;
        if (is_cut && (!sharp.all || carried(sharp, 50)))
            continue;
        for (int line = edge->from; line <= edge->to; line++)
            if (!is_cut || has_end(collar, side, line))
                depth[line] = is_cut ? outside(edge, line) : 0;
    }
    /* Before and after the hull, lines have nothing but the value. */
    int first = hull->count ? hull->edge->from : 0;
    int end = hull->count ? hull->edge[hull->count - 1].to + 1 : 0;
    for (int line = 0; line < lines_of(collar, side); line++)
        if ((line < first || line >= end) && !(cut & 1U << corners_of[side][line >= end]))
            depth[line] = 0;
}

/* Shadow leaves samples right down to 0. A gap below white tells nothing: some products turn a
 * band's saturation into white from well below it. */
static bool lies_apart(float value, enum ge_type type, struct ge_bounds others)
{
    double gap = fmax((double)others.least - value, (double)value - others.most);
    return !is_white(value, type) &&
           gap - (type != GE_FLOAT32) > ((double)others.most - others.least) / 32;
}

int ge_collar_judge(struct ge_collar *collar, enum ge_type type, struct ge_bounds others,
                    enum ge_collar_kind *kind, struct ge_error *err)
{
    *kind = GE_NO_COLLAR;
    if (is_white(collar->value, type) && others.most > collar->value)
        return 0;
    /* The edge of a roof or its shadow is straight too, but not for long. A coast is sharp, but the
     * sea is clipped only in some bands. */
    bool apart = lies_apart(collar->value, type, others);
    if (ge_collar_is_unlisted(collar->value) && !apart)
        return 0;
    int side = GE_MIN(collar->width, collar->height);
    int least = apart ? FEW_LINES : GE_MIN(GE_CLAMP(side / 8, 32, 256), side / 2);
    struct hull hulls[GE_SIDES] = {0};
    unsigned cut = 0;
    bool found = true;
    for (int i = 0; i < GE_SIDES && found; i++) {
        found = find_hull(collar, i, &hulls[i]);
        cut |= find_cuts(&hulls[i], least, apart || collar->in_all_bands ? least : INT_MAX);
    }
    for (int i = 0; i < GE_SIDES && cut; i++)
        cut |= find_cuts(&hulls[i], least, FEW_LINES);
    cut = join_corners(collar, cut);
    for (int i = 0; i < GE_SIDES; i++) {
        trim_runs(collar, i, &hulls[i], cut);
        free(hulls[i].edge);
    }
    if (cut)
        *kind = apart && collar->value <= 0 ? GE_EVERYWHERE : GE_OUTSIDE;
    return found ? 0 : ge_fail_memory(err);
}
