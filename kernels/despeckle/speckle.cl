/* Despeckle on OpenCL: its surveys, and the filters that follow from them. */
#include "kernels/opencl/prelude.clh"

#include "kernels/despeckle/despeckle.h"

GE_DECLARE_STRUCT_PARAM(ge_despeckle_source)

#define SOURCE_PARAMS                                                                              \
    GE_STRUCT_PARAM(ge_despeckle_source, source), GE_POINTER_PARAM(given),                         \
        GE_POINTER_PARAM(units), GE_POINTER_PARAM(looks), GE_POINTER_PARAM(whites)
#define SOURCE                                                                                     \
    on_device(GE_STRUCT(ge_despeckle_source, source), GE_POINTER(given), GE_POINTER(units),        \
              GE_POINTER(looks), GE_POINTER(whites))

GE_INLINE struct ge_despeckle_source on_device(struct ge_despeckle_source source,
                                               global void *given, global void *units,
                                               global void *looks, global void *whites)
{
    source.inputs.given = given;
    source.inputs.table[GE_SURVEY_UNITS] = units;
    source.inputs.table[GE_SURVEY_LOOKS] = looks;
    source.whites = whites;
    return source;
}

kernel GE_GROUP(32, 2) void survey_blocks(SOURCE_PARAMS, int survey, int cell, GE_IMAGE_PARAM(in),
                                          GE_IMAGE_PARAM(part))
{
    const struct ge_despeckle_source source = SOURCE;
    const struct ge_image in = GE_IMAGE(in), part = GE_IMAGE(part);
    const int i = part.rect.x + ge_column(), j = part.rect.y + ge_row();
    if (ge_rect_has(part.rect, i, j))
        ge_speckle_fill_cell(&source.inputs, survey, &in, source.band, ge_layer(), cell, i, j,
                             &part);
}

kernel GE_GROUP(32, 1) void make_filters(SOURCE_PARAMS, int bands, GE_POINTER_PARAM(filters))
{
    const struct ge_despeckle_source source = SOURCE;
    global struct ge_despeckle_filter *filters = GE_POINTER(filters);
    if (ge_column() < bands)
        filters[ge_column()] = ge_despeckle_filter_of(&source, ge_column());
}
