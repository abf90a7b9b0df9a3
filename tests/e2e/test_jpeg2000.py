"""nvJPEG2000 gives GDAL's samples."""

import numpy as np
import pytest

import gis
from helpers import picture, succeeds

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    ("dtype", "bands", "side", "options"),
    [
        ("uint16", 1, 1024, "NBITS=15"),
        ("uint16", 1, 192, ""),
        ("uint8", 3, 256, ""),
        ("int16", 1, 640, ""),
    ],
)
def test_lossless_tiles(tmp_path, dtype, bands, side, options):
    pixels = picture(1100, 700, bands, dtype)
    options += f" REVERSIBLE=YES QUALITY=100 BLOCKXSIZE={side} BLOCKYSIZE={side}"
    source = gis.make(tmp_path / "in.jp2", pixels, options, driver="JP2OpenJPEG")
    job = tmp_path / "job.ini"
    job.write_text("[job]\npipeline = none\n[engine]\ndevices = cuda\n")
    if "nvJPEG2000" not in succeeds("check", job, source).stdout:
        pytest.skip("nvJPEG2000 is not installed")
    succeeds("run", source, tmp_path / "out.tif", "-c", job)
    assert np.array_equal(gis.samples(tmp_path / "out.tif"), pixels)
