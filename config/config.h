/* Settings as they were typed, in layers: each file or -s overrides what came before. The preset
 * that was named last is a layer too, just below the one that named it. */
#ifndef GE_CONFIG_CONFIG_H
#define GE_CONFIG_CONFIG_H

#include "config/sections.h"

#define GE_MAX_CONFIG_BYTES GE_MIB

struct ge_config;

/* A copy of `base`, which may be NULL and is only read. Returns NULL without memory. */
struct ge_config *ge_config_new(const struct ge_config *base);
void ge_config_free(struct ge_config *config);

/* Adds a layer from an INI file. Errors start "NAME:LINE:", and add nothing. Names and values
 * are checked when they are bound. */
int ge_config_parse(struct ge_config *config, const void *bytes, size_t size, const char *name,
                    enum ge_trust trust, struct ge_error *err);
int ge_config_read(struct ge_config *config, int fd, const char *name, enum ge_trust trust,
                   struct ge_error *err);
int ge_config_load(struct ge_config *config, const char *path, struct ge_error *err);

/* Sets one key from "SECTION.KEY=VALUE". Consecutive calls make one layer. */
int ge_config_set(struct ge_config *config, const char *assignment, struct ge_error *err);

/* The same for "SECTION.KEY" and a value, with the option that errors should name. */
int ge_config_assign(struct ge_config *config, const char *origin, const char *name,
                     const char *value, struct ge_error *err);

/* Fills `values` from the defaults and then from `section`. "wallis:fine" inherits "wallis":
 * the later layer wins, and within a layer the label does. One thread may bind at a time. */
int ge_config_bind(struct ge_config *config, const char *section, const struct ge_param *params,
                   void *values, struct ge_error *err);

/* Zeroed memory that lives as long as the config, or NULL. */
void *ge_config_alloc(struct ge_config *config, size_t size);

/* A heading or a setting. Names are in lower case. */
struct ge_entry {
    const char *section;
    const char *key, *value; /* NULL for a heading */
    const char *origin;      /* a file or an option */
    int line;                /* 0 for an option */
    int layer;
    bool of_preset; /* the entry comes from a preset's file */
};

/* In the order given. Entries move when a layer is added. */
const struct ge_entry *ge_config_entries(const struct ge_config *config, int *count);

/* The setting in force, or NULL for the default. A NULL key matches any key. */
const struct ge_entry *ge_config_find(const struct ge_config *config, const char *section,
                                      const char *key);

/* Reads one setting into `values`. */
int ge_config_bind_entry(struct ge_config *config, const struct ge_entry *entry,
                         const struct ge_param *params, void *values, struct ge_error *err);

/* Puts the entry's "FILE:LINE: " before a GE_ERR_SETTING, unless it is NULL. Returns the status. */
int ge_entry_blame(const struct ge_entry *entry, struct ge_error *err);

#endif
