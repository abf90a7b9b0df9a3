/* The job files of config/examples, built into the programs. */
#ifndef GE_CONFIG_PRESETS_H
#define GE_CONFIG_PRESETS_H

#include "base/error.h"

/* "none" and then the presets, NULL-terminated. */
extern const char *const ge_preset_names[];

/* The job file of the preset so called, in any letter case; or NULL. */
const char *ge_preset_text(const char *name);

/* The same, for a name that must be one. */
int ge_preset_find(const char *name, const char **text, struct ge_error *err);

/* What a preset is for: the comment on its first line. Returns its length. */
int ge_preset_summary(const char *name, const char **summary);

#endif
