"""despeckle, on speckle of known looks over known ground."""

import numpy as np
import pytest
from scipy import ndimage

from helpers import DEVICES, as_ini, fails, read_tiff, recorded_settings, sets, succeeds, write_tiff

SIDE = 256
FLAT = np.s_[12:116, 12:116]
CODINGS = {
    "power": (np.array, np.array),
    "amplitude": (np.sqrt, np.square),
    "db": (lambda power: 10 * np.log10(power), lambda db: 10 ** (db / 10)),
}
GDAL_METADATA = 42112


def ground():
    """A flat quarter, a lake, fields and hills, in calibrated power."""
    y, x = np.ogrid[:SIDE, :SIDE]
    power = 0.1 * np.exp(np.sin(x / 9) * np.cos(y / 14) * (y >= 128))
    power[:128, 128:] *= 3.0 ** ((x // 32 + y // 43) % 3 - 1)[:128, 128:]
    return np.where((x - 190) ** 2 + (y - 190) ** 2 < 40**2, 0.005, power)


def speckle(looks, blur=0, seed=1):
    field = np.random.default_rng(seed).normal(size=(2 * looks, SIDE, SIDE))
    field = ndimage.gaussian_filter(field, (0, blur, blur), mode="wrap")
    return (field**2).mean(0) / field.var()


def db(ratio):
    return 10 * np.log10(ratio)


def rms_db(got, want):
    return np.sqrt(np.nanmean(db(got / want) ** 2))


def enhance(source, *options):
    """The result, and the stage's settings as the output records them."""
    target = source.with_name("out.tif")
    plain = sets({"output.compress": "none"})
    succeeds("run", source, target, "--force", "-d", DEVICES, *plain, *options)
    recorded = as_ini(recorded_settings(target))["despeckle"]
    return read_tiff(target).astype(float).squeeze(), recorded


def despeckle(folder, pixels, settings=None, dtype="float32", **options):
    pixels = pixels.reshape(-1, *pixels.shape[-2:]).astype(dtype)
    source = write_tiff(folder / "in.tif", pixels, **options)
    return enhance(source, "-p", "despeckle", *sets(settings))


@pytest.mark.parametrize("units", CODINGS)
@pytest.mark.parametrize(
    ("looks", "blur", "most_db"), [(1, 0, 1.05), (4, 0, 0.55), (1, 0.8, 1.45), (4, 0.8, 0.9)]
)
def test_speckle_is_measured_and_removed(tmp_path, units, looks, blur, most_db):
    there, back = CODINGS[units]
    power = ground() * speckle(looks, blur)
    result, found = despeckle(tmp_path, there(power))
    got = back(result)
    assert found["units"] == units
    assert float(found["looks"]) == pytest.approx(looks, rel=0.15)
    assert float(found["correlation"]) == pytest.approx(0.46 if blur else 0, abs=0.05)
    assert rms_db(got, ground()) < most_db
    assert abs(db(got[FLAT].mean() / power[FLAT].mean())) < 0.1
    assert abs(db(got.mean() / power.mean())) < 0.15
    assert got[FLAT].mean() ** 2 / got[FLAT].var() > (25 if blur else 90) * looks


@pytest.mark.parametrize(("transform", "units"), [("db", "db"), ("sqrt", "amplitude")])
def test_a_transform_does_not_change_the_backscatter(tmp_path, transform, units):
    power = 1e6 * ground() * speckle(1)
    result, found = despeckle(tmp_path, power, {"input.transform": transform})
    assert found["units"] == units
    assert rms_db(CODINGS[units][1](result), despeckle(tmp_path, power)[0]) < 0.02


def test_decibels_above_zero_and_whole_numbers_are_recognised(tmp_path):
    power = 1e6 * ground() * speckle(4)
    assert despeckle(tmp_path, db(power))[1]["units"] == "db"
    assert despeckle(tmp_path, np.sqrt(power), dtype="uint16")[1]["units"] == "amplitude"


def test_decibels_of_a_rough_town_are_recognised(tmp_path):
    town = np.random.default_rng(5).normal(-8, 7, (SIDE, SIDE))
    assert despeckle(tmp_path, town + db(speckle(1)))[1]["units"] == "db"


def test_a_sliver_between_survey_points_is_measured(tmp_path):
    power = np.full((1100, 1100), np.nan)
    power[500:514, :1024] = speckle(4)[:56].reshape(14, 1024)
    got, found = despeckle(tmp_path, power)
    assert float(found["looks"]) == pytest.approx(4, rel=0.2)
    assert np.nanstd(got) < 0.2 * np.nanstd(power)


def test_the_files_scale_is_obeyed(tmp_path):
    power = ground() * speckle(1)
    items = '<Item name="SCALE" sample="0" role="scale">0.01</Item>'
    items += '<Item name="OFFSET" sample="0" role="offset">-90</Item>'
    tags = [(GDAL_METADATA, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>", True)]
    stored = np.rint(100 * (db(power) + 90))
    result, found = despeckle(tmp_path, stored, dtype="uint16", extratags=tags)
    assert found["units"] == "db"
    assert np.abs(result / 100 - 90 - despeckle(tmp_path, db(power))[0]).mean() < 0.02


@pytest.mark.parametrize("looks", [1, 4])
def test_point_targets_keep_their_power_and_leave_no_halo(tmp_path, looks):
    clutter = speckle(looks)
    power, places = clutter.copy(), np.s_[64, 20::40]
    power[places] = 10 ** (np.array([16 if looks == 1 else 11, 22, 30, 45, 60, 80]) / 10)
    power[180:184, 100:130] *= 1000  # a ship
    got, _ = despeckle(tmp_path, power)
    assert np.abs(db(got[places] / power[places])).max() < 0.1
    assert abs(db(got[180:184, 100:130].mean() / power[180:184, 100:130].mean())) < 0.3
    targets = power != clutter
    around = ndimage.binary_dilation(targets, np.ones((7, 7))) & ~targets
    assert rms_db(got[around], 1) < 0.25 * rms_db(clutter, 1)


def test_an_edge_stays_sharp(tmp_path):
    truth = np.where(np.arange(SIDE) < 128, 1.0, 10) * np.ones((SIDE, 1))
    got, _ = despeckle(tmp_path, truth * speckle(4))
    assert np.abs(db(got.mean(0) / truth[0])).max() < 0.8


def test_bytes_that_are_cut_off_at_zero(tmp_path):
    """As products for display have them: decibels, of which the darkest third are 0."""
    counts = np.rint(6 * (db(ground() * speckle(1, 0.8)) + 14)).clip(0, 255)
    assert (counts == 0).mean() > 0.3
    got, found = despeckle(tmp_path, counts, {"despeckle.grain": 0}, "uint8")
    assert float(found["floor"]) > 20
    assert got[FLAT].mean() == pytest.approx(counts[FLAT].mean(), abs=0.7)
    assert got[FLAT].std() < 0.2 * counts[FLAT].std()


def test_power_less_its_noise_keeps_its_mean(tmp_path):
    power = (ground() + 0.05) * speckle(4) - 0.05
    got, found = despeckle(tmp_path, power)
    lake = np.s_[170:210, 170:210]
    assert found["units"] == "power" and (power[lake] < 0).mean() > 0.3
    assert got[lake].mean() == pytest.approx(power[lake].mean(), abs=0.001)
    assert got[lake].std() < 0.2 * power[lake].std()


def test_each_band_has_its_looks_and_a_collar_leaves_no_fringe(tmp_path):
    y, x = np.ogrid[:SIDE, :SIDE]
    power = np.stack([np.full((SIDE, SIDE), np.nan), speckle(1), speckle(9)])
    power[1:, x + 2 * y < 300] = np.nan
    got, found = despeckle(tmp_path, db(power) - 15, {"engine.tile": 256, "output.block": 256})
    assert np.array_equal(np.isnan(got), np.isnan(power))
    assert [float(n) for n in found["looks"].split(",")[1:]] == pytest.approx([1, 9], rel=0.1)
    rim = got[2, (x + 2 * y >= 300) & (x + 2 * y < 306)] + 15
    assert abs(rim.mean()) < 0.1 and rim.std() < 0.25


@pytest.mark.parametrize("pixels", [np.full((40, 50), 20001.0), speckle(1)[:3, :4]])
def test_a_scene_with_nothing_to_measure_is_left_alone(tmp_path, pixels):
    assert np.array_equal(despeckle(tmp_path, pixels)[0], pixels.astype("float32"))


def test_a_survey_freezes_it_for_a_mosaic(tmp_path):
    power = ground() * np.where(np.arange(SIDE) < 90, speckle(6), speckle(2))
    whole = np.sqrt([power, 0.2 * power]).astype("float32")
    left = write_tiff(tmp_path / "left.tif", whole[:, :, :180])
    right = write_tiff(tmp_path / "right.tif", whole[:, :, 100:])
    text = succeeds("survey", left, right, "-p", "despeckle", "-d", DEVICES).stdout
    (tmp_path / "pooled.ini").write_text(text)
    pooled = as_ini(text)["despeckle"]
    assert pooled["units"] == "amplitude" and "auto" not in pooled.values()
    assert all(2.5 < float(looks) < 6 for looks in pooled["looks"].split(","))

    def seam(*options):
        a, b = enhance(left, *options)[0], enhance(right, *options)[0]
        return np.abs(a[:, :, 120:160] / b[:, :, 20:60] - 1).max()

    assert seam("-c", tmp_path / "pooled.ini") < 1e-4 < 0.05 < seam("-p", "despeckle")


def test_what_it_recorded_gives_the_same_result(tmp_path):
    first, found = despeckle(tmp_path, db(ground() * speckle(2, 0.6)))
    again, _ = enhance(
        tmp_path / "in.tif",
        "-p",
        "despeckle",
        *sets({f"despeckle.{key}": value for key, value in found.items()}),
    )
    assert np.abs(first - again).max() < 1e-3


def test_a_list_needs_a_number_for_each_band(tmp_path):
    source = write_tiff(tmp_path / "in.tif", np.ones((3, 9, 9), "float32"))
    words = ["-p", "despeckle", "-s", "despeckle.looks=1, 4", "-d", DEVICES]
    assert "despeckle.looks" in fails(78, "run", source, tmp_path / "out.tif", *words)


def test_the_preset_gives_one_picture_from_any_units(tmp_path):
    power = ground() * speckle(4)
    power[200, 190] = 1e5
    pictures = []
    for there, _ in CODINGS.values():
        source = write_tiff(tmp_path / "in.tif", there(power)[None].astype("float32"))
        pictures.append(enhance(source, "--preset", "radar")[0])
    assert np.ptp(pictures, axis=0).mean() < 1
    land, lake = pictures[0][FLAT], pictures[0][175:195, 175:205]
    assert 80 < land.mean() < 170 and 1 < land.std() < 8
    assert lake.mean() < 40 and pictures[0][200, 190] == 255
