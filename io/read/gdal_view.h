/* A folder that exists only for GDAL, and holds only the files put into it. GDAL never learns where
 * they really are, and cannot write to them. */
#ifndef GE_IO_READ_GDAL_VIEW_H
#define GE_IO_READ_GDAL_VIEW_H

#include "io/read/sidecar.h"

#define GE_VIEW_FILES (GE_SIDECAR_WORLD + 1)

/* Zero it to start. */
struct ge_gdal_view {
    void *dataset;
    char folder[24];
    int count;
    const char *names[GE_VIEW_FILES + 1]; /* the scene's first, and NULL last */
    struct ge_input files[GE_VIEW_FILES];
    uint64_t first_directory; /* if set, a TIFF's header is made to point here */
    struct ge_folder *remote; /* if set, the view has all of its files */
};

/* The name, and what the file points to, must outlive the view. */
void ge_view_add(struct ge_gdal_view *view, const char *name, const struct ge_input *file);

/* Enters the view, and opens its first file: when confined, with this driver alone. Returns the
 * dataset, or NULL. */
void *ge_view_open(struct ge_gdal_view *view, const char *driver);

/* For formats of several files: makes an empty view show a remote folder, and enters it. Views with
 * the same `folder`, from ge_view_new_folder(), give a file the same path. */
void ge_view_enter_remote(struct ge_gdal_view *view, unsigned long long folder,
                          struct ge_folder *remote);
unsigned long long ge_view_new_folder(void);
struct ge_path ge_view_path(unsigned long long folder, const char *name);

/* GDAL opens files as late as it can, and a thread finds only those of the view that it is in.
 * Returns the one that it leaves. Either may be NULL. */
const struct ge_gdal_view *ge_view_enter(const struct ge_gdal_view *view);

/* Closes the dataset, and leaves the view if the thread is in it. */
void ge_view_close(struct ge_gdal_view *view);

struct ge_gdal_message {
    char text[400];
};

/* One of GDAL's messages, without the folders of views, which mean nothing to users. */
struct ge_gdal_message ge_view_message(const char *text);

#endif
