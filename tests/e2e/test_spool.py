"""Deliveries as they come, and what becomes of them."""

import fcntl
import json
import os
import re
import signal
import time

import numpy as np
import pytest
import tifffile
from spooling import SERVERS_FOLDERS, TEMPORARY_ENDINGS, products, scene_bytes, tree

import helpers
from helpers import wait_until

NONE = "[job]\npipeline = none\n"


def pixels(spool, name):
    return helpers.read_tiff(spool.output / name)


def test_main_job(spool, scene, tmp_path):
    stages = ["nlm", "retinex", "highboost", "wallis"]
    spool.start(settings={"log.baseline": "sampled"})
    ini = spool.drop("bay.ini", f"[job]\npipeline = {', '.join(stages)}\n").read_bytes()
    spool.drop("bay.tif", scene.read_bytes())
    spool.await_ended(1)
    spool.stop()
    want = helpers.run(scene, tmp_path / "want.tif", ",".join(stages))
    assert np.array_equal(pixels(spool, "bay.tif"), helpers.read_tiff(want))
    assert tree(spool.output) == products("bay")
    assert spool.originals(spool.done) == {"bay.tif": scene.read_bytes(), "bay.ini": ini}

    report, rows = spool.report("bay"), spool.rows()
    assert report["version"] == 1 and report["job"] == os.listdir(spool.done)[0]
    assert report["scene"] == {"name": "bay.tif", "width": 300, "height": 200, "bands": 1}
    assert report["output"]["bytes"] == (spool.output / "bay.tif").stat().st_size
    assert float(report["settings"]["nlm"]["h"]) > 0 and sum(report["tiles_per_worker"]) > 0
    assert [row["step"] for row in rows] == ["read", *stages, "write", "total"]
    for row, times in zip(rows, report["times"], strict=True):
        seconds = float(row["seconds"])
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", row["finished"])
        assert seconds == pytest.approx(times["seconds"], 1e-4)
        assert float(row["mpix_per_s"]) == pytest.approx(0.06 / seconds, 1e-4)
        assert float(row["speedup"]) == pytest.approx(
            float(row["baseline_seconds"]) / seconds, 1e-4
        )
        assert row["baseline_method"] == "sampled"


def test_later_settings_win(spool, tiff, tmp_path):
    (tmp_path / "d.ini").write_text("[wallis]\nwindow=11\ngrid=1\nbrightness=.1\ncontrast=.1\n")
    spool.drop("default.ini", "[wallis]\ngrid=2\nbrightness=.2\ncontrast=.2\n")
    spool.drop("a/default.ini", "[wallis]\nbrightness=.3\ncontrast=.3\nformula=classic\n")
    spool.drop("a/b/Bay.INI", "[wallis]\ncontrast=.4\nformula=classic\n")
    spool.drop("a/b/Bay.TIF", tiff)
    spool.drain("-c", tmp_path / "d.ini", settings={"wallis.formula": "damped"})
    wallis = spool.report("a/b/Bay")["settings"]["wallis"]
    keys = ("window", "grid", "brightness", "contrast", "formula")
    assert [wallis[key] for key in keys] == ["11", "2", "0.3", "0.4", "damped"]
    assert tree(spool.incoming) == ["a/default.ini", "default.ini"]


def test_sidecars_travel_with_their_scene(spool, tiff):
    for name, origin in (("s1", 100), ("s10", 200)):
        spool.drop(f"{name}.TFW", f"2\n0\n0\n-2\n{origin + 1}\n-1\n")
        spool.drop(f"{name}.tif", tiff)
    spool.drain()
    for name, origin in (("s1", 100), ("s10", 200)):
        with tifffile.TiffFile(spool.output / f"{name}.tif") as file:
            assert file.pages[0].tags["ModelTiepointTag"].value[3] == origin
        assert tree(spool.done / spool.report(name)["job"]) == [f"{name}.TFW", f"{name}.tif"]


def test_each_scene_gets_a_file_that_they_share(spool, tiff):
    spool.drop("x.ini", NONE)
    spool.drop("DIM_PHR_1.XML", "<Dimap_Document/>")
    for name in ("x.tif", "x.tiff", "IMG_PHR_1_R1C1.TIF", "IMG_PHR_1_R1C2.TIF"):
        spool.drop(name, tiff)
    spool.drain()
    assert sorted(tree(job) for job in spool.done.iterdir()) == [
        ["DIM_PHR_1.XML", "IMG_PHR_1_R1C1.TIF"],
        ["DIM_PHR_1.XML", "IMG_PHR_1_R1C2.TIF"],
        ["x.ini", "x.tif"],
        ["x.ini", "x.tiff"],
    ]
    assert tree(spool.incoming) == []


def test_repeated_names(spool, tmp_path):
    for seed, exists in enumerate(["number", "number", "replace", "fail"]):
        if exists == "replace":
            (spool.output / "x.tif.aux.xml").write_text("<PAMDataset/>")
        spool.drop("x.ini", f"{NONE}[output]\nexists = {exists}\n")
        spool.drop("x.tif", scene_bytes(tmp_path, seed))
        spool.drain(allow_replace="yes")
    assert tree(spool.output) == products("x", "x.2")
    assert np.array_equal(pixels(spool, "x.2.tif"), helpers.picture(96, 64, seed=1))
    assert np.array_equal(pixels(spool, "x.tif"), helpers.picture(96, 64, seed=2))
    assert ["output.exists" in error for error in spool.errors()] == [True]


@pytest.mark.parametrize("ini", ["x.ini", "default.ini", "x.job/job.ini"])
def test_only_the_operator_lets_a_sender_replace_a_result(spool, tmp_path, ini):
    (tmp_path / "daemon.ini").write_text("[output]\nexists = replace\n")
    for seed in (1, 2):
        spool.drop(ini, f"{NONE}[output]\nexists = replace\n")
        spool.drop(os.path.join(os.path.dirname(ini), "x.tif"), scene_bytes(tmp_path, seed))
        spool.drain()
        assert np.array_equal(pixels(spool, "x.tif"), helpers.picture(96, 64, seed=1))
    assert ["spool.allow_replace" in error for error in spool.errors()] == [True]
    spool.succeeds("retry", "x")
    spool.drain("-c", tmp_path / "daemon.ini")
    assert np.array_equal(pixels(spool, "x.tif"), helpers.picture(96, 64, seed=2))


def test_no_result_takes_the_name_of_a_quicklook(spool, tiff):
    spool.drop("x.tif", tiff)
    spool.drain()
    quicklook = (spool.output / "x.preview.png").read_bytes()
    for name, exists in (("x", "replace"), ("y", "number")):
        spool.drop(f"{name}.preview.ini", f"[output]\nformat = png\nexists = {exists}\n")
        spool.drop(f"{name}.preview.tif", tiff)
    spool.drain(allow_replace="yes")
    assert (spool.output / "x.preview.png").read_bytes() == quicklook
    assert ["for quicklooks" in error for error in spool.errors()] == [True]
    assert spool.report("y.preview.2")["output"]["name"] == "y.preview.2.png"


def test_higher_priority_goes_first_then_the_older(spool, tiff):
    for age, (name, priority) in enumerate([("a", 0), ("b", -1), ("c", 5), ("d", 0), ("e", 1)]):
        for path in (
            spool.drop(f"{name}.tif", tiff),
            spool.drop(f"{name}.ini", f"[job]\npriority = {priority}\n"),
        ):
            os.utime(path, (1e9 - age, 1e9 - age))
    spool.drain(jobs=1)
    assert spool.order() == [f"{name}.tif" for name in "cedab"]


def test_ready_markers(spool, tiff):
    spool.drop("x.tif", tiff)
    spool.drain(require_ready="yes")
    spool.start(require_ready="yes")
    assert spool.await_status("waiting", "ready marker")["scene"] == "x.tif"
    spool.drop("x.ready", "")
    spool.await_ended(1)
    assert sorted(spool.originals(spool.done)) == ["x.ready", "x.tif"]


def test_job_folder_waits_for_its_ini_and_the_files_listed(spool, tmp_path):
    spool.start()
    spool.drop("j.job/b1.tif", scene_bytes(tmp_path, 1))
    spool.await_status("waiting", "job.ini is missing")
    spool.drop("j.job/job.ini", f"{NONE}[input]\nfiles = sub/b2.tif, b1.tif\n")
    spool.await_status("waiting", "b2.tif")
    spool.drop("j.job/sub/b2.tif", scene_bytes(tmp_path, 2))
    spool.await_ended(1)
    want = np.concatenate([helpers.picture(96, 64, seed=seed) for seed in (2, 1)])
    assert np.array_equal(pixels(spool, "j.tif"), want)


def test_job_folder_with_globs_waits_for_ready_which_skips_settling(spool, tiff):
    spool.drop("j.job/job.ini", f"{NONE}[input]\nfiles = b*.tif\n")
    spool.drop("j.job/b1.tif", tiff)
    spool.drain()
    assert "a file named ready" in spool.log()
    spool.start(settle=3600)
    spool.drop("j.job/b2.tif", tiff)
    spool.drop("j.job/ready", "")
    spool.await_ended(1)
    assert len(pixels(spool, "j.tif")) == 2


def test_once_leaves_what_may_still_be_arriving(spool, tiff):
    (spool.incoming / "empty.job").mkdir()
    spool.drop("cut.tif", tiff[:5000])
    spool.drain()
    assert sorted(os.listdir(spool.incoming)) == ["cut.tif", "empty.job"]
    assert spool.log().count(": waiting: ") == 2


def test_ini_within_settle_counts_and_a_later_one_gets_a_warning(spool, tiff, tmp_path):
    ini = tmp_path / "gpuenhd.ini"
    ini.write_text("[spool]\nsettle = 3600\n")
    daemon = spool.start("-c", ini, settle=None)
    spool.drop("x.tif", tiff)
    spool.await_status("queued", "settling")
    spool.drop("x.ini", NONE)
    spool.drop("y.tif", tiff)
    spool.await_status("queued", "y.tif")  # so a scan has seen the INI
    ini.write_text("[spool]\nsettle = 0.2\n")
    daemon.send_signal(signal.SIGHUP)
    spool.await_ended(2)
    assert spool.report("x")["settings"]["job"]["pipeline"] == "none"
    spool.drop("x.ini", NONE)
    spool.await_status("unclaimed", "too late")
    assert spool.log().count("warning: incoming/x.ini: left alone: it came too late") == 1


def test_writer_that_stalls_closes_and_reopens(spool, tiff):
    spool.start()
    for start, end in ((0, 3), (3, 5000)):
        with open(spool.incoming / "x.tif", "ab") as file:
            file.write(tiff[start:end])
        spool.await_status("waiting", f" {end} bytes")
    with open(spool.incoming / "x.tif", "ab") as file:
        file.write(tiff[5000:])
    spool.await_ended(1)
    assert spool.originals(spool.done) == {"x.tif": tiff}


@pytest.mark.parametrize("how", ["truncate", "fallocate", "middle last", "zeros", "kept open"])
def test_file_that_has_its_final_size_before_its_data(spool, tmp_path, how):
    data, path = scene_bytes(tmp_path, size=(512, 512)), spool.incoming / "x.tif"
    start, end = {"middle last": (200_000, 300_000), "zeros": (0, None)}.get(how, (300_000, None))
    with open(path, "wb", buffering=0) as file:
        if how == "fallocate":
            os.posix_fallocate(file.fileno(), 0, len(data))
        os.pwrite(file.fileno(), bytes(len(data) * (how in ("zeros", "kept open"))), 0)
        file.truncate(len(data))
        os.pwrite(file.fileno(), data[:start], 0)
        os.pwrite(file.fileno(), data[end or len(data) :], end or 0)
        if how != "kept open":
            file.close()
        spool.start(settings={"job.pipeline": "none"})
        spool.await_status("waiting")
        with open(path, "r+b") if file.closed else file as rest:
            os.pwrite(rest.fileno(), data[start:end], start)
    spool.await_ended(1)
    assert np.array_equal(pixels(spool, "x.tif"), helpers.picture(512, 512))
    assert spool.originals(spool.done) == {"x.tif": data}


def test_bad_deliveries_fail_alone_with_their_cause(spool, tiff):
    bad = {
        "cut.tif": tiff[:5000],
        "junk.tif": b"this is not an image",
        "typo.tif": tiff,
        "typo.ini": b"[wallis]\nwindw = 3\n",
    }
    for name, data in (bad | {"good.tif": tiff}).items():
        spool.drop(name, data)
    spool.drain(incomplete_timeout=0.2)
    assert tree(spool.output) == products("good")
    assert spool.originals(spool.failed) == bad
    cut, junk, typo = sorted(spool.errors())
    assert re.fullmatch(r"cut\.tif: .*cut off.*\n", cut) and junk.startswith("junk.tif: ")
    assert typo.startswith("typo.ini:2: ") and "window" in typo


def test_temporaries_are_ignored_and_strays_reported_once(spool, tiff):
    ignored = [".x.tif.Ab12Cd", "x.tif.part", "x.TMP", "x.filepart", "x.crdownload", ".d/x.tif"]
    ignored += [f"x.tif{end}" for end in TEMPORARY_ENDINGS] + ["~$x.tif", "#x.tif#", "desktop.ini"]
    ignored += [f"{folder}/x.tif" for folder in (*SERVERS_FOLDERS, "x.tif.download")]
    strays = ["lonely.tfw", "notes.doc", "readme.txt"]
    for name in ignored + strays:
        spool.drop(name, tiff if name in ignored else "some words of no importance")
    spool.drop("scene-without-extension", tiff)
    spool.start()
    for name in strays:
        spool.await_status("unclaimed", name)
    spool.drop("y.tif.20260131", tiff)
    spool.drop("z.tif.part1.tif", tiff)
    spool.await_ended(3)
    assert [entry["scene"] for entry in spool.status()["unclaimed"]] == strays
    assert [spool.log().count(f"incoming/{name}:") for name in strays] == [1, 1, 1]
    assert tree(spool.incoming) == sorted(ignored + strays)
    assert tree(spool.output) == products("scene-without-extension", "y.tif", "z.tif.part1")


def test_job_folder_and_its_globs_ignore_the_same_names(spool, tiff):
    for job, ini in (("one", NONE), ("all", f"{NONE}[input]\nfiles = */x*\n")):
        for name in ("a/x.tif", "a/x.tif.0f3a9c21.partial", "ready"):
            spool.drop(f"{job}.job/{name}", tiff)
        for folder in SERVERS_FOLDERS:
            spool.drop(f"{job}.job/{folder}/x.tif", tiff)
        (spool.incoming / f"{job}.job/@eaDir/link").symlink_to("x.tif")
        spool.drop(f"{job}.job/job.ini", ini)
    spool.drain()
    assert [spool.report(job)["scene"]["bands"] for job in ("one", "all")] == [1, 1]


def test_a_sender_gains_nothing(spool, tiff, tmp_path):
    private = tmp_path / "private"
    private.mkdir()
    (private / "secret.tif").write_bytes(tiff)
    (private / "secret.ini").write_text("hunter2")
    (spool.incoming / "link.tif").symlink_to(private / "secret.tif")
    (spool.incoming / "folder").symlink_to(private)
    (spool.incoming / "folder.job").symlink_to(private)
    (spool.incoming / "a.ini").symlink_to(private / "secret.ini")
    os.mkfifo(spool.incoming / "fifo.tif")
    os.mkfifo(spool.incoming / "b.tfw")
    spool.drop("c.ini", f"[log]\ncsv = {private}/x.csv\n")
    spool.drop("d.ini", "[input]\nfiles = a.tif\n")
    for name in ("a", "b", "c", "d", "sub/e"):
        spool.drop(f"{name}.tif", tiff)
    (spool.incoming / "sub/default.ini").symlink_to(private / "secret.ini")
    for job, files in (("up", "../../../../private/secret.tif"), ("root", private / "secret.tif")):
        spool.drop(f"{job}.job/job.ini", f"[input]\nfiles = {files}\n")
    spool.drop("in.job/job.ini", "[input]\nfiles = out/secret.tif\n")
    (spool.incoming / "in.job/out").symlink_to(private)
    spool.drain(keep_done=0)
    assert tree(spool.output) == []
    assert len(spool.errors()) == 11
    assert "hunter2" not in spool.log()
    assert tree(private) == ["secret.ini", "secret.tif"]


def test_a_reader_s_locks_stop_nothing(spool, tiff):
    spool.drain()
    (spool.root / "speedup.csv").touch()
    spool.drop("x.tif", tiff)
    with open(spool.root / ".lock") as lock, open(spool.root / "speedup.csv") as log:
        fcntl.lockf(lock, fcntl.LOCK_SH)
        fcntl.flock(log, fcntl.LOCK_EX)
        spool.drain()
    assert spool.order() == ["x.tif"]


def test_odd_names_stay_text(spool, tiff):
    shown = {
        "two\nlines": "two\\x0alines",
        'a "b", c': 'a "b", c',
        "%s%n %41": "%s%n %41",
        "=1+1": "'=1+1",
        "-rf": "'-rf",
        os.fsdecode(b"\xff\xfeZ\xc3\xbcrich"): "\\xff\\xfeZürich",
        "\x1b[2J": "\\x1b[2J",
    }
    for name in shown:
        spool.drop(f"{name}/{name}.tif", tiff)
        spool.drop(f"{name}.tif", "this is not an image")
    spool.drop("n" * 250 + ".tif", tiff)
    spool.start()
    spool.await_ended(2 * len(shown) + 1)
    assert tree(spool.output) == products(*(f"{name}/{name}" for name in shown))
    assert sorted(spool.order()) == sorted(f"{text}.tif" for text in shown.values())
    for report in spool.output.rglob("*.json"):
        assert json.loads(report.read_text(encoding="utf-8"))["scene"]["name"].endswith(".tif")
    wait_until(lambda: spool.status()["failed"]["count"] == len(shown) + 1)
    texts = [spool.log(), spool.succeeds("status").stdout]
    assert all(line.startswith("gpuenhd: ") for line in texts[0].splitlines())
    assert "\x1b" not in "".join(texts + spool.errors())
    assert all(error.count("\n") == 1 for error in spool.errors())


def test_keep_done_deletes_only_old_finished_jobs(spool, tiff):
    for name in ("old", "new"):
        os.utime(spool.drop(f"{name}.job/x.tif", tiff), (0, 0))
        spool.drop(f"{name}.job/job.ini", "")
    spool.drop("bad.tif", "this is not an image")
    spool.drain()
    (spool.done / "mine").mkdir()
    old = time.time() - 2.1 * 86400
    for folder in (
        *spool.failed.iterdir(),
        spool.done / "mine",
        next(spool.done.glob("*/old.job")).parent,
    ):
        os.utime(folder, (old, old))
    spool.drain()
    assert len(os.listdir(spool.done)) == 3
    spool.drain(keep_done=2)
    assert sorted(os.listdir(spool.done)) == [spool.report("new")["job"], "mine"]
    assert len(spool.errors()) == 1


def test_job_folder_finds_its_scene_among_other_files(spool, tiff):
    world = "2\n0\n0\n-2\n1\n-1\n"
    jobs = {
        "unzipped": {"product/IMG/x.tif": tiff, "product/a.jpg": "", "product/IMG/m/y.tif": ""},
        "raw": {"x.dat": tiff, "x.wld": world, "README.md": "", "browse/a.png": ""},
        "envi": {"x.dat": tiff, "x.hdr": "", "browse.png": ""},
        "named": {"x.tif": tiff, "x.ini": "[job]\npipeline = stretch\n"},
        "two": {"a/x.tif": tiff, "b/x.tif": tiff},
    }
    for job, files in jobs.items():
        for name, data in (files | {"job.ini": NONE}).items():
            spool.drop(f"{job}.job/{name}", data)
    spool.drain()
    assert tree(spool.output) == products("unzipped", "raw", "named")
    assert "named.job/x.ini is not read" in str(spool.report("named")["warnings"])
    envi, two = sorted(spool.errors())
    assert "holds 2 scenes (browse.png, x.dat)" in envi and "(a/x.tif, b/x.tif)" in two


def test_late_sidecars_are_called_late(spool, tiff):
    late = ["x.tfw", "x.tif.aux.xml", "x.tif.ini", "x_RPC.TXT"]
    spool.drop("x.tif", tiff)
    spool.drain()
    for name in (*late, "x.2024.tfw"):
        spool.drop(name, "")
    spool.drain()
    assert sorted(re.findall(r"incoming/(\S+): left alone: it came too late", spool.log())) == late


@pytest.mark.parametrize("folder", ["", "x.job/"])
def test_mask_that_is_cut_off_is_waited_for(spool, tmp_path, folder):
    mask = helpers.write_tiff(tmp_path / "mask.tif", np.ones((1, 64, 96), "uint8")).read_bytes()
    spool.drop(folder + ("job.ini" if folder else "x.ini"), NONE)
    spool.drop(f"{folder}x.tif", scene_bytes(tmp_path))
    spool.drop(f"{folder}x.tif.msk", mask[:3000])
    spool.drain()
    assert "x.tif.msk: the file is cut off" in spool.log() and not spool.errors()
    spool.drop(f"{folder}x.tif.msk", mask)
    spool.drain()
    assert tree(spool.output) == products("x")
