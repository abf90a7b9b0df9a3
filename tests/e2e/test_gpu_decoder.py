"""Other programs' streams pass on the GPU. A job would hide it if they went back to the host."""

from pathlib import Path

import pytest

import gis
import serving
from helpers import fails, has_gpu, picture, run, succeeds

pytestmark = pytest.mark.skipif(not has_gpu(), reason="needs a GPU or CUDA=emulate")

# Nine tiles of picture(192, 192) // 8, by zlib-ng 2's levels 1 to 9.
ZLIB_NG = Path(__file__).with_name("zlib_ng.tif")


def bench(scene, folder):
    return "bench", "files", folder, "--rows", "decoder", "--tiff", scene


@pytest.mark.parametrize("codec", ["DEFLATE", "LZW"])
@pytest.mark.parametrize(
    ("dtype", "options"),
    [("uint16", "PREDICTOR=2 ENDIANNESS=BIG"), ("float32", "PREDICTOR=3 TILED=YES")],
)
def test_gdal(tmp_path, codec, dtype, options):
    pixels = picture(90, 70, bands=2, dtype=dtype)
    scene = gis.make(tmp_path / "in.tif", pixels, f"COMPRESS={codec} {options}")
    assert "GB/s" in succeeds(*bench(scene, tmp_path)).stdout


def test_zlib_ng(tmp_path):
    assert "9 streams" in succeeds(*bench(ZLIB_NG, tmp_path)).stdout


def test_the_gpus_own_encoder(tmp_path):
    scene = run(ZLIB_NG, tmp_path / "out.tif", settings={"output.block": 256}, devices="cuda")
    assert "Deflate" in succeeds(*bench(scene, tmp_path)).stdout


def test_a_scene_behind_a_url(tmp_path):
    pixels = picture(200, 150)
    gis.make(tmp_path / "in.tif", pixels, "COMPRESS=DEFLATE TILED=YES BLOCKXSIZE=64 BLOCKYSIZE=64")
    options = ["-p", "none", "-d", "cuda", "-s", "engine.decode=device", "-s", "log.baseline=off"]
    out, report = tmp_path / "out.tif", tmp_path / "out.json"
    with serving.WebServer(tmp_path) as web:
        succeeds("run", f"{web.url}/in.tif", out, *options, "--report", report, env=web.env)
    assert (gis.samples(out) == pixels).all()
    assert '"decode": "device"' in report.read_text()


def test_a_refusal_shows(tmp_path):
    damaged = tmp_path / "damaged.tif"
    damaged.write_bytes(ZLIB_NG.read_bytes()[:-1] + b"?")
    assert "refused" in fails(65, *bench(damaged, tmp_path))


def test_the_benchmarks_own_scenes(tmp_path):
    text = succeeds("bench", "files", tmp_path, "--rows", "decoder", "--size", 50).stdout
    assert text.count("GB/s") == 3
