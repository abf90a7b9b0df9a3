"""COGs in JPEG and WebP, and nearest overviews, as a GIS sees them."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from test_write import assert_cog, last_is_alpha, masked_by

import gis
from gis import gdal
from helpers import DEVICES, gpuenh, picture, recorded_settings, run, sets, succeeds

CODECS = pytest.mark.parametrize("codec", ["jpeg", "webp"])
GREY = "PHOTOMETRIC=MINISBLACK"
SMALL_TILES = {"output.block": 256, "engine.tile": "256x256"}


def smooth(width, height, bands=3):
    band, y, x = np.ogrid[:bands, :height, :width]
    return (150 + 25 * band + 25 * np.sin(x / 50 + band) * np.cos(y / 40)).astype("uint8")


def collar(width, height):
    """Empty blocks, a slanted edge, edges on the codecs' cells, and lone pixels."""
    y, x = np.indices((height, width))
    lone = (x % 97 == 0) & (y % 89 == 0)
    return ((x + 2 * y < 800) | ((x // 16 % 9 == 0) & (y // 16 % 5 == 0))) ^ lone


def levels(path):
    """The samples and the mask of each level."""
    file = gis.load(path)
    for index in range(file.GetRasterBand(1).GetOverviewCount() + 1):
        options = [f"OVERVIEW_LEVEL={index - 1}"] if index else []
        level = gdal.OpenEx(str(path), open_options=options)
        pixels = level.ReadAsArray().reshape(level.RasterCount, level.RasterYSize, -1)
        yield pixels.astype(int), level.GetRasterBand(1).GetMaskBand().ReadAsArray() > 0


def first_block(tiff):
    tiff.filehandle.seek(tiff.pages[0].dataoffsets[0])
    return tiff.filehandle.read(tiff.pages[0].databytecounts[0])


def hide(path, pixels, invalid, by):
    if by == "nodata":
        return gis.make(path, np.where(invalid, 255, pixels).astype("uint8"), nodata=255)
    if by == "mask":
        return gis.make(path, pixels, edit=masked_by(invalid))
    alpha = np.where(invalid, 0, 1 + np.indices(invalid.shape)[1] % 255).astype("uint8")
    return gis.make(path, np.concatenate([pixels, alpha[None]]), "ALPHA=YES", edit=last_is_alpha)


@pytest.mark.parametrize(
    ("codec", "by"), [("jpeg", "nodata"), ("jpeg", "alpha"), ("jpeg", "mask"), ("webp", "alpha")]
)
def test_every_level_has_an_exact_mask_and_is_close_to_the_lossless_one(tmp_path, codec, by):
    invalid = collar(1043, 530)
    source = hide(tmp_path / "in.tif", smooth(1043, 530), invalid, by)
    target = run(source, tmp_path / "out.tif", settings={"output.compress": codec} | SMALL_TILES)
    assert_cog(target)
    file = gis.load(target)
    assert file.RasterCount == 3 and file.GetGeoTransform() == gis.TRANSFORM
    assert file.GetRasterBand(1).GetNoDataValue() is None
    assert file.GetRasterBand(1).GetMaskFlags() == gdal.GMF_PER_DATASET
    exact = list(levels(run(source, tmp_path / "exact.tif", settings=SMALL_TILES)))
    assert len(exact) == 4 and np.array_equal(exact[0][1], ~invalid)
    for (got, mask), (want, inside) in zip(levels(target), exact, strict=True):
        assert np.array_equal(mask, inside)
        assert np.abs(got - want[:3])[:, inside].mean() < 3.5

    settings = {"output.compress": codec, "output.block": 256, "engine.threads": 1}
    again = run(source, tmp_path / "again.tif", settings=settings)
    assert again.read_bytes() == target.read_bytes()


@CODECS
def test_no_fringe_rings_along_a_collar_or_the_scenes_edge(tmp_path, codec):
    """Against black, such a colour would be off by 30 and more."""
    color = np.array([240, 160, 40])[:, None, None]
    invalid = collar(656, 405)
    source = gis.make(tmp_path / "in.tif", (color * ~invalid).astype("uint8"), nodata=0)
    target = run(source, tmp_path / "out.tif", settings={"output.compress": codec} | SMALL_TILES)
    for got, mask in levels(target):
        assert np.abs(got - color)[:, mask].max() <= 4
    far = ndimage.distance_transform_cdt(invalid) > 21
    assert gis.samples(target)[:, far].max() <= 4


@pytest.mark.parametrize("bands", [1, 3])
def test_jpeg_is_tagged_and_encoded_as_in_gdals_own(tmp_path, bands):
    source = gis.make(tmp_path / "in.tif", picture(600, 512, bands, "uint8"))
    settings = {"output.compress": "jpeg", "output.quality": 60, "output.level": 1}
    ours = run(source, tmp_path / "ours.tif", settings=settings)
    theirs = tmp_path / "theirs.tif"
    gdal.Translate(str(theirs), str(source), options="-of COG -co COMPRESS=JPEG -co QUALITY=60")
    with tifffile.TiffFile(ours) as a, tifffile.TiffFile(theirs) as b:
        assert len(a.pages) == len(b.pages) == 2  # with nothing to hide, there is no mask
        for page, model in zip(a.pages, b.pages, strict=True):
            for tag in (258, 259, 262, 277, 284, 347, *([530, 532] if bands == 3 else [])):
                assert page.tags[tag].value == model.tags[tag].value
        assert first_block(a) == first_block(b)
    assert "quality = 60" in recorded_settings(ours)


@pytest.mark.parametrize(
    ("codec", "bands"), [("jpeg", 1), ("jpeg", 2), ("jpeg", 3), ("jpeg", 4), ("webp", 3)]
)
def test_bands_that_are_not_rgb_stay_what_they_were(tmp_path, codec, bands):
    pixels, invalid = smooth(300, 500, bands), collar(300, 500)
    source = gis.make(tmp_path / "in.tif", pixels, GREY, edit=masked_by(invalid))
    settings = {"output.compress": codec, "output.color": "keep", "output.format": "gtiff"}
    target = run(source, tmp_path / "out.tif", settings=settings)
    assert gis.load(target).GetRasterBand(1).GetColorInterpretation() == gdal.GCI_GrayIndex
    assert np.abs(gis.samples(target) - pixels.astype(int))[:, ~invalid].mean() < 1.5
    back = run(target, tmp_path / "back.tif")
    assert np.array_equal(gis.valid(back), ~invalid)
    assert np.array_equal(gis.samples(back)[:, ~invalid], gis.samples(target)[:, ~invalid])


def test_a_pixel_shows_if_any_band_does_whatever_their_nodata(tmp_path):
    """Every value is in use, which would widen a lossless result to uint16."""
    folder = tmp_path / "scene"
    folder.mkdir()
    for name, nodata, rows in (("a", 0, np.s_[:40]), ("b", 255, np.s_[20:60])):
        pixels = np.tile(np.arange(256, dtype="uint8"), (1, 100, 1))
        pixels[:, rows] = nodata
        gis.make(folder / f"{name}.tif", pixels, nodata=nodata)
    settings = {"output.compress": "jpeg", "input.files": "a.tif, b.tif"}
    shown = gis.valid(run(folder, tmp_path / "out.tif", settings=settings))
    assert not shown[20:40].any() and shown[:20, :255].all() and shown[60:].all()


@CODECS
def test_the_worst_noise_fits_at_the_highest_quality(tmp_path, codec):
    noise = np.random.default_rng(1).choice(np.uint8([0, 255]), (3, 256, 256))
    source = gis.make(tmp_path / "in.tif", noise, GREY)
    settings = {"output.compress": codec, "output.color": "keep"} | SMALL_TILES
    best, least = (
        run(source, tmp_path / f"{quality}.tif", settings=settings | {"output.quality": quality})
        for quality in (100, 1)
    )
    assert best.stat().st_size > 2 * least.stat().st_size
    assert np.corrcoef(gis.samples(best).sum(0).ravel(), noise.sum(0).ravel())[0, 1] > 0.85


@CODECS
def test_batch_makes_basemaps_and_knows_them_again(tmp_path, codec):
    (tmp_path / "in").mkdir()
    invalid = collar(600, 450)
    gis.make(tmp_path / "in/a.tif", 20 * picture(600, 450, 5) * ~invalid, nodata=0)
    command = ["batch", tmp_path / "in", tmp_path / "out", "--preset", "basemap", "-d", DEVICES]
    succeeds(*command, *sets({"output.compress": codec}))
    result = tmp_path / "out/a.tif"
    assert_cog(result)
    assert not gis.valid(result)[invalid].any()
    made = result.stat().st_mtime_ns
    succeeds(*command, *sets({"output.compress": codec}))
    assert result.stat().st_mtime_ns == made
    other = gpuenh(*command, *sets({"output.compress": codec, "output.quality": 50}))
    assert "output.quality" in other.stderr
    back, inside = run(result, tmp_path / "back.tif"), gis.valid(result)
    assert np.array_equal(gis.samples(back)[:, inside], gis.samples(result)[:, inside])


@pytest.mark.parametrize(
    ("bands", "dtype", "settings", "remedy"),
    [
        (3, "uint16", {}, "JPEG cannot hold uint16 samples; set output.type = uint8"),
        (1, "uint8", {"input.transform": "db"}, "float32 samples; set output.type = uint8"),
        (3, "uint8", {"output.type": "int16"}, "cannot be int16 with JPEG; set it to uint8"),
        (3, "uint8", {"output.interleave": "band"}, "cannot be band with JPEG; set it to auto"),
        (5, "uint8", {}, "not 5; set input.bands = rgb"),
        (1, "uint8", {"output.compress": "webp"}, "not 1; set output.compress = jpeg"),
        (4, "uint8", {"output.compress": "webp"}, "not 4; set input.bands = rgb"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_remedy(tmp_path, bands, dtype, settings, remedy):
    source = gis.make(tmp_path / "in.tif", picture(20, 20, bands, dtype), GREY)
    assert remedy in gis.refused(source, {"output.compress": "jpeg"} | settings, code=78)


def test_png_keeps_its_own_codec(tmp_path):
    pixels = picture(40, 30)
    source = gis.make(tmp_path / "in.tif", pixels)
    target = run(source, tmp_path / "out.png", settings={"output.compress": "jpeg"})
    assert np.array_equal(gis.samples(target), pixels)


@pytest.mark.parametrize("tile", ["256x256", "1024x512"])
def test_nearest_overviews_show_only_the_scenes_classes(tmp_path, tile):
    classes = np.random.default_rng(1).choice(np.uint8([0, 10, 40, 200]), (1, 301, 4203))
    source = gis.make(tmp_path / "in.tif", classes, nodata=0)
    settings = {"output.overviews": "nearest", "output.block": 256, "engine.tile": tile}
    found = list(levels(run(source, tmp_path / "out.tif", settings=settings)))
    assert len(found) == 6
    for level, (got, _) in enumerate(found):
        assert np.array_equal(got, classes[:, :: 2**level, :: 2**level])
