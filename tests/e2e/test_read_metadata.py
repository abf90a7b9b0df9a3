"""What a scene and its sidecars say reaches the output, for as long as it is true."""

import numpy as np
import pytest

from gis import TRANSFORM, convert, crs, gdal, load, make, samples
from helpers import DEVICES, picture, succeeds, write_tiff

ROTATED = (1000.5, 2.0, 0.25, 9000.0, 0.5, -3.0)
LAMBERT = "+proj=lcc +lat_1=30 +lat_2=50 +lat_0=40 +lon_0=11 +ellps=GRS80 +units=m"
SCALARS = {
    f"{axis}_{part}": 100.0 * (i + 1) + j
    for i, axis in enumerate(["LINE", "SAMP", "LAT", "LONG", "HEIGHT"])
    for j, part in enumerate(["OFF", "SCALE"])
}
POLYNOMIALS = {
    f"{name}_COEFF": [(i + 1) / 8 - term / 64 for term in range(20)]
    for i, name in enumerate(["LINE_NUM", "LINE_DEN", "SAMP_NUM", "SAMP_DEN"])
}
RPC = {name: [value] for name, value in SCALARS.items()} | POLYNOMIALS


def add_rpc(dataset):
    dataset.SetMetadata({k: " ".join(map(str, v)) for k, v in RPC.items()}, "RPC")


def rpc_of(path):
    found = load(path).GetMetadata("RPC")
    return {name: [float(word) for word in found[name].split()] for name in RPC}


def gcps_of(path):
    return [(p.GCPPixel, p.GCPLine, p.GCPX, p.GCPY, p.GCPZ) for p in load(path).GetGCPs()]


def projection_of(path):
    return load(path).GetSpatialRef().ExportToProj4()


@pytest.mark.parametrize("options", ["", "PROFILE=BASELINE"], ids=["tags", "aux.xml"])
@pytest.mark.parametrize(
    ("transform", "system", "anchor"),
    [
        (TRANSFORM, "EPSG:32633+5773", "Point"),
        (ROTATED, LAMBERT, "Point"),
        ((-180, 0.5, 0, -90, 0, 0.5), "EPSG:4326", "Area"),
    ],
)
def test_location(tmp_path, options, transform, system, anchor):
    def locate(dataset):
        dataset.SetGeoTransform(transform)
        dataset.SetSpatialRef(crs(system))
        dataset.SetMetadataItem("AREA_OR_POINT", anchor)

    source = make(tmp_path / "in.tif", picture(), options, edit=locate)
    target, warnings = convert(source)
    assert load(target).GetGeoTransform() == pytest.approx(transform, rel=1e-15)
    assert projection_of(target) == projection_of(source)
    assert "georeferencing" not in warnings


@pytest.mark.parametrize("options", ["", "PROFILE=BASELINE"], ids=["tags", "aux.xml"])
def test_control_points(tmp_path, options):
    def locate(dataset):
        points = [gdal.GCP(10 + i / 8, 50 - i / 4, 7 * i, 3.5 * i, i * i) for i in range(9)]
        dataset.SetGCPs(points, crs("EPSG:4326"))
        dataset.SetMetadataItem("AREA_OR_POINT", "Point")

    source = make(tmp_path / "in.tif", picture(), options, located=False, edit=locate)
    target, _ = convert(source)
    assert gcps_of(target) == gcps_of(source) != []
    assert load(target).GetGCPSpatialRef().GetAuthorityCode(None) == "4326"


@pytest.mark.parametrize(
    ("name", "encoding", "comma"),
    [("in.tfw", "ascii", "."), ("IN.TifW", "utf-8-sig", ","), ("in.WLD", "utf-16", ".")],
)
def test_world_file(tmp_path, name, encoding, comma):
    source = write_tiff(tmp_path / "in.tif", picture())
    assert "georeferencing" in convert(source)[1]
    text = "2.0\r\n0.5\r\n\r\n0.25\r\n-3.0\r\n1001.625\r\n8998.75\r\n".replace(".", comma)
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert load(convert(source)[0]).GetGeoTransform() == ROTATED


@pytest.mark.parametrize("dialect", ["WKT1", "WKT1_ESRI", "WKT2"])
@pytest.mark.parametrize("system", ["EPSG:32719", "EPSG:4326", "EPSG:2263", LAMBERT])
def test_prj(tmp_path, system, dialect):
    source = write_tiff(tmp_path / "in.tif", picture(40, 30))
    (tmp_path / "in.tfw").write_text("1 0 0 -1 5 5")
    (tmp_path / "in.Prj").write_text(crs(system).ExportToWkt([f"FORMAT={dialect}"]) + "\n")
    assert projection_of(convert(source)[0]) == crs(system).ExportToProj4()


def test_tags_outrank_a_world_file_and_aux_xml_outranks_tags(tmp_path):
    source = make(tmp_path / "in.tif", picture())
    (tmp_path / "in.tfw").write_text("1 0 0 -1 5 5")
    assert load(convert(source)[0]).GetGeoTransform() == TRANSFORM
    numbers = str(ROTATED)[1:-1]
    (tmp_path / "in.tif.AUX.xml").write_text(
        f"<PAMDataset><GeoTransform>{numbers}</GeoTransform></PAMDataset>"
    )
    assert load(convert(source)[0]).GetGeoTransform() == ROTATED


@pytest.mark.parametrize("name", ["in.tfw", "in.prj", "in.tif.aux.xml", "in.RPB", "RPC_in.XML"])
def test_a_damaged_sidecar_is_named(tmp_path, name):
    source = write_tiff(tmp_path / "in.tif", picture(40, 30))
    (tmp_path / name).write_text("1.0\n<cut")
    assert name in succeeds("info", source).stderr


@pytest.mark.parametrize(
    ("options", "sidecar"),
    [
        ("", None),
        ("PROFILE=BASELINE RPB=YES", "in.RPB"),
        ("PROFILE=BASELINE RPCTXT=YES", "in_RPC.TXT"),
    ],
)
def test_rpcs(tmp_path, options, sidecar):
    source = make(tmp_path / "in.tif", picture(), options, located=False, edit=add_rpc)
    (tmp_path / "in.tif.aux.xml").unlink(missing_ok=True)
    if sidecar:
        (tmp_path / sidecar).rename(tmp_path / sidecar.title())
    target, warnings = convert(source)
    assert rpc_of(target) == RPC
    assert "georeferencing" not in warnings


def test_an_rpb_cut_off_in_its_last_term_is_not_believed(tmp_path):
    options = "PROFILE=BASELINE RPB=YES"
    source = make(tmp_path / "in.tif", picture(), options, located=False, edit=add_rpc)
    (tmp_path / "in.tif.aux.xml").unlink(missing_ok=True)
    text = (tmp_path / "in.RPB").read_text()
    (tmp_path / "in.RPB").write_text(text[: text.rindex(")") - 1])
    target, warnings = convert(source)
    assert "in.RPB: this sidecar is damaged" in warnings
    assert not load(target).GetMetadata("RPC")


def test_pleiades_rpcs_follow_the_tile(tmp_path):
    def elements(pairs):
        return "".join(f"<{name}>{value}</{name}>" for name, value in pairs)

    terms = [(f"{k}_{i}", x) for k, v in POLYNOMIALS.items() for i, x in enumerate(v, 1)]
    model = {
        "Direct_Model": elements((name, 9) for name, _ in terms),
        "Inverse_Model": elements(terms),
        "RFM_Validity": elements(SCALARS.items()),
    }
    (tmp_path / "RPC_PHR1A_P_001.XML").write_text(
        "<Dimap_Document><Rational_Function_Model><Global_RFM>"
        f"{elements(model.items())}</Global_RFM></Rational_Function_Model></Dimap_Document>"
    )
    first = write_tiff(tmp_path / "IMG_PHR1A_P_001_R1C1.TIF", picture())
    assert rpc_of(convert(first)[0]) == RPC | {"LINE_OFF": [99], "SAMP_OFF": [199]}

    other = write_tiff(tmp_path / "IMG_PHR1A_P_001_R2C3.TIF", picture())
    target, warnings = convert(other)
    assert "DIM_" in warnings
    assert not load(target).GetMetadata("RPC")
    (tmp_path / "dim_PHR1A_P_001.xml").write_text(
        '<Dimap_Document><NTILES_SIZE nrows="200" ncols="300"/></Dimap_Document>'
    )
    assert rpc_of(convert(other)[0]) == RPC | {"LINE_OFF": [-101], "SAMP_OFF": [-401]}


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

    file = load(convert(source, pipeline="wallis")[0])
    band = file.GetRasterBand(2)
    assert (band.GetScale() or 1, band.GetOffset() or 0, band.GetUnitType()) == (1, 0, "")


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
