/* Names that lie among scenes, but are not for us. These take a name without its folder. */
#ifndef GE_IO_CLUTTER_H
#define GE_IO_CLUTTER_H

#include "base/common.h"

/* What a file server or a desktop keeps for itself: thumbnails, snapshots, deleted files. */
bool ge_is_housekeeping(const char *name);

/* For a downloader's record of what it still lacks, the length of the download's name; else 0. */
size_t ge_progress_file_stem(const char *name);

/* Either of those, a hidden file, or a name that a writer uses until its file is whole. */
bool ge_is_clutter(const char *name);

#endif
