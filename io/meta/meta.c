#include "io/meta.h"

#include <math.h>
#include <string.h>
#include <strings.h>

void ge_item_add(struct ge_arena *arena, const struct ge_item **list, const char *domain,
                 const char *name, const char *value)
{
    struct ge_item *item = ge_arena_alloc(arena, sizeof *item);
    if (!item)
        return;
    *item = (struct ge_item){ge_arena_text(arena, domain), ge_arena_text(arena, name),
                             ge_arena_text(arena, value), *list};
    if (!arena->failed)
        *list = item;
}

const char *ge_item_find(const struct ge_item *list, const char *domain, const char *name)
{
    for (; list; list = list->earlier)
        if (!strcasecmp(list->name, name) && !strcasecmp(list->domain, domain))
            return list->value;
    return NULL;
}

bool ge_band_is(const struct ge_band_meta *band, const char *color)
{
    return band->color && !strcasecmp(band->color, color);
}

bool ge_meta_init(struct ge_meta *meta, struct ge_arena *arena, int bands)
{
    *meta = (struct ge_meta){.arena = arena};
    meta->band = ge_arena_alloc(arena, sizeof *meta->band * (size_t)bands);
    if (!meta->band)
        return false;
    meta->bands = bands;
    for (int i = 0; i < bands; i++)
        meta->band[i].scale = 1;
    return true;
}

void ge_meta_keep(struct ge_meta *meta, struct ge_tag tag)
{
    for (int i = 0; i < meta->kept_count; i++)
        if (meta->kept[i].id == tag.id)
            return;
    if (tag.data && meta->kept_count < GE_MAX_KEPT_TAGS)
        meta->kept[meta->kept_count++] = tag;
}

void ge_meta_set_rgb(struct ge_meta *meta)
{
    meta->band[0].color = "Red";
    meta->band[1].color = "Green";
    meta->band[2].color = "Blue";
}

static void move_origin(double to[6], const double from[6], double pixels)
{
    memcpy(to, from, 6 * sizeof *to);
    to[0] += pixels * (from[1] + from[2]);
    to[3] += pixels * (from[4] + from[5]);
}

bool ge_geo_set_transform(struct ge_geo *geo, const double transform[6])
{
    double area = transform[1] * transform[5] - transform[2] * transform[4];
    if (area == 0 || !isfinite(area + transform[0] + transform[3]))
        return false;
    move_origin(geo->transform, transform, geo->point ? 0.5 : 0);
    geo->has_transform = true;
    return true;
}

void ge_geo_get_transform(const struct ge_geo *geo, double transform[6])
{
    move_origin(transform, geo->transform, geo->point ? -0.5 : 0);
}

void ge_geo_set_gcps(struct ge_geo *geo, struct ge_gcp *gcps, int count)
{
    for (int i = 0; geo->point && i < count; i++) {
        gcps[i].column -= 0.5;
        gcps[i].row -= 0.5;
    }
    geo->gcps = gcps;
    geo->gcp_count = count;
}

int ge_geo_key(const struct ge_geo *geo, int key)
{
    /* After a header, each key is four shorts: its number, where its value is, a count, a value. */
    const uint16_t *keys = geo->keys.data;
    for (uint32_t i = 4; i + 4 <= geo->keys.count; i += 4)
        if (keys[i] == key && keys[i + 1] == 0)
            return keys[i + 3];
    return 0;
}

int ge_geo_epsg(const struct ge_geo *geo)
{
    bool geographic = ge_geo_key(geo, GE_KEY_MODEL) == GE_MODEL_GEOGRAPHIC;
    int code = ge_geo_key(geo, geographic ? GE_KEY_GEOGRAPHIC : GE_KEY_PROJECTED);
    return code < GE_USER_DEFINED ? code : 0;
}

bool ge_geo_has_system(const struct ge_geo *geo)
{
    return ge_geo_key(geo, GE_KEY_MODEL) || ge_geo_epsg(geo);
}
