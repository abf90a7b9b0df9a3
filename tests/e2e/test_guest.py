"""The shared library in processes that are not ours. The hosts are in tests/guest."""

import os
import subprocess
import sys
import threading

import pytest

import serving
from helpers import BIN, ROOT, picture, succeeds, wait_until, write_tiff

gdal = pytest.importorskip("osgeo.gdal")
pytestmark = pytest.mark.unsanitized

LIB = BIN.parent / "lib"
KERNEL = ROOT / "kernels/examples/unsharp.kernel"
SETTINGS = """
[JOB]
PIPELINE = wallis, unsharp
[WALLIS]
contrast = 0.75
[output]
type = float32
format = GTIFF
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("host") / "host"
    flags = ["-D_GNU_SOURCE", "-Wall", "-Wextra", "-pthread", f"-I{ROOT}"]
    libraries = [f"-L{LIB}", f"-Wl,-rpath,{LIB}", "-lgpuenh", "-ltiff", "-lm"]
    subprocess.run(["cc", *flags, ROOT / "tests/guest/host.c", *libraries, "-o", path], check=True)
    return path


def runs_in_silence(*command, env=None):
    done = subprocess.run(command, env=env, capture_output=True, timeout=120, check=False)
    assert (done.returncode, done.stdout + done.stderr) == (0, b"")


@pytest.fixture
def jp2(tmp_path):
    """Georeferenced, and read through GDAL."""
    plain = write_tiff(tmp_path / "plain.tif", picture(128, 96))
    options = {"outputSRS": "EPSG:32633", "outputBounds": [0.5, 96.25, 128.5, 0.25]}
    gdal.Translate(str(tmp_path / "scene.jp2"), str(plain), **options)
    return tmp_path / "scene.jp2"


@pytest.fixture
def web(tmp_path):
    with serving.WebServer(tmp_path) as server:
        yield server


def test_a_host_with_awkward_habits_keeps_them_and_gets_the_programs_result(program, tmp_path):
    """Turkish has a decimal comma, and an I that does not fold to i."""
    locale = "tr_TR.ISO-8859-9"
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", tmp_path / locale], check=True)
    scene = write_tiff(tmp_path / "IN.TIF", picture(dtype="float32"), nodata=-0.5)
    (tmp_path / "in.tfw").write_text("0.5\n0\n0\n-0.5\n10.25\n20.75\n")
    (tmp_path / "in.tif.aux.xml").write_text("<PAMDataset><SRS>EPSG:32633</SRS></PAMDataset>")
    (job := tmp_path / "job.ini").write_text(SETTINGS)
    ours, theirs = tmp_path / "ours.tif", tmp_path / "theirs.tif"
    env = os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": locale}
    env["CACHE_DIRECTORY"] = str(tmp_path / "none")  # so that the kernel is compiled
    runs_in_silence(program, "habits", scene, ours, SETTINGS, KERNEL, env=env)
    succeeds("run", scene, theirs, "-c", job, "--kernel", KERNEL, "-d", "cpu")
    assert ours.read_bytes() == theirs.read_bytes()
    assert gdal.Open(str(ours)).GetGeoTransform() == (10, 0.5, 0, 21, 0, -0.5)


def test_no_thread_or_connection_outlives_the_last_engine(program, jp2, web, tmp_path):
    url = f"{web.url}/{jp2.name}"
    runs_in_silence(program, "leftovers", url, tmp_path / "out.tif", SETTINGS, KERNEL, env=web.env)


def test_opencl_drivers_do_not_keep_the_hosts_signals(program):
    runs_in_silence(program, "drivers", "", "", "")


def test_a_limit_on_file_size_is_an_error_and_no_signal(program, scene, tmp_path):
    runs_in_silence(program, "limit", scene, tmp_path / "out.tif", "")


def test_children_of_a_busy_parent_can_open_engines(program, jp2, tmp_path):
    out = tmp_path / "out.tif"
    runs_in_silence(program, "fork", jp2, out, SETTINGS, KERNEL)
    assert out.read_bytes() == (tmp_path / "out.tif.child.tif").read_bytes()


def test_exit_first_ends_a_running_job(program, tmp_path):
    endless = tmp_path / "endless.vrt"
    band = '<VRTRasterBand dataType="Byte" band="1"/>'
    endless.write_text(f'<VRTDataset rasterXSize="999999" rasterYSize="999999">{band}</VRTDataset>')
    (folder := tmp_path / "out").mkdir()
    runs_in_silence(program, "exit", endless, folder / "out.tif", "")
    assert not list(folder.iterdir())


def test_cancelling_ends_one_jobs_stalled_transfer_and_no_later_one(program, web, tmp_path):
    large = write_tiff(tmp_path / "large.tif", picture(1024, 1024), tile=(256, 256))
    held, go_on, gave_up = threading.Event(), threading.Event(), threading.Event()

    def hold_last_bytes(request):
        if request.span and request.span[1] == large.stat().st_size - 1:
            held.set()
            if not go_on.wait(60):
                gave_up.set()

    web.hook = hold_last_bytes
    command = [program, "cancel", f"{web.url}/{large.name}", tmp_path / "out.tif", ""]
    env = web.env | {"GDAL_HTTP_LOW_SPEED_TIME": "600"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=env, **pipes) as host:
        wait_until(held.is_set)
        host.stdin.write(b"\n")
        assert host.stdout.readline() == b"cancelled\n"
        assert not gave_up.is_set()
        go_on.set()
        host.stdin.write(b"\n")
    assert host.returncode == 0


@pytest.mark.parametrize("order", ["before", "after"])
def test_a_hosts_gdal_stays_as_it_was(order, jp2, web, tmp_path):
    (damaged := tmp_path / "damaged.bin").write_bytes(b"no format at all" * 9)
    host = [sys.executable, ROOT / "tests/guest/gdal_host.py", LIB / "libgpuenh.so.1", order]
    scenes = [f"{web.url}/{jp2.name}", damaged]
    runs_in_silence(*host, tmp_path / "out.tif", *scenes, env=web.env | {"GDAL_CACHEMAX": "77"})
