"""gpuenh submit, status, retry and cancel."""

import os
import signal
import subprocess

import numpy as np
import pytest
from spooling import products, tree

import helpers
from helpers import wait_until


def test_submit_waits_and_prints_each_result(spool, scene, tmp_path):
    (tmp_path / "job.ini").write_text("[job]\npipeline = none\n")
    (tmp_path / "scene.tfw").write_text("2\n0\n0\n-2\n1\n-1\n")
    spool.start(settle=3600)
    for name in ("scene.tif", "scene.2.tif"):
        done = spool.succeeds("submit", scene, "-c", tmp_path / "job.ini", "--wait")
        assert done.stdout == f"{spool.output / name}\n"
        assert np.array_equal(helpers.read_tiff(spool.output / name), helpers.read_tiff(scene))
    assert sorted(spool.originals(spool.done)) == ["job.ini", "ready", "scene.tfw", "scene.tif"]


def test_submit_needs_no_daemon_and_overwrites_nothing(spool, scene, tiff, tmp_path):
    bands = tmp_path / "L8.v2"
    (bands / "sub").mkdir(parents=True)
    for name in ("sub/b1.tif", "sub/b2.tif"):
        (bands / name).write_bytes(tiff)
    (bands / "job.ini").write_text("[input]\nfiles = sub/b*.tif\n")
    scene.with_suffix(".ini").write_text("[job]\npipeline = stretch\n")
    done = spool.succeeds("submit", scene, scene, f"{bands}/")
    assert "not running" in done.stderr
    status = spool.status()
    assert (status["state"], status["counts"]["queued"]) == ("stopped", 3)
    spool.drain()
    assert tree(spool.output) == products("scene", "scene.2", "L8.v2")
    assert spool.report("scene")["settings"]["job"]["pipeline"] == "stretch"
    assert spool.report("L8.v2")["scene"]["bands"] == 2


def test_submit_refuses_mistakes_before_it_delivers_anything(spool, scene, tiff, tmp_path):
    (tmp_path / "admin.ini").write_text("[engine]\ndevices = cpu\n")
    (tmp_path / "cut.tif").write_bytes(tiff[:5000])
    assert "admin.ini:" in spool.fails(78, "submit", scene, "-c", tmp_path / "admin.ini")
    assert "none.tif" in spool.fails(66, "submit", scene, tmp_path / "none.tif")
    assert "cut off" in spool.fails(65, "submit", scene, tmp_path / "cut.tif")
    for name, said in (("x.tmp", "rename it"), ("x.hdr", "belongs to")):
        (tmp_path / name).write_bytes(tiff)
        assert said in spool.fails(65, "submit", scene, tmp_path / name)
    assert os.listdir(spool.incoming) == []


def test_submit_takes_a_glob_that_names_the_sidecars_too(spool, scene, tmp_path):
    for name in ("scene.ini", "scene.tfw", "scene.tif.aux.xml"):
        (tmp_path / name).touch()
    spool.succeeds("submit", *sorted(tmp_path.glob("scene.*")))
    names = ("job.ini", "ready", "scene.tfw", "scene.tif", "scene.tif.aux.xml")
    assert tree(spool.incoming) == [f"scene.job/{name}" for name in names]


def test_submit_reports_a_failure_and_retry_runs_it_again(spool, scene, tmp_path):
    (tmp_path / "job.ini").write_text("[input]\nbands = 7\n")
    spool.start(scan_interval=3600)
    spool.await_running()
    error = spool.fails(65, "submit", scene, "-c", tmp_path / "job.ini", "--wait")
    spool.await_ended(1)
    (job,) = os.listdir(spool.failed)
    assert job in error and "input.bands" in error
    assert wait_until(lambda: spool.status()["failed"]["latest"])[0]["job"] == job
    assert spool.errors()[0] in spool.succeeds("status").stdout

    (spool.failed / job / "scene.job/job.ini").write_text("")
    spool.fails(66, "retry", "other")
    spool.succeeds("retry", job)
    spool.await_ended(1)
    assert tree(spool.output) == products("scene")
    assert tree(spool.done) == [
        f"{job}/scene.job/{name}" for name in ("job.ini", "ready", "scene.tif")
    ]


def test_retry_reads_a_mended_default_and_an_added_ini(spool, tiff):
    spool.drop("d/default.ini", "[job]\npipeline = strech\n")
    spool.drop("d/x.tif", tiff)
    spool.drain()
    spool.drop("d/default.ini", "[job]\npipeline = stretch\n")
    (next(spool.failed.iterdir()) / "x.ini").write_text("[stretch]\ngamma = 2\n")
    spool.succeeds("retry", "d/x.tif")
    spool.drain()
    assert spool.report("d/x")["settings"]["stretch"]["gamma"] == "2"


@pytest.mark.unsanitized
def test_status_and_cancel_of_running_and_queued_jobs(spool, tiff, tmp_path):
    big = helpers.write_tiff(tmp_path / "big.tif", helpers.picture(2048, 1024), tile=(256, 256))
    spool.drop("a.tif", big.read_bytes())
    for name in ("b.tif", "c.tif"):
        spool.drop(name, tiff)
    fault = spool.fault("sync *.result.tmp", "hold", gated=True)
    spool.start(env=fault, jobs=1)
    # The job is held at its last step, but a status may be written on the way there.
    wait_until(lambda: spool.await_status("running")["progress"] > 0.5)
    running = spool.await_status("running")
    assert running["scene"] == "a.tif" and 0.5 < running["progress"] <= 1
    assert 0 <= running["seconds_left"] < running["seconds"]
    text = spool.succeeds("status").stdout
    assert f"{running['job']}  a.tif" in text and " left" in text and "Queued: 2" in text
    assert spool.status()["devices"][0]["name"] in text

    spool.fails(66, "cancel", "z.tif")
    assert "failed/" in spool.succeeds("cancel", "b").stdout
    command = [helpers.BIN / "gpuenh", "cancel", running["job"], "--spool", spool.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as cancel:
        wait_until(lambda: "a.tif: cancelling" in spool.log())
        spool.lift()
        assert running["job"] in cancel.stdout.read()
    spool.await_ended(3)
    assert tree(spool.output) == products("c")
    assert spool.originals(spool.failed) == {"a.tif": big.read_bytes(), "b.tif": tiff}
    assert all("cancelled" in error for error in spool.errors())


def test_cancel_without_a_daemon_holds_until_it_starts_and_no_longer(spool, tiff):
    spool.drop("x.tif", tiff[:5000])
    spool.succeeds("cancel", "x.tif")
    spool.drain()
    assert "cancelled" in spool.errors()[0]
    spool.drop("x.tif", tiff)
    spool.drain()
    assert tree(spool.output) == products("x")


@pytest.mark.unsanitized
def test_interrupted_submit_leaves_nothing(spool, scene):
    command = [helpers.BIN / "gpuenh", "submit", scene, "--spool", spool.root]
    fault = spool.fault("sync */scene.tif", "hold", gated=True)
    with subprocess.Popen(command, env=os.environ | fault) as submit:
        wait_until(spool.struck)
        submit.terminate()
        spool.lift()
    assert submit.returncode == -signal.SIGTERM
    assert os.listdir(spool.incoming) == []


def test_status_of_no_spool(tmp_path):
    assert "nowhere" in helpers.fails(66, "status", "--spool", tmp_path / "nowhere")


def test_status_shows_a_jobs_warnings(spool, tiff):
    spool.start()
    spool.drop("x.tif", tiff)
    (job,) = wait_until(lambda: spool.status().get("done", {}).get("latest"))
    assert job["warnings"] == spool.report("x")["warnings"] != []
    shown = spool.succeeds("status").stdout
    assert "    warning: x.tif has no georeferencing" in shown


@pytest.mark.parametrize(("kind", "black", "white"), [("uint8", 1, 255), ("float32", 20, 220)])
def test_the_report_gives_the_shares_at_black_and_white(spool, tmp_path, kind, black, white):
    pixels = helpers.picture(bands=2)
    pixels[:, :50] = 0
    job = f"[job]\npipeline = stretch\n[stretch]\nlow = 10\nhigh = 70\n[output]\ntype = {kind}\n"
    spool.drop("x.ini", job + "compress = none\n[input]\nrange = 20 220\n")
    spool.drop("x.tif", helpers.write_tiff(tmp_path / "x.tif", pixels, nodata=0).read_bytes())
    spool.drain()
    result, report = helpers.read_tiff(spool.output / "x.tif")[:, 50:], spool.report("x")
    shares = report["share_at_black"], report["share_at_white"]
    assert shares == pytest.approx(((result <= black).mean(), (result >= white).mean()), abs=1e-6)
    assert shares == pytest.approx((0.1, 0.3), abs=0.02)
