/* Turns what users type into paths for GDAL's virtual file systems (VSI). */
#ifndef GE_IO_REMOTE_ADDRESS_H
#define GE_IO_REMOTE_ADDRESS_H

#include "base/path.h"

enum ge_service {
    GE_WEB,    /* HTTP, where names are percent-encoded */
    GE_BUCKET, /* object storage */
    GE_OTHER,  /* any other /vsi path, whose files are copied whole */
};

/* A URL, taken apart. All of it may be secret. */
struct ge_address {
    enum ge_service service;
    struct ge_path folder;  /* with a slash at its end */
    struct ge_path name;    /* as it was typed; empty if the URL ends in a slash */
    struct ge_path query;   /* with its question mark, or empty. It serves the whole folder */
    struct ge_path options; /* those of /vsicurl?, each with an ampersand after it */
};

void ge_address_parse(struct ge_address *address, const char *url);

/* If the address leads on past an archive's name, makes it the archive's, and sets `inner` to the
 * rest, as it was typed. */
bool ge_address_split(struct ge_address *address, struct ge_path *inner);

/* The name that was typed, as a listing would give it. */
struct ge_path ge_address_name(const struct ge_address *address);

/* A file or a folder, as GDAL and as messages name it. */
struct ge_location {
    enum ge_service service;
    struct ge_path vsi; /* empty if it is too long */
    struct ge_path shown;
};

/* `name` is relative to the folder. A subfolder's has no slash at its end. */
void ge_address_locate(const struct ge_address *address, const char *name, const char *shown,
                       struct ge_location *location);

#endif
