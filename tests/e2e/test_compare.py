"""gpuenh compare against scikit-image and NumPy."""

import json

import numpy as np
import pytest
from scipy import ndimage
from skimage import measure, metrics

from helpers import fails, picture, read_tiff, sets, succeeds, write_tiff

WINDOW = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}


def compare(reference, test, settings=None):
    return json.loads(succeeds("compare", reference, test, "--json", *sets(settings)).stdout)


def spoiled(pixels):
    noise = np.random.default_rng(5).normal(3, 9, pixels.shape)
    return (0.9 * pixels + noise).astype("float32")


def bins(test, lo, hi):
    return np.clip((test - lo) * 256 // (hi - lo), 0, 255)


def similarities(reference, test, span):
    """SSIM at the centre of each wholly valid window."""
    both = np.isfinite(reference + test)
    planes = np.nan_to_num(reference), np.nan_to_num(test)
    _, each = metrics.structural_similarity(*planes, data_range=span, full=True, **WINDOW)
    return each[ndimage.binary_erosion(both, np.ones((11, 11)))]


def expected(reference, test, lo, hi):
    """The metrics of some bands together. `lo` and `hi` have one value for each."""
    reference, test = reference.astype(float), test.astype(float)
    both = np.isfinite(reference + test)
    lo, hi = np.reshape(lo, (-1, 1, 1)), np.reshape(hi, (-1, 1, 1))
    a, b = reference[both], test[both]
    shares = (reference / (hi - lo))[both], (test / (hi - lo))[both]
    relative = metrics.normalized_root_mse(a, b)
    return {
        "samples": both.sum(),
        "mae": np.abs(a - b).mean(),
        "mse": metrics.mean_squared_error(a, b),
        "rmse": metrics.mean_squared_error(a, b) ** 0.5,
        "psnr": metrics.peak_signal_noise_ratio(*shares, data_range=1),
        "snr": -20 * np.log10(relative),
        "pfe": 100 * relative,
        "correlation": np.corrcoef(a, b)[0, 1],
        "ssim": np.concatenate(list(map(similarities, reference, test, (hi - lo).flat))).mean(),
        "sd": b.std(),
        "entropy": measure.shannon_entropy(bins(np.nan_to_num(test), lo, hi)[both]),
    }


def assert_matches(found, reference, test, lo, hi):
    assert found["overall"] == pytest.approx(expected(reference, test, lo, hi), rel=1e-5)
    assert len(found["bands"]) == len(reference)
    for i, band in enumerate(found["bands"]):
        assert (band.pop("band"), band.pop("range")) == (i + 1, [lo[i], hi[i]])
        want = expected(reference[i : i + 1], test[i : i + 1], lo[i], hi[i])
        assert band == pytest.approx(want, rel=1e-5)


def test_bytes_match_scikit_image(tmp_path):
    reference = picture(530, 270, dtype="uint8")
    test = spoiled(reference).clip(0, 255).astype("uint8")
    found = compare(write_tiff(tmp_path / "a.tif", reference), write_tiff(tmp_path / "b.tif", test))
    plain = metrics.structural_similarity(reference[0], test[0], **WINDOW)
    assert found["overall"]["ssim"] == pytest.approx(plain, rel=1e-5)
    assert found["overall"]["entropy"] == pytest.approx(measure.shannon_entropy(test), rel=1e-5)
    assert_matches(found, reference, test, [0], [255])


def test_holes_offsets_and_unlike_files(tmp_path):
    """Over 2^18 pixels, so that the range comes from every second one."""
    stored = picture(700, 400, 2) * np.uint16([[[1]], [[7]]]) + np.uint16(50000)
    test = spoiled(stored - 50000.0) + 50000
    stored[0, 250:262, 500:520] = 0
    test[1, 40::61, 30::47] = np.nan
    reference = np.where(stored > 0, stored, np.nan)
    files = (
        write_tiff(tmp_path / "a.tif", stored, nodata=0, tile=(128, 128), compression="zlib"),
        write_tiff(tmp_path / "b.tif", test, rowsperstrip=7),
    )
    ranges = []
    for plane in stored:
        points = np.sort(plane[::2, ::2][plane[::2, ::2] > 0])
        ranges.append([float(points[int(p * (len(points) - 1) + 0.5)]) for p in (0.001, 0.999)])
    lo, hi = zip(*ranges, strict=True)
    found = compare(*files, {"engine.threads": 5})
    assert found == compare(*files, {"engine.threads": 1})
    assert_matches(found, reference, test, lo, hi)
    shared = compare(*files, {"input.range": "shared"})
    assert_matches(shared, reference, test, [min(lo)] * 2, [max(hi)] * 2)
    given = compare(*files, {"input.range": "50000 50300, 0 65535"})
    assert_matches(given, reference, test, [50000, 0], [50300, 65535])


def test_alpha_hides_samples(tmp_path):
    reference = picture(60, 50, 3, "uint8")
    alpha = np.full((1, 50, 60), 255, "uint8")
    alpha[:, :9] = 0
    rgba = np.concatenate([reference, alpha])
    test = spoiled(reference)
    found = compare(
        write_tiff(tmp_path / "a.tif", rgba, photometric="rgb", extrasamples=["unassalpha"]),
        write_tiff(tmp_path / "b.tif", test),
    )
    assert_matches(found, np.where(alpha, reference, np.nan), test, [0] * 3, [255] * 3)


def test_the_difference_image(tmp_path):
    pixels = picture(700, 300, 5)
    pixels[1, 10:20] = 0
    test = spoiled(pixels)
    test[2, :, 600:] = np.nan
    reference = write_tiff(tmp_path / "a.tif", pixels, nodata=0)
    (tmp_path / "a.tfw").write_text("2 0 0 -2 11 19")
    words = ["compare", reference, write_tiff(tmp_path / "b.tif", test), "--difference"]
    assert succeeds(*words, tmp_path / "d.tif").stdout == succeeds(*words[:3]).stdout
    want = np.where(pixels > 0, pixels - test, np.nan)
    assert np.array_equal(read_tiff(tmp_path / "d.tif"), want, equal_nan=True)
    assert "origin    10, 20" in succeeds("info", tmp_path / "d.tif").stdout
    assert "--force" in fails(73, *words, tmp_path / "d.tif")
    assert "inputs" in fails(73, *words, reference, "--force")


def test_a_scene_equals_itself(scene):
    overall = compare(scene, scene)["overall"]
    assert [overall[key] for key in ("mse", "psnr", "correlation", "ssim")] == [0, None, 1, 1]
    header, *rows = (line.split() for line in succeeds("compare", scene, scene).stdout.splitlines())
    assert [row[0] for row in rows] == ["1", "all"]
    assert dict(zip(header, rows[1], strict=True))["psnr"] == "inf"


def test_what_is_undefined_is_null(tmp_path):
    small = write_tiff(tmp_path / "a.tif", picture(10, 30))
    empty = write_tiff(tmp_path / "b.tif", np.full((1, 30, 10), np.nan, "float32"))
    assert compare(small, small)["overall"]["ssim"] is None
    overall = compare(small, empty)["overall"]
    assert (overall.pop("samples"), set(overall.values())) == (0, {None})


def test_bad_input_is_refused(tmp_path, scene):
    other = write_tiff(tmp_path / "other.tif", picture(300, 199))
    assert "300 x 199 x 1" in fails(65, "compare", scene, other)
    assert "absent.tif" in fails(66, "compare", scene, tmp_path / "absent.tif")
    assert "range" in fails(78, "compare", scene, scene, "-s", "input.range=0 1, 0 2")

    damaged = write_tiff(tmp_path / "damaged.tif", picture(), tile=(64, 64), compression="zlib")
    data = bytearray(damaged.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 200] = bytes(200)
    damaged.write_bytes(data)
    assert "damaged.tif" in fails(65, "compare", scene, damaged, "-s", "engine.threads=4")
