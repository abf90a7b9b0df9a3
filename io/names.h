/* What a file's name says about it. All names here lack a folder. */
#ifndef GE_IO_NAMES_H
#define GE_IO_NAMES_H

#include "base/common.h"

/* Whether its extension is one that only scenes have. */
bool ge_is_scene_name(const char *name);

/* Whether a file so called is an ENVI scene, if it has a header beside it. */
bool ge_is_raw_name(const char *name);

/* Whether it is called as a tar, a tar.gz or a zip. */
bool ge_is_archive_name(const char *name);

/* What a file server or a desktop keeps for itself: thumbnails, snapshots, deleted files. */
bool ge_is_housekeeping(const char *name);

/* For a downloader's record of what it still lacks, the length of the download's name; else 0. */
size_t ge_progress_file_stem(const char *name);

/* Either of those, a hidden file, or a name that a writer uses until its file is whole. */
bool ge_is_ignored(const char *name);

/* Whether `name` is a sidecar of the scene called `scene`. */
bool ge_is_sidecar_of(const char *name, const char *scene);

/* Whether a file so called is some scene's sidecar, and never a scene itself. */
bool ge_is_sidecar(const char *name);

#endif
