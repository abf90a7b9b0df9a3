"""GLSL kernels through every command. GPUENH_REQUIRE_GLSL=1 fails these where they would skip."""

import os

import numpy as np
import pytest
from test_kernels import AS_FLOATS, EXAMPLES, apply, assert_close, box, holed, write_kernel

import helpers
from helpers import DEVICES, fails, picture, read_tiff, write_tiff

pytestmark = pytest.mark.unsanitized  # tests/unit/test_glsl.c runs the same code under ASan


@pytest.fixture(autouse=True, scope="module")
def opengl(tmp_path_factory):
    """One cache for all, since llvmpipe compiles slowly."""
    folder = tmp_path_factory.mktemp("glsl")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        scene, shader = write_tiff(folder / "in.tif", picture(8, 8)), write_shader(folder, "7.0")
        job = ["run", scene, folder / "out.tif", "-d", DEVICES, "-p", "mine", "--kernel", shader]
        error = helpers.gpuenh(*job).stderr
        if "GLSL needs" in error:
            (pytest.fail if os.environ.get("GPUENH_REQUIRE_GLSL") else pytest.skip)(error)
        yield


def write_shader(folder, result):
    path = folder / "mine.glsl"
    path.write_text(f"//! name: mine\nfloat pixel()\n{{\n    return {result};\n}}\n")
    return path


def test_it_chains_with_stages_and_shows_no_tiles(tmp_path):
    pixels, pipeline = holed(2), "stretch,box_blur_glsl,wallis"
    got = apply(tmp_path, pixels, pipeline)
    assert_close(got, apply(tmp_path, pixels, pipeline.replace("_glsl", "")), 0.02)
    whole = apply(tmp_path, pixels, "box_blur_glsl", {"engine.tile": 1024})
    assert_close(whole, box(pixels))
    assert_close(apply(tmp_path, pixels, "box_blur_glsl"), whole, 1e-4)


def test_the_daemon_runs_it_from_its_folder_alone(spool, tmp_path):
    made = write_tiff(tmp_path / "made.tif", holed(1)).read_bytes()
    write_shader(spool.incoming, "7.0")
    for name, pipeline in (("a", "box_blur_glsl"), ("b", "mine")):
        spool.drop(f"{name}.ini", f"[job]\npipeline = {pipeline}\n")
        spool.drop(f"{name}.tif", made)
    settings = AS_FLOATS | {"engine.devices": DEVICES, "log.baseline": "sampled"}
    spool.drain(settings=settings, incomplete_timeout=0)
    assert_close(read_tiff(spool.output / "a.tif"), box(holed(1)))
    assert any("there is no stage 'mine'" in error for error in spool.errors())
    # No time of one thread can be had, and none is made up.
    assert {row["speedup"] for row in spool.rows() if row["scene"] == "a.tif"} == {""}
    assert "baseline" not in spool.log()


def test_tune_reads_it_again_when_saved(tmp_path, tune, scene):
    job, corner = "[job]\npipeline = mine", {"x": 0, "y": 0, "w": 8, "h": 8}
    (tmp_path / "kernels").mkdir()
    write_shader(tmp_path / "kernels", "7.0")
    tuner = tune(scene, "-s", f"engine.kernel_dir={tmp_path}/kernels")
    assert (tuner.values(job, **corner) == 7).all()
    write_shader(tmp_path / "kernels", "oops")
    refusal = tuner.ask("view", job, **corner)
    assert refusal.code == 422 and b"mine.glsl:4: " in refusal.body and b"oops" in refusal.body
    write_shader(tmp_path / "kernels", "8.0")
    assert (tuner.values(job, **corner) == 8).all()


def test_batch_knows_an_edited_shader(archive, tmp_path):
    archive.add("a.tif")
    for result, code in (("7.0", 0), ("7.0", 0), ("8.0", 73)):
        archive.batch("--kernel", write_shader(tmp_path, result), "-p", "mine", code=code)
    assert np.all(read_tiff(archive.out / "a.tif") == 7)


def test_a_name_in_both_languages_is_an_error(tmp_path, scene):
    shader, kernel = write_shader(tmp_path, "7.0"), write_kernel(tmp_path, "return 8;")
    run = ["run", scene, tmp_path / "out.tif", "-d", DEVICES]
    in_folder = [*run, "-s", f"engine.kernel_dir={tmp_path}"]
    for job in (in_folder, [*run, "--kernel", shader, "--kernel", kernel]):
        error = helpers.gpuenh(*job, "-p", "mine")
        assert error.returncode == 78
        assert f"{kernel}: {shader} has the name mine too" in error.stderr.splitlines()[-1]
    helpers.succeeds(*in_folder, "-p", "stretch")


def test_a_missing_driver_is_named(tmp_path, scene):
    job = ["run", scene, tmp_path / "out.tif", "-d", DEVICES, "-p", "box_blur_glsl"]
    job += ["-s", f"engine.kernel_dir={EXAMPLES}"]
    for name, cause in (
        ("__EGL_VENDOR_LIBRARY_FILENAMES", "box_blur_glsl.glsl: GLSL needs"),
        ("GPUENH_EGL_DEVICE", "GPUENH_EGL_DEVICE cannot be 'none'"),
    ):
        assert cause in fails(78, *job, env=os.environ | {name: "none"})
