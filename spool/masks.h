/* The files in a folder of incoming/ that input.mask names. Each travels with its scene, and is no
 * scene itself. */
#ifndef GE_SPOOL_MASKS_H
#define GE_SPOOL_MASKS_H

#include "spool/delivery.h"

/* What input.mask comes to under each INI. Reading one is slow, so a scan keeps what it has learnt
 * for the next. Zero it to start. */
struct ge_mask_settings {
    int count;
    struct ge_mask_setting {
        uint64_t stamp; /* of the INI, and of all settings that lie below it */
        char *pattern;  /* "" for none */
    } * at;
};

const char *ge_mask_settings_find(const struct ge_mask_settings *sorted, uint64_t stamp);

/* Returns the copy that it keeps, or NULL without memory. */
const char *ge_mask_settings_add(struct ge_mask_settings *settings, uint64_t stamp,
                                 const char *pattern);
void ge_mask_settings_sort(struct ge_mask_settings *settings);
void ge_mask_settings_free(struct ge_mask_settings *settings);

/* The index in `listing` of the scene's own mask, or -1. */
int ge_find_mask(const struct ge_entries *listing, const char *pattern, const char *scene);

/* The member that is the delivery's mask, or -1. */
int ge_delivery_find_mask(const struct ge_delivery *delivery, const char *pattern);

#endif
