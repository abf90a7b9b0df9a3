"""Pansharpening gives back the fine bands that a pair was made from, and keeps what they mean."""

import os

import numpy as np
import pytest
from osgeo import gdal

from gis import TRANSFORM, convert, load, make, samples
from helpers import DEVICES, as_ini, fails, numbers, recorded_settings, run, sets, succeeds

PAIR = {"input.files": "ms.tif, pan.tif", "output.type": "float32"}


def ground(side=180):
    """Fields of their own colours, with roads and texture in all four bands."""
    random = np.random.default_rng(3)
    y, x = np.mgrid[:side, :side]
    colours = random.uniform(0.7, 1.3, (4, 30, 30))[:, (y + x // 5) // 23, (x + y // 7) // 17]
    roads = ((2 * x + y) % 53 < 4) | ((2 * y - x) % 47 < 4)
    light = random.uniform(400, 800, (side, side)) + 900 * roads
    return (colours * light * np.reshape([0.6, 0.8, 1, 2], (4, 1, 1))).astype("float32")


def reduced(fine, ratio, blur=0.0, shift=0):
    """As a sensor with larger pixels sees it. The blur and the shift are in fine pixels."""
    side = fine.shape[-1]
    edges, at = np.arange(round(side / ratio) + 1)[:, None] * ratio, np.arange(side)
    weights = np.clip(np.minimum(edges[1:], at + 1) - np.maximum(edges[:-1], at), 0, None)
    if blur:
        weights = weights @ np.exp(-0.5 * ((at[:, None] - at) / blur) ** 2)
    weights = weights / weights.sum(1, keepdims=True)
    return (weights @ np.roll(fine, -shift, -1) @ weights.T).astype("float32")


def deliver(folder, bands, pan, edit=None, **options):
    def place(dataset):
        ratio = pan.shape[-1] / bands.shape[-1]
        dataset.SetGeoTransform(np.multiply(TRANSFORM, [1, ratio, 1, 1, 1, ratio]).tolist())
        if edit:
            edit(dataset)

    (folder := folder / "in").mkdir()
    make(folder / "ms.tif", bands, edit=place, **options)
    make(folder / "pan.tif", pan[None], **options)
    return folder


def sharpened(folder, settings=None, name="out.tif"):
    return run(folder, folder.parent / name, "pansharpen", PAIR | (settings or {}))


def error(got, want):
    return np.sqrt(np.mean((got / want - 1) ** 2))


@pytest.mark.parametrize("ratio", [2, 2.5, 3, 4])
def test_fine_bands_come_back(tmp_path, ratio):
    truth = ground()
    folder = deliver(tmp_path, reduced(truth, ratio), truth[1:].mean(0))
    got, plain = samples(sharpened(folder)), samples(run(folder, tmp_path / "a.tif", "none", PAIR))
    assert error(got, truth) < error(plain[:4], truth) / 4
    assert np.allclose(got.mean((1, 2)), truth.mean((1, 2)), rtol=0.005)


def test_blur_and_shift_are_measured_and_repeat(tmp_path):
    truth = ground()
    folder = deliver(tmp_path, reduced(truth, 4, blur=1.6, shift=1), truth[:3].mean(0))
    text = recorded_settings(first := sharpened(folder))
    assert np.allclose(numbers(text, "pansharpen", "blur"), 0.4, atol=0.06)
    assert np.allclose(np.ravel(numbers(text, "pansharpen", "shift")), [0.25, 0], atol=0.06)
    assert error(samples(first), truth) < 0.08
    given = {f"pansharpen.{key}": value for key, value in as_ini(text)["pansharpen"].items()}
    again = sharpened(folder, given | {"engine.tile": 256, "output.block": 256}, "again.tif")
    assert np.allclose(samples(again), samples(first), rtol=1e-4)


@pytest.mark.parametrize("ratio", ["auto", 3])
def test_bands_that_were_enlarged_before(tmp_path, ratio):
    truth = ground()
    blocks = reduced(truth, 3).repeat(3, 1).repeat(3, 2)
    got = sharpened(deliver(tmp_path, blocks, truth.mean(0)), {"pansharpen.ratio": ratio})
    assert error(samples(got), truth) < error(blocks, truth) / 3


def test_bands_keep_their_own_nodata_and_stay_plain_without_a_pan(tmp_path):
    truth = ground()
    bands, pan = reduced(truth, 4), truth.mean(0)
    bands[:, :5], pan[:, :30] = -1, -1
    folder = deliver(tmp_path, bands, pan, nodata=-1)
    got, plain = samples(sharpened(folder)), samples(run(folder, tmp_path / "a.tif", "none", PAIR))
    assert (got[:, :20] == -1).all() and (got[:, 20:] >= 0).all()
    assert np.array_equal(got[..., :30], plain[:4, :, :30])
    assert error(got[:, 20:, 30:], truth[:, 20:, 30:]) < 0.08


def test_constant_negative_and_saturated_values(tmp_path):
    truth = ground()
    truth[:, 60:120, 60:120] = 4095
    pan = truth.mean(0)
    truth[0], truth[1], truth[2] = 77, truth[1] - 600, -truth[2]
    got = samples(sharpened(deliver(tmp_path, reduced(truth, 4), pan), {"input.nodata": "none"}))
    assert (got[0] == 77).all() and np.allclose(got[3, 80:100, 80:100], 4095, atol=0.1)
    assert np.abs(got - truth)[1:3].mean() < 40


def test_names_colours_and_units_stay(tmp_path):
    colours = [gdal.GCI_BlueBand, gdal.GCI_GreenBand, gdal.GCI_RedBand, gdal.GCI_Undefined]

    def describe(dataset):
        for index, colour in enumerate(colours, 1):
            band = dataset.GetRasterBand(index)
            band.SetColorInterpretation(colour), band.SetDescription(f"B{index}")
            band.SetScale(index / 8), band.SetOffset(-index), band.SetUnitType("W")

    truth = ground(60)
    folder = deliver(tmp_path, reduced(truth, 2).astype("u2"), truth[0].astype("u2"), describe)
    result = load(sharpened(folder, {"output.type": "same", "output.quicklook": "yes"}))
    assert result.RasterCount == 4 and result.GetGeoTransform() == tuple(TRANSFORM)
    for index, colour in enumerate(colours, 1):
        band = result.GetRasterBand(index)
        assert (band.GetColorInterpretation(), band.GetDescription()) == (colour, f"B{index}")
        assert (band.GetScale(), band.GetOffset(), band.GetUnitType()) == (index / 8, -index, "W")
        assert band.DataType == gdal.GDT_UInt16


def test_one_grid_and_no_ratio_gives_a_warning(tmp_path):
    source = make(tmp_path / "ms.tif", ground(60))
    assert "taken for the pan" in convert(source, pipeline="pansharpen")[1]
    assert "taken for" not in convert(source, {"pansharpen.ratio": 2}, "pansharpen")[1]


@pytest.mark.parametrize("files, cause", [("pan.tif, ms.tif", "pan last"), ("pan.tif", "only one")])
def test_a_missing_or_misplaced_pan_is_named(tmp_path, files, cause):
    truth = ground(60)
    folder = deliver(tmp_path, reduced(truth, 2), truth[0])
    options = ["-p", "pansharpen", "-d", DEVICES, *sets({"input.files": files})]
    assert cause in fails(78, "run", folder, tmp_path / "out.tif", *options)


@pytest.mark.parametrize("tile", ["auto", 256])
@pytest.mark.unsanitized
def test_blur_and_shift_are_measured_from_strips_alone(tmp_path, tile):
    """After another step, here one that changes nothing, the pass takes whole tiles."""
    truth = np.tile(ground(), (1, 6, 6))[:2, :1060, :1060]
    folder = deliver(tmp_path, reduced(truth[:1], 2, blur=0.7, shift=1), truth[1])
    settings = PAIR | {"engine.tile": tile, "output.block": 256, "output.compress": "none"}
    settings |= {"highboost.boost": 0, "output.quicklook": "yes"}
    results = []
    for pipeline in "pansharpen", "highboost, pansharpen":
        (job := tmp_path / "job.ini").write_text(f"[job]\npipeline = {pipeline}\n")
        plan = succeeds("check", job, folder, "-d", DEVICES, *sets(settings)).stdout
        assert ("thin strips" in plan) == (pipeline == "pansharpen")
        results.append(run(folder, tmp_path / f"{len(results)}.tif", pipeline, settings))
    assert np.array_equal(*map(samples, results))
    assert np.array_equal(*(samples(path.with_suffix(".preview.png")) for path in results))


@pytest.mark.parametrize("files", ["ms.tif, pan.tif", "pan.tif, ms.tif"])
@pytest.mark.unsanitized
def test_basemap_alone_sharpens_a_pair(tmp_path, tune, files):
    truth = ground()[:3]
    folder = deliver(tmp_path, reduced(truth, 4).astype("u2"), truth.mean(0).astype("u2"))
    options = ["--preset", "basemap", "-d", DEVICES, *sets({"input.files": files})]
    assert "warning" not in succeeds("run", folder, got := tmp_path / "a.tif", *options).stderr
    spelt_out = {"job.preset": "basemap", "input.files": "ms.tif, pan.tif"}
    want = run(folder, tmp_path / "b.tif", "pansharpen, tone", spelt_out)
    assert np.array_equal(samples(got), samples(want))
    assert "input > pansharpen > tone" in succeeds("check", os.devnull, folder, *options).stdout
    assert "pipeline = pansharpen, tone" in succeeds("survey", folder, *options).stdout
    assert b"left out" not in tune(folder, *options).get("scene")
    warning = succeeds("run", folder, tmp_path / "c.tif", *options, "-p", "tone").stderr
    assert "start the pipeline with pansharpen" in warning


@pytest.mark.unsanitized
def test_survey_pools_the_blur_and_leaves_each_scene_its_shift(tmp_path):
    truth = ground()
    folder = deliver(tmp_path, reduced(truth, 4, blur=1.6, shift=1), truth[:3].mean(0))
    text = succeeds("survey", folder, "-p", "pansharpen", "-d", DEVICES, *sets(PAIR)).stdout
    assert list(as_ini(text)["pansharpen"]) == ["blur"]
    assert np.allclose(numbers(text, "pansharpen", "blur"), 0.4, atol=0.06)
