"""Fill that a scene does not declare is masked, and data of the same value is not."""

import json

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from helpers import DEVICES, NODATA_TAG, picture, read_tiff, run, sets, succeeds, write_tiff
from tuning import RGB

W, H = 400, 300
Y, X = np.mgrid[:H, :W]
FLOAT_MAX = np.finfo("float32").max
PLAIN = {"output.compress": "none", "output.block": 256, "engine.tile": 256}


def random(seed=1):
    return np.random.default_rng(seed)


def ground(dtype="uint16", bands=1, gain=1):
    return (picture(W, H, bands, "float64") * gain).astype(dtype)


def tilted(shift=0):
    """What lies outside a rotated footprint."""
    x, y = X - 200 - shift, Y - 150
    return (abs(x + 0.2 * y) > 160) | (abs(y - 0.2 * x) > 120)


def speckle(level=1.5):
    """Radar amplitude so dark that a fifth of it rounds to 0, and a deep shadow all of it."""
    lit = np.clip(np.hypot(X - 200, Y - 150) / 30 - 1, 0, 1)
    return (random().rayleigh(level, (1, H, W)) * lit).astype("uint8")


def clouded(x, y, white=255, bands=3):
    """A cloud that saturates around a point."""
    cloud = 600 * np.exp(-((X - x) ** 2 + (Y - y) ** 2) / 60**2)
    return np.minimum((picture(W, H, bands, "float64") / 2 + cloud) * white / 255, white)


def nodata_of(path):
    with tifffile.TiffFile(path) as file:
        tag = file.pages[0].tags.get(NODATA_TAG)
        return tag and float(tag.value)


def enhance(source, pipeline="wallis", settings=None):
    """The result, with NaN where it is invalid, and its nodata value."""
    target = source.with_name("out.tif")
    target.unlink(missing_ok=True)
    result = read_tiff(run(source, target, pipeline, PLAIN | (settings or {}))).astype("float64")
    nodata = nodata_of(target)
    return np.where(result == nodata, np.nan, result), nodata


def masked(tmp_path, pixels, nodata=None):
    return np.isnan(enhance(write_tiff(tmp_path / "in.tif", pixels, nodata))[0])


def assert_is_fill(tmp_path, pixels, fill, value, pipeline="wallis", settings=None):
    """The result must be that of a scene with NaN there, and no other invalid sample."""
    fill = np.broadcast_to(fill, pixels.shape)
    source = write_tiff(tmp_path / "in.tif", np.where(fill, value, pixels).astype(pixels.dtype))
    floats = {"output.type": "float32"} | (settings or {})
    got, nodata = enhance(source, pipeline, floats)
    assert nodata == np.float32(value)
    assert_array_equal(np.isnan(got), fill)
    if pixels.dtype == "uint8":
        floats["input.range"] = "0 255"
    clean = write_tiff(tmp_path / "clean.tif", np.where(fill, np.nan, pixels).astype("float32"))
    want, _ = enhance(clean, pipeline, floats | {"input.nodata": "none"})
    np.testing.assert_allclose(got, want, rtol=2e-6, atol=1e-30)  # a step aside from nodata


SHAPES = {
    "rotated": tilted(),
    "one side": X > 380,
    "one line": Y == 0,
    "frame": (abs(X - 200) > 190) | (abs(Y - 150) > 140),
    "one corner": X + 2 * Y < 150,
    "large and tiny corner": (X + Y < 200) | (X + Y > 690),
    "notch": (X > 300) & (Y > 200),
    "ragged": 30 + random().integers(0, 12, (H, 1)) > X,
    "round": np.hypot(X - 200, Y - 150) > 140,
    "two strips": (abs(X - 200) < 20) | (Y < 15),
    "sliver": abs(X - Y - 50) > 3,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("value", [0, 255])
def test_collars_of_any_shape(tmp_path, shape, value):
    pixels = ground("uint8")
    pixels[0, 150, 198:203] = pixels[0, 100, 148:153] = 1, 254, 1, 254, 1  # so nothing lies apart
    pixels[0, 150, 200] = 128
    assert_is_fill(tmp_path, pixels, SHAPES[shape], value)


@pytest.mark.parametrize(
    ("dtype", "gain", "value", "pipeline", "settings"),
    [
        ("uint16", 30, 0, "nlm, stretch", {"nlm.search_radius": 2}),
        ("uint16", 16, 4095, "retinex", {}),
        ("uint16", 250, 65535, "highboost", {"input.range": "0 60000"}),
        ("int16", -3, 0, "msr", {}),
        ("float32", 1 / 255, 0, "stretch", {"input.transform": "sqrt"}),
        ("float32", 1 / 255, 1, "wallis", {"input.range": "shared"}),
        ("int16", -100, -9999, "wallis", {}),
        ("int16", -8, -3000, "wallis", {}),
        ("float32", 1 / 255, -0.2, "nlm", {"nlm.search_radius": 2}),
    ],
)
def test_collars_of_any_type(tmp_path, dtype, gain, value, pipeline, settings):
    assert_is_fill(tmp_path, ground(dtype, 3, gain), tilted(), value, pipeline, settings)


def test_each_band_has_its_own_collar(tmp_path):
    fill = np.stack([tilted(-6), tilted(5), np.zeros((H, W), bool), np.ones((H, W), bool)])
    assert_is_fill(tmp_path, ground("uint16", 4, 30), fill, 0)


def test_stacked_files_with_different_fill(tmp_path):
    (tmp_path / "in").mkdir()
    lake = (abs(X - 90) < 20) & (abs(Y - 70) < 9)
    write_tiff(tmp_path / "in/a.tif", np.where(tilted(), 0, ground("uint16")))
    write_tiff(tmp_path / "in/b.tif", np.where(tilted(9), 255, ground("uint8")))
    write_tiff(tmp_path / "in/c.tif", np.where(lake, -9999, ground("int16")))
    result, _ = enhance(tmp_path / "in", settings={"input.files": "*.tif"})
    assert_array_equal(np.isnan(result), [tilted(), tilted(9), lake])


def test_zeros_far_below_all_data_are_fill_inside_the_footprint_too(tmp_path):
    gaps = (Y - X // 5) % 30 < 3
    assert_is_fill(tmp_path, ground("uint16", gain=30), tilted() | gaps, 0)


def test_65535_is_fill_only_where_a_corner_has_it(tmp_path):
    patch = (abs(X - 200) < 20) & (abs(Y - 150) < 9)
    pixels = np.where(patch, 65535, ground(gain=30)).astype("uint16")
    assert_array_equal(masked(tmp_path, np.where(tilted(), 0, pixels))[0], tilted())
    assert_is_fill(tmp_path, pixels, tilted() | patch, 65535)


def test_the_collar_of_a_jpeg(tmp_path):
    gdal = pytest.importorskip("osgeo.gdal")
    pixels = np.where(tilted(), 0, ground("uint8", 3) // np.uint8([[[1]], [[2]], [[4]]]))
    clean = write_tiff(tmp_path / "clean.tif", pixels, photometric="rgb")
    options = ["COMPRESS=JPEG", "PHOTOMETRIC=YCBCR"]
    gdal.Translate(str(tmp_path / "in.tif"), str(clean), creationOptions=options)
    invalid = np.isnan(enhance(tmp_path / "in.tif")[0])
    assert invalid[:, tilted()].mean() > 0.6 and not invalid[:, ~tilted()].any()


def test_shadow_inside_a_collar_stays_valid(tmp_path):
    pixels = np.where(tilted(), 0, speckle())
    invalid = masked(tmp_path, pixels)[0]
    assert invalid[tilted()].all()
    assert invalid[~tilted()].mean() < 0.002 < 0.2 < (pixels[0][~tilted()] == 0).mean()


@pytest.mark.parametrize("place", [(200, 150), (50, 150)], ids=["inside", "on the rim"])
@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 4095)])
def test_cloud_inside_a_white_collar_stays_valid(tmp_path, place, dtype, white):
    pixels = clouded(*place, white).astype(dtype)
    source = write_tiff(tmp_path / "in.tif", np.where(tilted(), white, pixels).astype(dtype))
    result, nodata = enhance(source)
    invalid = np.isnan(result)
    assert nodata == white and invalid[:, tilted()].all()
    assert invalid[:, ~tilted()].mean() < 0.001 < 0.02 < (pixels[:, ~tilted()] == white).mean()


def test_cloud_in_another_corner_than_the_collar_stays_valid(tmp_path):
    fill = X + Y > 560
    assert_is_fill(tmp_path, clouded(0, 0).astype("uint8"), fill, 255)


def clipped_sea():
    pixels = ground("uint8", 3)
    pixels[0, 80 + 40 * np.sin(Y / 17) + 9 * np.sin(Y / 3) > X] = 0
    pixels[0, 100, 200] = 1
    return pixels


def with_value(pixels, place, value):
    pixels[place] = value
    return pixels


DATA = {
    "speckle": lambda: with_value(speckle(0.8), np.s_[0, 0, 0], 0),
    "shadow in a corner": lambda: np.roll(speckle(20), (-150, -200), (1, 2)),
    "cloud in a corner": lambda: clouded(10, 20).astype("uint8"),
    "cloud on an edge": lambda: clouded(200, 0).astype("uint8"),
    "small cloud far above the rest": lambda: np.where(X + Y < 12, 255, ground("uint8") // 2),
    "16-bit snow": lambda: clouded(390, 290, 65535).astype("uint16"),
    "flagged snow": lambda: with_value(ground(gain=30), np.s_[:, 50:90, 50:90], 65535),
    "snow on one side": lambda: np.minimum(ground() // 8 + X, 255).astype("uint8"),
    "ramp": lambda: (X[None] // 2).astype("uint8"),
    "sea in one band": clipped_sea,
    "black": lambda: np.zeros((1, H, W), "uint16"),
    "white": lambda: np.full((1, H, W), 65535, "uint16"),
    "one light": lambda: with_value(np.zeros((1, H, W), "uint16"), np.s_[0, 9, 9], 900),
    "black lake": lambda: with_value(ground(), np.s_[:, 50:90, 50:90], 0),
    "roof in a corner": lambda: with_value(clouded(200, 150), np.s_[:, :20, :20], 255).astype("B"),
    "sea below sea level": lambda: np.where(X < 90, -28, ground("int16") % 50 - 27),
    "decibels": lambda: 10 * np.log10(random().exponential(0.02, (2, H, W))).astype("float32"),
    "ocean trench": lambda: with_value(ground("int16", gain=-45), np.s_[0, 9, 9], -9999),
    "huge numbers": lambda: ground("float32", gain=1e20),
}


@pytest.mark.parametrize("name", DATA)
def test_data_is_not_taken_for_fill(tmp_path, name):
    source = write_tiff(tmp_path / "in.tif", DATA[name]())
    done = succeeds("run", source, tmp_path / "out.tif", "-d", DEVICES)
    assert nodata_of(tmp_path / "out.tif") is None and "undeclared" not in done.stderr


def test_zeros_are_data_where_the_file_tells_its_footprint(tmp_path):
    pixels = np.where(tilted(), 0, ground("int16"))
    for dtype in "int16", "float32":
        assert not masked(tmp_path, pixels.astype(dtype), nodata=-9999).any()
    alpha = np.where(X + Y < 20, 0, 255)
    rgba = np.dstack([*np.where(X > 350, 0, ground("uint8", 3)), alpha]).astype("uint8")
    tifffile.imwrite(tmp_path / "rgba.tif", rgba, extrasamples=["unassalpha"])
    assert enhance(tmp_path / "rgba.tif")[1] is None


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("int16", -9999),
        ("int16", -32768),
        ("int16", 32767),
        ("float32", 65535),
        ("float32", -999),
        ("float32", -9999.99),
        ("float32", -FLOAT_MAX),
        ("float32", 9.96921e36),
        ("float64", -9999),
    ],
)
def test_a_few_sentinels_between_survey_points(tmp_path, dtype, value):
    pixels = picture(700, 500, 2, dtype)
    fill = np.zeros(pixels.shape, bool)
    fill[1, 301, 77] = fill[1, 499, 699] = True
    assert_is_fill(tmp_path, pixels, fill, value, "highboost")


def test_several_kinds_of_fill_beside_a_declared_value(tmp_path):
    pixels = ground("float32", gain=10)
    pixels[0, 100, 200:205] = -9999, -32768, FLOAT_MAX, -3.4028230607370965e38, -1
    pixels[0, X > 390] = 4095
    result, nodata = enhance(write_tiff(tmp_path / "in.tif", pixels, -1))
    assert nodata == -1
    assert_array_equal(np.isnan(result), (pixels < 0) | (pixels >= 4095))


def test_a_conversion_and_a_given_nodata_seek_nothing(tmp_path):
    pixels = with_value(np.where(tilted(), 0, ground("int16")), np.s_[0, 150, 200], -9999)
    source = write_tiff(tmp_path / "in.tif", pixels)
    result, nodata = enhance(source, "none", {"output.quicklook": "yes"})
    assert nodata is None and np.array_equal(result, pixels)
    assert enhance(source, settings={"input.nodata": "none"})[1] is None
    result, _ = enhance(source, settings={"input.nodata": -9999})
    assert_array_equal(np.isnan(result), pixels == -9999)


def test_chunks_tiles_and_memory_do_not_show(tmp_path):
    pixels = np.where(tilted(), 0, speckle()).repeat(6, 1).repeat(6, 2).repeat(2, 0).astype("i2")
    pixels[1, 901, 1203] = -9999
    layouts = [
        ({"tile": (64, 64)}, {"engine.threads": 1}),
        ({"rowsperstrip": 3}, {"engine.threads": 5, "engine.memory": "20M"}),
        ({"tile": (512, 1280)}, {"engine.tile": 512}),
    ]
    first, *others = (
        enhance(write_tiff(tmp_path / "in.tif", pixels, **options), "stretch", settings)[0]
        for options, settings in layouts
    )
    assert np.isnan(first[1, 901, 1203]) and np.isnan(first[:, 0, 0]).all()
    for other in others:
        assert_array_equal(other, first)


@pytest.mark.parametrize(
    ("pixels", "value", "where", "setting"),
    [
        (lambda: np.where(tilted(), 0, ground(gain=30)), "0", "anywhere", "0"),
        (lambda: np.where(tilted(), 0, speckle()), "0", "collar", "auto"),
        (lambda: np.where(tilted(), -3000, ground("int16")), "-3000", "anywhere", "-3000"),
        (lambda: with_value(ground("int16"), np.s_[0, 5, 5], -9999), "-9999", "anywhere", "-9999"),
    ],
)
def test_the_report_says_what_was_found_and_its_settings_repeat_it(
    tmp_path, spool, pixels, value, where, setting
):
    source = write_tiff(tmp_path / "a.tif", pixels())
    spool.drop("a.tif", source.read_bytes())
    spool.drain()
    report = json.loads((spool.output / "a.json").read_text())
    assert report["fill"] == [{"value": value, "where": where, "bands": 1}]
    assert f"of {value} as undeclared fill" in spool.log()
    recorded = {f"input.{k}": v for k, v in report["settings"]["input"].items() if v}
    assert recorded["input.nodata"] == setting
    again = run(source, tmp_path / "again.tif", "wallis", recorded)
    assert_array_equal(read_tiff(again), read_tiff(spool.output / "a.tif"))


def test_batch_survey_tune_and_the_quicklook_mask_it_too(tmp_path, tune):
    pixels = np.where(tilted(), -9999, ground("int16", 3, 30))
    seen = []
    for name, nodata in ("found", None), ("declared", -9999):
        folder, out = tmp_path / name, tmp_path / f"{name}.out"
        folder.mkdir()
        source = write_tiff(folder / "a.tif", pixels, nodata)
        options = ["-p", "stretch", "-d", DEVICES]
        batch = succeeds("batch", folder, out, *options, *sets({"output.quicklook": "yes"}))
        survey = succeeds("survey", source, *options)
        assert all(("undeclared" in done.stderr) == (not nodata) for done in (batch, survey))
        tuner = tune(source)
        backdrop = tuner.values("[job]\npipeline = none\n", 0, 0, W, H, masked=1, **RGB)
        view = tuner.values("[job]\npipeline = stretch\n", 0, 0, W, H, **RGB)
        preview = (out / "a.preview.png").read_bytes()
        seen.append([read_tiff(out / "a.tif"), survey.stdout, backdrop, view, preview])
    for found, declared in zip(*seen, strict=True):
        assert_array_equal(found, declared)
