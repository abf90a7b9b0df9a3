"""Presets: the example job files, built in, as a layer under the one that names them."""

import re

import numpy as np
import pytest

from helpers import DEVICES, ROOT, fails, read_tiff, succeeds

EXAMPLES = {path.stem: path for path in sorted(ROOT.glob("config/examples/*.ini"))}


def in_force(job, *words):
    """{"section.key": value}"""
    found, section = {}, None
    for line in succeeds("check", job, *words).stdout.splitlines():
        if heading := re.fullmatch(r"\[(.*)\]", line):
            section = heading[1]
        elif setting := re.fullmatch(r"(\w+) = ([^;]*?) *(;.*)?", line):
            found[f"{section}.{setting[1]}"] = setting[2]
    return found


def test_every_example_is_listed_with_what_it_is_for():
    listed = dict(line.split(maxsplit=1) for line in succeeds("presets").stdout.splitlines())
    assert list(listed) == list(EXAMPLES)
    assert all(summary.endswith(".") for summary in listed.values())


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_preset_is_its_file(name):
    assert succeeds("presets", name.upper()).stdout == EXAMPLES[name].read_text()
    assert in_force("/dev/null", "--preset", name) == in_force(EXAMPLES[name]) | {
        "job.preset": name
    }


def test_its_keys_lie_just_below_the_layer_that_names_it(tmp_path):
    job = tmp_path / "job.ini"
    job.write_text("[wallis]\nwindow = 7\ngrid = 3\n[job]\nPreset = 'Matching'\n")
    own = in_force(EXAMPLES["matching"])
    assert own["wallis.window"] != "7"
    assert in_force(job) == own | {
        "job.preset": "matching",
        "wallis.window": "7",
        "wallis.grid": "3",
    }
    named_later = in_force(job, "-s", "output.type=int16", "--preset", "matching")
    assert named_later == own | {
        "job.preset": "matching",
        "wallis.grid": "3",
        "output.type": "int16",
    }


def test_only_the_last_one_counts(tmp_path):
    job = tmp_path / "job.ini"
    job.write_text("[job]\npreset = matching\n")
    for name in ("sharpen", "none"):
        assert in_force(job, "--preset", name) == in_force("/dev/null", "--preset", name)


def test_a_slip_is_named(tmp_path, scene, spool):
    (tmp_path / "job.ini").write_text("[job]\npreset = sharpn\n")
    assert re.search(r"job.ini:2: .*sharpen", fails(78, "check", tmp_path / "job.ini"))
    assert "did you mean sharpen" in fails(64, "presets", "sharpn")
    assert "sharpen" in spool.fails(64, "submit", scene, "--preset", "sharpn")


def test_the_spool_gives_what_run_does(tmp_path, scene, spool):
    succeeds("run", scene, tmp_path / "out.tif", "--preset", "matching", "-d", DEVICES)
    spool.drop("default.ini", "[job]\npreset = sharpen\n")
    spool.drop("dropped.ini", "[job]\npreset = matching\n")
    spool.drop("dropped.tif", scene.read_bytes())
    spool.succeeds("submit", scene, "--preset", "matching")
    spool.drain()
    for name in ("dropped", "scene"):
        assert np.array_equal(
            read_tiff(spool.output / f"{name}.tif"), read_tiff(tmp_path / "out.tif")
        )
        assert spool.report(name)["settings"]["job"]["preset"] == "matching"
