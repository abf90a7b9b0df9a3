"""What lies between a survey's points keeps its tones."""

import configparser

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from helpers import DEVICES, read_tiff, run, succeeds, write_tiff
from tuning import write_kernel

SIDE = 1600  # so the survey takes every fourth pixel
FLOATS = {"output.type": "float32", "output.compress": "none", "output.block": 256}
SLIVER = np.s_[:, 300:, 257:260]
FEATURE = np.s_[:, 1001:1004, 513:516]


def scene_with(place, around, bands=1, seed=1):
    pixels = np.full((bands, SIDE, SIDE), around, "uint16")
    pixels[place] = np.random.default_rng(seed).integers(500, 3000, pixels[place].shape)
    return pixels


def percentiles(values, *percents):
    ranks = np.floor(np.array(percents) / 100 * (values.size - 1) + 0.5).astype(int)
    return np.sort(values, None)[ranks]


def numbers(text, section, key):
    ini = configparser.ConfigParser()
    ini.read_string(text)
    return np.array([band.split() for band in ini[section][key].split(",")], float)


def enhance(source, pipeline, settings=None):
    """The result, and the settings that it records."""
    target = source.with_name("out.tif")
    target.unlink(missing_ok=True)
    run(source, target, pipeline, FLOATS | (settings or {}))
    with tifffile.TiffFile(target) as file:
        xml = file.pages[0].tags["GDAL_METADATA"].value
    return read_tiff(target), xml.split('"GPUENH_SETTINGS">')[1].split("<")[0]


def test_a_sliver_is_surveyed_whole_and_only_in_its_band(tmp_path):
    pixels = scene_with(SLIVER, 0, 3)
    pixels[0] = scene_with(np.s_[:], 0)
    _, recorded = enhance(write_tiff(tmp_path / "in.tif", pixels, 0), "stretch")
    surveyed = [pixels[0, ::4, ::4], *pixels[SLIVER][1:]]
    for section, key, percents in ("input", "range", (0.1, 99.9)), ("stretch", "limits", (2, 98)):
        want = [percentiles(values, *percents) for values in surveyed]
        assert_array_equal(numbers(recorded, section, key), want)


@pytest.mark.parametrize(
    ("pipeline", "settings"),
    [
        ("nlm, stretch", {"nlm.search_radius": 2}),
        ("highboost, msr", {"msr.scales": 3, "msr.color": "preserve"}),
        ("retinex", {}),
    ],
)
def test_a_sliver_comes_out_as_it_would_from_a_small_scene(tmp_path, pipeline, settings):
    pixels = scene_with(SLIVER, 0, 2)
    got, recorded = enhance(write_tiff(tmp_path / "in.tif", pixels, 0), pipeline, settings)
    small = write_tiff(tmp_path / "small.tif", pixels[:, :, 256:288], 0)
    want, complete = enhance(small, pipeline, settings)
    assert_array_equal(numbers(recorded, "input", "range"), numbers(complete, "input", "range"))
    if pipeline != "retinex":  # whose pyramid depends on the scene's size
        assert_allclose(got[:, :, 256:288], want, atol=2500 * 3e-3)
    assert len(np.unique(got[SLIVER])) > 1000


def test_more_valid_pixels_than_fit_are_thinned_alike_on_any_tiles(tmp_path):
    pixels = scene_with(np.s_[:, 1::2], 0)
    source = write_tiff(tmp_path / "in.tif", pixels, 0)
    one, other = (
        numbers(enhance(source, "stretch", settings)[1], "stretch", "limits")
        for settings in ({"engine.tile": 256, "engine.threads": 4}, {"engine.tile": 1024})
    )
    assert_array_equal(one, other)
    assert_allclose(one[0], percentiles(pixels[:, 1::2], 2, 98), atol=10)


@pytest.mark.parametrize("place", [FEATURE, np.s_[:, 1000:1030, 500:530]], ids=["between", "on"])
def test_a_feature_on_flat_ground_spans_the_range(tmp_path, place):
    pixels = scene_with(place, 100, 2)
    pixels[0] = 100
    result, recorded = enhance(write_tiff(tmp_path / "in.tif", pixels), "stretch")
    assert_array_equal(numbers(recorded, "input", "range"), [[100, 101], [100, pixels.max()]])
    assert (result[0] == 100.5).all()
    assert_allclose(result[1], pixels[1], atol=0.01)


@pytest.mark.parametrize("pipeline", ["msr", "retinex", "wallis, stretch"])
def test_a_feature_on_flat_ground_keeps_its_order(tmp_path, pipeline):
    pixels = scene_with(FEATURE, 100)
    result, _ = enhance(write_tiff(tmp_path / "in.tif", pixels), pipeline, {"msr.scales": 15})
    assert len(np.unique(result[FEATURE])) >= 8  # retinex turns each peak white
    assert result[FEATURE].argmin() == pixels[FEATURE].argmin()


def test_rounding_errors_on_flat_ground_are_no_feature(tmp_path):
    y, x = np.ogrid[:1100, :1300]
    pixels = np.where(abs(x - 650) + abs(y - 550) > 700, 0, 7).astype("uint16")[None]
    result, _ = enhance(write_tiff(tmp_path / "in.tif", pixels, 0), "highboost, msr")
    assert (result[pixels > 0] == 7.5).all()


@pytest.mark.parametrize(("place", "around"), [(SLIVER, 0), (FEATURE, 100)])
def test_a_kernels_survey_sees_it(tmp_path, place, around):
    body = "return X % 2 ? survey_max(BAND) : survey_min(BAND);"
    kernel = write_kernel(tmp_path / "ends.kernel", body)
    pixels = scene_with(place, around)
    source, target = write_tiff(tmp_path / "in.tif", pixels, 0), tmp_path / "out.tif"
    succeeds("run", source, target, "-p", "ends", "--kernel", kernel, "-d", DEVICES)
    valid = pixels[pixels > 0]
    assert set(read_tiff(target)[place].flat) == {valid.min(), valid.max()}


def test_scenes_pool_their_slivers_and_features(tmp_path):
    for place, around, percents in (SLIVER, 0, (0.1, 99.9, 2, 98)), (FEATURE, 100, (0, 100) * 2):
        scenes = [scene_with(place, around, seed=seed) for seed in (1, 2)]
        paths = [write_tiff(tmp_path / f"{i}.tif", scenes[i], 0) for i in (0, 1)]
        text = succeeds("survey", *paths, "-p", "stretch", "-d", DEVICES).stdout
        got = [*numbers(text, "input", "range")[0], *numbers(text, "stretch", "limits")[0]]
        assert_array_equal(got, percentiles(np.array(scenes)[np.array(scenes) > 0], *percents))


@pytest.mark.parametrize(("place", "around"), [(SLIVER, 0), (FEATURE, 100)])
def test_the_tuning_page_shows_the_same(tmp_path, tune, place, around):
    source = write_tiff(tmp_path / "in.tif", scene_with(place, around), 0)
    job = "[job]\npipeline = stretch\n[output]\ntype = float32\n"
    view = tune(source).values(job, 256, 1000, 300, 8, grey=0)
    assert_array_equal(np.nan_to_num(view), enhance(source, "stretch")[0][:, 1000:1008, 256:556])
