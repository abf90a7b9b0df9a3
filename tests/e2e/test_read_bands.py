"""Bands that differ in which of their samples are valid. A conversion keeps each band's own."""

import numpy as np
import pytest

from gis import convert, gdal, load, make, refused, samples, valid
from helpers import picture

FILES = {"input.files": "*.*"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "delivery").mkdir()
    return tmp_path / "delivery"


def masks(count, shape=(200, 300)):
    return np.random.default_rng(5).random((count, *shape)) > 0.2


def assert_kept(target, pixels, want):
    got = np.array([valid(target, band + 1) for band in range(len(pixels))])
    assert np.array_equal(got, want)
    assert np.array_equal(samples(target)[want], pixels[want])


@pytest.mark.parametrize(
    ("dtype", "nodata", "flags", "result"),
    [
        ("u2", 0, [0, 2], "u2"),
        ("u2", 0, [0, 65535], "u2"),
        ("i2", -9999, [-9999, -32768], "i2"),
        ("f4", 0, [0, 2], "f4"),
        ("u1", 0, range(255), "u1"),
        ("u1", 0, range(256), "u2"),
        ("u2", 0, range(65536), "f4"),
    ],
)
def test_one_bands_nodata_is_valid_in_another(folder, dtype, nodata, flags, result):
    pixels = picture(300, 220, 2, dtype)
    pixels[1] = np.resize(flags, (220, 300))
    want = masks(2, (220, 300))
    want[1] = True
    make(folder / "a.tif", np.where(want, pixels, nodata).astype(dtype)[:1], nodata=nodata)
    make(folder / "qa.tif", pixels[1:], "TILED=YES BLOCKXSIZE=64 BLOCKYSIZE=64")
    target, _ = convert(folder, FILES)
    assert samples(target).dtype == result
    assert_kept(target, pixels, want)
    if result != dtype:
        assert "output.type" in refused(folder, FILES | {"output.type": np.dtype(dtype).name})


def test_each_file_has_its_own_nodata(folder):
    pixels, want = picture(bands=2), masks(2)
    pixels[:, 0, 0], want[:, 0, 0] = (1, 0), True
    for band in (0, 1):
        make(folder / f"{band}.tif", np.where(want, pixels, band)[band : band + 1], nodata=band)
    assert_kept(convert(folder, FILES)[0], pixels, want)


def add_band_masks(path, want):
    dataset = gdal.Open(str(path), gdal.GA_Update)
    for index, mask in enumerate(want, 1):
        if not mask.all():
            dataset.GetRasterBand(index).CreateMaskBand(0)
            dataset.GetRasterBand(index).GetMaskBand().WriteArray(mask * np.uint8(255))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
@pytest.mark.parametrize("form", ["msk", "vrt"])
@pytest.mark.parametrize("bands", [3, 5])
def test_masks_stay_with_their_bands(tmp_path, form, dtype, bands):
    pixels, want = picture(bands=bands, dtype=dtype), masks(bands)
    pixels[:, :9] = 0
    want[0] = True
    source = make(tmp_path / "in.tif", pixels)
    add_band_masks(source, want)
    if form == "vrt":
        source = tmp_path / "in.vrt"
        gdal.Translate(str(source), str(tmp_path / "in.tif"))
    target, warnings = convert(source)
    assert samples(target).dtype == dtype and not warnings
    assert_kept(target, pixels, want)
    assert_kept(convert(source, {"input.bands": "3"})[0], pixels[2:3], want[2:3])


def test_a_stage_treats_a_bands_mask_as_it_does_nodata(tmp_path):
    pixels, want = picture(bands=2, dtype="u1"), masks(2)
    declared = make(tmp_path / "declared.tif", pixels * want, nodata=0)
    expected = samples(convert(declared, pipeline="wallis")[0])
    source = make(tmp_path / "in.tif", pixels)
    add_band_masks(source, want)
    got = samples(convert(source, pipeline="wallis")[0])
    assert got.dtype == "u1" and np.array_equal(got, expected)


def test_each_files_alpha_mask_and_key_hide_only_its_own_bands(folder):
    pixels, hidden = picture(bands=8, dtype="u1"), masks(4)
    pixels[:, 0] = 7
    want = hidden[[0, 0, 1, 1, 2, 2, 3, 3]]
    want[2:4, 0], want[4:6, 0], want[7] = False, False, True
    alpha = want[:1] * np.uint8(255)
    make(folder / "a.png", np.concatenate([pixels[:1], alpha]), driver="PNG")
    make(folder / "b.tif", np.concatenate([pixels[1:2], alpha]), "ALPHA=YES")
    for name, first, order in (("c", 2, "PIXEL"), ("d", 4, "BAND")):
        keyed = np.where(want, pixels, 7)[first : first + 2]
        path = make(folder / f"{name}.tif", keyed, f"INTERLEAVE={order}")
        gdal.Open(str(path), gdal.GA_Update).SetMetadataItem("NODATA_VALUES", "7 7")
    add_band_masks(make(folder / "e.tif", pixels[6:7]), want[6:7])
    make(folder / "f.tif", pixels[7:])
    assert_kept(convert(folder, FILES)[0], pixels, want)
    order = [7, 2, 0, 4, 3]
    target, _ = convert(folder, FILES | {"input.bands": ", ".join(str(i + 1) for i in order)})
    assert_kept(target, pixels[order], want[order])
    file = load(convert(folder, FILES | {"input.bands": "8"})[0])
    assert file.GetRasterBand(1).GetMaskFlags() == gdal.GMF_ALL_VALID
