"""A result lies where GDAL says that its input does."""

import os

import numpy as np
import pytest

from gis import RPC, TRANSFORM, convert, crs, gdal, load, make, osr, refused, rpc_items
from helpers import picture, write_tiff

ROTATED = (1000.5, 2.0, 0.25, 9000.0, 0.5, -3.0)
DEGREES = (10, 0.001, 0, 45, 0, -0.002)
LAMBERT = "+proj=lcc +lat_1=30 +lat_2=50 +lat_0=40 +lon_0=11 +ellps=GRS80 +units=m"
ROTATED_POLE = "+proj=ob_tran +o_proj=longlat +o_lat_p=39 +o_lon_p=0 +lon_0=18 +datum=WGS84"
WORLD = "1\n0\n0\n-1\n5\n5\n"
SMALL = picture(40, 30)


def on_earth(path):
    """The longitudes and latitudes of two corners."""
    file = load(path)
    way = gdal.Transformer(file, None, ["DST_SRS=EPSG:4326"])
    return np.array([way.TransformPoint(0, *at)[1][:2] for at in ((0, 0), (40, 30))])


def assert_stays(source):
    """Returns the result."""
    target, _ = convert(source)
    assert on_earth(target) == pytest.approx(on_earth(source), abs=1e-9)
    return target


def add_rpc(dataset):
    dataset.SetMetadata(rpc_items(), "RPC")


def rpc_of(path):
    found = load(path).GetMetadata("RPC")
    return {name: [float(word) for word in found[name].split()] for name in RPC}


def gcps_of(path):
    return [(p.GCPPixel, p.GCPLine, p.GCPX, p.GCPY, p.GCPZ) for p in load(path).GetGCPs()]


def projection_of(path):
    return load(path).GetSpatialRef().ExportToProj4()


def beside(source, content):
    source.with_name(f"{source.name}.aux.xml").write_text(f"<PAMDataset>{content}</PAMDataset>")
    return source


def placed(transform, system):
    def edit(dataset):
        dataset.SetGeoTransform(transform)
        dataset.SetSpatialRef(crs(system) if isinstance(system, str) else system)

    return edit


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
        placed(transform, system)(dataset)
        dataset.SetMetadataItem("AREA_OR_POINT", anchor)

    source = make(tmp_path / "in.tif", SMALL, options, edit=locate)
    target, warnings = convert(source)
    assert load(target).GetGeoTransform() == pytest.approx(transform, rel=1e-15)
    assert options or load(target).GetMetadataItem("AREA_OR_POINT") == anchor
    assert load(target).GetSpatialRef().IsSame(load(source).GetSpatialRef())
    assert not warnings


@pytest.mark.parametrize("code", ["EPSG:5070", "EPSG:7844", "EPSG:4979", "ESRI:54009"])
def test_any_code_in_a_sidecar_outranks_the_tag(tmp_path, code):
    source = make(tmp_path / "in.tif", SMALL, edit=placed(DEGREES, "EPSG:4326"))
    target, _ = convert(beside(source, f"<SRS>{code}</SRS>"))
    assert load(target).GetSpatialRef().IsSame(crs(code))


@pytest.mark.parametrize("system", [ROTATED_POLE, "+proj=eqearth +datum=WGS84"])
def test_a_system_that_geokeys_cannot_express(tmp_path, system):
    source = make(tmp_path / "in.tif", SMALL, edit=placed(DEGREES, system))
    assert (tmp_path / "in.tif.aux.xml").exists()
    assert os.listdir(assert_stays(source).parent) == ["out.tif"]


def test_an_axis_that_points_west(tmp_path):
    source = beside(make(tmp_path / "in.tif", SMALL), "<SRS>IAU_2015:50421</SRS>")
    assert load(convert(source)[0]).GetSpatialRef().GetAxisOrientation(None, 0) == osr.OAO_West


def test_the_epoch_survives(tmp_path):
    system = crs("EPSG:9057")
    system.SetCoordinateEpoch(2021.3)
    source = make(tmp_path / "in.tif", SMALL, edit=placed(DEGREES, "EPSG:9057"))
    load(source).SetSpatialRef(system)
    assert load(convert(source)[0]).GetSpatialRef().GetCoordinateEpoch() == 2021.3


@pytest.mark.parametrize("tied", [False, True], ids=["grid", "points"])
def test_latitude_may_come_first(tmp_path, tied):
    system = crs("EPSG:4326")
    system.SetAxisMappingStrategy(osr.OAMS_AUTHORITY_COMPLIANT)
    source = write_tiff(tmp_path / "in.tif", SMALL)
    corners = [(0, 0), (40, 0), (0, 30)]
    if tied:
        points = [gdal.GCP(45 - y / 10, 10 + x / 10, 0, x, y) for x, y in corners]
        load(source).SetGCPs(points, system)
    else:
        placed((45, 0, -0.1, 10, 0.1, 0), system)(load(source))
    assert on_earth(assert_stays(source)) == pytest.approx(np.array([[10, 45], [14, 42]]))


def test_utm_in_feet_stays_in_california(tmp_path):
    SMALL.tofile(tmp_path / "in.img")
    (tmp_path / "in.hdr").write_text(
        "ENVI\nsamples = 40\nlines = 30\nbands = 1\ndata type = 12\ninterleave = bsq\n"
        "map info = {UTM, 1, 1, 1640420, 12000000, 90, 90, 11, North, WGS-84, units=Feet}\n"
    )
    assert on_earth(assert_stays(tmp_path / "in.img"))[0] == pytest.approx([-117, 33], abs=0.1)


def test_another_prime_meridian(tmp_path):
    system = "+proj=utm +zone=31 +datum=WGS84 +pm=paris"
    assert_stays(make(tmp_path / "in.img", SMALL, driver="HFA", edit=placed(TRANSFORM, system)))


@pytest.mark.parametrize("options", ["", "PROFILE=BASELINE"], ids=["tags", "aux.xml"])
def test_control_points(tmp_path, options):
    def locate(dataset):
        points = [gdal.GCP(10 + i / 8, 50 - i / 4, 7 * i, 3.5 * i, i * i) for i in range(9)]
        dataset.SetGCPs(points, crs("EPSG:4326"))
        dataset.SetMetadataItem("AREA_OR_POINT", "Point")

    source = make(tmp_path / "in.tif", SMALL, options, located=False, edit=locate)
    target, _ = convert(source)
    assert gcps_of(target) == gcps_of(source) != []
    assert load(target).GetGCPSpatialRef().GetAuthorityCode(None) == "4326"
    (tmp_path / "in.tfw").write_text(WORLD)
    target, _ = convert(source)
    assert load(target).GetGeoTransform() == load(source).GetGeoTransform()


def test_arcgis_control_points(tmp_path):
    lists = {"Source": (0, 0, 40, 0, 0, -30), "Target": (5e5, 4e6, 500400, 4e6, 5e5, 3999700)}
    points = "".join(
        f"<{end}GCPs>{''.join(f'<Double>{x}</Double>' for x in numbers)}</{end}GCPs>"
        for end, numbers in lists.items()
    )
    wkt = crs("EPSG:32633").ExportToWkt(["FORMAT=WKT1_ESRI"])
    content = (
        '<Metadata domain="xml:ESRI" format="xml"><GeodataXform><SpatialReference>'
        f"<WKT>{wkt}</WKT></SpatialReference>{points}</GeodataXform></Metadata>"
    )
    target = assert_stays(beside(write_tiff(tmp_path / "in.tif", SMALL), content))
    assert gcps_of(target)[2] == (0, 30, 5e5, 3999700, 0)


def test_mapinfo_table(tmp_path):
    source = write_tiff(tmp_path / "in.tif", SMALL)
    (tmp_path / "in.tab").write_text(
        '!table\n!version 300\n\nDefinition Table\n  File "in.tif"\n  Type "RASTER"\n'
        '  (10,45) (0,0) Label "Pt 1",\n  (14,45) (40,0) Label "Pt 2",\n'
        '  (10,42) (0,30) Label "Pt 3"\n  CoordSys Earth Projection 1, 104\n  Units "degree"\n'
    )
    assert on_earth(assert_stays(source))[1] == pytest.approx([14, 42])


def test_erdas_aux(tmp_path):
    source = write_tiff(tmp_path / "in.tif", SMALL)
    options = ["AUX=YES", "DEPENDENT_FILE=in.tif"]
    imagine = gdal.GetDriverByName("HFA")
    placed(TRANSFORM, "EPSG:32633")(
        imagine.Create(str(tmp_path / "in.aux"), 40, 30, options=options)
    )
    assert load(assert_stays(source)).GetGeoTransform() == TRANSFORM


@pytest.mark.unsanitized
def test_a_large_aux_xml(tmp_path):
    table = "<Row><F>1</F></Row>" * 1_100_000
    content = f"<Unknown>{table}</Unknown><GeoTransform>{str(ROTATED)[1:-1]}</GeoTransform>"
    source = beside(make(tmp_path / "in.tif", SMALL), content)
    assert load(convert(source)[0]).GetGeoTransform() == ROTATED
    os.truncate(tmp_path / "in.tif.aux.xml", 2**30)
    assert "in.tif.aux.xml: is past the limit of 512 MiB" in refused(source)


@pytest.mark.parametrize(
    ("name", "encoding", "comma"),
    [("in.tfw", "ascii", "."), ("IN.TifW", "utf-8-sig", ","), ("in.WLD", "utf-16", ".")],
)
def test_world_file(tmp_path, name, encoding, comma):
    source = write_tiff(tmp_path / "in.tif", SMALL)
    assert "georeferencing" in convert(source)[1]
    text = "2.0\r\n0.5\r\n\r\n0.25\r\n-3.0\r\n1001.625\r\n8998.75\r\n".replace(".", comma)
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert load(convert(source)[0]).GetGeoTransform() == ROTATED


@pytest.mark.parametrize(
    "ending",
    [
        "500 005\n4 000 005",
        "500,005\n850,005",
        "500,005.0\n5",
        "5\n5\n5",
        "5",
        "5 m\n5 m",
        "5\nnan",
        "5\n5\n\x1a",
    ],
)
def test_a_world_file_has_six_numbers(tmp_path, ending):
    (tmp_path / "in.wld").write_text(f"10\n0\n0\n-10\n{ending}\n")
    assert "in.wld: this sidecar is not" in refused(write_tiff(tmp_path / "in.tif", SMALL))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("ending", ["", "\0"], ids=["plain", "nul"])
def test_a_sidecar_may_end_in_a_nul(tmp_path, encoding, ending):
    (tmp_path / "in.tfw").write_text(WORLD + ending, encoding)
    target, _ = convert(write_tiff(tmp_path / "in.tif", SMALL))
    assert load(target).GetGeoTransform() == (4.5, 1, 0, 5.5, 0, -1)


def test_messages_name_no_folder_of_ours(tmp_path):
    (tmp_path / "in_rpc.txt").write_text("LINE_OFF: 1\n")
    said = refused(write_tiff(tmp_path / "in.tif", SMALL))
    assert "(in_rpc.txt file found" in said and "/vsi" not in said


def test_a_world_file_from_windows(tmp_path):
    (tmp_path / "in.tfw").write_text(WORLD, newline="\r\n")
    target, _ = convert(write_tiff(tmp_path / "in.tif", SMALL))
    assert load(target).GetGeoTransform() == (4.5, 1, 0, 5.5, 0, -1)


@pytest.mark.parametrize(("scale", "ties", "keys"), ["HIH", "fiI", "hfi"])
def test_tags_of_other_number_types(tmp_path, scale, ties, keys):
    tags = [
        (33550, scale, 3, (30, 30, 0)),
        (33922, ties, 6, (0, 0, 0, 500000, 4100000, 0)),
        (34735, keys, 12, (1, 1, 0, 2, 1024, 0, 1, 1, 3072, 0, 1, 32633)),
    ]
    source = write_tiff(tmp_path / "in.tif", SMALL, extratags=tags)
    assert np.array_equal(on_earth(convert(source)[0]), on_earth(source))


@pytest.mark.parametrize("driver", ["JPEG", "BMP"])
def test_world_files_of_other_formats(tmp_path, driver):
    source = make(tmp_path / "in.pic", SMALL.astype("u1"), driver=driver, located=False)
    (tmp_path / "in.wld").write_text(WORLD)
    (tmp_path / "in.prj").write_text("Projection UTM\nZone 33\nDatum WGS84\nUnits METERS\n")
    file = load(convert(source)[0])
    assert file.GetGeoTransform() == (4.5, 1, 0, 5.5, 0, -1)
    assert file.GetSpatialRef().GetAuthorityCode(None) == "32633"
    (tmp_path / "in.wld").write_text(WORLD.replace("5", "5 000"))
    assert "in.wld" in refused(source)


@pytest.mark.parametrize("dialect", ["WKT1_ESRI", "WKT2"])
@pytest.mark.parametrize("system", ["EPSG:25832", "EPSG:4326", "EPSG:2263", LAMBERT])
def test_prj(tmp_path, system, dialect):
    source = write_tiff(tmp_path / "in.tif", SMALL)
    (tmp_path / "in.tfw").write_text("1 0 0 -1 5 5")
    (tmp_path / "in.Prj").write_text(crs(system).ExportToWkt([f"FORMAT={dialect}"]), "utf-16")
    target, _ = convert(source)
    assert projection_of(target) == crs(system).ExportToProj4()
    assert load(target).GetSpatialRef().GetAuthorityCode(None) == crs(system).GetAuthorityCode(None)


def test_which_source_outranks_which(tmp_path):
    source = write_tiff(tmp_path / "in.tif", SMALL)
    for east, name in enumerate(["in.wld", "in.tifw", "in.tfw"]):
        (tmp_path / name).write_text(f"1\n0\n0\n-1\n{east + 7}\n5\n")
        assert load(convert(source)[0]).GetGeoTransform() == load(source).GetGeoTransform()
    make(source, SMALL)
    text = f"<PAMDataset><GeoTransform>{str(ROTATED)[1:-1]}</GeoTransform></PAMDataset>"
    (tmp_path / "in.tfw").write_text(WORLD)
    (tmp_path / "in.aux.xml").write_text(text)
    assert load(convert(source)[0]).GetGeoTransform() == TRANSFORM
    (tmp_path / "in.tif.AUX.xml").write_text(text, "utf-16")
    assert load(convert(source)[0]).GetGeoTransform() == ROTATED


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *[(name, "1.0\n<cut") for name in ("in.prj", "in.tab", "in.RPB", "RPC_in.XML")],
        ("in.tif.aux.xml", "<PAMDataset><SRS>EPSG:4326</SRS>"),
        ("in.tif.aux.xml", "<PAMDataset><SRS>EPSG:99999</SRS></PAMDataset>"),
        (
            "in.tif.aux.xml",
            "<PAMDataset><GeoTransform>0,5, 1, 0, 0, 0, 1</GeoTransform></PAMDataset>",
        ),
    ],
)
def test_a_damaged_sidecar_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert f"{name}: this sidecar" in refused(write_tiff(tmp_path / "in.tif", SMALL))


@pytest.mark.parametrize(
    ("options", "written", "sidecar"),
    [("RPB=YES", "in.RPB", "In.Rpb"), ("RPCTXT=YES", "in_RPC.TXT", "in_rpc.txt")]
    + [("RPCTXT=YES", "in_RPC.TXT", "in.rpc")],
)
def test_rpcs(tmp_path, options, written, sidecar):
    source = make(tmp_path / "in.tif", SMALL, options, located=False, edit=add_rpc)
    text = (tmp_path / written).read_text()
    (tmp_path / written).unlink()
    make(source, SMALL, located=False, edit=add_rpc)
    assert rpc_of(convert(source)[0]) == RPC
    write_tiff(source, SMALL)
    (tmp_path / sidecar).write_text(text, "utf-8-sig")
    for scene in (source, make(tmp_path / "in.png", SMALL, driver="PNG", located=False)):
        target, warnings = convert(scene)
        assert rpc_of(target) == RPC and not warnings
    (tmp_path / sidecar).write_text(text[:-60])
    assert f"{sidecar}: this sidecar" in refused(source)


def test_alos_rpcs(tmp_path):
    widths = (6, 5, 8, 9, 5)
    numbers = [x for values in RPC.values() for x in values]
    line = "".join(f"{x:{width}}" for x, width in zip(numbers, widths * 2, strict=False))
    line += "".join(f"{x:12.10f}" for x in numbers[10:])
    (tmp_path / "HDR-ALAV2A1.txt").write_text('Lbi_Satellite="ALOS"\n')
    (tmp_path / "RPC-ALAV2A1.txt").write_text(line)
    source = write_tiff(tmp_path / "IMG-01-ALAV2A1.tif", SMALL)
    assert rpc_of(convert(source)[0]) == RPC
    (tmp_path / "RPC-ALAV2A1.txt").write_text(line[:500])
    assert "RPC-ALAV2A1.txt: this sidecar is cut off" in refused(source)


def test_pleiades_rpcs_follow_the_tile(tmp_path):
    def elements(pairs):
        return "".join(f"<{name}>{value}</{name}>" for name, value in pairs)

    terms = [(f"{k}_{i}", x) for k, v in RPC.items() if v[1:] for i, x in enumerate(v, 1)]
    model = {
        "Direct_Model": elements((name, 9) for name, _ in terms),
        "Inverse_Model": elements(terms),
        "RFM_Validity": elements((k, v[0]) for k, v in RPC.items() if not v[1:]),
    }
    (tmp_path / "RPC_PHR1A_P_001.XML").write_text(
        "<Dimap_Document><Rational_Function_Model><Global_RFM>"
        f"{elements(model.items())}</Global_RFM></Rational_Function_Model></Dimap_Document>"
    )
    first = write_tiff(tmp_path / "IMG_PHR1A_P_001_R1C1.TIF", SMALL)
    assert rpc_of(convert(first)[0]) == RPC | {"LINE_OFF": [99], "SAMP_OFF": [199]}

    other = write_tiff(tmp_path / "IMG_PHR1A_P_001_R2C3.TIF", SMALL)
    assert "DIM_" in refused(other)
    tiles = "".join(
        f'<Data_File tile_R="{row}" tile_C="{column}"><DATA_FILE_PATH href="{path.name}"/>'
        "</Data_File>"
        for row, column, path in ((1, 1, first), (2, 3, other))
    )
    (tmp_path / "dim_PHR1A_P_001.xml").write_text(
        f"<Dimap_Document><Raster_Data><Data_Access><Data_Files>{tiles}</Data_Files></Data_Access>"
        '<Raster_Dimensions><Tile_Set><Regular_Tiling><NTILES_SIZE nrows="200" ncols="300"/>'
        "</Regular_Tiling></Tile_Set></Raster_Dimensions></Raster_Data></Dimap_Document>"
    )
    assert rpc_of(convert(other)[0]) == RPC | {"LINE_OFF": [-101], "SAMP_OFF": [-401]}
