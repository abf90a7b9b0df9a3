"""Keywords and Python's values become the settings that were meant."""

import itertools
import math
import os
import pickle
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import gpuenh
import helpers
from calls import NDVI, refused


@pytest.fixture
def settings(engine, scene, tmp_path):
    """A function that gives the settings that a job came to."""
    numbers = itertools.count()

    def run(*pipeline, source=scene, **keywords):
        target = tmp_path / f"out{next(numbers)}.tif"
        return engine.run(source, target, *pipeline, **keywords)["settings"]

    return run


@pytest.mark.parametrize(
    ("section", "key", "value", "text"),
    [
        ("wallis", "window", np.int16(31), "31"),
        ("wallis", "window", 31.0, "31"),
        ("wallis", "window", None, "63"),
        ("wallis", "contrast", 0.1 + 0.2, "0.30000000000000004"),
        ("wallis", "contrast", np.float64(1e-7), "1e-07"),
        ("wallis", "contrast", np.longdouble(0.5), "0.5"),
        ("wallis", "contrast", Fraction(1, 4), "0.25"),
        ("wallis", "mean", [1, 5, 7], "1, 5, 7"),
        ("wallis", "mean", ("40%", np.float32(5), 7), "40%, 5, 7"),
        ("wallis", "mean", np.array([1.5, 5, 7]), "1.5, 5, 7"),
        ("input", "bands", range(3, 0, -2), "3, 1"),
        ("input", "bands", 2, "2"),
        ("input", "range", (20, 180), "20 180, 20 180, 20 180"),
        ("input", "range", np.array([[1, 2], [3, 4], [5, 6]]), "1 2, 3 4, 5 6"),
        ("input", "window", (1, 2, 30, 40), "1 2 30 40"),
        ("output", "quicklook", True, "yes"),
        ("output", "rescale", np.False_, "no"),
        ("output", "type", np.uint8, "uint8"),
        ("output", "type", np.dtype("i2"), "int16"),
    ],
)
def test_value(settings, section, key, value, text):
    assert settings("wallis", **{section: {key: value}})[section][key] == text


def test_two_numbers_are_a_pair_or_one_for_each_band_as_the_key_has_it(settings):
    got = settings(
        "wallis, stretch",
        input={"bands": [1, 2]},
        wallis={"mean": [10, 50]},
        stretch={"limits": [10, 50]},
    )
    assert (got["wallis"]["mean"], got["stretch"]["limits"]) == ("10, 50", "10 50")


@pytest.mark.parametrize("nodata", [math.nan, -math.inf, np.finfo("f4").min, -9999.9])
def test_nodata_keeps_its_value(settings, tmp_path, pixels, nodata):
    source = helpers.write_tiff(tmp_path / "floats.tif", pixels.astype("f4"))
    got = float(settings(source=source, nodata=nodata)["input"]["nodata"])
    np.testing.assert_equal(got, float(nodata))


def test_pipelines(settings):
    got = settings(
        ["wallis:coarse", "wallis:fine"], wallis={"window": 41}, **{"wallis:fine": {"window": 7}}
    )
    assert (got["wallis:coarse"]["window"], got["wallis:fine"]["window"]) == ("41", "7")
    assert settings([])["job"]["pipeline"] == "none"
    assert settings()["job"]["pipeline"] == "wallis"


def test_keywords_beat_the_job_file_which_beats_its_preset(settings, tmp_path):
    job = tmp_path / "job.ini"
    job.write_text("[job]\npreset = basemap\n[tone]\nfringe = keep\nhaze = 0.5\n", "utf-16")
    got = settings(config=job, tone={"haze": 0.25})
    assert (got["output"]["type"], got["tone"]["fringe"]) == ("uint8", "keep")
    assert got["tone"]["haze"] == "0.25"
    assert settings("wallis", preset="basemap")["job"]["pipeline"] == "wallis"


def test_a_kernel_belongs_to_its_call(engine, pixels):
    red, infrared = pixels[:2].astype("f4")
    got = engine.enhance(pixels[:2], "ndvi", kernels=NDVI)
    np.testing.assert_allclose(got, [(infrared - red) / (infrared + red)], atol=1e-6)
    with refused(78, "ndvi"):
        engine.enhance(pixels[:2], "ndvi")


@pytest.mark.parametrize("name", ["a,b.tif", '"q"; x #.tif', " blank .tif", "caf\udce9.tif"])
def test_a_name_stays_one_name(engine, tmp_path, pixels, name):
    (tmp_path / "in").mkdir()
    helpers.write_tiff(tmp_path / "in" / name, pixels)
    for files in ([name], Path(name)):
        engine.run(tmp_path / "in", tmp_path / name, "none", input={"files": files}, overwrite=True)
        assert np.array_equal(helpers.read_tiff(tmp_path / name), pixels)


@pytest.mark.parametrize("name", ['"odd" ; folder # ', "caf\udce9"])
def test_an_engines_path_stays_whole(tmp_path, pixels, name):
    (tmp_path / name).mkdir()
    (tmp_path / name / "ndvi.kernel").write_bytes(NDVI.read_bytes())
    with gpuenh.Engine(devices="cpu", kernel_dir=os.fsencode(tmp_path / name)) as engine:
        assert len(engine.enhance(pixels[:2], "ndvi")) == 1


@pytest.mark.parametrize(
    ("keywords", "code", "message"),
    [
        ({"wallis": {"windwo": 31}}, 78, "did you mean window"),
        ({"walis": {"window": 31}}, 78, "did you mean wallis"),
        ({"nodat": 0}, 78, "did you mean nodata"),
        ({"chanel_axis": -1}, 78, "did you mean channel_axis"),
        ({"window": 31}, 78, 'wallis={"window": ...}'),
        ({"wallis": 31}, 78, "takes a dict"),
        ({"devices": "cpu"}, 78, r"gpuenh\.Engine"),
        ({"engine": {"devices": "cpu"}}, 78, r"gpuenh\.Engine"),
        ({"preset": "basmap"}, 78, "did you mean basemap"),
        ({"nodata": 0, "input": {"NoData": 1}}, 78, "given twice"),
        ({"wallis": {"window": True}}, 78, "cannot be 'yes'"),
        ({"wallis": {"window": 31.5}}, 78, "cannot be '31.5'"),
        ({"wallis": {"contrast": math.nan}}, 78, "cannot be 'nan'"),
        ({"wallis": {"window": {"x": 1}}}, 78, "not dict"),
        ({"wallis": {"window": 1j}}, 78, "not complex"),
        ({"wallis": {"window": "31 ; grid = 4"}}, 78, "cannot be '31 ; grid = 4'"),
        ({"wallis": {"window": "31\ngrid = 4"}}, 78, "line break"),
        ({"wallis": {"window": "31\0"}}, 64, "null character"),
        ({"wallis": {"window=31": 15}}, 78, "no key 'window=31'"),
        ({"wallis": {3: 15}}, 78, "no key 3"),
        ({"wallis.window=31": {"x": 1}}, 78, "no keyword"),
        ({"config": "/nonexistent/job.ini"}, 66, "job.ini"),
        ({"config": {"wallis": {}}}, 64, "config must be a path"),
        ({"kernels": ["/nonexistent/a.kernel"]}, 66, "a.kernel"),
        ({"progress": True}, 64, "progress must be a function"),
    ],
)
def test_mistake(engine, pixels, keywords, code, message):
    with refused(code, message):
        engine.enhance(pixels, **keywords)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"device": "cpu"}, "did you mean devices"),
        ({"memory": "lots"}, "cannot be 'lots'"),
        ({"memory": "1G\n[wallis]\nwindow = 3"}, "line break"),
    ],
)
def test_mistake_in_an_engine(keys, message):
    with refused(78, message):
        gpuenh.Engine(**keys)


def test_errors_cross_processes(engine, pixels):
    with pytest.raises(gpuenh.Error) as caught:
        engine.enhance(pixels, "walis")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.code, str(copy)) == (gpuenh.Error, 78, str(caught.value))
    assert not str(copy).startswith("(")
    assert pickle.loads(pickle.dumps(gpuenh.enhance)) is gpuenh.enhance
