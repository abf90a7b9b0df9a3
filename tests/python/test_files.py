"""run(), and the command that the package carries."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gpuenh
import helpers
from calls import refused


def test_run_does_what_the_command_does(engine, scene, tmp_path):
    options = "--preset", "basemap", "-d", helpers.DEVICES, "--report", tmp_path / "report.json"
    helpers.succeeds("run", scene, tmp_path / "command.tif", *options)
    with pytest.warns(gpuenh.Warning, match="georeferenc") as caught:
        report = engine.run(scene, tmp_path / "out.tif", preset="basemap")
    assert caught[0].filename == __file__
    assert (tmp_path / "out.tif").read_bytes() == (tmp_path / "command.tif").read_bytes()
    want = json.loads((tmp_path / "report.json").read_text())
    if helpers.DEVICES != "cpu":  # the budget follows what is free on the GPU
        for each in report, want:
            del each["settings"]["engine"]["device_memory"]
    assert report.keys() == want.keys() and report["settings"] == want["settings"]
    assert len(list(tmp_path.iterdir())) == 4


def test_nothing_is_replaced_unasked_and_inputs_never(engine, scene, tmp_path):
    target, job = tmp_path / "out.tif", tmp_path / "job.ini"
    target.write_text("mine")
    job.write_text("[wallis]\n")
    before = scene.read_bytes()
    with refused(73, "overwrite=True"):
        engine.run(scene, target)
    with refused(64, "True or False"):
        engine.run(scene, target, overwrite="no")
    with refused(78, "did you mean overwrite"):
        engine.run(scene, target, overwite=True)
    for own in scene, job:
        with refused(73, "input of this job"):
            engine.run(scene, own, config=job, overwrite=True)
    assert (target.read_text(), job.read_text()) == ("mine", "[wallis]\n")
    assert scene.read_bytes() == before
    engine.run(scene, target, overwrite=True)
    assert helpers.read_tiff(target).shape == (3, 80, 96)


def test_a_task_never_replaces_its_job_file_or_kernel(scene, tmp_path):
    pytest.importorskip("dask")
    from gpuenh.dask import run

    own = tmp_path / "own"
    own.write_text("")
    for keyword in "config", "kernels":
        with refused(73, "input of this job"):
            run(scene, own, overwrite=True, **{keyword: own})


def test_paths(engine, scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene.rename("caf\udce9.tif")
    engine.run(b"caf\xe9.tif", Path("\udcff.tif"))
    assert b"\xff.tif" in os.listdir(b".")
    with refused(66, "absent"):
        engine.run("absent\udce9.tif", "out.tif")
    with refused(64, "null character"):
        engine.run("caf\udce9.tif", "out.tif\0.png")
    with refused(64, "must be a path"):
        engine.run(3, "out.tif")
    assert len(os.listdir()) == 2


def test_progress_rises_to_one(engine, scene, tmp_path):
    shares = []
    engine.run(scene, tmp_path / "out.tif", progress=shares.append)
    assert len(shares) >= 2 and shares == sorted(shares) and shares[0] >= 0 and shares[-1] == 1


def test_the_command_has_a_shells_signals():
    command = [sys.executable, "-m", "gpuenh"]
    environment = {**os.environ, "PYTHONPATH": str(Path(gpuenh.__file__).parents[1])}
    done = subprocess.run([*command, "--version"], env=environment, capture_output=True, check=True)
    assert gpuenh.__version__ in done.stdout.decode()
    reader, writer = os.pipe()
    os.close(reader)
    codes = [
        subprocess.run([*start, "stages"], env=environment, stdout=writer, check=False).returncode
        for start in (command, [helpers.BIN / "gpuenh"])
    ]
    os.close(writer)
    assert codes == [-signal.SIGPIPE] * 2
