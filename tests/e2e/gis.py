"""Makes and reads files with GDAL, the reader that is independent of the product."""

import numpy as np
import pytest

from helpers import DEVICES, fails, sets, succeeds

gdal = pytest.importorskip("osgeo.gdal")
gdal_array = pytest.importorskip("osgeo.gdal_array")
osr = pytest.importorskip("osgeo.osr")
gdal.UseExceptions()

TRANSFORM = (500000.0, 30.0, 0.0, 4100000.0, 0.0, -30.0)

RPC = {"LINE_OFF": 100, "SAMP_OFF": 200, "LAT_OFF": 45, "LONG_OFF": 10, "HEIGHT_OFF": 500}
RPC |= {"LINE_SCALE": 101, "SAMP_SCALE": 201, "LAT_SCALE": 0.25, "LONG_SCALE": 0.5}
RPC = {name: [value] for name, value in (RPC | {"HEIGHT_SCALE": 501}).items()} | {
    f"{name}_COEFF": [1 + i / 8] + [term / 1024 for term in range(1, 20)]
    for i, name in enumerate(["LINE_NUM", "LINE_DEN", "SAMP_NUM", "SAMP_DEN"])
}


def rpc_items(**changed):
    return {name: " ".join(map(str, values)) for name, values in (RPC | changed).items()}


def crs(text):
    system = osr.SpatialReference()
    system.SetFromUserInput(text)
    system.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return system


def make(path, pixels, options="", *, driver="GTiff", nodata=None, located=True, edit=None):
    """Writes (bands, rows, columns), and returns `path`. `edit` may change the dataset first."""
    kind = gdal_array.NumericTypeCodeToGDALTypeCode(pixels.dtype)
    bands, height, width = pixels.shape
    dataset = gdal.GetDriverByName("MEM").Create("", width, height, bands, kind)
    for index, plane in enumerate(pixels, 1):
        dataset.GetRasterBand(index).WriteArray(plane)
        if nodata is not None:
            dataset.GetRasterBand(index).SetNoDataValue(nodata)
    if located:
        dataset.SetGeoTransform(TRANSFORM)
        dataset.SetSpatialRef(crs("EPSG:32633"))
    if edit:
        edit(dataset)
    gdal.GetDriverByName(driver).CreateCopy(str(path), dataset, options=options.split())
    return path


def load(path):
    return gdal.Open(str(path))


def samples(path):
    file = load(path)
    return file.ReadAsArray().reshape(file.RasterCount, file.RasterYSize, file.RasterXSize)


def valid(path, band=1):
    file = load(path)
    return file.GetRasterBand(band).GetMaskBand().ReadAsArray() > 0


def convert(source, settings=None, pipeline="none"):
    """The result, in a folder of its own where no sidecar can speak for it, and the warnings."""
    target = source.parent / "result" / "out.tif"
    target.parent.mkdir(exist_ok=True)
    options = ["-p", pipeline, "-d", DEVICES, "--force", *sets(settings)]
    return target, succeeds("run", source, target, *options).stderr


def refused(source, settings=None, code=65, **options):
    """The one-line error. No output may be left."""
    folder = source.parent / "nothing"
    folder.mkdir(exist_ok=True)
    arguments = ["-p", "none", "-d", DEVICES, *sets(settings)]
    error = fails(code, "run", source, folder / "out.tif", *arguments, **options)
    assert not list(folder.iterdir())
    return error.replace(str(source.parent), "")


def assert_reads_as(source, want, settings=None):
    """Returns the result."""
    target, _ = convert(source, settings)
    got = samples(target)
    assert got.dtype == want.dtype
    assert np.array_equal(got, want, equal_nan=True)
    return target
