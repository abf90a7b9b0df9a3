"""Bands on different grids, and areas of interest."""

import shutil

import numpy as np
import pytest
import tifffile

from gis import (
    RPC,
    TRANSFORM,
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
from helpers import DEVICES, as_ini, gpuenh, numbers, picture, recorded_settings, succeeds
from tuning import RGB

ALL = {"input.files": "*.tif"}
FLOAT = {"output.type": "float32"}
SMALL_TILES = {"engine.tile": 256, "output.block": 256}
TILED = "TILED=YES BLOCKXSIZE=64 BLOCKYSIZE=64 COMPRESS=DEFLATE"
WEST, SIZE, _, NORTH, _, _ = TRANSFORM


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "delivery").mkdir()
    return tmp_path / "delivery"


def on(transform):
    return lambda dataset: dataset.SetGeoTransform(transform)


def grid(ratio, x=0, y=0):
    """Pixels `ratio` times the finest, with their corner at (x, y) in those."""
    return on((WEST + x * SIZE, ratio * SIZE, 0, NORTH - y * SIZE, 0, -ratio * SIZE))


def repeated(pixels, ratio):
    return pixels.repeat(ratio, -1).repeat(ratio, -2)


def three_grids(folder, options=TILED, **more):
    """As Sentinel-2 has them, with the finest in the middle."""
    for name, ratio in ("a", 6), ("b", 1), ("c", 2), ("d", 2):
        pixels = 40 * picture(600 // ratio, 540 // ratio, seed=ord(name))
        make(folder / f"{name}.tif", pixels, options, edit=grid(ratio), **more)


@pytest.mark.parametrize("method", ["cubic", "bilinear", "nearest"])
def test_bands_join_the_finest_grid_as_gdal_enlarges_them(folder, method):
    three_grids(folder)
    target, _ = convert(folder, ALL | SMALL_TILES | {"input.resample": method})
    assert load(target).GetGeoTransform() == TRANSFORM
    assert load(target).GetRasterBand(1).GetNoDataValue() is None
    for got, path in zip(samples(target), sorted(folder.iterdir()), strict=True):
        floats = gdal.Translate("", str(path), format="MEM", outputType=gdal.GDT_Float32)
        want = gdal.Translate("", floats, format="MEM", width=600, height=540, resampleAlg=method)
        assert got.dtype == "uint16"
        assert np.abs(got - want.ReadAsArray()).max() < 0.51


def test_any_ratio_and_corner_and_what_is_not_covered(folder):
    make(folder / "a.tif", picture(600, 300))
    coarse = make(folder / "b.tif", picture(150, 200), edit=grid(2.7, 40.3, -10.6))
    target, _ = convert(folder, ALL | SMALL_TILES | FLOAT)
    extent = (WEST, NORTH - 300 * SIZE, WEST + 600 * SIZE, NORTH)
    options = {"width": 600, "height": 300, "outputType": gdal.GDT_Float32, "dstNodata": -1}
    want = gdal.Warp(
        "", str(coarse), format="MEM", outputBounds=extent, resampleAlg="cubic", **options
    )
    want = want.ReadAsArray()
    assert valid(target, 1).all()
    assert np.array_equal(valid(target, 2), want >= 0)
    assert np.abs(samples(target)[1] - want)[:, 48:438].max() < 1e-2


def test_files_on_one_grid_may_differ_in_extent_and_lose_no_value(folder):
    pixels = picture(bands=2)
    pixels[:, 50, 50:60] = 0
    make(folder / "a.tif", pixels[:1])
    make(folder / "b.tif", pixels[1:, 20:, 30:250], edit=grid(1, 30, 20))
    target, _ = convert(folder, ALL)
    covered = np.zeros((200, 300), bool)
    covered[20:, 30:250] = True
    assert valid(target, 1).all()
    assert np.array_equal(valid(target, 2), covered)
    assert np.array_equal(samples(target)[:, covered], pixels[:, covered])


def test_what_is_not_covered_is_in_no_range(folder):
    make(folder / "a.tif", picture(600, 300))
    coarse = picture(50, 150)
    coarse[0, 70:73, -1] = 9000
    make(folder / "b.tif", coarse, edit=grid(2))
    target, _ = convert(folder, ALL, "stretch")
    assert numbers(recorded_settings(target), "input", "range")[1, 1] < 256


def test_overshoot_is_clamped_and_never_becomes_nodata(folder):
    make(folder / "a.tif", picture(dtype="u1"), nodata=0)
    board = np.where(repeated(np.indices((1, 25, 25)).sum(0) % 2, 3), 255, 1).astype("u1")
    make(folder / "b.tif", board, nodata=0, edit=grid(4))
    target, warnings = convert(folder, ALL)
    bright = repeated(board[0], 4)[:200] > 1
    assert not warnings
    assert valid(target, 2).all()
    assert np.array_equal(samples(target)[1] > 128, bright)


@pytest.mark.parametrize("mark", ["nodata", "mask", "collar", "sentinel"])
def test_nodata_leaves_no_fringe_and_never_bleeds_in(folder, mark):
    y, x = np.indices((150, 200))
    inside = (x + y > 150) & (x - y < 170)
    if mark != "collar":
        inside[100:103, 120] = False
    coarse = 1000 + picture(200, 150, dtype="i2") // 32
    coarse[:, ~inside] = -9999 if mark == "sentinel" else 0
    if mark == "collar":
        coarse[0, 140, 100:110] = 20  # dark ground, so that only the outline tells the collar

    def edit(dataset):
        grid(4)(dataset)
        if mark == "mask":
            dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
            dataset.GetRasterBand(1).GetMaskBand().WriteArray(inside * 255)

    make(folder / "b.tif", coarse, TILED, nodata=0 if mark == "nodata" else None, edit=edit)
    make(folder / "a.tif", picture(800, 600, dtype="i2"))
    settings = {"input.bands": 2, "stretch.limits": "0 2000", "input.range": "0 2000"}
    target, _ = convert(folder, ALL | SMALL_TILES | FLOAT | settings, "stretch")
    assert np.array_equal(valid(target), repeated(inside, 4))
    got = samples(target)[0, :540][valid(target)[:540]]
    assert 999 < got.min() < got.max() < 1009


@pytest.mark.parametrize("ratio", [2, 6])
def test_what_a_mask_hides_does_not_bleed_in_and_the_mask_does_not_grow(folder, ratio):
    y, x = np.indices((150, 300))
    cloud = np.hypot(x - 130.3, y - 127.6) < 20
    make(folder / "qa.tiff", cloud[None].astype("u1"), edit=grid(2))
    make(folder / "a.tif", picture(600, 300))
    hidden = repeated(cloud, 2)
    under = hidden.reshape(300 // ratio, ratio, -1, ratio).all((1, 3))
    results = []
    for value, tile in (1, 256), (60000, 1024):
        coarse = np.where(under, value, picture(600 // ratio, 300 // ratio, 2)).astype("u2")
        make(folder / "b.tif", coarse, edit=grid(ratio))
        settings = ALL | SMALL_TILES | {"input.mask": "qa.tiff", "engine.tile": tile}
        target, _ = convert(folder, settings)
        assert all(np.array_equal(valid(target, band), ~hidden) for band in (1, 2, 3))
        results.append(samples(target)[:, ~hidden])
    assert np.array_equal(*results)


def test_tiles_and_a_tight_budget_do_not_show(folder):
    for name, ratio, options in ("a", 1, TILED), ("b", 3, "COMPRESS=LZW"):
        pixels = picture(1200 // ratio, 900 // ratio, 2, "f4")
        pixels[:, : 400 // ratio, : 700 // ratio] = np.nan
        make(folder / f"{name}.tif", pixels, options, edit=grid(ratio, 0.4 * (ratio - 1)))
    settings = ALL | {"input.window": "70 30 1100 800", "output.block": 256}
    whole = samples(convert(folder, settings | {"engine.tile": 2048}, "stretch")[0])
    tight = settings | SMALL_TILES | {"engine.memory": "32M"}
    assert np.array_equal(samples(convert(folder, tight, "stretch")[0]), whole, equal_nan=True)


def test_the_tuning_page_the_spool_and_batch_see_what_run_does(folder, tune, spool):
    three_grids(folder)
    job = folder.with_name("job.ini")
    job.write_text(
        "[job]\npipeline = stretch\n[input]\nfiles = a.tif, b.tif, c.tif\nwindow = 31 7 400 300\n"
    )
    target = folder.with_name("out.tif")
    succeeds("run", folder, target, "-c", job, "-d", DEVICES)
    want = samples(target)

    shown = tune(folder, "-c", job).values("[job]\npipeline = stretch\n", 203, 141, 101, 130, **RGB)
    assert np.array_equal(shown, want[:, 141:271, 203:304])

    shutil.copytree(folder, spool.incoming / "j.job")
    spool.drop("j.job/job.ini", job.read_text())
    spool.drain()
    assert np.array_equal(samples(spool.output / "j.tif"), want)
    assert list(spool.output.glob("j.*png"))
    assert len(spool.rows()) > 0

    scenes = folder.with_name("list.txt")
    scenes.write_text(f"{folder}\n")
    batch = ["batch", scenes, folder.with_name("results"), "-c", job, "-d", DEVICES]
    succeeds(*batch)
    assert np.array_equal(samples(folder.with_name("results") / "delivery.tif"), want)
    succeeds(*batch)
    assert gpuenh(*batch, "-s", "input.resample=nearest").returncode


def test_a_pair_with_only_cameras_joins_by_them(folder):
    plain = {f"{name}_COEFF": [0] * 20 for name in ("LINE_NUM", "SAMP_NUM")}
    plain["LINE_NUM_COEFF"][2], plain["SAMP_NUM_COEFF"][1] = -1, 1
    plain |= {f"{name}_DEN_COEFF": [1] + [0] * 19 for name in ("LINE", "SAMP")}
    coarse = {f"{axis}_OFF": [(RPC[f"{axis}_OFF"][0] + 0.5) / 4 - 0.5] for axis in ("LINE", "SAMP")}
    coarse |= {f"{axis}_SCALE": [RPC[f"{axis}_SCALE"][0] / 4] for axis in ("LINE", "SAMP")}
    for name, pixels, model in ("a", picture(75, 50), coarse), ("b", picture(), {}):
        items = rpc_items(**plain, **model)
        make(
            folder / f"{name}.tif",
            pixels,
            located=False,
            edit=lambda d, items=items: d.SetMetadata(items, "RPC"),
        )
    target, _ = convert(folder, ALL | {"input.resample": "nearest"})
    assert np.array_equal(samples(target)[0], repeated(picture(75, 50)[0], 4))
    assert float(load(target).GetMetadata("RPC")["SAMP_OFF"]) == 200


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"edit": grid(2, 300, 0)}, "does not overlap a.tif"),
        ({"edit": grid(2, 0, -1e9)}, "does not overlap a.tif"),
        ({"edit": lambda d: d.SetSpatialRef(crs("EPSG:32634"))}, "coordinate system"),
        ({"edit": on((WEST, 60, 5, NORTH, 5, -60))}, "another way"),
        ({"located": False}, "size"),
    ],
)
def test_files_that_cannot_join_are_named(folder, other, cause):
    make(folder / "a.tif", picture())
    make(folder / "b.tif", picture(150, 100), **other)
    error = refused(folder, ALL)
    assert "b.tif: " in error
    assert cause in error


@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("in.tif", "GTiff", TILED),
        ("in.tif", "GTiff", "INTERLEAVE=BAND BLOCKYSIZE=7"),
        ("in.png", "PNG", "WORLDFILE=YES"),
        ("in.jp2", "JP2OpenJPEG", "REVERSIBLE=YES QUALITY=100 BLOCKXSIZE=128 BLOCKYSIZE=128"),
    ],
)
def test_a_window_of_any_format(tmp_path, name, driver, options):
    pixels = picture(700, 500, 3)
    source = make(tmp_path / name, pixels, options, driver=driver)
    target, _ = convert(source, SMALL_TILES | {"input.window": "130, 250, 501, 203"})
    assert np.array_equal(samples(target), pixels[:, 250:453, 130:631])
    assert load(target).GetGeoTransform() == (
        WEST + 130 * SIZE,
        SIZE,
        0,
        NORTH - 250 * SIZE,
        0,
        -SIZE,
    )
    assert as_ini(recorded_settings(target))["input"]["window"] == "130 250 501 203"


def test_a_window_of_several_grids_is_that_part_of_the_whole_and_reads_no_other_block(folder):
    three_grids(folder)
    want = samples(convert(folder, ALL)[0])[:, 143:343, 141:370]
    for path, needed in zip(
        sorted(folder.iterdir()), [(0, 0), (2, 5), (1, 2), (1, 2)], strict=True
    ):
        with tifffile.TiffFile(path) as file:
            offsets, columns = file.pages[0].dataoffsets, file.pages[0].chunked[1]
        with path.open("r+b") as file:
            for index, offset in enumerate(offsets):
                if not all(needed[0] <= at <= needed[1] for at in divmod(index, columns)):
                    file.seek(offset)
                    file.write(b"damage")
    window = ALL | {"input.window": "141 143 229 200"}
    assert np.array_equal(samples(convert(folder, window)[0]), want)
    convert(folder, window, "wallis")
    assert "damaged" in refused(folder, ALL)


def test_a_window_has_its_own_statistics_and_keeps_its_alpha(tmp_path):
    pixels = picture(600, 400, 4)
    pixels[:3, :, :100] *= 9
    pixels[3] = np.where(pixels[3] > 90, 65535, 0)
    options = f"{TILED} PHOTOMETRIC=RGB ALPHA=YES"
    cut = make(tmp_path / "cut.tif", pixels[:, 33:333, 101:501], options)
    want = samples(convert(cut, None, "wallis, stretch")[0])
    source = make(tmp_path / "in.tif", pixels, options)
    target, _ = convert(source, {"input.window": "101 33 400 300"}, "wallis, stretch")
    assert np.array_equal(samples(target), want)


@pytest.mark.parametrize("convention", ["Area", "Point"])
@pytest.mark.parametrize(
    "transform",
    [TRANSFORM, (WEST, 30, 0, NORTH, 0, 30), (WEST, 24, 18, NORTH, 18, -24)],
    ids=["north-up", "south-up", "rotated"],
)
def test_bounds_take_every_pixel_that_they_touch(tmp_path, transform, convention):
    def edit(dataset):
        dataset.SetGeoTransform(transform)
        dataset.SetMetadataItem("AREA_OR_POINT", convention)

    source = make(tmp_path / "in.tif", picture(), edit=edit)
    x, y = gdal.ApplyGeoTransform(transform, 150, 100)
    box = (x - 600, y - 310, x + 905, y + 450)
    inverse = gdal.InvGeoTransform(transform)
    corners = np.array([gdal.ApplyGeoTransform(inverse, x, y) for x in box[::2] for y in box[1::2]])
    left, top = np.floor(corners.min(0).round(6)).astype(int).tolist()
    right, bottom = np.ceil(corners.max(0).round(6)).astype(int).tolist()
    target, _ = convert(source, {"input.bounds": str(list(box))})
    assert np.array_equal(samples(target), picture()[:, top:bottom, left:right])
    moved = load(target).GetGeoTransform()
    assert moved[::3] == pytest.approx(gdal.ApplyGeoTransform(transform, left, top), abs=1e-6)
    assert load(target).GetMetadataItem("AREA_OR_POINT") == convention


def test_control_points_and_cameras_move_with_the_window(tmp_path):
    def edit(dataset):
        points = [gdal.GCP(WEST + c, NORTH - r, 0, c, r) for c in (0, 300) for r in (0, 200)]
        dataset.SetGCPs(points, crs("EPSG:32633"))
        dataset.SetMetadata(rpc_items(), "RPC")

    source = make(tmp_path / "in.tif", picture(), located=False, edit=edit)
    swath = {"PIXEL_OFFSET": "0.5", "LINE_OFFSET": "0"}
    gdal.Open(str(source), gdal.GA_Update).SetMetadata(swath, "GEOLOCATION")
    file = load(convert(source, {"input.window": "10 20 50 30"})[0])
    moved = [(p.GCPPixel + 10, p.GCPLine + 20) for p in file.GetGCPs()]
    assert moved == [(p.GCPX - WEST, NORTH - p.GCPY) for p in file.GetGCPs()]
    assert len(moved) == 4
    assert file.GetMetadata("GEOLOCATION") == {"PIXEL_OFFSET": "-9.5", "LINE_OFFSET": "-20"}
    assert [float(file.GetMetadata("RPC")[key]) for key in ("SAMP_OFF", "LINE_OFF")] == [190, 80]
    assert "input.window" in refused(source, {"input.bounds": "0 0 1 1"}, code=78)


def test_an_area_is_cut_to_the_scene_or_refused(tmp_path):
    source = make(tmp_path / "in.tif", picture())
    target, warnings = convert(source, {"input.window": "-20 150 100 100"})
    assert np.array_equal(samples(target), picture()[:, 150:, :80])
    assert "cut to 0 150 80 50" in warnings
    target, _ = convert(source, {"input.bounds": f"{WEST + 290 * SIZE},0,1e7,1e7"})
    assert np.array_equal(samples(target), picture()[:, :, 290:])
    assert "10 x 5 px" in succeeds("info", source, "-s", "input.window=1,0 2 10 5").stdout
    for key, value, cause in [
        ("window", "300 0 5 5", "outside its 300 x 200 px"),
        ("window", "0 0 0 5", "X Y WIDTH HEIGHT"),
        ("window", "1 2 3", "X Y WIDTH HEIGHT"),
        ("window", "500000 4094000 509000 4100000", "input.bounds"),
        ("bounds", "14.9 36.9 15.1 37.1", "spans 500000 4094000 509000 4100000"),
        ("bounds", "500000 4100000 509000 4094000", "south must be less than north"),
    ]:
        assert cause in refused(source, {f"input.{key}": value}, code=78)
    both = {"input.window": "0 0 5 5", "input.bounds": "0 0 1 1"}
    assert "both" in refused(source, both, code=78)


@pytest.mark.parametrize("ratio, window", [(1, "all"), (2, "all"), (2, "30 40 200 500")])
def test_a_south_up_file_joins_as_its_north_up_twin_does(folder, ratio, window):
    pixels = picture(300 // ratio, 700 // ratio, seed=2)
    size, rows = TRANSFORM[1] * ratio, pixels.shape[1]

    def deliver(name, order, top):
        def edit(dataset):
            on((WEST, size, 0, top, 0, -size * order))(dataset)
            dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
            dataset.GetRasterBand(1).GetMaskBand().WriteArray(255 * (pixels[0, ::order] > 90))

        make(folder / name, pixels[:, ::order], "TILED=YES BLOCKYSIZE=64", edit=edit)
        keys = {"input.files": f"a.tif, {name}", "input.window": window}
        result = convert(folder, keys)[0]
        dataset = load(result)
        shown = dataset.GetRasterBand(2).GetMaskBand().ReadAsArray()
        return samples(result), shown, dataset.GetGeoTransform()

    make(folder / "a.tif", picture(300, 700))
    north, south = deliver("n.tif", 1, NORTH), deliver("s.tif", -1, NORTH - size * rows)
    assert all(map(np.array_equal, north, south)) and not south[1].all()
