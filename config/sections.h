/* The keys of every section but the stages' own. */
#ifndef GE_CONFIG_SECTIONS_H
#define GE_CONFIG_SECTIONS_H

#include "config/param.h"

/* A file in the spool may hold only job sections. */
enum ge_trust { GE_TRUST_JOB, GE_TRUST_ADMIN };

struct ge_section {
    const char *name; /* NULL ends the list */
    const struct ge_param *params;
    size_t offset;       /* of its struct in ge_settings */
    enum ge_trust trust; /* what a file needs to set it */
};

extern const struct ge_section ge_sections[];

/* The section called `name`, or NULL. */
const struct ge_section *ge_section_find(const char *name);

#endif
