"""Scenes of many files, formats that GDAL reads, and files that must be refused."""

import os
import re
import resource
import struct
import subprocess

import numpy as np
import pytest
import tifffile

from gis import (
    TRANSFORM,
    assert_reads_as,
    convert,
    crs,
    gdal,
    load,
    make,
    refused,
    rpc_items,
    samples,
    valid,
)
from helpers import BIN, DEVICES, fails, picture, succeeds, write_tiff

SINUSOIDAL = "+proj=sinu +lon_0={} +R=6371007.181"
OTHER_FORMATS = {
    "in.jp2": ("JP2OpenJPEG", "REVERSIBLE=YES QUALITY=100 BLOCKXSIZE=128 BLOCKYSIZE=128"),
    "in.ntf": ("NITF", "ICORDS=N"),
    "in.img": ("ENVI", "INTERLEAVE=BIL"),
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "delivery").mkdir()
    return tmp_path / "delivery"


def test_hundreds_of_bands_in_natural_order_with_few_descriptors(folder):
    pixels = picture(40, 30, 242, "int16")
    for index in range(242):
        write_tiff(folder / f"EO1_B{index + 1}_L1T.TIF", pixels[index : index + 1])
    (folder / "EO1_B1_L1T.TIF.aux.xml").write_text("<PAMDataset/>")
    target = folder.parent / "out.tif"
    options = ["-p", "none", "-d", "cpu", "-s", "input.files=EO1_B*", "-s", "output.block=256"]
    succeeds(
        "run",
        folder,
        target,
        *options,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert np.array_equal(samples(target), pixels)
    file = load(target)
    assert file.GetRasterBand(10).GetDescription() == "EO1_B10_L1T"


def test_files_may_differ_in_type_layout_and_nodata(folder):
    pixels = picture(700, 600, 4, "int16")
    pixels[0, :9], pixels[1:3, 300:320], pixels[3, -9:] = 0, -999, 0
    (folder / "sub").mkdir()
    make(folder / "a.tif", pixels[:1].astype("u1"), "TILED=YES COMPRESS=LZW", nodata=0)
    make(folder / "sub/b.tif", pixels[1:3], "BLOCKYSIZE=7 COMPRESS=DEFLATE", nodata=-999)
    make(folder / "c.png", pixels[3:].astype("u1"), driver="PNG", nodata=0)
    target, _ = convert(folder, {"input.files": "a.tif, */B.*, c.png", "input.bands": "4, 1-3"})
    want = pixels[[3, 0, 1, 2]]
    assert samples(target).dtype == "int16"
    for index, (got, plane) in enumerate(zip(samples(target), want, strict=True), 1):
        assert np.array_equal(valid(target, index), plane > 0)
        assert np.array_equal(got[plane > 0], plane[plane > 0])


def test_a_later_file_supplies_the_coordinate_system(folder):
    make(folder / "B1.tif", picture(), located=False, edit=lambda d: d.SetGeoTransform(TRANSFORM))
    make(folder / "B2.tif", picture(), edit=lambda d: d.SetMetadataItem("AREA_OR_POINT", "Point"))
    file = load(convert(folder, {"input.files": "B*.tif"})[0])
    assert file.GetSpatialRef().GetAuthorityCode(None) == "32633"
    assert file.GetGeoTransform() == TRANSFORM
    make(folder / "B3.tif", picture(), edit=lambda d: d.SetSpatialRef(crs("EPSG:32634")))
    assert "coordinate system" in refused(folder, {"input.files": "B*.tif"})


@pytest.mark.parametrize(
    ("first", "other", "same"),
    [
        (SINUSOIDAL.format(0), SINUSOIDAL.format(0), True),
        (SINUSOIDAL.format(0), SINUSOIDAL.format(90), False),
        (SINUSOIDAL.format(0), "EPSG:32633", False),
        ("EPSG:25833", "+proj=utm +zone=33 +ellps=GRS80 +towgs84=0,0,0", True),
        ("EPSG:32633", "+proj=utm +zone=33 +datum=WGS84 +units=ft", False),
        ("EPSG:32633", "EPSG:32633+5773", True),
        ("EPSG:32633+3855", "EPSG:32633+5773", False),
    ],
)
def test_systems_are_compared_however_they_are_spelt(folder, first, other, same):
    for band, system in enumerate([first, other]):
        make(folder / f"B{band}.tif", picture(), edit=lambda d, s=system: d.SetSpatialRef(crs(s)))
    if same:
        target, _ = convert(folder, {"input.files": "B*.tif"})
        assert load(target).GetSpatialRef().IsSame(load(folder / "B0.tif").GetSpatialRef())
    else:
        assert "B1.tif: lies on another grid" in refused(folder, {"input.files": "B*.tif"})


def tie(east=0, size=30, order=1):
    x, _, _, y, _, _ = TRANSFORM
    corners = [(column, row) for column in (0, 300) for row in (0, 200)]
    points = [gdal.GCP(x + east + size * c, y - size * r, 0, c, r) for c, r in corners]
    return lambda dataset: dataset.SetGCPs(points[::order], crs("EPSG:32633"))


def aim(**changed):
    return lambda dataset: dataset.SetMetadata(rpc_items(**changed), "RPC")


def grid(dataset):
    dataset.SetGeoTransform(TRANSFORM)


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ([tie(), tie(0.001, order=-1), grid], None),
        ([None, tie(), tie(15)], "control points"),
        ([grid, grid, tie(size=31)], "control points"),
        ([aim(), None, aim(ERR_BIAS=[3], LINE_OFF=[100.0001])], None),
        ([grid, aim(), aim(SAMP_OFF=[201])], "RPCs"),
    ],
)
def test_control_points_and_cameras_must_agree(folder, edits, cause):
    for band, edit in enumerate(edits):
        make(folder / f"B{band}.tif", picture(), located=False, edit=edit)
    if cause:
        assert re.search(f"B2.tif: .*{cause} disagree", refused(folder, {"input.files": "B*"}))
    else:
        assert "georeferencing" not in convert(folder, {"input.files": "B*"})[1]


def test_mistakes_in_a_delivery_are_named(folder):
    make(folder / "B1.tif", picture())
    assert "input.files" in refused(folder, code=66)
    assert "C*.tif" in refused(folder, {"input.files": "B1.tif, C*.tif"}, code=66)
    assert "band 2" in refused(folder, {"input.files": "B1.tif", "input.bands": 2}, code=78)


@pytest.mark.parametrize("name", OTHER_FORMATS)
def test_other_formats(tmp_path, name):
    driver, options = OTHER_FORMATS[name]
    pixels = picture(bands=5 if driver == "ENVI" else 3)
    source = make(tmp_path / name, pixels, options, driver=driver)
    file = load(assert_reads_as(source, pixels))
    assert file.GetGeoTransform() == pytest.approx(TRANSFORM)
    assert file.GetSpatialRef().GetAuthorityCode(None) == "32633"
    os.truncate(source, source.stat().st_size - 100)
    assert "cut off" in refused(source)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(
    "end", ["", "EN", "lines", "Standard\n", "type = 1", "leave = bi", "info =", "North,", "Band 1"]
)
def test_an_envi_header_that_is_cut_off_is_refused(tmp_path, bands, end):
    pixels = picture(40, 30, bands)
    source = make(tmp_path / "in.img", pixels, "INTERLEAVE=BIL", driver="ENVI")
    text = (tmp_path / "in.hdr").read_text()
    (tmp_path / "in.hdr").write_text(text[: text.index(end) + len(end)])
    if (bands, end) == (1, "leave = bi"):
        assert_reads_as(source, pixels)
    else:
        assert re.search("in.hdr: .* is cut off", refused(source))


def test_an_envi_header_as_people_type_it(tmp_path):
    pixels, source = picture(40, 30, 2), tmp_path / "in.raw"
    pixels.astype("<u2").tofile(source)
    text = "ENVI\r\n; typed\r\nsamples=40\r\nlines=30\r\nbands=2\r\nData Type=12\r\ninterleave=BSQ"
    (tmp_path / "in.hdr").write_text(text)
    assert_reads_as(source, pixels)
    assert "in.hdr: gives no byte order" in convert(source)[1]
    pixels.astype(">u2").tofile(source)
    (tmp_path / "in.hdr").write_text(text + "\r\nsensor type =\r\nbyte order = 1")
    assert_reads_as(source, pixels)
    assert "byte order" not in convert(source)[1]


def test_the_first_array_of_a_container_is_read(tmp_path):
    pixels = picture(bands=2, dtype="int16")
    source = make(tmp_path / "in.nc", pixels, "FORMAT=NC4", driver="netCDF")
    assert_reads_as(source, pixels[:1])
    assert "first" in convert(source)[1]


def test_only_other_formats_and_sidecars_need_gdal(tmp_path, folder):
    without = os.environ | {"GPUENH_GDAL": str(tmp_path / "absent.so")}
    placed = make(folder / "B1.tif", picture())
    make(folder / "B2.tif", picture(), edit=lambda d: d.SetMetadataItem("AREA_OR_POINT", "Point"))
    for name in ("B1.tfw", "B1.prj", "B1.IMD", "B1.xml", "B1.aux", "B1.tif.ovr"):
        (folder / name).write_text("says nothing that the scene lacks")
    assert "EPSG:32633" in succeeds("info", folder, "-s", "input.files=*.tif", env=without).stdout
    (tmp_path / "bare.tfw").write_text("1 0 0 -1 5 5")
    assert (
        "4.5" in succeeds("info", write_tiff(tmp_path / "bare.tif", picture()), env=without).stdout
    )

    (folder / "B1.tif.aux.xml").write_text("<PAMDataset/>")
    (tmp_path / "bare.prj").write_text("EPSG:4326")
    for source in (
        placed,
        tmp_path / "bare.tif",
        make(tmp_path / "in.img", picture(), driver="ENVI"),
    ):
        error = refused(source, env=without)
        assert "need GDAL" in error and "absent.so: cannot open shared object file" in error


def test_the_spool_opens_only_formats_that_hold_everything_themselves(tmp_path):
    incoming, pixels = tmp_path / "spool/incoming", picture()
    incoming.mkdir(parents=True)
    for name, (driver, options) in OTHER_FORMATS.items():
        make(incoming / name.replace("in", driver), pixels, options, driver=driver)
    make(incoming / "esri.bil", pixels, driver="EHdr")
    make(incoming / "imagine.img", pixels, driver="HFA")
    outside = make(tmp_path / "outside.tif", pixels)
    (incoming / "pointer.tif").write_text(
        '<VRTDataset rasterXSize="300" rasterYSize="200"><VRTRasterBand dataType="UInt16">'
        f"<SimpleSource><SourceFilename>{outside}</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    )
    assert "300 x 200" in succeeds("info", incoming / "pointer.tif").stdout
    settings = ["job.pipeline=none", "spool.settle=0", f"engine.devices={DEVICES}"]
    command = [BIN / "gpuenhd", "--spool", incoming.parent, "--once", *(f"-s{s}" for s in settings)]
    subprocess.run(command, check=True, timeout=300)

    for driver, _ in OTHER_FORMATS.values():
        result = incoming.parent / f"output/{driver}.tif"
        assert np.array_equal(samples(result), pixels)
        assert load(result).GetGeoTransform() == pytest.approx(TRANSFORM)
    errors = incoming.parent.glob("failed/*/error.txt")
    esri, imagine, pointer = sorted(path.read_text() for path in errors)
    assert "imagine.img: is not in a format" in imagine
    assert "esri.hdr is not a valid ENVI header" in esri
    assert "pointer.tif: is not in a format" in pointer


def test_no_output_replaces_a_file_of_the_input(folder):
    band = make(folder / "B1.tif", picture())
    fails(73, "run", folder, band, "--force", "-d", DEVICES, "-s", "input.files=B*.tif")
    assert np.array_equal(samples(band), picture())


def test_complex_and_cmyk_are_refused_by_name(tmp_path):
    assert "complex" in refused(make(tmp_path / "a.tif", picture().astype("c8")))
    assert "complex" in refused(make(tmp_path / "b.img", picture().astype("c8"), driver="ENVI"))
    inks = picture(bands=4, dtype="uint8")
    assert "CMYK" in refused(make(tmp_path / "c.tif", inks, "PHOTOMETRIC=CMYK"))


def spoil_fifth_block(source):
    with tifffile.TiffFile(source) as file:
        start, size = file.pages[0].dataoffsets[4], file.pages[0].databytecounts[4]
    with source.open("r+b") as file:
        file.seek(start + size // 4)
        file.write(bytes(size - size // 4))
    return source


@pytest.mark.parametrize("codec", ["DEFLATE", "LZW", "ZSTD", "PACKBITS", "JPEG", "LZMA"])
def test_a_bad_block_is_located(tmp_path, codec):
    pixels = picture(600, 600, dtype="uint8") // 8
    source = make(tmp_path / "in.tif", pixels, f"TILED=YES COMPRESS={codec}")
    assert "damaged (the tile at x 256, y 256" in refused(spoil_fifth_block(source))


@pytest.mark.parametrize(
    ("dtype", "interleave", "cause"),
    [
        ("float32", "PIXEL", "libtiff 4.7"),
        ("float32", "BAND", "damaged"),
        ("uint16", "PIXEL", "damaged"),
    ],
)
def test_lerc_that_may_only_be_too_new_is_not_called_damaged(tmp_path, dtype, interleave, cause):
    options = f"TILED=YES COMPRESS=LERC INTERLEAVE={interleave}"
    source = make(tmp_path / "in.tif", picture(600, 600, 2, dtype), options)
    error = refused(spoil_fifth_block(source))
    assert "the tile at x 256, y 256" in error and cause in error


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({256: 2**20 + 1}, "limit of 1048576 px"),
        ({277: 4097}, "limit of 4096 bands"),
        ({256: 2**20, 257: 2**20, 277: 2}, "limit of 2^40"),
        ({256: 2**20, 257: 2**20, 278: 2**20}, "damaged"),
        ({257: 500000}, "damaged"),
        ({256: 60000, 257: 60000, 322: 65536, 323: 65536}, "limit of 512 MiB"),
        ({258: 48}, "48-bit"),
        ({259: 40000}, "compression 40000"),
        ({317: 3}, "predictor"),
        ({273: 2**31}, "cut off"),
    ],
)
def test_impossible_headers(tmp_path, tags, cause):
    entries = {256: 8, 257: 8, 258: 8, 259: 8, 262: 1, 273: 8, 277: 1, 278: 8, 279: 64} | tags
    directory = b"".join(struct.pack("<HHII", k, 4, 1, v) for k, v in sorted(entries.items()))
    source = tmp_path / "in.tif"
    source.write_bytes(
        struct.pack("<2sHI64sH", b"II", 42, 72, b"?", len(entries)) + directory + bytes(4)
    )
    assert cause in refused(source)


def test_tags_cannot_multiply_a_files_size(tmp_path):
    size = 2**22
    entries = [(256, 4, 1, 8), (257, 4, 1, 8), (273, 4, 1, 8), (279, 4, 1, 8)]
    entries += [(60000 + i, 1, size, 8) for i in range(2000)]
    directory = b"".join(struct.pack("<HHII", *entry) for entry in entries)
    source = tmp_path / "in.tif"
    start = struct.pack(f"<2sHI{size}sH", b"II", 42, size + 8, b"", len(entries))
    source.write_bytes(start + directory + bytes(4))
    assert "impossibly large" in refused(source)
