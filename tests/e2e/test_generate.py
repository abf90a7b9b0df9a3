"""gpuenh generate, read with GDAL."""

import numpy as np
import pytest

from gis import gdal
from helpers import fails, read_tiff, succeeds


@pytest.mark.parametrize(
    "kind, bands, nodata",
    [("uint8", 3, 0), ("uint16", 1, 0), ("int16", 11, -32768), ("float32", 4, np.nan)],
)
def test_scene_is_as_asked(tmp_path, kind, bands, nodata):
    path = tmp_path / "made.tif"
    succeeds("generate", path, "--size=601x333", "--bands", bands, "--type", kind, "--collar=30")
    file = gdal.Open(str(path))
    assert (file.RasterXSize, file.RasterYSize, file.RasterCount) == (601, 333, bands)
    assert file.GetSpatialRef().GetAuthorityCode(None) == "32625"
    assert file.GetGeoTransform() == (400000, 10, 0, 5200000, 0, -10)
    for index in range(1, bands + 1):
        band = file.GetRasterBand(index)
        pixels, valid = band.ReadAsArray(), band.GetMaskBand().ReadAsArray() > 0
        assert pixels.dtype == kind
        np.testing.assert_equal(band.GetNoDataValue(), nodata)
        assert valid.mean() == pytest.approx(0.7, abs=0.002)
        assert valid[166, 300] and not valid[::332, ::600].any()
        assert len(np.unique(pixels[valid])) > 40


def test_seed_decides_the_pixels(tmp_path):
    for name, seed in (("a", 5), ("b", 5), ("c", 6)):
        succeeds("generate", tmp_path / f"{name}.tif", "--size=200", "--seed", seed)
    a, b, c = (read_tiff(tmp_path / f"{name}.tif") for name in "abc")
    assert np.array_equal(a, b) and (a != c).mean() > 0.7


def test_scene_compresses_like_real_imagery(tmp_path):
    path = tmp_path / "pan.tif"
    succeeds("generate", path, "--size=2048", "--bands=1", "--collar=0")
    assert path.stat().st_size / (2 * 2048**2) == pytest.approx(0.63, abs=0.03)


@pytest.mark.parametrize(
    "options, said",
    [
        (["--size=0"], "WxH"),
        (["--size=auto"], "WxH"),
        (["--bands=4097"], "1..4096"),
        (["--type=int8"], "float32"),
        (["--size=1048576", "--bands=2"], "2^40"),
    ],
)
def test_bad_options(tmp_path, options, said):
    assert said in fails(64, "generate", tmp_path / "made.tif", *options)
    assert not list(tmp_path.iterdir())
