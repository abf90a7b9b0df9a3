/* Names that tell a scene, or an archive of one. */
#include "io/names.h"

#include "base/path.h"
#include "base/text.h"

bool ge_is_scene_name(const char *name)
{
    return ge_has_any_suffix(name, GE_WORDS(".tif", ".tiff", ".gtif", ".gtiff", ".btf", ".tf8",
                                            ".png", ".jp2", ".j2k", ".ntf", ".nitf", ".img", ".bil",
                                            ".bip", ".bsq", ".h5", ".he5", ".hdf"));
}

bool ge_is_raw_name(const char *name)
{
    return !name[ge_stem_length(name)] || ge_has_any_suffix(name, GE_WORDS(".dat", ".raw", ".bin"));
}

/* GDAL reads SRTM's zipped tiles as a format of their own. */
bool ge_is_archive_name(const char *name)
{
    return ge_has_any_suffix(name, GE_WORDS(".tar", ".tar.gz", ".tgz", ".zip")) &&
           !ge_has_suffix(name, ".hgt.zip");
}
