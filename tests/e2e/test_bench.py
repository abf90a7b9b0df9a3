"""The benchmarks run and report what they timed. No test here judges a speed."""

import csv
import subprocess
import sys

import numpy as np
import pytest

from helpers import BIN, ROOT, fails, has_gpu, picture, read_tiff, run, succeeds, write_tiff

QUICK = ["--size", "32", "--time", "1", "--threads", "2"]
SCRIPTS = ROOT / "bench"


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def bench(tmp_path, *args):
    done = succeeds("bench", *args, *QUICK, "--csv", tmp_path / "out.csv")
    return done.stdout, read_rows(tmp_path / "out.csv")


def test_every_stage_is_timed_on_everything(tmp_path):
    table, rows = bench(tmp_path, "--only", "defaults")
    assert {row["stage"] for row in rows} == {
        "nlm", "wallis", "retinex", "msr", "highboost", "stretch", "tone", "despeckle", "denoise"
    }  # fmt: skip
    for row in rows:
        assert f"\n{row['stage']} " in table
        assert all(
            float(row[f"{who}_seconds"]) > 0 for who in ("one_thread", "all_threads", "serial")
        )
        assert bool(row["gpu_seconds"]) == bool(row["ceiling_share"]) == has_gpu()


def test_groups_and_stages_narrow_each_other(tmp_path):
    _, rows = bench(tmp_path, "--only", "nodata,wallis,cube")
    assert [(row["stage"], row["group"], row["gaps"]) for row in rows] == [
        ("wallis", "nodata", "30% collar"),
        ("wallis", "nodata", "1% holes"),
        ("wallis", "cube", ""),
    ]


def test_a_time_scaled_up_from_a_piece_is_marked(tmp_path):
    args = ["--only", "defaults,nlm", "--size", "512", "--time", "1", "--threads", "1"]
    table = succeeds("bench", *args, "--csv", tmp_path / "out.csv").stdout
    [row] = read_rows(tmp_path / "out.csv")
    assert row["sampled"] == "one_thread all_threads serial"
    assert table.splitlines()[-1].count("~") == 3


def test_a_workload_that_was_cut_down_has_no_published_figure(tmp_path):
    _, rows = bench(tmp_path, "papers", "--only", "xiao-grids")
    assert [row["settings"] for row in rows] == [
        f"window={g + 2} grid={g}" for g in range(3, 22, 2)
    ]
    assert {(row["published_speedup"], row["copies"]) for row in rows} == {("", "yes")}


def test_a_published_figure_stands_only_beside_its_own_case(tmp_path):
    options = ["--only", "satapathy", "--time", "1", "--threads", "1"]
    succeeds("bench", "papers", *options, "--csv", tmp_path / "out.csv")
    rows = [row for row in read_rows(tmp_path / "out.csv") if row["published_speedup"]]
    assert [(row["settings"], row["published_speedup"]) for row in rows] == [
        ("filter=gaussian cutoff=0.1172", "16"),
        ("filter=log cutoff=0.1953", "21"),
    ]


def test_kernel_files_are_timed_where_they_are_found(tmp_path):
    kernel = ROOT / "kernels/examples/blend.kernel"
    folder = f"--set=engine.kernel_dir={tmp_path}"
    table, rows = bench(tmp_path, "papers", "--only", "gpuip", folder, "--kernel", kernel)
    assert [(row["stage"], row["bands"], row["serial_seconds"]) for row in rows] == [
        ("blend", "2", "")
    ]
    assert "box_blur is not in engine.kernel_dir" in table


def test_a_missing_language_is_an_empty_cell_with_its_reason(tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    kernel = ROOT / "kernels/examples/blend.kernel"
    options = ["--only", "gpuip-languages", f"--set=engine.kernel_dir={tmp_path}"]
    table, rows = bench(tmp_path, "papers", *options, "--kernel", kernel)
    assert {(row["opencl_seconds"], row["glsl_seconds"]) for row in rows} == {("", "")}
    assert "OpenCL: none (no GPU" in table
    assert "GLSL: none (there is no stage 'blend_glsl')" in table


def test_mistakes_are_refused(tmp_path):
    assert "wallis" in fails(64, "bench", "--only", "defaults,walis")
    assert "no group or stage ''" in fails(64, "bench", "--only", ",cube")
    assert "out.csv" in fails(73, "bench", "--csv", tmp_path / "absent/out.csv")
    fails(69, "bench", "--gpu", "63")


def script(*args):
    command = [sys.executable, "-B", SCRIPTS / "against_peers.py", *args]
    subprocess.run(command, check=True, timeout=300)


def test_peers_are_timed_beside_the_stages(tmp_path):
    script(tmp_path, "--gpuenh", BIN / "gpuenh", "--only", "defaults,wallis", *QUICK)
    rows = [row for row in read_rows(tmp_path / "peers.csv") if row["peer"] == "NumPy"]
    assert [row["device"] for row in rows] == ["CPU x 1", "CPU x 2"]
    assert all(float(row["peer_gpx_per_s"]) > 0 < float(row["gpuenh_gpx_per_s"]) for row in rows)


def test_plots_are_drawn_for_the_groups_that_were_timed(tmp_path):
    pytest.importorskip("matplotlib")
    (tmp_path / "bench.csv").write_text(
        "group,stage,settings,width,gpu_seconds,one_thread_seconds,serial_seconds,gpu\n"
        "grid,wallis,grid=3,64,1,20,300,Card\n"
        "grid,wallis,grid=5,64,1,30,,Card\n"
        "radius,nlm,search_radius=2,64,,30,500,Card\n"
    )
    script(tmp_path, "--redraw")
    assert [path.name for path in tmp_path.glob("*.png")] == ["speedup-grid.png"]


@pytest.mark.parametrize(
    ("maker", "pipeline", "settings", "border", "bound"),
    [
        ("numpy_wallis", "wallis", {}, 0, 1e-3),
        ("cv2_wallis", "wallis", {"wallis.grid": 1}, 31, 1e-3),
        ("cv2_nlm", "nlm", {"nlm.h": 100}, 10, 2 / 255),
        ("cupy_wallis", "wallis", {}, 0, 1e-3),
        ("cupy_nlm", "nlm", {"nlm.h": 100}, 10, 1e-3),
        ("cupy_highboost", "highboost", {}, 32, 1e-3),
        ("cupy_retinex", "retinex", {}, 0, 1e-3),
        ("cupy_msr", "msr", {}, 16, 3e-3),
        ("cupy_stretch", "stretch", {}, 0, 1e-3),
        ("cupy_box_blur", "box_blur", {}, 2, 1e-3),
        ("cupy_gaussian_blur", "gaussian_x,gaussian_y", {}, 6, 1e-3),
    ],
)
def test_a_peer_computes_what_the_stage_does(
    tmp_path, monkeypatch, maker, pipeline, settings, border, bound
):
    library = maker.split("_")[0]
    if library == "cupy" and not has_gpu():
        pytest.skip("no GPU")
    module = pytest.importorskip(library)
    monkeypatch.syspath_prepend(SCRIPTS)
    import peers

    side = 128 if pipeline == "nlm" else 1024  # beyond 512, the survey skips pixels
    pixels = picture(side, side, dtype="float32") * 8
    settings = {**settings, "input.range": "0 2047", "output.compress": "none"}
    settings["engine.kernel_dir"] = ROOT / "kernels/examples"
    source = write_tiff(tmp_path / "in.tif", pixels)
    ours = read_tiff(run(source, tmp_path / "out.tif", pipeline, settings))[0]
    if library == "cupy":
        theirs = getattr(peers, maker)(module.asarray(pixels[0]))().get()
    else:
        theirs = getattr(peers, maker)(pixels[0])()
    if theirs.dtype == "uint8":
        theirs = theirs * 8.0
    inside = slice(border, side - border)
    assert np.abs(theirs - ours)[inside, inside].max() < bound * 2047
