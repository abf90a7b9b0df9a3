/* The files beside a scene that describe it. */
#ifndef GE_IO_READ_SIDECAR_H
#define GE_IO_READ_SIDECAR_H

#include "io/read/raster.h"

enum ge_sidecar {
    GE_NO_SIDECAR,
    /* Cameras. */
    GE_SIDECAR_RPB,
    GE_SIDECAR_RPC_TEXT,
    GE_SIDECAR_RPC,
    GE_SIDECAR_AIRBUS_RPC,
    GE_SIDECAR_ALOS_RPC,
    GE_SIDECAR_ALOS_HEADER,
    GE_SIDECAR_AIRBUS_PRODUCT,
    /* The others that GDAL reads. */
    GE_SIDECAR_AUX_XML,
    GE_SIDECAR_AUX,
    GE_SIDECAR_TAB,
    GE_SIDECAR_XML,
    GE_SIDECAR_IMD,
    GE_SIDECAR_HEADER,
    GE_SIDECAR_WORLD,
    /* Those that it does not get to see. */
    GE_SIDECAR_PRJ,
    GE_SIDECAR_MASK,
    GE_SIDECAR_UNREAD, /* travels with the scene, but says nothing that the output keeps */
};

/* Opens the file's sidecar of this kind. *sidecar is NULL if there is none. */
int ge_open_sidecar(struct ge_delivery *delivery, const struct ge_input *file, enum ge_sidecar kind,
                    struct ge_input **sidecar, struct ge_error *err);

/* The name under which GDAL looks for it, in the delivery's heap. */
const char *ge_sidecar_usual_name(const struct ge_input *file, enum ge_sidecar kind,
                                  const struct ge_input *sidecar);

/* Whether the name is that of a tile of an Airbus product, other than its first. */
bool ge_is_later_tile(const char *scene);

/* Gives its text as a string to free, in UTF-8 if a byte order mark names another encoding. */
int ge_load_sidecar(const struct ge_input *file, char **text, struct ge_error *err);

/* In the spool, fails if a text sidecar's coordinate system would have GDAL read another file. */
int ge_check_confined(const struct ge_input *file, const char *text, struct ge_error *err);

/* `cause` completes "this sidecar". */
int ge_fail_sidecar(const struct ge_input *file, const char *cause, struct ge_error *err);

/* Adds what the raster's sidecars say. */
int ge_read_sidecars(struct ge_delivery *delivery, struct ge_raster *raster, struct ge_error *err);

#endif
