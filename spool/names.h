/* What a file's name says about it. Letter case does not count. */
#ifndef GE_SPOOL_NAMES_H
#define GE_SPOOL_NAMES_H

#include "base/path.h"
#include "base/text.h"

enum ge_file_kind {
    GE_FILE_IGNORED, /* a writer's temporary, or a file server's own */
    GE_FILE_SCENE,
    GE_FILE_ARCHIVE,
    GE_FILE_JOB,       /* NAME.job */
    GE_FILE_COMPANION, /* an INI, a marker, a sidecar, a checksum or plain text: never a scene */
    GE_FILE_UNKNOWN,   /* a scene if it opens as one */
};

enum ge_file_kind ge_file_kind_of(const char *name);

/* The spellings of default.ini that count, NULL-terminated. Any other is reported as unclaimed. */
extern const char *const ge_default_names[];
bool ge_is_default_ini(const char *name);

/* Whether it is a log, a table or the like, and so hardly a scene. */
bool ge_is_document(const char *name);

/* Whether `name` travels with `scene`. Both lack a folder. */
bool ge_is_companion_of(const char *name, const char *scene);

/* Whether a companion so called affects the result: it is an INI or a sidecar. */
bool ge_affects_result(const char *name);

/* Whether it is one of those, and holds text. */
bool ge_is_text_companion(const char *name);

#endif
