"""Help, usage errors, and the commands that only print."""

import os
import re
import subprocess

import numpy as np
import pytest

from helpers import BIN, as_ini, fails, read_tiff, run, succeeds


def test_every_command_has_help():
    listing = succeeds("--help").stdout.split("\n\n")[2]
    names = [line.strip().split("  ")[0] for line in listing.splitlines()]
    assert {"run", "check", "info", "devices", "stages"} <= set(names)
    for name in names:
        text = succeeds(*name.split(), "--help").stdout
        assert f"Usage: gpuenh {name}" in text
        assert succeeds("help", *name.split()).stdout == text


def test_version():
    assert re.fullmatch(r"gpuenh \d+\.\d+\.\d+ \(with(out)? CUDA\)\n", succeeds("--version").stdout)


@pytest.mark.parametrize(
    "arguments, said",
    [
        ([], "--help"),
        (["rnu"], "did you mean run?"),
        (["-p", "nlm"], "a command must come before -p"),
        (["run", "a.tif"], "IN OUT"),
        (["run", "a.tif", "b.tif", "c.tif"], "'c.tif'"),
        (["run", "a.tif", "b.tif", "--froce"], "did you mean --force?"),
        (["run", "a.tif", "b.tif", "--force=no"], "takes no value"),
        (["run", "a.tif", "b.tif", "-x"], "-x"),
        (["run", "a.tif", "b.tif", "-p"], "-p needs a value"),
        (["run", "a.tif", "b.tif", "-s", "window=3"], "SECTION.KEY=VALUE"),
        (["run", "a.tif", "b.tif", "-c", "a.ini", "-c", "b.ini"], "twice"),
        (["stages", "walis"], "did you mean wallis?"),
        (["new\nline"], r"new\x0aline"),
    ],
)
def test_usage_error(tmp_path, arguments, said):
    assert said in fails(64, *arguments, cwd=tmp_path)


def test_lost_output_is_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([BIN / "gpuenh", "stages"], stdout=full, check=False)
    assert done.returncode == 74


def test_stage_help_is_a_job_file_of_its_defaults(tmp_path):
    for line in succeeds("stages").stdout.splitlines():
        name = line.split()[0]
        text = succeeds("stages", name).stdout
        (tmp_path / "job.ini").write_text(text)
        in_force = succeeds("check", tmp_path / "job.ini", "-p", name).stdout
        assert dict(as_ini(in_force)[name]) == dict(as_ini(text)[name])


def test_check_shows_settings_origins_and_plan(tmp_path, scene):
    (tmp_path / "job.ini").write_text("[job]\npipeline = wallis:a\n[wallis]\nWindow = 21\nmean=9")
    options = ["-s", "wallis:a.mean=40 %", "-d", "cpu"]
    text = succeeds("check", "job.ini", scene, *options, cwd=tmp_path).stdout
    assert re.search(r"^window = 21 +; job.ini:4$", text, re.MULTILINE)
    assert re.search(r"^mean = 40% +; -s$", text, re.MULTILINE)
    assert all(word in text for word in ("300 x 200", "pass 1", "tiles", "memory"))
    assert sorted(os.listdir(tmp_path)) == ["job.ini", "scene.tif"]

    (tmp_path / "again.ini").write_text(text)
    succeeds("run", scene, tmp_path / "a.tif", "-c", tmp_path / "again.ini")
    settings = {"wallis.window": 21, "wallis.mean": "40%"}
    run(scene, tmp_path / "b.tif", "wallis", settings, "cpu")
    assert np.array_equal(read_tiff(tmp_path / "a.tif"), read_tiff(tmp_path / "b.tif"))


def test_check_finds_what_only_the_scene_shows(tmp_path, scene):
    (tmp_path / "job.ini").write_text("[wallis]\nmean = 10, 20\n")
    succeeds("check", tmp_path / "job.ini")
    assert "wallis.mean has 2 entries" in fails(78, "check", tmp_path / "job.ini", scene)
    assert "absent.ini" in fails(66, "check", tmp_path / "absent.ini")


def test_devices_says_why_there_is_no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    text = succeeds("devices").stdout
    assert text.startswith("cpu ") and "because" in text
    assert "use cpu" in fails(69, "devices", "-d", "cuda")


@pytest.mark.gpu
def test_devices_lists_the_gpu():
    assert re.match(r"0 +\S.*compute capability \d+\.\d", succeeds("devices").stdout)
