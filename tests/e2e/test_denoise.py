"""What denoise and nlm make of noise that they are not told, on scenes whose truth is known."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from helpers import (
    DEVICES,
    fails,
    numbers,
    read_tiff,
    recorded_settings,
    sets,
    succeeds,
    write_tiff,
)

FLOATS = {"output.compress": "none", "output.block": 256}


def ground(bands=1, side=256):
    """Fields and swells in 100..1100, and in a quarter of the scene texture as fine as noise."""
    y, x = np.mgrid[:side, :side]
    fields = ((x + y // 3) // 37 * 7 + y // 29 * 3) % 5 / 4
    swells = 0.5 + 0.5 * np.sin(x / 23) * np.cos(y / 17)
    texture = np.random.default_rng(7).random((side, side)) * (x > 0.75 * side)
    along = np.linspace(0, 3, bands)[:, None, None]
    mix = 500 * fields * (1 - along / 5) + 300 * swells * np.cos(along / 2) ** 2
    return 100 + mix + 200 * texture


def noisy(clean, sigma):
    sigma = np.reshape(sigma, (-1, 1, 1)) if np.ndim(sigma) == 1 else sigma
    return clean + sigma * np.random.default_rng(1).normal(size=clean.shape)


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))


class Result:
    def __init__(self, folder, pixels, *options, stage="denoise", settings=None):
        source, target = write_tiff(folder / "in.tif", pixels.astype("f4")), folder / "out.tif"
        options = options or ("-p", stage)
        settings = sets(FLOATS | (settings or {}))
        self.log = succeeds("run", source, target, "-f", "-d", DEVICES, *options, *settings).stderr
        self.pixels = read_tiff(target)
        assert_array_equal(np.isnan(self.pixels), np.isnan(pixels))
        self.recorded = recorded_settings(target)

    def __getitem__(self, name):
        return numbers(self.recorded, *name.split("."))[:, 0]


@pytest.mark.parametrize(("stage", "key"), [("nlm", "nlm.h"), ("denoise", "denoise.sigma")])
def test_each_band_s_noise_is_measured_and_shown(tmp_path, stage, key):
    clean, sigma = ground(3), [4, 10, 25]
    got = Result(tmp_path, noisy(clean, sigma), stage=stage)
    assert_allclose(got[key], sigma, rtol=0.04)
    assert f"measured {key} = " + ", ".join(f"{value:.4g}" for value in got[key]) in got.log
    assert rms((got.pixels - clean)[2, :, :180]) < 0.4 * 25


@pytest.mark.parametrize("stage", ["nlm", "denoise"])
def test_texture_is_not_taken_for_noise(tmp_path, stage):
    clean = ground()
    clean[:, 48:] += 200 * np.random.default_rng(2).random(clean[:, 48:].shape)
    pixels = noisy(clean, 2)
    assert rms(Result(tmp_path, pixels, stage=stage).pixels - pixels) < 2


def test_noise_is_found_under_texture_that_bands_share(tmp_path):
    clean = ground(3) + 200 * np.random.default_rng(2).random((256, 256))
    got = Result(tmp_path, noisy(clean, 8))
    assert_allclose(got["denoise.sigma"], 8, rtol=0.1)
    assert_allclose(Result(tmp_path, noisy(clean, 8), stage="nlm")["nlm.h"], 8, rtol=0.1)
    assert rms(got.pixels - clean) < 0.8 * 8  # a third of its variance hides in the texture


@pytest.mark.parametrize("spoil", ["clipped", "plateau", "specks", "sliver"])
def test_areas_without_noise_do_not_hide_it(tmp_path, spoil):
    pixels = noisy(ground(side=1100 if spoil == "sliver" else 256), 12)
    y, x = np.mgrid[: pixels.shape[1], : pixels.shape[2]]
    if spoil == "clipped":
        pixels = pixels.clip(250, 700)
    elif spoil == "plateau":
        pixels[:, (x + y) % 128 < 40] = 500
    elif spoil == "specks":
        pixels[:, np.random.default_rng(3).random(x.shape) < 0.08] = np.nan
    else:
        pixels[:, (x < 16) | (x >= 27)] = np.nan  # no block of the lattice, at every 12th pixel
    got = Result(tmp_path, pixels, settings={"input.nodata": "none"})
    assert_allclose(got["denoise.sigma"], 12, rtol=0.08)


def test_noise_that_grows_with_the_signal(tmp_path):
    clean = ground(side=384) - 90
    pixels = np.random.default_rng(1).poisson(clean).astype(float)
    got = Result(tmp_path, pixels, settings={"input.range": "20 800"})
    assert_allclose(got["denoise.sigma_white"], np.sqrt(800), rtol=0.06)
    assert_allclose(got["denoise.sigma"], np.sqrt(20), rtol=0.25)
    for lo, hi in (0, 150), (500, 800):
        part = (clean > lo) & (clean < hi) & (np.arange(384) < 280)
        error = (got.pixels - clean)[part]
        assert rms(error) < 0.5 * np.sqrt(clean[part].mean())
    ramp = np.random.default_rng(1).poisson(np.linspace(10, 1000, 256), (1, 256, 256))
    shift = np.mean(Result(tmp_path, ramp).pixels - ramp)
    assert abs(shift) < 0.1  # the plain inverse of Anscombe's transform loses 0.25


def test_faint_grain_on_bright_ground_is_not_taken_for_growing_noise(tmp_path):
    ramp = np.broadcast_to(np.linspace(0, 1000, 256), (1, 256, 256))
    got = Result(tmp_path, noisy(ramp, np.sqrt(4 + ramp / 25)))
    assert_array_equal(got["denoise.sigma_white"], got["denoise.sigma"])
    assert got["denoise.sigma"] < 3


def test_dark_water_does_not_hide_the_growth_of_noise(tmp_path):
    clean = ground()
    clean[:, :128] = 12
    pixels = np.random.default_rng(1).poisson(clean).astype(float)
    got = Result(tmp_path, pixels, settings={"input.range": "5 1000"})
    assert_allclose(got["denoise.sigma_white"], np.sqrt(1000), rtol=0.12)
    assert rms((got.pixels - clean)[:, 128:, :180]) < 0.6 * rms((pixels - clean)[:, 128:, :180])


@pytest.mark.parametrize(
    ("bands", "side", "left"), [(60, 96, 0.2), (400, 48, 0.2), (1100, 24, 0.4)]
)
def test_a_cube_is_cleaned_across_bands_and_keeps_a_rare_spectrum(tmp_path, bands, side, left):
    clean = ground(bands, side)
    clean[::2, 11, 13] += 150
    pixels = noisy(clean, 20)
    pixels[5], pixels[9], pixels[21] = 7, np.nan, pixels[20]
    got = Result(tmp_path, pixels, "--preset", "hyperspectral").pixels
    assert_array_equal(got[5], 7)
    assert rms((got - clean)[22:]) < left * 20
    assert np.mean(got[22::2, 11, 13]) - np.mean(got[23::2, 11, 13]) > 0.8 * 150


def test_a_cube_too_deep_for_a_block_of_all_bands_gives_the_same_result(tmp_path):
    pixels = noisy(ground(70, 280)[:, :90], 20)
    y, x = np.mgrid[:90, :280]
    pixels[:, x + 3 * y < 110] = np.nan
    options, job = ("-p", "denoise, stretch"), {"output.block": 512}
    roomy = Result(tmp_path, pixels, *options, settings=job)
    tight = job | {"engine.memory": "64M", "engine.device_memory": "64M"}
    plan = succeeds("check", os.devnull, tmp_path / "in.tif", "-d", DEVICES, *options, *sets(tight))
    assert "denoise > store" in plan.stdout
    got = Result(tmp_path, pixels, *options, settings=tight)
    assert_array_equal(got["denoise.sigma"], roomy["denoise.sigma"])
    assert_allclose(got.pixels, roomy.pixels, atol=0.1)


def test_grey_saved_as_three_bands_is_cleaned_like_one(tmp_path):
    pixels = noisy(ground(), 15)
    alone = Result(tmp_path, pixels).pixels
    assert_allclose(Result(tmp_path, pixels.repeat(3, 0)).pixels, alone.repeat(3, 0), atol=0.5)


def test_a_collar_leaves_no_fringe_and_a_missing_band_no_mark(tmp_path):
    clean = ground(3)[:, :, :180]
    y, x = np.mgrid[:256, :180]
    pixels = noisy(clean, 15)
    pixels[:, x + y < 120] = pixels[1, y > 200] = np.nan
    error = Result(tmp_path, pixels).pixels - clean
    for rim in abs(x + y - 121) < 2, abs(y - 200) < 3, y > 203:
        assert rms(error[:, rim]) < 0.5 * 15
        assert abs(np.nanmean(error[:, rim])) < 1.5


@pytest.mark.parametrize("bands", [3, 30])
def test_a_survey_makes_overlaps_agree(tmp_path, bands):
    pixels = noisy(ground(bands, 160), 10).astype("f4")[:, :72]
    halves = pixels[:, :, :120], pixels[:, :, 41:]
    paths = [write_tiff(tmp_path / f"{i}.tif", half) for i, half in enumerate(halves)]
    job = tmp_path / "pooled.ini"
    job.write_text(succeeds("survey", *paths, "-p", "denoise", "-d", DEVICES).stdout)
    left, right = (Result(tmp_path, half, "-c", job) for half in halves)
    assert "measured" not in left.log
    assert_allclose(np.median(left["denoise.sigma"]), 10, rtol=0.05)
    assert_allclose(left.pixels[:, :, 73:88], right.pixels[:, :, 32:47], atol=0.02)
    assert rms(left.pixels - halves[0]) > 7


def test_the_recorded_settings_give_the_same_pixels_on_other_tiles(tmp_path):
    pixels = noisy(ground(2, 300), np.sqrt(ground(2, 300)))
    first = Result(tmp_path, pixels)
    (job := tmp_path / "again.ini").write_text(first.recorded)
    assert_array_equal(Result(tmp_path, pixels, "-c", job).pixels, first.pixels)
    tiled = Result(tmp_path, pixels, settings={"engine.tile": 512})
    assert_allclose(tiled.pixels, first.pixels, atol=0.02)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sigma": "1, 2, 3"}, "denoise.sigma"),
        ({"sigma_white": 5}, "sigma must be a level"),
        ({"sigma": 5, "sigma_white": "6, 4"}, "4 in band 2, but cannot be less"),
        ({"components": "1 0 0"}, "has 3 numbers"),
        ({"components": "1 0, 1 0"}, "right angles"),
    ],
)
def test_settings_that_do_not_fit_are_refused(tmp_path, settings, message):
    source = write_tiff(tmp_path / "in.tif", ground(2, 32).astype("f4"))
    options = sets({f"denoise.{key}": value for key, value in settings.items()})
    options += ["-p", "denoise", "-d", DEVICES]
    assert message in fails(78, "run", source, tmp_path / "out.tif", *options)
