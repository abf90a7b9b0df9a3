/* Settings as they were typed, in layers: each file or -s overrides what came before. */
#ifndef GE_CONFIG_CONFIG_H
#define GE_CONFIG_CONFIG_H

#include "config/param.h"

struct ge_config;

/* A file in the spool may hold only job sections. */
enum ge_trust { GE_TRUST_JOB, GE_TRUST_ADMIN };

/* A copy of `base`, which may be NULL and is only read. Returns NULL without memory. */
struct ge_config *ge_config_new(const struct ge_config *base);
void ge_config_free(struct ge_config *config);

/* Adds a layer from an INI file. Errors start "NAME:LINE:". */
int ge_config_parse(struct ge_config *config, const void *bytes, size_t size, const char *name,
                    enum ge_trust trust, struct ge_error *err);
int ge_config_read(struct ge_config *config, int fd, const char *name, enum ge_trust trust,
                   struct ge_error *err);
int ge_config_load(struct ge_config *config, const char *path, struct ge_error *err);

/* Sets one key from "SECTION.KEY=VALUE". */
int ge_config_set(struct ge_config *config, const char *assignment, struct ge_error *err);

/* Fills `values` from the defaults and then from `section`. "wallis:fine" inherits "wallis". */
int ge_config_bind(struct ge_config *config, const char *section, const struct ge_param *params,
                   void *values, struct ge_error *err);

#endif
