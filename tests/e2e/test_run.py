"""gpuenh run: what it writes, what it refuses to touch, and what it leaves when stopped."""

import contextlib
import csv
import json
import os
import pty
import re
import resource
import signal
import subprocess

import numpy as np
import pytest

from gis import gdal
from helpers import (
    BIN,
    DEVICES,
    fails,
    on_terminal,
    picture,
    run,
    sets,
    succeeds,
    wait_until,
    write_tiff,
)

STALE_NODATA = (
    '<PAMDataset><PAMRasterBand band="1"><NoDataValue>9</NoDataValue></PAMRasterBand></PAMDataset>'
)
WORLD_FILE = "2\n0\n0\n-2\n101\n199\n"


def names(folder):
    return sorted(os.listdir(folder))


def test_result_is_the_only_file_and_follows_the_umask(tmp_path, scene):
    succeeds("run", scene, "out.tif", "-p", "none", "-d", DEVICES, cwd=tmp_path, umask=0o027)
    assert names(tmp_path) == ["out.tif", "scene.tif"]
    assert (tmp_path / "out.tif").stat().st_mode & 0o777 == 0o640
    assert np.array_equal(gdal.Open(str(tmp_path / "out.tif")).ReadAsArray(), picture()[0])


def test_options_override_the_file_wherever_they_stand(tmp_path, scene):
    (tmp_path / "job.ini").write_text("[job]\npipeline = stretch\n[output]\ntype = int16\n")
    options = ["-p", "none", "-s", "output.type=float32", "-c", tmp_path / "job.ini"]
    succeeds("run", *options, scene, tmp_path / "out.tif")
    pixels = gdal.Open(str(tmp_path / "out.tif")).ReadAsArray()
    assert pixels.dtype == np.float32 and np.array_equal(pixels, picture()[0])


def test_png_name_implies_png(tmp_path, scene):
    file = gdal.Open(str(run(scene, tmp_path / "out.PNG")))
    assert file.GetDriver().ShortName == "PNG"
    assert np.array_equal(file.ReadAsArray(), picture()[0])


def test_quicklook_and_log_on_request(tmp_path, scene):
    settings = {"output.quicklook": "yes", "log.csv": tmp_path / "log.csv"}
    run(scene, tmp_path / "out.v2.tif", "wallis", settings)
    assert gdal.Open(str(tmp_path / "out.v2.preview.png")).GetDriver().ShortName == "PNG"
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    assert [row["step"] for row in rows] == ["read", "wallis", "write", "total"]
    assert rows[-1]["scene"] == "scene.tif" and float(rows[-1]["speedup"]) > 0


def test_report_on_request(tmp_path, scene):
    out, report = tmp_path / "out.tif", tmp_path / "notes" / "r.json"
    report.parent.mkdir()
    arguments = ["run", scene, out, "-d", DEVICES, "-s", "wallis.window=31", "--report", report]
    succeeds(*arguments)
    found = json.loads(report.read_text())
    assert (found["version"], found["scene"]["name"]) == (1, "scene.tif")
    assert (found["output"]["name"], found["output"]["bytes"]) == ("out.tif", out.stat().st_size)
    assert found["settings"]["wallis"]["window"] == "31" and found["times"][-1]["speedup"] > 0
    out.unlink()
    assert "r.json: exists already" in fails(73, *arguments)
    assert "log.csv" in fails(73, *arguments, "-f", "-s", f"log.csv={report}")
    assert not out.exists() and json.loads(report.read_text()) == found


def test_the_log_is_never_added_to_the_result(tmp_path, scene):
    out = tmp_path / "out.tif"
    assert "log.csv" in fails(78, "run", scene, out, "-d", DEVICES, "-s", f"log.csv={out}")
    assert b"finished,job" not in out.read_bytes()


def test_auto_starts_a_gpu_only_where_it_pays(tmp_path, scene):
    if "without CUDA" in succeeds("--version").stdout:
        pytest.skip("built without CUDA")
    assert "would not pay" in succeeds("run", scene, tmp_path / "a.tif").stderr
    large = write_tiff(tmp_path / "large.tif", np.zeros((1, 2048, 2048), "u1"))
    slow = ["-p", "nlm", "-s", "nlm.search_radius=20", "-s", "engine.threads=1"]
    assert re.search(
        "using GPU|no GPU is usable", succeeds("check", os.devnull, large, *slow).stdout
    )


def test_choice_of_device_and_warnings_are_shown(tmp_path, scene):
    chosen = succeeds("run", scene, tmp_path / "a.tif").stderr
    told = succeeds("run", scene, tmp_path / "b.tif", "-d", DEVICES).stderr
    assert chosen.startswith("gpuenh: using ") and "using " not in told
    assert re.fullmatch(r"gpuenh: warning: .*georeferenc.*\n", told)


@pytest.mark.parametrize(
    "code, arguments, said",
    [
        (66, ["absent.tif", "out.tif"], "absent.tif"),
        (66, ["scene.tif", "out.tif", "-c", "absent.ini"], "absent.ini"),
        (65, ["notes.txt", "out.tif"], "notes.txt"),
        (69, ["scene.tif", "out.tif", "-d", "99"], "engine.devices"),
        (73, ["scene.tif", "notes.txt"], "--force"),
        (73, ["scene.tif", "absent/out.tif"], "no folder absent"),
        (73, ["scene.tif", ".", "--force"], "names no file"),
        (73, ["scene.tif", "pipe", "--force"], "regular file"),
        (73, ["scene.tif", "out.tif", "--report", "./out.tif"], "is a result"),
        (73, ["scene.tif", "out.tif", "--report", "scene.tif", "-f"], "is an input"),
        (73, ["scene.tif", "out.tif", "--report", "absent/r.json"], "no folder absent"),
        (73, ["scene.tif", "link", "--force"], "symbolic link"),
        (78, ["scene.tif", "out.tif", "-c", "notes.txt"], "notes.txt:1:"),
        (78, ["scene.tif", "out.tif", "-c", "scene.tif"], "not a text file"),
        (78, ["scene.tif", "out.tif", "-p", "walis"], "-p: job.pipeline"),
        (78, ["scene.tif", "out.tif", "-s", "wallis.window=4"], "odd"),
    ],
)
def test_failure_is_one_line_and_changes_nothing(tmp_path, scene, code, arguments, said):
    notes = "Neither a scene nor settings, but precious.\n"
    (tmp_path / "notes.txt").write_text(notes)
    (tmp_path / "link").symlink_to("notes.txt")
    os.mkfifo(tmp_path / "pipe")
    before = names(tmp_path)
    assert said in fails(code, "run", *arguments, cwd=tmp_path)
    assert names(tmp_path) == before and (tmp_path / "link").read_text() == notes


@pytest.mark.unsanitized
@pytest.mark.parametrize("product", ["out.tif", "out.preview.png"])
def test_the_quicklook_is_replaced_only_after_the_result(tmp_path, scene, shim, product):
    out, quicklook = tmp_path / "out.tif", tmp_path / "out.preview.png"
    for old in (out, quicklook):
        old.write_text("old")
    fault = {"LD_PRELOAD": str(shim()), "FAULT_ON": f"rename*{product}", "FAULT_DO": "5"}
    options = ["-f", "-d", "cpu", "-s", "output.quicklook=yes"]
    said = fails(74, "run", scene, out, *options, env=os.environ | fault)
    assert quicklook.read_text() == "old"
    assert (out.read_bytes() == b"old") == (product == "out.tif") == ("complete" not in said)


def test_failed_write_keeps_the_old_result(tmp_path, scene):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    out = tmp_path / "out.tif"
    out.write_text("old")
    assert "out.tif" in fails(74, "run", scene, out, "-f", "-d", "cpu", preexec_fn=limit_file_size)
    assert names(tmp_path) == ["out.tif", "scene.tif"] and out.read_text() == "old"


@pytest.mark.parametrize(
    "arguments",
    [
        ["scene.tif"],
        ["hard.tif"],
        ["scene.tfw"],
        ["job.ini", "-c", "job.ini"],
        ["out.tif", "-s", "log.csv=scene.tif"],
    ],
)
def test_inputs_are_never_overwritten(tmp_path, scene, arguments):
    os.link(scene, tmp_path / "hard.tif")
    (tmp_path / "scene.tfw").write_text(WORLD_FILE)
    (tmp_path / "job.ini").write_text("[job]\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "is an input" in fails(73, "run", scene, *arguments, "--force", cwd=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_replaced_result_loses_its_sidecars(tmp_path, scene):
    out = write_tiff(tmp_path / "out.tif", picture(seed=2))
    gdal.Open(str(out)).BuildOverviews("NEAREST", [2])
    (tmp_path / "out.tif.aux.xml").write_text(STALE_NODATA)
    (tmp_path / "out.TFW").write_text(WORLD_FILE)
    assert len(gdal.Open(str(out)).GetFileList()) == 4
    assert "out.TFW.stale" in succeeds("run", scene, out, "--force").stderr
    assert gdal.Open(str(out)).GetFileList() == [str(out)]
    assert names(tmp_path) == ["out.TFW.stale", "out.tif", "scene.tif"]


def test_orphaned_sidecar_is_set_aside(tmp_path, scene):
    (tmp_path / "out.tif.aux.xml").write_text(STALE_NODATA)
    file = gdal.Open(str(run(scene, tmp_path / "out.tif")))
    assert file.GetRasterBand(1).GetNoDataValue() is None
    assert (tmp_path / "out.tif.aux.xml.stale").read_text() == STALE_NODATA


@pytest.mark.parametrize("stem, warned", [("scene", False), ("other", True)])
def test_another_scene_keeps_its_sidecar(tmp_path, scene, stem, warned):
    write_tiff(tmp_path / "other.tif", picture())
    for name in (f"{stem}.wld", f"{stem}.tiff"):
        (tmp_path / name).write_text(WORLD_FILE)
    said = succeeds("run", scene, tmp_path / f"{stem}.tiff", "--force").stderr
    assert (tmp_path / f"{stem}.wld").exists() and (".wld" in said) == warned


def test_progress_bar_on_a_terminal(tmp_path, scene):
    code, shown = on_terminal([BIN / "gpuenh", "run", scene, tmp_path / "out.tif", "-d", DEVICES])
    assert code == 0
    assert re.search(rb"\r\[#+\] 100%  [\d.]+ Mpx/s  [\d.:]+ (s )?in all *\r\n", shown)


@contextlib.contextmanager
def long_job(folder, radius, **options):
    """A process that is past its checks and at work on out.tif."""
    scene = write_tiff(folder / "scene.tif", picture(2048, 1024))
    command = [BIN / "gpuenh", "run", scene, folder / "out.tif", "-p", "nlm", "-d", "cpu"]
    command += ["-s", f"nlm.search_radius={radius}", "-s", "engine.threads=1"]
    command += ["-s", "output.block=256", "-s", "engine.tile=256"]
    with subprocess.Popen(command, **{"stderr": subprocess.PIPE} | options) as process:
        try:
            wait_until(lambda: process.poll() or len(os.listdir(f"/proc/{process.pid}/task")) > 1)
            assert process.returncode is None
            yield process
        finally:
            process.kill()


def test_progress_bar_tells_the_time_left(tmp_path):
    ours, theirs = pty.openpty()
    with long_job(tmp_path, 16, stderr=theirs):
        os.close(theirs)
        shown = b""
        while b"left" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert re.search(rb"\r\[#* +\] +\d+%  [\d.]+ Mpx/s  [\d.:]+ (s )?left", shown)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_leaves_nothing(tmp_path, number):
    def heed_it():  # a shell's background jobs inherit SIGINT as ignored
        signal.signal(number, signal.SIG_DFL)

    with long_job(tmp_path, 16, preexec_fn=heed_it) as process:
        process.send_signal(number)
        assert process.wait(60) == -number
    assert names(tmp_path) == ["scene.tif"]


def test_file_that_appears_meanwhile_is_kept(tmp_path):
    with long_job(tmp_path, 10) as process:
        process.send_signal(signal.SIGSTOP)
        with open(tmp_path / "out.tif", "x") as file:
            file.write("first")
        process.send_signal(signal.SIGCONT)
        assert process.wait(120) == 73
    assert names(tmp_path) == ["out.tif", "scene.tif"]
    assert (tmp_path / "out.tif").read_text() == "first"


def test_name_of_a_format_that_is_not_written_gets_a_warning(tmp_path, scene):
    for name, warned in (("out.JPG", True), ("out.jp2", True), ("out.v2", False)):
        said = succeeds("run", scene, tmp_path / name, "-p", "none", "-d", DEVICES).stderr
        assert ("is a GeoTIFF" in said) == warned


@pytest.mark.parametrize(
    ("top", "rescale", "warned"), [(1, "auto", True), (1, "yes", False), (1000, "auto", False)]
)
def test_rounding_that_flattens_a_scene_gets_a_warning(tmp_path, top, rescale, warned):
    source = write_tiff(tmp_path / "in.tif", picture(dtype="float32") / 255 * top)
    options = ["-d", DEVICES, "-soutput.type=int16", f"-soutput.rescale={rescale}"]
    said = succeeds("run", source, tmp_path / "out.tif", *options).stderr
    assert ("output.rescale = yes" in said) == warned


def test_report_to_standard_output(scene, tmp_path):
    (here := tmp_path / "here").mkdir()
    done = succeeds("run", scene, "out.tif", "-p", "none", "-d", DEVICES, "--report", "-", cwd=here)
    assert json.loads(done.stdout)["version"] == 1
    assert [path.name for path in here.iterdir()] == ["out.tif"]


@pytest.mark.unsanitized
def test_a_cube_needs_little_more_room_than_its_result(tmp_path):
    """On tmpfs its segments are staged far apart, and then copied together."""
    cube = np.random.default_rng(1).integers(1, 64, (12, 1024, 1024), "uint16")
    settings = {"output.block": 256, "output.interleave": "band", "engine.memory": "256M"}
    want = run(write_tiff(tmp_path / "cube.tif", cube), tmp_path / "want.tif", "none", settings)
    (small := tmp_path / "small").mkdir()
    mount = f'mount -t tmpfs -o size={want.stat().st_size * 13 // 10} tmpfs "$0"'
    if subprocess.run(["sh", "-c", f"unshare -rm {mount}", small], check=False).returncode:
        pytest.skip("may not mount")
    job = ["run", tmp_path / "cube.tif", small / "out.tif", "-p", "none", "-d", DEVICES]
    script = f'{mount} && "$@" && cat "$0/out.tif"'
    command = ["unshare", "-rm", "sh", "-c", script, small, BIN / "gpuenh", *job, *sets(settings)]
    assert subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout == want.read_bytes()
