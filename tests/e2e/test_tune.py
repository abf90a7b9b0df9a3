"""The server behind the tuning page."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from browsing import request
from helpers import (
    BIN,
    DEVICES,
    ROOT,
    fails,
    picture,
    read_tiff,
    succeeds,
    wait_until,
    write_tiff,
)
from tuning import RGB, collared, write_kernel

PLAIN = "[job]\npipeline = none\n"
MINE = "[job]\npipeline = mine\n"
CORNER = {"x": 0, "y": 0, "w": 8, "h": 8, "grey": 0}


def result_of(scene, job, *options):
    target = scene.with_name("result.tif")
    succeeds("run", scene, target, "-f", "-c", job, "-d", DEVICES, *options)
    return read_tiff(target)


@pytest.mark.parametrize(
    "job",
    [
        pytest.param(
            "pipeline = nlm, wallis, stretch\n[nlm]\nsearch_radius = 2\n[output]\ntype = uint8",
            marks=pytest.mark.skipif(DEVICES != "cpu", reason="a GPU's sums follow its tiles"),
        ),
        "pipeline = wallis, stretch\n[output]\ntype = uint8",
        "pipeline = retinex\n[input]\ntransform = sqrt\n[output]\ntype = uint16",
        "pipeline = msr, wallis:a, wallis:b\n[wallis]\nwindow = 31\n[wallis:b]\ncontrast = 0.6",
    ],
    ids=["nlm", "wallis", "retinex", "msr"],
)
def test_full_zoom_equals_what_the_saved_job_gives(tmp_path, tune, job):
    scene, job = collared(tmp_path / "in.tif", 420, 300), f"[job]\n{job}\n"
    tuner = tune(scene, "-c", tmp_path / "job.ini", "-s", "input.bands=3,1,2")
    tuner.get("save", job)
    result = result_of(scene, tmp_path / "job.ini")
    for x, y, w, h in [(0, 0, 90, 70), (203, 141, 101, 130), (419, 299, 1, 1)]:
        cut = result[:, y : y + h, x : x + w]
        assert_array_equal(tuner.values(job, x, y, w, h, **RGB), np.where(cut, cut, np.nan))


@pytest.mark.parametrize("stage", ["highboost", "nlm"])
def test_sums_in_another_order_differ_only_as_they_round(tmp_path, tune, stage):
    """They cover other blocks in a view than in a run, as with another engine.tile."""
    scene, job = collared(tmp_path / "in.tif"), f"[job]\npipeline = {stage}\n"
    tuner = tune(scene, "-c", tmp_path / "job.ini")
    tuner.get("save", job)
    cut = result_of(scene, tmp_path / "job.ini")[:, 61:190, 103:204]
    errors = abs(tuner.values(job, 103, 61, 101, 129, **RGB) - cut)
    assert errors.max() <= 1 and errors.mean() < 0.001


def test_statistics_are_not_kept_past_a_change(tmp_path, tune, scene):
    tuner = tune(scene)
    for contrast, low in [(0.8, 2), (0.5, 2), (0.5, 20)]:
        job = f"[job]\npipeline=wallis,stretch\n[wallis]\ncontrast={contrast}\n[stretch]\nlow={low}"
        (tmp_path / "job.ini").write_bytes(tuner.get("job", job))
        result = result_of(scene, tmp_path / "job.ini")
        assert_array_equal(tuner.values(job, 40, 30, 50, 50, grey=0), result[:, 30:80, 40:90])


def test_zooming_out_averages_the_result(tune, scene):
    tuner, job = tune(scene), "[output]\ntype = float32\n"
    means = tuner.values(job, 0, 0, 300, 200, grey=0).reshape(50, 4, 75, 4).mean(axis=(1, 3))
    assert tuner.values(job, 0, 0, 300, 200, grey=0, shrink=4)[0] == pytest.approx(means, abs=1e-3)


def test_only_the_view_is_computed(tmp_path, tune):
    pixels = picture(900, 40)
    kernel = write_kernel(tmp_path / "mine.kernel", "if (X > 200) __builtin_trap(); return 7;")
    tuner = tune(write_tiff(tmp_path / "in.tif", pixels), "--kernel", kernel, devices="cpu")
    assert (tuner.values(MINE, 0, 0, 100, 40, grey=0) == 7).all()


def test_stale_requests_are_dropped(tmp_path, tune, scene):
    gate, compiler = tmp_path / "gate", tmp_path / "slow-cc"
    script = f'touch {gate}; while [ -e {gate} ]; do sleep 0.02; done; exec cc "$@"'
    compiler.write_text(f"#!/bin/sh\n{script}\n")
    compiler.chmod(0o755)
    kernel = write_kernel(tmp_path / "mine.kernel", "return 7;")
    tuner = tune(scene, "--kernel", kernel, devices="cpu", env={"GPUENH_CC": str(compiler)})
    with ThreadPoolExecutor(4) as pool:
        running = pool.submit(tuner.ask, "view", MINE, **CORNER)
        wait_until(gate.exists)
        later = as_completed([pool.submit(tuner.ask, "view", PLAIN, **CORNER) for _ in range(3)])
        waiting = [next(later).result().code for _ in range(2)]
        gate.unlink()
        assert waiting == [409, 409]
        assert running.result().code == 409
        assert next(later).result().code == 200


def test_kernel_is_read_again_when_saved(tmp_path, tune, scene):
    kernel = write_kernel(tmp_path / "mine.kernel", "return 7;")
    tuner = tune(scene, "--kernel", kernel)
    assert (tuner.values(MINE, **CORNER) == 7).all()
    write_kernel(kernel, "return oops;")
    refusal = tuner.ask("view", MINE, **CORNER)
    assert refusal.code == 422 and b"mine.kernel:4" in refusal.body and b"oops" in refusal.body
    write_kernel(kernel, "return 8;", "//! reach: far")
    (fault,) = json.loads(tuner.get("stages"))["faults"]
    assert "mine.kernel:2" in fault
    write_kernel(kernel, "return level;", "//! param: float level = 9 (0..20) grey")
    assert (tuner.values(MINE, **CORNER) == 9).all()
    assert json.loads(tuner.get("stages"))["faults"] == []


def test_saving_keeps_what_a_person_wrote(tmp_path, tune, scene):
    path, old = tmp_path / "job.ini", "; mine\n[engine]\nthreads = 1\n[nlm]\nstrength = 2\n"
    path.write_text(old)
    path.chmod(0o640)
    tuner = tune(scene, "-c", path)
    backups = [json.loads(tuner.get("save", f"[wallis]\nwindow={n}"))["backup"] for n in (9, 11)]
    assert backups == ["job.ini.~1~", ""]
    assert (tmp_path / "job.ini.~1~").read_text() == old
    assert path.stat().st_mode & 0o777 == 0o640
    assert tuner.ask("save", "[wallis]\nwindow = 10").code == 422
    assert {"window = 11", "threads = 1", "strength = 2"} <= set(path.read_text().splitlines())


def test_saved_job_forgets_a_kernel_that_was_removed(tmp_path, tune, scene):
    path, kernel = tmp_path / "job.ini", write_kernel(tmp_path / "mine.kernel", "return 7;")
    tuner = tune(scene, "-c", path, "--kernel", kernel)
    tuner.get("save", "[job]\npipeline = mine, wallis, wallis:2")
    assert "[mine]" in path.read_text()
    tuner.get("save", PLAIN)
    assert_array_equal(result_of(scene, path), read_tiff(scene))


def test_bad_requests_are_refused_in_a_line(tune, scene):
    tuner = tune(scene)
    for name, job, query, code, cause in [
        ("view", PLAIN, {"x": 295}, 400, "does not lie in the scene"),
        ("view", PLAIN, {"w": -1}, 400, "w must be a whole number"),
        ("view", PLAIN, {"shrink": 3}, 400, "power of two"),
        ("view", PLAIN, {"w": 9000, "h": 9000}, 400, "too large"),
        ("view", "[wallis]\nwindow = 4", {}, 422, "page:2: wallis.window cannot be '4'"),
        ("view", "[input]\nfiles = other.tif", {}, 422, "cannot set input.files"),
        ("view", "[engine]\nkernel_dir = here", {}, 422, "engine"),
        ("save", PLAIN, {}, 400, "name one with -c"),
    ]:
        reply = tuner.ask(name, job, **CORNER | query)
        (line,) = reply.body.decode().splitlines()
        assert reply.code == code and cause in line, line


def test_token_is_needed_and_new_each_time(tmp_path, tune, scene):
    tuner, other = tune(scene, "-c", tmp_path / "job.ini"), tune(scene)
    assert tuner.url.startswith("http://127.0.0.1:")
    assert request(tuner.url, f"/?{tuner.token}").code == 200
    for query in ("", "token=", tuner.token[:-1], other.token):
        for path in ("", "api/scene", "api/stages", "api/poll"):
            assert request(tuner.url, f"/{path}?{query}").code == 403
        for path in ("view", "values", "job", "save"):
            assert request(tuner.url, f"/api/{path}?{query}", "").code == 403
    assert not (tmp_path / "job.ini").exists()


def test_failure_to_start_is_explained(tmp_path, tune, scene):
    taken = tune(scene).url.split("/")[2]
    assert "absent.tif" in fails(66, "tune", tmp_path / "absent.tif")
    assert "ADDRESS:PORT" in fails(78, "tune", scene, "-d", "cpu", "--listen", "8471")
    assert "change --listen" in fails(75, "tune", scene, "-d", "cpu", "--listen", taken)


@pytest.mark.unsanitized
def test_latency_script_times_each_slider(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    scene = write_tiff(tmp_path / "in.tif", picture(40, 40))
    command = [sys.executable, "-B", ROOT / "bench/tune_latency.py", BIN / "gpuenh", scene]
    done = subprocess.run([*command, "-d", DEVICES], capture_output=True, text=True, check=True)
    assert {"wallis.window", "nlm.strength", "unsharp.amount"} <= set(done.stdout.split())
