/* Unpacking, resampling and packing on OpenCL, and what their kernels are told. */
#ifndef GE_KERNELS_PACK_OPENCL_H
#define GE_KERNELS_PACK_OPENCL_H

#include "base/placement.h"
#include "kernels/backend/backend.h"
#include "kernels/pack/quantise.h"

/* The rows that an item takes. */
#define GE_UNPACK_ROWS 4
#define GE_RESAMPLE_ROWS 16

/* Planes of one kind at one level. A launch packs them. */
struct ge_pack_planes {
    struct ge_quantiser quantiser;
    enum ge_type type;
    bool is_mask, predictor, nearest;
    float gain;        /* where there is no scaling */
    int side;          /* of a block */
    int columns;       /* of blocks */
    int stride, first; /* samples in a block's pixel, and which is that of the first plane */
    int64_t slot;      /* bytes from block to block */
    int64_t layer;     /* and from those of one plane to those of the next */
};

#ifndef __OPENCL_VERSION__
/* As those of ge_backend. Blocks are left raw, for the host to encode. */
int ge_unpack_opencl(struct ge_lane *lane, const struct ge_unpack *unpack, struct ge_error *err);
int ge_resample_opencl(struct ge_lane *lane, const struct ge_resample *resample,
                       struct ge_error *err);
size_t ge_pack_scratch_opencl(const struct ge_pack *pack);
int ge_pack_opencl(struct ge_lane *lane, const struct ge_pack *pack, struct ge_error *err);

/* Builds what every job needs of these, and what one with coarser bands does. */
int ge_pack_build_opencl(const struct ge_device *device, struct ge_error *err);
int ge_resample_build_opencl(const struct ge_device *device, enum ge_resampling method,
                             struct ge_error *err);
#endif

#endif
