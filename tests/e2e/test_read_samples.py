"""Every way of storing samples and of marking them invalid reads back right."""

import numpy as np
import pytest
import tifffile

from gis import assert_reads_as, convert, gdal, load, make, refused, samples, valid
from helpers import DEVICES, picture, succeeds, write_tiff

TILED = "TILED=YES BLOCKXSIZE=64 BLOCKYSIZE=48"


def noise(bands, dtype, low, high):
    return np.random.default_rng(3).integers(low, high, (bands, 70, 131)).astype(dtype)


def with_hole(pixels, value):
    pixels[:, 20:40, 30:90] = value
    return pixels


def outside_hole(pixels):
    return with_hole(np.ones(pixels.shape, bool), False)[0]


@pytest.mark.parametrize(
    ("dtype", "bands", "options"),
    [
        ("uint8", 3, "BLOCKYSIZE=1"),
        ("uint8", 5, "COMPRESS=PACKBITS INTERLEAVE=BAND"),
        ("uint8", 3, f"COMPRESS=WEBP WEBP_LOSSLESS=YES {TILED}"),
        ("uint16", 1, "COMPRESS=DEFLATE PREDICTOR=2 TILED=YES"),
        ("uint16", 11, f"COMPRESS=DEFLATE PREDICTOR=2 ENDIANNESS=BIG {TILED}"),
        ("uint16", 2, f"ENDIANNESS=BIG BIGTIFF=YES INTERLEAVE=BAND {TILED}"),
        ("int16", 3, "COMPRESS=LZW PREDICTOR=2 ENDIANNESS=BIG BLOCKYSIZE=7"),
        ("int16", 4, "COMPRESS=ZSTD PREDICTOR=2 BLOCKYSIZE=7"),
        ("int16", 2, f"COMPRESS=LZMA {TILED}"),
        ("float32", 3, f"COMPRESS=DEFLATE PREDICTOR=3 {TILED}"),
        ("float32", 1, "COMPRESS=ZSTD PREDICTOR=2 ENDIANNESS=BIG"),
        ("float32", 2, f"COMPRESS=LERC_ZSTD {TILED}"),
    ],
)
def test_layouts_and_codecs(tmp_path, dtype, bands, options):
    pixels = picture(601, 333, bands, dtype)
    assert_reads_as(make(tmp_path / "in.tif", pixels, options), pixels)


@pytest.mark.parametrize("options", ["PHOTOMETRIC=YCBCR TILED=YES", "INTERLEAVE=BAND"])
def test_jpeg(tmp_path, options):
    source = make(tmp_path / "in.tif", picture(bands=3, dtype="uint8"), f"COMPRESS=JPEG {options}")
    assert_reads_as(source, samples(source))


@pytest.mark.parametrize("tile", [None, (48, 64)])
def test_ycbcr_without_jpeg_becomes_rgb_in_stored_order(tmp_path, tile):
    luma = picture(dtype="uint8")[0]
    gray = np.dstack([luma, np.full_like(luma, 128), np.full_like(luma, 128)])
    upside_down = [(274, "H", 1, 4, True)]
    source = tmp_path / "in.tif"
    tifffile.imwrite(source, gray, photometric="ycbcr", tile=tile, extratags=upside_down)
    target = assert_reads_as(source, np.array([luma] * 3))
    with tifffile.TiffFile(target) as file:
        assert file.pages[0].tags["Orientation"].value == 4


@pytest.mark.parametrize("bits", [1, 3, 7, 10, 11, 12, 15, 17, 23, 24])
def test_bit_depths(tmp_path, bits):
    stored, widened = ("u1", "u1") if bits < 8 else ("u2", "u2") if bits < 16 else ("u4", "f4")
    pixels = noise(2, stored, 0, 2**bits)
    options = f"NBITS={bits} " + (f"COMPRESS=LZW {TILED}" if bits % 2 else "ENDIANNESS=BIG")
    assert_reads_as(make(tmp_path / "in.tif", pixels, options), pixels.astype(widened))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["i1", "i4", "u4", "i8", "f2", "f8"])
def test_other_types_widen_without_a_warning_while_exact(tmp_path, dtype, order):
    pixels = noise(2, dtype, 0 if dtype == "u4" else -128, 127)
    source = write_tiff(tmp_path / "in.tif", pixels, byteorder=order)
    assert_reads_as(source, pixels.astype("i2" if dtype == "i1" else "f4"))
    assert "float32 cannot" not in convert(source)[1]


@pytest.mark.parametrize(
    ("dtype", "value"), [("u4", 2**24 + 1), ("i4", -(2**30) - 1), ("i8", 2**60 + 1), ("f8", 0.1)]
)
def test_a_conversion_rounds_only_when_asked(tmp_path, dtype, value):
    pixels = noise(2, dtype, 1, 100)
    pixels[1, -1, -1] = value
    source = write_tiff(tmp_path / "in.tif", pixels)
    assert "output.type = float32" in refused(source)
    assert_reads_as(source, pixels.astype("f4"), {"output.type": "float32"})
    assert "float32 cannot hold" in convert(source, pipeline="highboost")[1]


def test_nodata_is_compared_before_rounding(tmp_path):
    most = 2**31 - 1
    pixels = with_hole(noise(1, "i4", most - 9, most), most)
    source = make(tmp_path / "in.tif", pixels, nodata=most)
    target, warnings = convert(source, {"output.type": "float32"})
    file = load(target)
    marker = np.float32(file.GetRasterBand(1).GetNoDataValue())
    assert np.array_equal(samples(target)[0] != marker, outside_hole(pixels))
    assert np.array_equal(valid(target), outside_hole(pixels))
    assert "float32 cannot hold" in warnings


@pytest.mark.parametrize(
    ("dtype", "stored", "tag"),
    [
        ("f4", np.nan, "nan"),
        ("f4", np.nan, "-1.#QNAN"),
        ("f4", -np.inf, "-inf"),
        ("f4", -9999.9, "-9999,9"),
        ("f4", np.finfo("f4").min, "-3.40282e+38"),
        ("f4", np.finfo("f4").min, "-3.4028235e+38"),
        ("f4", -3.4e38, "-3.4028234663852886e+38"),
        ("f8", np.finfo("f8").min, "-1.7976931348623157e+308"),
        ("i1", -128, "-128"),
        ("u2", 65535, " 65535.0 "),
    ],
)
def test_kinds_of_nodata(tmp_path, dtype, stored, tag):
    pixels = with_hole(noise(1, dtype, 1, 100), stored)
    target, _ = convert(write_tiff(tmp_path / "in.tif", pixels, nodata=tag), pipeline="stretch")
    assert np.array_equal(valid(target) & np.isfinite(samples(target)[0]), outside_hole(pixels))
    assert np.ptp(samples(target)[0][outside_hole(pixels)]) < 200


@pytest.mark.parametrize("tag", ["-9999", "256", "0.5", "nan"])
def test_nodata_that_the_type_cannot_hold_is_ignored(tmp_path, tag):
    target, warnings = convert(write_tiff(tmp_path / "in.tif", noise(1, "u1", 0, 256), nodata=tag))
    assert valid(target).all()
    assert "ignored" in warnings


def test_the_setting_overrides_the_tag(tmp_path):
    pixels = with_hole(noise(1, "u2", 8, 100), 7)
    source = make(tmp_path / "in.tif", pixels, nodata=50)
    assert np.array_equal(valid(convert(source, {"input.nodata": 7})[0]), outside_hole(pixels))
    assert valid(convert(source, {"input.nodata": "none"})[0]).all()


def with_palette(dataset):
    table = gdal.ColorTable()
    table.CreateColorRamp(0, (0, 9, 0), 255, (255, 99, 50))
    dataset.GetRasterBand(1).SetColorTable(table)


def with_color_key(dataset):
    dataset.SetMetadataItem("NODATA_VALUES", "7 7 7")


@pytest.mark.parametrize(
    ("bands", "dtype", "hole", "making", "settings"),
    [
        (4, "u1", 0, {"options": "PHOTOMETRIC=RGB ALPHA=YES"}, {"input.bands": "1-3"}),
        (3, "u1", 7, {"edit": with_color_key}, {}),
        (1, "u1", 7, {"edit": with_palette, "nodata": 7}, {}),
        (1, "u1", 7, {"options": "PHOTOMETRIC=MINISWHITE", "nodata": 7}, {}),
        (1, "u4", 2**32 - 1, {"nodata": 2**32 - 1}, {}),
        (1, "f8", np.finfo("f8").min, {"nodata": float(np.finfo("f8").min)}, {}),
    ],
)
def test_recorded_settings_hide_the_same_pixels(tmp_path, bands, dtype, hole, making, settings):
    pixels = with_hole(noise(bands, dtype, 8, 100), hole)
    source = make(tmp_path / "in.tif", pixels, **making)
    first, _ = convert(source, settings)
    job, again = tmp_path / "job.ini", tmp_path / "again.tif"
    job.write_text(load(first).GetMetadataItem("GPUENH_SETTINGS"))
    succeeds("run", source, again, "-c", job, "-d", DEVICES)
    assert np.array_equal(valid(again), outside_hole(pixels))
    assert np.array_equal(samples(again), samples(first), equal_nan=True)


@pytest.mark.parametrize("nodata", [None, -5])
@pytest.mark.parametrize("options", ["BLOCKYSIZE=4", f"COMPRESS=DEFLATE {TILED}"])
def test_sparse_blocks(tmp_path, options, nodata):
    pixels = picture(bands=2, dtype="int16")
    pixels[:, :100] = pixels[:, 160:170] = nodata or 0
    source = make(tmp_path / "in.tif", pixels, f"SPARSE_OK=YES {options}", nodata=nodata)
    with tifffile.TiffFile(source) as file:
        assert 0 in file.pages[0].databytecounts
    assert_reads_as(source, pixels)


@pytest.mark.parametrize("driver", ["GTiff", "PNG", "GIF"])
def test_a_palette_expands_and_its_nodata_entry_masks(tmp_path, driver):
    colors = np.array([(0, 0, 0), (0, 0, 0), (200, 10, 90), (1, 255, 128)], "u1")

    def add_palette(dataset):
        table = gdal.ColorTable()
        for index, color in enumerate(colors.tolist()):
            table.SetColorEntry(index, tuple(color))
        dataset.GetRasterBand(1).SetColorTable(table)

    indices = noise(1, "u1", 0, 4)
    target, _ = convert(make(tmp_path / "in", indices, driver=driver, nodata=0, edit=add_palette))
    assert np.array_equal(samples(target), np.moveaxis(colors[indices[0]], -1, 0))
    assert np.array_equal(valid(target), indices[0] != 0)


def test_white_is_zero_inverts_samples_and_nodata(tmp_path):
    pixels = with_hole(noise(1, "u2", 1, 65536), 0)
    source = write_tiff(tmp_path / "in.tif", pixels, nodata=0, photometric="miniswhite")
    assert np.array_equal(valid(assert_reads_as(source, 65535 - pixels)), outside_hole(pixels))


@pytest.mark.parametrize(
    "dtype, bits, nodata", [("u1", 1, 2), ("u1", 4, 255), ("u2", 12, 65535), ("u4", 20, 2**24)]
)
def test_white_is_zero_keeps_sparse_blocks_invalid_when_nodata_is_past_white(
    tmp_path, dtype, bits, nodata
):
    pixels = noise(1, dtype, 0, 2**bits)
    pixels[:, :32] = nodata
    options = f"BLOCKYSIZE=16 NBITS={bits} PHOTOMETRIC=MINISWHITE"
    source = make(tmp_path / "in.tif", pixels, options, nodata=nodata)
    # GDAL leaves out only the blocks that it is never given.
    with tifffile.TiffFile(source, mode="r+b") as file:
        for name in "StripOffsets", "StripByteCounts":
            tag = file.pages[0].tags[name]
            tag.overwrite((0, 0, *tag.value[2:]))
    target, _ = convert(source)
    assert np.array_equal(valid(target), pixels[0] != nodata)
    assert np.array_equal(samples(target)[:, 32:], 2**bits - 1 - pixels[:, 32:])


def test_only_the_first_page_is_read(tmp_path):
    source = write_tiff(tmp_path / "in.tif", picture())
    write_tiff(source, picture(50, 40), append=True)
    assert_reads_as(source, picture())
    assert "page" in convert(source)[1]


@pytest.mark.parametrize("below", [False, True], ids=["after", "below"])
@pytest.mark.parametrize("form", [{}, {"bigtiff": True, "byteorder": ">"}], ids=["plain", "big"])
def test_a_thumbnail_is_not_the_scene(tmp_path, below, form):
    source = tmp_path / "in.tif"
    with tifffile.TiffWriter(source, **form) as file:
        maker = [(271, "s", 0, "Camera", True)]
        file.write(picture(30, 20)[0], subfiletype=1, subifds=int(below), extratags=maker)
        file.write(picture()[0], compression="lzma")
    assert load(assert_reads_as(source, picture())).RasterXSize == 300
    (tmp_path / "in.tif.aux.xml").write_text(
        "<PAMDataset><GeoTransform>7, 2, 0, 9, 0, -2</GeoTransform></PAMDataset>"
    )
    target, warnings = convert(source)
    assert load(target).GetGeoTransform() == (7, 2, 0, 9, 0, -2) and "page" not in warnings
    with tifffile.TiffFile(target) as file:
        assert file.pages[0].tags["Make"].value == "Camera"


def test_a_fourth_band_is_alpha_only_when_tagged(tmp_path):
    pixels = noise(4, "u1", 1, 256)
    with_hole(pixels[3:], 0)
    data = make(tmp_path / "nir.tif", pixels, "PHOTOMETRIC=RGB ALPHA=UNSPECIFIED")
    assert valid(assert_reads_as(data, pixels)).all()
    alpha = make(tmp_path / "alpha.tif", pixels, "PHOTOMETRIC=RGB ALPHA=YES")
    assert np.array_equal(valid(convert(alpha)[0]), outside_hole(pixels))
    assert valid(assert_reads_as(alpha, pixels, {"input.alpha": "none"})).all()

    target, _ = convert(alpha, {"input.bands": "2"})
    assert len(samples(target)) == 1
    assert np.array_equal(valid(target), outside_hole(pixels))


@pytest.mark.parametrize("where", ["internal", "sidecar"])
@pytest.mark.parametrize("options", ["", f"INTERLEAVE=BAND {TILED}"])
def test_masks(tmp_path, where, options):
    pixels = picture(700, 600, 2)
    mask = picture(700, 600, seed=2) > 100
    source = make(tmp_path / "in.tif", pixels, options)
    if where == "sidecar":
        make(tmp_path / "IN.TIF.MSK", mask * np.uint8(255), "COMPRESS=LZW BLOCKYSIZE=7")
    else:
        tifffile.imwrite(source, mask[0], append="force", subfiletype=4, photometric="mask")
    target, _ = convert(source)
    assert np.array_equal(valid(target, 2), mask[0])
    assert np.array_equal(samples(target) * mask, pixels * mask)


def test_a_color_key_masks_only_where_every_band_matches(tmp_path):
    pixels = noise(3, "u1", 0, 2)

    def add_key(dataset):
        dataset.SetMetadataItem("NODATA_VALUES", "0 1 0")

    for driver in ("GTiff", "PNG"):
        source = make(tmp_path / f"in.{driver}", pixels, driver=driver, edit=add_key)
        want = (np.moveaxis(pixels, 0, -1) != (0, 1, 0)).any(-1)
        assert np.array_equal(valid(convert(source)[0]), want)


@pytest.mark.parametrize(
    ("bands", "bits"), [(1, 1), (1, 2), (1, 4), (1, 8), (1, 16), (2, 8), (3, 16), (4, 8), (4, 16)]
)
def test_png(tmp_path, bands, bits):
    pixels = noise(bands, "u2" if bits > 8 else "u1", bands % 2 == 0, 2**bits)
    options = f"NBITS={bits}" if bits < 8 else ""
    assert_reads_as(make(tmp_path / "in.png", pixels, options, driver="PNG"), pixels)


@pytest.mark.parametrize("codec", ["NONE", "DEFLATE PREDICTOR=2", "LZW", "ZSTD", "LZMA"])
def test_a_giant_strip(tmp_path, codec):
    pixels = np.zeros((1, 4200, 4100), "u2")
    pixels[:, ::50] = picture(4100, 84)
    options = f"COMPRESS={codec} BLOCKYSIZE=4200 ENDIANNESS=BIG"
    source = make(tmp_path / "in.tif", pixels, options + " LZMA_PRESET=0" * (codec == "LZMA"))
    assert ("in order" in succeeds("info", source).stdout) == (codec != "NONE")
    assert_reads_as(source, pixels, {"output.compress": "none", "output.format": "gtiff"})


@pytest.mark.slow
def test_a_scene_past_four_gibibytes(tmp_path):
    side, patch = 47000, picture(600, 500)[0]
    places = [(0, 0), (23000, 31000), (side - 600, side - 500)]
    options = ["BIGTIFF=YES", "TILED=YES", "SPARSE_OK=YES"]
    source = tmp_path / "in.tif"
    file = gdal.GetDriverByName("GTiff").Create(
        str(source), side, side, 1, gdal.GDT_UInt16, options
    )
    for x, y in places:
        file.GetRasterBand(1).WriteArray(patch, x, y)
    del file

    target, _ = convert(source, {"output.compress": "none"})
    try:
        assert target.stat().st_size > 2**32
        for x, y in places:
            assert np.array_equal(load(target).ReadAsArray(x, y, 600, 500), patch)
        again, _ = convert(target)
        assert np.array_equal(load(again).ReadAsArray(*places[-1], 600, 500), patch)
    finally:
        target.unlink()
