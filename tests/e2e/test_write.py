"""Outputs as a GIS sees them."""

import os
import resource
import signal

import numpy as np
import pytest
import tifffile

import gis
from gis import gdal
from helpers import picture, run, succeeds

validate = pytest.importorskip("osgeo_utils.samples.validate_cloud_optimized_geotiff").validate


@pytest.fixture(autouse=True)
def read_as_over_http():
    """GDAL then fetches ranges of blocks, trusting what the file says of its layout."""
    gdal.SetConfigOption("GTIFF_HAS_OPTIMIZED_READ_MULTI_RANGE", "YES")
    yield
    gdal.SetConfigOption("GTIFF_HAS_OPTIMIZED_READ_MULTI_RANGE", None)


def assert_cog(path):
    warnings, errors, _ = validate(str(path), full_check=True)
    assert not warnings and not errors
    with tifffile.TiffFile(path) as file:
        start = min(min(page.dataoffsets) for page in file.pages)
        used = sum(size + 8 for page in file.pages for size in page.databytecounts)
        assert all((np.diff(page.dataoffsets) > 0).all() for page in file.pages)
    assert start + used > 0.97 * path.stat().st_size


def structure(path):
    return gis.load(path).GetMetadata("IMAGE_STRUCTURE")


def quads(plane):
    """The four pixels under each one of the first overview, along a last axis."""
    height, width = plane.shape
    return plane.reshape(height // 2, 2, width // 2, 2).swapaxes(1, 2).reshape(-1, width // 2, 4)


def holes(pixels):
    y, x = np.indices(pixels.shape[1:])
    return (x + y < 90) | ((x * 7 + y * y) % 11 == 0)


def last_is_alpha(dataset):
    dataset.GetRasterBand(dataset.RasterCount).SetColorInterpretation(gdal.GCI_AlphaBand)


def masked_by(invalid):
    def edit(dataset):
        dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
        dataset.GetRasterBand(1).GetMaskBand().WriteArray(np.where(invalid, 0, 255))

    return edit


@pytest.mark.parametrize("compress", ["deflate", "zstd", "lzw", "none"])
@pytest.mark.parametrize(
    ("dtype", "bands", "interleave"),
    [("uint8", 3, "PIXEL"), ("uint16", 5, "BAND"), ("int16", 1, "BAND"), ("float32", 2, "PIXEL")],
)
def test_codecs_and_types(tmp_path, compress, dtype, bands, interleave):
    pixels = picture(530, 270, bands, dtype)
    source = gis.make(tmp_path / "in.tif", pixels)
    target = gis.assert_reads_as(source, pixels, {"output.compress": compress})
    assert_cog(target)
    want = {"LAYOUT": "COG", "INTERLEAVE": interleave}
    if compress != "none":
        want |= {"COMPRESSION": compress.upper(), "PREDICTOR": "3" if dtype == "float32" else "2"}
    assert structure(target) == want


@pytest.mark.parametrize(("block", "widths"), [(256, [551, 276, 138]), (1024, [551])])
def test_overviews_halve_until_one_block_holds_the_scene(tmp_path, block, widths):
    source = gis.make(tmp_path / "in.tif", picture(1101, 40))
    file = gis.load(gis.convert(source, {"output.block": block})[0])
    band = file.GetRasterBand(1)
    assert band.GetBlockSize() == [block, block]
    assert [band.GetOverview(i).XSize for i in range(band.GetOverviewCount())] == widths


@pytest.mark.parametrize("marked", ["nodata", "alpha", "mask"])
def test_overviews_keep_the_footprint_and_average_valid_samples(tmp_path, marked):
    pixels = picture(600, 200, 3, "uint8")
    invalid = holes(pixels)
    if marked == "nodata":
        source = gis.make(tmp_path / "in.tif", np.where(invalid, 0, pixels), nodata=0)
    elif marked == "alpha":
        alpha = np.where(invalid, 0, 1).astype("uint8")[None]
        source = gis.make(tmp_path / "in.tif", np.vstack([pixels, alpha]), edit=last_is_alpha)
    else:
        source = gis.make(tmp_path / "in.tif", pixels, edit=masked_by(invalid))
    target, _ = gis.convert(source)
    assert_cog(target)
    assert np.array_equal(gis.valid(target), ~invalid)

    file = gis.load(target)
    overview = file.GetRasterBand(2).GetOverview(0)
    count = quads(~invalid).sum(-1)
    want = quads(pixels[1] * ~invalid).sum(-1) / np.maximum(count, 1)
    assert np.array_equal(overview.GetMaskBand().ReadAsArray() > 0, count > 0)
    assert np.abs(overview.ReadAsArray() - want).max() <= 0.5


def test_gdal_takes_no_valid_float_for_nodata(tmp_path):
    pixels = np.float32([-9998, -10000] * 300)[None, None].repeat(2, 1)
    file = gis.load(gis.convert(gis.make(tmp_path / "in.tif", pixels, nodata=-9999))[0])
    overview = file.GetRasterBand(1).GetOverview(0)
    assert overview.GetMaskBand().ReadAsArray().all()
    assert np.allclose(overview.ReadAsArray(), -9999, rtol=2e-6)


@pytest.mark.parametrize("bands", [1, 2])
def test_a_cog_larger_than_memory(tmp_path, bands):
    source = tmp_path / "in.tif"
    succeeds("generate", source, "--size", 4000, "--bands", bands)
    settings = {"engine.memory": "64M", "engine.threads": 2, "output.block": 256}
    target = gis.assert_reads_as(source, gis.samples(source), settings)
    assert_cog(target)
    assert structure(target)["LAYOUT"] == "COG"
    first = target.read_bytes()
    assert run(source, tmp_path / "again.tif", settings=settings).read_bytes() == first


def test_plain_geotiff(tmp_path):
    pixels = picture(700, 300)
    source = gis.make(tmp_path / "in.tif", pixels)
    target = gis.assert_reads_as(source, pixels, {"output.format": "gtiff"})
    assert "LAYOUT" not in structure(target)
    assert gis.load(target).GetGeoTransform() == gis.TRANSFORM


@pytest.mark.parametrize(("compress", "level"), [("deflate", 12), ("zstd", 19)])
def test_a_level_gives_a_smaller_file(tmp_path, compress, level):
    pixels = np.tile(picture(50, 300), 8)
    source = gis.make(tmp_path / "in.tif", pixels)
    fast, small = (
        gis.assert_reads_as(source, pixels, {"output.compress": compress, "output.level": value})
        .stat()
        .st_size
        for value in ("auto", level)
    )
    assert small < fast


@pytest.mark.parametrize(
    ("dtype", "bands", "marked", "settings"),
    [
        ("uint8", 1, "nodata", {}),
        ("uint16", 3, "nodata", {"output.level": 9}),
        ("uint8", 3, "alpha", {"output.interleave": "band"}),
        ("uint16", 1, "alpha", {}),
        ("uint16", 3, "mask", {}),
    ],
)
def test_png(tmp_path, dtype, bands, marked, settings):
    pixels = picture(530, 520, bands, dtype) * np.array(1 if dtype == "uint8" else 251, dtype)
    invalid = holes(pixels)
    pixels[:, invalid] = 0
    if marked == "alpha":
        pixels = np.vstack([pixels, np.where(invalid, 0, 200).astype(dtype)[None]])
    source = gis.make(
        tmp_path / "in.tif",
        pixels,
        nodata=0 if marked == "nodata" else None,
        edit={"alpha": last_is_alpha, "mask": masked_by(invalid)}.get(marked),
    )
    target = run(source, tmp_path / "out.png", settings=settings)
    assert gis.load(target).GetDriver().ShortName == "PNG"
    assert np.array_equal(gis.samples(target)[: len(pixels)], pixels)
    assert np.array_equal(gis.valid(target), ~invalid)


def test_a_png_larger_than_memory(tmp_path):
    pixels = np.tile(picture(300, 600), 30)
    source = gis.make(tmp_path / "in.tif", pixels)
    settings = {"engine.memory": "64M", "engine.threads": 2}
    assert np.array_equal(gis.samples(run(source, tmp_path / "o.png", settings=settings)), pixels)


@pytest.mark.parametrize(
    ("dtype", "bands", "remedy"), [("float32", 1, "output.type"), ("uint8", 2, "input.bands")]
)
def test_what_png_cannot_hold_is_refused(tmp_path, dtype, bands, remedy):
    source = gis.make(tmp_path / "in.tif", picture(bands=bands, dtype=dtype))
    assert remedy in gis.refused(source, {"output.format": "png"}, code=78)


@pytest.mark.parametrize("form", ["cog", "png"])
def test_a_failed_write_leaves_nothing(tmp_path, form):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    source = gis.make(tmp_path / "in.tif", picture())
    error = gis.refused(source, {"output.format": form}, code=74, preexec_fn=limit_files)
    assert "out.tif: cannot write" in error


def test_a_small_output_is_classic_tiff(tmp_path):
    pixels = picture()
    with tifffile.TiffFile(gis.convert(gis.make(tmp_path / "in.tif", pixels))[0]) as file:
        assert not file.is_bigtiff


@pytest.mark.slow
@pytest.mark.parametrize("compress", ["none", "deflate"])
def test_an_output_past_four_gibibytes(tmp_path, compress):
    """The input's tiles are all one tile of noise, so only the output takes room."""
    side, block = 45056, 512
    tile = np.random.default_rng(1).integers(0, 65536, (block, block), dtype="uint16")
    source = tmp_path / "in.tif"
    empty = (None for _ in range((side // block) ** 2))
    tifffile.imwrite(source, empty, shape=(side, side), dtype="uint16", tile=(block, block))
    start = source.stat().st_size
    with open(source, "ab") as file:
        file.write(tile.tobytes())
    with tifffile.TiffFile(source, mode="r+b") as file:
        tags = file.pages[0].tags
        for name, value in (("TileOffsets", start), ("TileByteCounts", tile.nbytes)):
            tags[name].overwrite([value] * tags[name].count)

    target = run(source, tmp_path / "out.tif", settings={"output.compress": compress})
    try:
        assert target.stat().st_size > 2**32
        assert_cog(target)
        file = gis.load(target)
        for at in range(0, side, 29 * block):
            assert np.array_equal(file.ReadAsArray(at, at, block, block), tile)
    finally:
        os.remove(target)


@pytest.mark.parametrize(
    ("dtype", "opaque", "settings"),
    [
        ("uint16", 65535, {}),
        ("uint16", 255, {}),
        ("uint16", 4095, {"input.range": "0 255"}),
        ("int16", 255, {"output.rescale": "no"}),
        ("float32", 255, {}),
    ],
)
def test_opaque_stays_opaque_in_another_type(tmp_path, dtype, opaque, settings):
    pixels = picture(bands=4, dtype=dtype)
    pixels[3], pixels[3, :50], pixels[3, :20] = opaque, opaque // 5, 0
    source = gis.make(tmp_path / "in.tif", pixels, "PHOTOMETRIC=RGB ALPHA=YES")
    result, _ = gis.convert(source, {"output.type": "uint8"} | settings)
    assert list(gis.samples(result)[3, [0, 30, 100], 7]) == [0, 51, 255]
