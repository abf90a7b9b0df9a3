"""input.mask_hides = statistics. Nothing here needs GDAL, so it also runs on a GPU's host."""

import numpy as np
import pytest

from helpers import DEVICES, has_gpu, picture, read_tiff, run, sets, write_tiff

FLOAT = {"output.type": "float32", "output.compress": "none", "output.block": 256}
WIDTH, HEIGHT = 530, 280
Y, X = np.ogrid[:HEIGHT, :WIDTH]
DEPTH = 130 - np.hypot(X - 300, Y - 200)  # into a cloud that lies across four tiles
CLOUD = DEPTH > 0


def enhance(folder, pixels, pipeline, hides="statistics", mask=CLOUD, devices=DEVICES, **keys):
    write_tiff(folder / "qa.tif", mask[None].astype("uint8"))
    tags = {"photometric": "rgb", "extrasamples": [0]} if len(pixels) == 4 else {}
    settings = FLOAT | {"input.mask": "qa.tif", "input.mask_hides": hides}
    (folder / "out.tif").unlink(missing_ok=True)
    settings |= {key.replace("_", ".", 1): value for key, value in keys.items()}
    return read_tiff(
        run(
            write_tiff(folder / "a.tif", pixels, **tags),
            folder / "out.tif",
            pipeline,
            settings,
            devices,
        )
    )


def cloudy(bands):
    return picture(WIDTH, HEIGHT, bands) * np.where(CLOUD, 30, 1).astype("uint16")


@pytest.mark.parametrize(
    ("pipeline", "bands"),
    [("tone", 3), ("wallis", 3), ("retinex", 1), ("msr", 4), ("wallis,retinex,stretch", 2)],
)
def test_ground_comes_out_as_if_the_cloud_were_invalid(tmp_path, pipeline, bands):
    want = enhance(tmp_path, cloudy(bands), pipeline, "pixels")
    got = enhance(tmp_path, cloudy(bands), pipeline, engine_tile=256)
    assert np.isnan(want[:, CLOUD]).all() and np.isfinite(got).all()
    assert np.abs(got - want)[:, ~CLOUD].max() < 0.05
    assert got[:, CLOUD].min() > np.median(got[:, ~CLOUD])


def test_bands_that_go_singly_through_a_store_keep_their_mask(tmp_path):
    pipeline, keys = "retinex,wallis,stretch", {"output_interleave": "band", "engine_tile": 256}
    want = enhance(tmp_path, cloudy(2), pipeline, "pixels", **keys)
    got = enhance(tmp_path, cloudy(2), pipeline, **keys)
    assert np.isfinite(got).all() and np.abs(got - want)[:, ~CLOUD].max() < 0.05


def test_tuning_page_shows_the_result(tmp_path, tune):
    want = enhance(tmp_path, cloudy(1), "wallis")
    tuner = tune(
        tmp_path / "a.tif", *sets({"input.mask": "qa.tif", "input.mask_hides": "statistics"})
    )
    got = tuner.values("[job]\npipeline = wallis\n[output]\ntype = float32\n", 160, 120, 64, 64)
    assert np.abs(got - want[:, 120:184, 160:224]).max() < 0.05


def test_noise_is_measured_on_the_ground(tmp_path):
    """A flat cloud would pass for the scene's quietest part."""
    noisy = picture(WIDTH, HEIGHT)
    pixels = np.where(CLOUD, 200 + noisy % 2, noisy)
    want = enhance(tmp_path, pixels, "nlm", "pixels", nlm_search_radius=2)
    got = enhance(tmp_path, pixels, "nlm", nlm_search_radius=2)
    assert np.isfinite(got).all() and np.abs(got - want)[:, DEPTH < -8].max() < 0.01


@pytest.mark.parametrize("pipeline", ["wallis", "retinex", "msr"])
def test_edge_of_the_mask_and_tiles_do_not_show(tmp_path, pipeline):
    """The mask lies over plain ground here, as the margin of a real one does."""
    pixels = (100 + 0.05 * X + 12 * np.sin(X / 3) * np.sin(Y / 4))[None].astype("float32")
    keys = {"input_range": "0 400"}
    got = enhance(tmp_path, pixels, pipeline, engine_tile=256, **keys)[0]
    assert np.abs(got - enhance(tmp_path, pixels, pipeline, engine_tile=1024, **keys)).max() < 0.08
    inside, outside = CLOUD & (DEPTH < 4), ~CLOUD & (DEPTH > -4)
    change = abs(got[outside].mean() - pixels[0, outside].mean())
    assert change > 40 and abs(got[inside].mean() - got[outside].mean()) < 0.1 * change
    assert got[inside].std() == pytest.approx(got[outside].std(), rel=0.25)
    rings = [got[depth == np.floor(DEPTH / 8)].mean() for depth in range(12)]
    assert np.abs(np.diff(rings)).max() < 0.3 * change
    gain = got[~CLOUD].std() / pixels[0, ~CLOUD].std()
    line = got[~CLOUD].mean() + gain * (pixels[0] - pixels[0, ~CLOUD].mean())
    assert np.abs(got - line.clip(0, 400))[DEPTH > 105].max() < 0.05 * change


@pytest.mark.skipif(not has_gpu(), reason="needs a GPU or CUDA=emulate")
@pytest.mark.parametrize(("pipeline", "bands"), [("wallis,stretch", 4), ("retinex", 2)])
def test_gpu_agrees_with_the_cpu(tmp_path, pipeline, bands):
    pixels = picture(WIDTH, HEIGHT, bands)
    got, want = (
        enhance(tmp_path, pixels, pipeline, devices=d, engine_tile=256) for d in ("0", "cpu")
    )
    assert np.abs(got - want).max() < 0.25


@pytest.mark.parametrize("pipeline", ["tone", "wallis,stretch", "msr", "retinex"])
def test_scene_under_one_cloud_stays_a_picture(tmp_path, pipeline):
    pixels = cloudy(1)
    got = enhance(tmp_path, pixels, pipeline, mask=np.ones_like(CLOUD))
    assert np.isfinite(got).all() and np.corrcoef(got.ravel(), pixels.ravel())[0, 1] > 0.5
