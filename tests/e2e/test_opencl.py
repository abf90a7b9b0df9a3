"""The engine on OpenCL. `make test-opencl` runs these; faults come from tests/opencl/faults.c."""

import csv
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from spooling import products, tree

import gis
import helpers

NUMBER = os.environ.get("GPUENH_TEST_OPENCL")
DEVICE = f"opencl:{NUMBER}"
POCL = Path("/etc/OpenCL/vendors/pocl.icd")

pytestmark = pytest.mark.skipif(not NUMBER, reason="GPUENH_TEST_OPENCL names no device")


@pytest.fixture(scope="session")
def layer(tmp_path_factory):
    """What it takes to run on PoCL under the layer, beside a GPU's driver that finds no GPU."""
    if not POCL.exists():
        pytest.skip("needs PoCL")
    folder = tmp_path_factory.mktemp("opencl")
    source = helpers.ROOT / "tests/opencl/faults.c"
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", "-Wall", "-Wextra"]
    subprocess.run(["cc", *flags, source, "-o", folder / "faults.so"], check=True)
    shutil.copy(POCL, folder)
    (folder / "gpu.icd").write_text("libabsent-gpu.so\n")
    return {"OPENCL_LAYERS": folder / "faults.so", "OCL_ICD_VENDORS": folder}


@pytest.fixture
def machine(layer, monkeypatch):
    """A function that sets up so many devices, and the layer's variables."""

    def set_up(devices=1, **variables):
        cards = {"POCL_DEVICES": " ".join(["pthread"] * devices), "CUDA_VISIBLE_DEVICES": ""}
        for name, value in (layer | cards | variables).items():
            monkeypatch.setenv(name, str(value))

    return set_up


def stretch(scene, *args):
    return ["run", scene, scene.with_name("out.tif"), "-f", "-p", "stretch", *args]


def choice(devices):
    return helpers.succeeds("devices", "-d", devices).stdout.splitlines()[-1]


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_tiles_overviews_and_counts_are_the_cpus(tmp_path, dtype):
    pixels = helpers.picture(700, 530, 3, dtype)
    pixels[:, np.tri(530, 700, -300, dtype=bool)] = 0
    scene = helpers.write_tiff(tmp_path / "in.tif", pixels, nodata=0)
    settings = helpers.sets({"output.block": 256, "engine.tile": 256, "output.compress": "none"})
    made = []
    for devices in "cpu", f"{DEVICE},{DEVICE}":
        out, report = (tmp_path / f"{len(made)}.{kind}" for kind in ("tif", "json"))
        helpers.succeeds(
            "run", scene, out, "-p", "none", "-d", devices, "--report", report, *settings
        )
        with tifffile.TiffFile(out) as file:
            levels = [page.asarray().tobytes() for page in file.pages]
        told = json.loads(report.read_text())
        made.append((levels, told["share_at_black"], told["share_at_white"]))
    assert len(made[0][0]) == 3
    assert made[0] == made[1]


def test_device_is_named_in_report_status_and_speedup_log(spool, tiff):
    spool.drop("bay.tif", tiff)
    spool.start(settings={"engine.devices": DEVICE, "job.pipeline": "stretch"})
    spool.await_status("devices", " on OpenCL")
    spool.await_ended(1)
    spool.stop()
    report = spool.report("bay")
    assert report["devices"][0]["name"].endswith(" on OpenCL")
    assert report["settings"]["engine"]["devices"] == DEVICE
    assert f"using {DEVICE} (" in spool.log()
    rows = spool.rows()
    assert {row["devices"] for row in rows} == {DEVICE}
    assert all(float(row["seconds"]) > 0 for row in rows)


def test_missing_driver_and_device_are_named(scene, tmp_path):
    assert "there is no opencl:63" in helpers.fails(69, *stretch(scene, "-d", "opencl:63"))
    (tmp_path / "none").mkdir()
    env = os.environ | {"OCL_ICD_VENDORS": str(tmp_path / "none")}
    assert "no OpenCL driver" in helpers.fails(69, *stretch(scene, "-d", "opencl"), env=env)


def test_device_without_doubles_is_passed_over(machine):
    machine(2, CL_POSE="gpu single", CL_FAULT_DEVICE=0)
    said = choice("opencl")
    assert said.startswith("using opencl:1 (")
    assert "not opencl:0" in said and "cl_khr_fp64" in said


def test_auto_takes_only_a_gpu_that_it_may(machine):
    machine()
    assert choice("auto").startswith("using the CPU")
    machine(CL_POSE="gpu nvidia")
    assert choice("auto").startswith("using the CPU")
    machine(CL_POSE="gpu")
    assert choice("auto").startswith("using opencl:0")
    machine(CL_BAD_SOURCE="pack_planes")
    assert choice("auto").startswith("using the CPU")


def test_auto_starts_no_driver_for_cpus(machine):
    machine(OCL_ICD_VENDORS=POCL.parent / POCL.name, LD_DEBUG="files")
    assert "libOpenCL" not in helpers.succeeds("devices").stderr


def test_programs_are_cached_and_damage_is_mended(machine, scene, tmp_path):
    def builds():
        return helpers.succeeds(*stretch(scene, "-d", "opencl")).stdout.count("compiling")

    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    machine(XDG_CACHE_HOME=tmp_path, POCL_CACHE_DIR=cache / "pocl/kcache")
    assert [builds(), builds()] == [5, 0]
    entry = next(
        f for f in (tmp_path / "gpuenhd").iterdir() if b"stretch_samples" in f.read_bytes()
    )
    entry.write_bytes(entry.read_bytes()[:-99] + bytes(99))
    assert [builds(), builds()] == [1, 0]
    machine(CL_BAD_BINARY="stretch_samples")
    assert builds() == 1


def test_coarser_bands_are_the_cpus_and_no_worker_compiles(machine, tmp_path):
    folder = tmp_path / "delivery"
    folder.mkdir()
    for ratio in 1, 2:
        transform = (500000, 10 * ratio, 0, 4000000, 0, -10 * ratio)
        pixels = helpers.picture(120 // ratio, 80 // ratio)
        gis.make(folder / f"{ratio}.tif", pixels, edit=lambda d, t=transform: d.SetGeoTransform(t))
    job = ["-p", "none", "--set=input.files=*.tif"]
    helpers.succeeds("run", folder, tmp_path / "cpu.tif", *job, "-d", "cpu")
    machine(CL_BAD_BINARY="resample_bands")
    said = helpers.succeeds("run", folder, tmp_path / "out.tif", *job, "-d", "opencl").stdout
    assert "compiling" in said and "ge-gpu" not in said
    got, want = (helpers.read_tiff(tmp_path / name).astype(int) for name in ("out.tif", "cpu.tif"))
    assert np.abs(got - want).max() <= 1


@pytest.mark.parametrize(("kernel", "code"), [("pack_planes", 11), ("stretch_samples", 42)])
def test_build_failure_names_the_device_and_the_error(machine, scene, kernel, code):
    machine(CL_BAD_SOURCE=kernel, CL_BUILD_ERROR=code)
    done = helpers.gpuenh(*stretch(scene, "-d", "opencl"))
    assert done.returncode == 69
    assert re.search(r"gpuenh: .*GPU-.* cannot build a kernel: .*planted", done.stderr)
    assert not scene.with_name("out.tif").exists()


def test_other_device_takes_the_tiles_of_one_that_fails(machine, tmp_path):
    scene = helpers.write_tiff(tmp_path / "in.tif", helpers.picture(1100, 600))
    args = stretch(scene, "-d", "opencl", "--set=engine.tile=256", "--set=output.block=256")
    machine(2, CL_POSE="gpu")
    helpers.succeeds(*args)
    want = helpers.read_tiff(tmp_path / "out.tif")
    for device in 0, 1:
        machine(2, CL_REFUSE=1, CL_FAULT_DEVICE=device)
        said = helpers.succeeds(*args).stderr
        assert f"opencl:{1 - device} (" not in said
        assert np.array_equal(helpers.read_tiff(tmp_path / "out.tif"), want)


def test_tiles_shrink_to_the_largest_buffer(machine, tmp_path):
    scene = helpers.write_tiff(tmp_path / "in.tif", helpers.picture(1500, 1100))
    machine(CL_POSE="small")
    helpers.run(scene, tmp_path / "out.tif", devices="opencl")
    assert np.array_equal(helpers.read_tiff(tmp_path / "out.tif"), helpers.read_tiff(scene))


def test_memory_that_runs_out_at_a_launch_loses_nothing(machine, scene, tmp_path):
    machine(CL_FULL=2)
    helpers.run(scene, tmp_path / "out.tif", devices="opencl")
    assert np.array_equal(helpers.read_tiff(tmp_path / "out.tif"), helpers.read_tiff(scene))


def test_lost_device_restarts_the_daemon_and_loses_nothing(machine, spool, tiff):
    settings = {"engine.devices": "opencl", "job.pipeline": "stretch"}
    machine()
    spool.drop("bay.tif", tiff)
    assert spool.once(env={"CL_LOSE": "2"}, settings=settings) == 75
    assert "opencl:0 (GPU-" in spool.log()
    assert tree(spool.output) == spool.errors() == []
    spool.drain(settings=settings)
    assert tree(spool.output) == products("bay")


def test_device_that_is_always_lost_is_left_out(machine, spool, tiff):
    settings = {"engine.devices": "opencl", "job.pipeline": "stretch"}
    machine(2, CL_POSE="gpu", CL_LOSE=1, CL_FAULT_DEVICE=0)
    spool.drop("bay.tif", tiff)
    alone = settings | {"engine.devices": "opencl:0"}
    assert [spool.once(settings=alone) for _ in range(2)] == [75, 75]
    spool.drain(settings=settings)
    assert tree(spool.output) == products("bay")
    (bad,) = spool.status()["bad_gpus"]
    spool.drain(settings=settings)
    assert f"{bad['uuid']} is left out as faulty" in spool.log()


def bench(tmp_path, *args):
    table = tmp_path / "bench.csv"
    options = ["--size", 32, "--time", 1, "--opencl", NUMBER, "--csv", table]
    said = helpers.succeeds("bench", *args, *options).stdout
    with table.open() as file:
        rows = list(csv.DictReader(file))
    assert all(float(row["opencl_seconds"]) > 0 for row in rows)
    assert all(row["opencl"].endswith(" on OpenCL") for row in rows)
    return said, rows


def test_bench_has_a_column(tmp_path):
    said, rows = bench(tmp_path, "--only", "defaults,stretch", "--threads", 0)
    assert "% of CUDA" in said and len(rows) == 1


def test_papers_compare_languages(tmp_path):
    examples = helpers.ROOT / "kernels/examples"
    kernels = [f"--kernel={examples / name}" for name in ("blend.kernel", "blend_glsl.glsl")]
    _, rows = bench(tmp_path, "papers", "--only", "gpuip-languages", *kernels)
    assert [(row["stage"], row["copies"]) for row in rows] == [("blend", "no")] * 2
    assert all(float(row["glsl_seconds"]) > 1e-7 for row in rows)  # not a timer's bare tick


def test_papers_time_nlm_on_a_cpu(machine, tmp_path):
    machine()
    _, rows = bench(tmp_path, "papers", "--only", "hyperion-cpu")
    assert rows and all(float(row["serial_seconds"]) > 0 for row in rows)
    machine(CL_POSE="gpu")
    said, rows = bench(tmp_path, "papers", "--only", "hyperion-cpu")
    assert "OpenCL offers no CPU" in said and not rows


def test_papers_time_bands_apart_and_together(tmp_path):
    _, rows = bench(tmp_path, "papers", "--only", "satapathy-bands", "--threads", 0)
    assert [(row["bands"], row["apart"]) for row in rows[:2]] == [("3", "yes"), ("3", "no")]
