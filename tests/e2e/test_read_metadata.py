"""What a scene says of its samples reaches the output, for as long as it is true."""

import struct
import zlib

import numpy as np
import pytest
import tifffile

from gis import convert, crs, gdal, load, make, samples
from helpers import DEVICES, ROOT, picture, succeeds, write_tiff


def describe(dataset):
    dataset.SetMetadataItem("PLACE", "Ål <b> &amp; 'c'\n\"d\"")
    dataset.SetMetadataItem("CLOUDCOVER", "3", "IMAGERY")
    for index, color in enumerate([gdal.GCI_BlueBand, gdal.GCI_GreenBand, gdal.GCI_RedBand], 1):
        band = dataset.GetRasterBand(index)
        band.SetDescription(f"B{index} & co")
        band.SetColorInterpretation(color)
        band.SetScale(index / 1000)
        band.SetOffset(-0.2)
        band.SetUnitType("K")
        band.SetMetadata({"WAVELENGTH": str(400 + index), "STATISTICS_MEAN": "1"})


@pytest.mark.parametrize("access", [gdal.GA_Update, gdal.GA_ReadOnly], ids=["tags", "aux.xml"])
def test_descriptions_follow_their_bands(tmp_path, access):
    source = make(tmp_path / "in.tif", picture(bands=3), nodata=9)
    describe(gdal.Open(str(source), access))
    assert (tmp_path / "in.tif.aux.xml").exists() == (access == gdal.GA_ReadOnly)
    file = load(convert(source, {"input.bands": "3, 1"})[0])
    assert file.GetMetadataItem("PLACE") == "Ål <b> &amp; 'c'\n\"d\""
    assert file.GetMetadataItem("CLOUDCOVER", "IMAGERY") == "3"
    band = file.GetRasterBand(1)
    assert band.GetDescription() == "B3 & co"
    assert band.GetMetadata() == {"WAVELENGTH": "403"}
    assert (band.GetScale(), band.GetOffset(), band.GetUnitType()) == (0.003, -0.2, "K")
    assert band.GetNoDataValue() == 9
    assert band.GetColorInterpretation() == gdal.GCI_RedBand


def test_latin_1_that_gdal_copied_costs_no_metadata(tmp_path):
    make(tmp_path / "in.img", picture(bands=1), driver="ENVI")
    with open(tmp_path / "in.hdr", "ab") as header:
        header.write(b"band names = {0.6 \xb5m}\ndata gain values = {0.5}\n")
    (tmp_path / "in.img.aux.xml").unlink(missing_ok=True)
    gdal.Translate(
        str(tmp_path / "copy.tif"), str(tmp_path / "in.img"), metadataOptions=["TITLE=Küste"]
    )
    assert b"0.6 \xb5m" in (tmp_path / "copy.tif").read_bytes()
    file = load(convert(tmp_path / "copy.tif")[0])
    assert file.GetMetadataItem("TITLE") == "Küste"
    assert (file.GetRasterBand(1).GetDescription(), file.GetRasterBand(1).GetScale()) == (
        "0.6 µm",
        0.5,
    )


def test_a_control_byte_costs_no_metadata(tmp_path):
    item = '<Item name="D" sample="0" role="description">a\x01b</Item>'
    xml = f'\n<?xml version="1.0"?><GDALMetadata>{item}</GDALMetadata>'
    tifffile.imwrite(tmp_path / "in.tif", picture()[0], extratags=[(42112, 2, 0, xml.encode())])
    assert load(convert(tmp_path / "in.tif")[0]).GetRasterBand(1).GetDescription() == "a b"


def test_an_unreadable_nodata_tag_warns_only_if_it_counts(tmp_path):
    source = write_tiff(tmp_path / "in.tif", picture(), nodata="1.#QNAN")
    assert "not a number" in convert(source)[1]
    assert "not a number" not in convert(source, {"input.nodata": 0})[1]


def test_descriptive_tags_survive(tmp_path):
    tags = {
        "TIFFTAG_COPYRIGHT": "Agency",
        "TIFFTAG_XRESOLUTION": "72.5",
        "TIFFTAG_YRESOLUTION": "9",
    }
    source = make(tmp_path / "in.tif", picture(), edit=lambda dataset: dataset.SetMetadata(tags))
    assert load(convert(source)[0]).GetMetadata().items() >= tags.items()


def test_scale_and_offset_stay_only_while_true(tmp_path):
    pixels = picture(bands=3)
    source = make(tmp_path / "in.tif", pixels, edit=describe)
    target, _ = convert(source, {"output.type": "uint8", "input.range": "-100 410"})
    file = load(target)
    band = file.GetRasterBand(2)
    physical = samples(target)[1] * band.GetScale() + band.GetOffset()
    assert np.abs(physical - (pixels[1] * 0.002 - 0.2)).max() < 0.00201


@pytest.mark.parametrize(
    ("pipeline", "settings", "kept"),
    [
        ("nlm, highboost", {"nlm.search_radius": 2}, True),
        ("box_blur", {"engine.kernel_dir": ROOT / "kernels/examples"}, True),
        ("highboost", {"input.transform": "sqrt"}, False),
        ("highboost, wallis", {}, False),
        ("retinex", {}, False),
        ("msr", {}, False),
        ("stretch", {}, False),
    ],
)
def test_units_survive_the_stages_that_keep_them(tmp_path, pipeline, settings, kept):
    source = make(tmp_path / "in.tif", picture(60, 40, 3), edit=describe)
    gdal.Open(str(source), gdal.GA_Update).SetMetadata({"data_gain_values": "{1, 2, 3}"}, "ENVI")
    file = load(convert(source, settings, pipeline)[0])
    band = file.GetRasterBand(2)
    units = (band.GetScale() or 1, band.GetOffset() or 0, band.GetUnitType())
    assert units == ((0.002, -0.2, "K") if kept else (1, 0, ""))
    assert bool(file.GetMetadataItem("data_gain_values", "ENVI")) == kept


def test_netcdf_attributes_go_with_the_units(tmp_path):
    source = make(tmp_path / "in.nc", picture(), driver="netCDF", edit=halve)
    for pipeline, kept in (("highboost", "0.5"), ("wallis", None)):
        file = load(convert(source, pipeline=pipeline)[0])
        assert file.GetMetadataItem("Band1#scale_factor") == kept
        assert file.GetRasterBand(1).GetMetadataItem("scale_factor") == kept
        assert file.GetMetadataItem("x#units") == "m"


def halve(dataset):
    dataset.GetRasterBand(1).SetScale(0.5)


def physical(path, band=1):
    file = load(path)
    band = file.GetRasterBand(band)
    return band.ReadAsArray() * (band.GetScale() or 1) + (band.GetOffset() or 0)


def test_white_is_zero_keeps_its_physical_values(tmp_path):
    source = make(tmp_path / "in.tif", picture(), "PHOTOMETRIC=MINISWHITE", edit=halve)
    assert np.array_equal(physical(convert(source)[0]), picture()[0] * 0.5)


def test_heights_keep_their_z_scale(tmp_path):
    def edit(dataset):
        dataset.SetSpatialRef(crs("EPSG:32633+5773"))
        dataset.GetRasterBand(1).SetScale(0.25)
        dataset.GetRasterBand(1).SetOffset(-100)

    (tmp_path / "stack").mkdir()
    source = make(tmp_path / "stack/dem.tif", picture(), edit=edit)
    assert b"SCALE" not in source.read_bytes()
    want = picture()[0] * 0.25 - 100
    assert np.array_equal(physical(convert(source, {"highboost.boost": 0}, "highboost")[0]), want)
    narrowed, _ = convert(source, {"output.type": "uint8", "input.range": "0 510"})
    assert np.abs(physical(narrowed) - want).max() <= 0.25
    stretched, _ = convert(source, pipeline="stretch")
    assert np.array_equal(physical(stretched), samples(stretched)[0])
    make(tmp_path / "stack/band.tif", picture())
    stacked, _ = convert(source.parent, {"input.files": "band.tif, dem.tif"})
    assert np.array_equal(physical(stacked, 2), want)


def make_cube(path, wavelengths):
    count = len(wavelengths)
    picture(40, 30, count).tofile(path)
    lists = {"wavelength": wavelengths, "fwhm": range(10, 10 + count), "bbl": [1, 0, 1][:count]}
    lists["signal to noise"] = [w * 2 for w in wavelengths]
    path.with_suffix(".hdr").write_text(
        f"ENVI\nsamples = 40\nlines = 30\nbands = {count}\ndata type = 12\ninterleave = bsq\n"
        "byte order = 0\nwavelength units = nm\ndefault bands = {1, 1, 1}\n"
        "description = {a, b, c}\n"
        + "".join(f"{k} = {{\n {', '.join(map(str, v))}}}\n" for k, v in lists.items())
    )
    return path


def test_lists_follow_their_bands(tmp_path):
    (tmp_path / "stack").mkdir()
    cube = make_cube(tmp_path / "stack/a.img", [450, 550, 650])
    whole, _ = convert(cube)
    items = load(whole).GetMetadata("ENVI")
    assert items["bbl"].replace(" ", "") == "{1,0,1}" and "default_bands" in items
    assert not {"samples", "interleave", "byte_order"} & set(items)
    for source in (whole, cube):
        assert load(convert(source, {"input.bands": "3, 2"})[0]).GetMetadata("ENVI") == {
            "wavelength": "{650, 550}",
            "fwhm": "{12, 11}",
            "bbl": "{1, 0}",
            "signal_to_noise": "{1300, 1100}",
            "wavelength_units": "nm",
            "description": "{a, b, c}",
        }
    make_cube(tmp_path / "stack/b.img", [1600])
    stacked, _ = convert(cube.parent, {"input.files": "b.img, a.img"})
    assert load(stacked).GetMetadataItem("wavelength", "ENVI") == "{1600, 450, 550, 650}"

    write_tiff(tmp_path / "stack/qa.tif", picture(40, 30))
    file = load(convert(cube.parent, {"input.files": "qa.tif, a.img"})[0])
    assert file.GetMetadataItem("fwhm", "ENVI") is None
    assert [file.GetRasterBand(i).GetMetadataItem("fwhm") for i in (1, 4)] == [None, "12"]

    settings = {"engine.kernel_dir": ROOT / "kernels/examples", "input.bands": "3, 2"}
    assert "wavelength" not in load(convert(cube, settings, "ndvi")[0]).GetMetadata("ENVI")


def test_lists_as_scripts_write_them(tmp_path):
    lists = {
        "wavelengths": ("[450.0, 550.0, 650.0]", "[650.0, 450.0]"),
        "fwhm": ("(10, 11, 12)", "(12, 10)"),
        "bbl": ("0;1;1", "1, 0"),
        "band_names": ("{Blue [B2], Green [B3], Red [B4]}", "{Red [B4], Blue [B2]}"),
        "central_wavelength_nm": ("450 550 650", "650, 450"),
        "bandwidths": ("[1. 2. 3.]", "[3., 1.]"),
        "wavelength_range": ("400, 700", "400, 700"),
        "wavelength_units": ("nm in air", "nm in air"),
    }
    given = {name: pair[0] for name, pair in lists.items()}
    source = make(tmp_path / "in.tif", picture(40, 30, 3), edit=lambda f: f.SetMetadata(given))
    items = load(convert(source, {"input.bands": "3, 1"})[0]).GetMetadata()
    assert {name: (given[name], items.get(name)) for name in lists} == lists


def camera_tiff(order, image=()):
    """A TIFF with a camera's directories, whose strip, if `image` gives one, starts at 1000."""

    def directory(entries):
        rows = [struct.pack(f"{order}HHI", *e[:3]) + e[3].ljust(4, b"\0") for e in sorted(entries)]
        return (struct.pack(f"{order}H", len(rows)) + b"".join(rows) + bytes(4)).ljust(200, b"\0")

    def long(value):
        return struct.pack(f"{order}I", value)

    first = [(tag, 4, 1, long(value)) for tag, value in image]
    first += [(271, 2, 4, b"DJI"), (34665, 4, 1, long(208)), (34853, 4, 1, long(408))]
    exif = [(33434, 5, 1, long(632)), (34855, 3, 1, struct.pack(f"{order}H", 400))]
    exif += [(37500, 7, 4, b"note")]
    gps = [(1, 2, 2, b"N"), (2, 5, 3, long(608))]
    head = (b"II*\0" if order == "<" else b"MM\0*") + long(8)
    values = struct.pack(f"{order}8I", 45, 1, 10, 1, 123456789, 10**7, 1, 3000)
    return (head + directory(first) + directory(exif) + directory(gps) + values).ljust(1000, b"\0")


@pytest.mark.parametrize("name", ["little.tif", "big.tif", "in.jpg", "in.png"])
def test_exif_and_gps_survive(tmp_path, name):
    source, pixels = tmp_path / name, picture(80, 60, dtype="uint8")
    if name.endswith(".tif"):
        image = {256: 80, 257: 60, 258: 8, 262: 1, 273: 1000, 278: 60, 279: 4800}
        order = "<" if name == "little.tif" else ">"
        source.write_bytes(camera_tiff(order, image.items()) + pixels.tobytes())
    elif name == "in.jpg":
        data = make(source, pixels, driver="JPEG", located=False).read_bytes()
        segment = b"\xff\xe1" + struct.pack(">H", 1008) + b"Exif\0\0" + camera_tiff(">")
        source.write_bytes(data[:20] + segment + data[20:])
    else:
        data = make(source, pixels, driver="PNG", located=False).read_bytes()
        chunk = b"eXIf" + camera_tiff("<")
        chunk = struct.pack(">I", 1000) + chunk + struct.pack(">I", zlib.crc32(chunk))
        source.write_bytes(data[:33] + chunk + data[33:])
    once, _ = convert(source, pipeline="wallis")
    twice, warnings = convert(once)
    assert "EXIF" not in warnings
    assert load(twice).GetMetadata("EXIF")["EXIF_GPSLatitudeRef"] == "N"
    with tifffile.TiffFile(twice) as file:
        tags = file.pages[0].tags
        assert tags["Make"].value == "DJI"
        assert tags["ExifTag"].value == {"ExposureTime": (1, 3000), "ISOSpeedRatings": 400}
        assert tags["GPSTag"].value["GPSLatitude"] == (45, 1, 10, 1, 123456789, 10**7)


def test_alpha_keeps_its_name(tmp_path):
    def edit(dataset):
        dataset.GetRasterBand(4).SetDescription("footprint")
        dataset.GetRasterBand(4).SetColorInterpretation(gdal.GCI_AlphaBand)

    source = make(tmp_path / "in.tif", picture(bands=4, dtype="uint8"), edit=edit)
    file = load(convert(source, {"input.bands": "2, 4"}, "stretch")[0])
    alpha = file.GetRasterBand(2)
    assert alpha.GetDescription() == "footprint"
    assert alpha.GetColorInterpretation() == gdal.GCI_AlphaBand


def test_the_latest_pipeline_is_recorded(tmp_path):
    once, _ = convert(make(tmp_path / "in.tif", picture()), pipeline="stretch")
    file = load(convert(once, {"wallis.window": 21}, pipeline="wallis")[0])
    assert file.GetMetadataItem("GPUENH_PIPELINE") == "wallis"
    assert "window = 21" in file.GetMetadataItem("GPUENH_SETTINGS")


@pytest.mark.parametrize("strength", [1, 0.7])
def test_recorded_settings_give_the_same_bits(tmp_path, strength):
    source = make(tmp_path / "in.tif", picture(bands=4, dtype="float32"))
    first, _ = convert(source, {"nlm.strength": strength}, pipeline="nlm, stretch")
    job, again = tmp_path / "job.ini", tmp_path / "again.tif"
    job.write_text(load(first).GetMetadataItem("GPUENH_SETTINGS"))
    assert "h = auto" not in job.read_text()
    succeeds("run", source, again, "-c", job, "-d", DEVICES)
    assert np.array_equal(samples(again), samples(first))


def test_info(tmp_path):
    source = make(tmp_path / "in.tif", picture(bands=3), "NBITS=12", nodata=0, edit=describe)
    lines = succeeds("info", source, "-s", "input.bands=2").stdout.splitlines()
    assert lines[2:] == [
        "size      300 x 200 px, 1 band, 117 KiB",
        "type      uint16, from 12-bit samples",
        "validity  nodata",
        "origin    500000, 4100000",
        "pixel     30 x 30",
        "system    EPSG:32633",
        "band 1    B2 & co, Green, nodata 0, scale 0.002, offset -0.2, in K",
    ]


def test_items_that_count_bands_go_when_bands_are_chosen(tmp_path):
    items = {"Band_1": "400 nm", "Band_2": "500 nm", "Band_width": "10 nm"}
    source = make(tmp_path / "in.tif", picture(bands=2), edit=lambda file: file.SetMetadata(items))
    for bands, kept in (("all", set(items)), ("2", {"Band_width"})):
        result, _ = convert(source, {"input.bands": bands})
        assert set(load(result).GetMetadata()) & set(items) == kept
