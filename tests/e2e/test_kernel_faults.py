"""Tiles that take minutes, and kernels that cannot run: neither may hold up or end the daemon."""

import time

import pytest
from spooling import products, scene_bytes, tree
from test_service import manager  # noqa: F401

import helpers

EMULATED = "emulat" in helpers.gpuenh("devices").stdout.lower()
DEVICES = "cuda" if EMULATED else helpers.DEVICES

emulated = pytest.mark.skipif(not EMULATED, reason="needs CUDA=emulate")
compiled = pytest.mark.skipif(EMULATED, reason="the emulator cannot run NVRTC's code")

KERNELS = {
    "ratio": "float pixel(PIXEL)\n{\n    return 100 / (X - 70);\n}",
    "endless": "float pixel(PIXEL) { float v = 2; while (v > 1) v = sqrt(v) + 1; return v; }",
}
SLOW_JOBS = [
    pytest.param(
        "pipeline = nlm\n[nlm]\nh = adaptive\nsearch_radius = 256\npatch_radius = 7\n",
        marks=pytest.mark.skipif(helpers.DEVICES != "cpu", reason="a GPU ends it too soon"),
        id="nlm",
    ),
    pytest.param("pipeline = endless\n", marks=compiled, id="endless"),
]


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "kernels").mkdir()
    for name, code in KERNELS.items():
        (tmp_path / f"kernels/{name}.kernel").write_text(f"//! name: {name}\n{code}\n")
    return {"engine.kernel_dir": tmp_path / "kernels", "engine.devices": DEVICES}


def drop(spool, name, job, scene):
    spool.drop(f"{name}.ini", f"[job]\n{job}")
    spool.drop(f"{name}.tif", scene)


@pytest.mark.parametrize("job", SLOW_JOBS)
def test_a_slow_tile_beats_and_stops(spool, manager, settings, tmp_path, job):  # noqa: F811
    scene = scene_bytes(tmp_path, size=(512, 512))
    for name in ("first", "second"):
        drop(spool, name, job, scene)
    spool.start(env=manager.env | {"WATCHDOG_USEC": "400000"}, settings=settings, jobs=1)
    spool.await_status("running", "first")
    time.sleep(0.5)
    manager.listen(0.05)
    for _ in range(3):
        manager.expect("WATCHDOG=1")
    helpers.succeeds("cancel", "first", "--spool", spool.root)
    assert ["cancelled" in error for error in spool.errors()] == [True]
    spool.await_status("running", "second")
    time.sleep(0.2)
    spool.process.terminate()
    assert spool.process.wait(10) == 0
    assert tree(spool.output) == [] and len(spool.errors()) == 1


def fails_alone(spool, tiff, settings, job, env=None):
    drop(spool, "bad", job, tiff)
    spool.drop("good.tif", tiff)
    spool.drain(settings=settings, env=env)
    assert tree(spool.output) == products("good")
    assert "out of service" not in spool.log()
    (error,) = spool.errors()
    return error


@compiled
def test_a_division_by_zero_fails_its_job_alone(spool, tiff, settings):
    error = fails_alone(spool, tiff, settings, "pipeline = ratio\n")
    assert "ratio.kernel:4: ratio divides a whole number by zero" in error


@emulated
@pytest.mark.parametrize(
    ("job", "env", "cause"),
    [
        ("pipeline = ratio\n", {"GPUENH_NVRTC": "/nowhere/libnvrtc.so"}, "needs NVRTC"),
        (
            "pipeline = highboost\n[highboost]\nradius = 300\n",
            {"GPUENH_EMULATE_CUFFT": "missing"},
            "needs cuFFT",
        ),
    ],
    ids=["nvrtc", "cufft"],
)
def test_a_missing_library_fails_its_job_alone(spool, tiff, settings, job, env, cause):
    assert cause in fails_alone(spool, tiff, settings, job, env | {"GPUENH_EMULATE_DEVICES": "2"})
