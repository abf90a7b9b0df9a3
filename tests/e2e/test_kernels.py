"""Users' kernels against NumPy, in tiles far smaller than the scene. GPUENH_DEVICES picks where."""

import math
import os
import signal

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import helpers
from helpers import DEVICES, fails, picture, read_tiff, sets, succeeds, wait_until, write_tiff

EXAMPLES = helpers.ROOT / "kernels/examples"
AS_FLOATS = {
    "output.type": "float32",
    "output.compress": "none",
    "output.block": 256,
    "engine.tile": 256,
    "engine.kernel_dir": EXAMPLES,
    "input.range": "0 255",
}
WORKERS = DEVICES if DEVICES.startswith(("cpu", "opencl")) else "0,0,0"

native = pytest.mark.skipif(
    DEVICES.startswith("opencl"),
    reason="OpenCL's own programs are in the cache too, and its compilers count errors aloud",
)


@pytest.fixture(autouse=True)
def shared_cache(tmp_path_factory, monkeypatch):
    """Compiling is most of these tests' time, so all workers of one run share the code."""
    base = tmp_path_factory.getbasetemp()
    run = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    monkeypatch.setenv("XDG_CACHE_HOME", str(run / "cache"))


@pytest.fixture
def cache(shared_cache, tmp_path, monkeypatch):
    """An empty one."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/gpuenhd"


def holed(bands, width=531, height=301):
    """Clean on the right, so that both the quick and the careful paths run."""
    pixels = picture(width, height, bands, "float32")
    _, y, x = np.ogrid[:bands, :height, :width]
    specks = np.random.default_rng(2).random(pixels.shape) < 0.02
    return np.where((x + y < 90) | specks & (x < 200), np.float32("nan"), pixels)


def apply(folder, pixels, pipeline, settings=None, *options):
    source, target = write_tiff(folder / "in.tif", pixels), folder / "out.tif"
    given = sets(AS_FLOATS | (settings or {}))
    succeeds("run", source, target, "--force", "-p", pipeline, "-d", WORKERS, *given, *options)
    return read_tiff(target)


def write_kernel(folder, body, header="", name="mine"):
    path = folder / f"{name}.kernel"
    path.write_text(f"//! name: {name}\n{header}\nfloat pixel(PIXEL)\n{{\n    {body}\n}}\n")
    return path


def apply_own(folder, pixels, body, header="", settings=None):
    return apply(folder, pixels, "mine", settings, "--kernel", write_kernel(folder, body, header))


def assert_close(got, want, bound=2e-3):
    np.testing.assert_allclose(got, want, rtol=0, atol=bound)


def mean_under(pixels, across, down):
    """Of the valid samples, under separable weights."""

    def spread(planes):
        planes = ndimage.correlate1d(planes.astype(float), across, 2, mode="constant")
        return ndimage.correlate1d(planes, down, 1, mode="constant")

    valid = np.isfinite(pixels)
    return spread(np.nan_to_num(pixels)) / np.where(valid, spread(valid), np.nan)


def box(pixels, radius=2):
    return mean_under(pixels, *[np.ones(2 * radius + 1)] * 2)


def bell(sigma):
    reach = math.ceil(round(3 * sigma, 6))
    return np.exp(-(np.arange(-reach, reach + 1) ** 2) / (2 * sigma**2))


def gaussian(pixels, sigma=2):
    return mean_under(pixels, bell(sigma), bell(sigma))


def two_passes(pixels):
    return mean_under(mean_under(pixels, bell(2), [1]), [1], bell(2))


def lee(pixels, speckle):
    mean = box(pixels, 3)
    variance = box(pixels.astype(float) ** 2, 3) - mean**2
    return mean + np.maximum(1 - speckle * mean**2 / variance, 0) * (pixels - mean)


def gamma_map(power, looks):
    mean = box(power, 3)
    varies, speckle = box(power.astype(float) ** 2, 3) / mean**2 - 1, 1 / looks
    order = (1 + speckle) / np.abs(varies - speckle)
    b = (order - looks - 1) * mean
    likeliest = (b + np.sqrt(b**2 + 4 * order * looks * power * mean)) / (2 * order)
    return np.select([varies <= speckle, varies < 2 * speckle], [mean, likeliest], power)


def refined_lee(plane, speckle):
    """Pixel by pixel, with the published masks."""
    dy, dx = np.mgrid[-3:4, -3:4]
    edges = [  # the gradient's mask, and on each side an area and the window that goes with it
        ([[-1, 0, 1], [-1, 0, 1], [-1, 0, 1]], ((1, 2), dx >= 0), ((1, 0), dx <= 0)),
        ([[1, 1, 1], [0, 0, 0], [-1, -1, -1]], ((2, 1), dy >= 0), ((0, 1), dy <= 0)),
        ([[0, 1, 1], [-1, 0, 1], [-1, -1, 0]], ((2, 0), dy >= dx), ((0, 2), dy <= dx)),
        ([[1, 1, 0], [1, 0, -1], [0, -1, -1]], ((2, 2), dy >= -dx), ((0, 0), dy <= -dx)),
    ]
    padded = np.pad(plane.astype(float), 3, constant_values=np.nan)
    sums = ndimage.correlate(np.nan_to_num(padded), np.ones((3, 3)))
    counts = ndimage.correlate(1.0 - np.isnan(padded), np.ones((3, 3)))
    means = sums / np.where(counts > 0, counts, np.nan)
    out = np.full(plane.shape, np.nan)
    for y, x in np.argwhere(np.isfinite(plane)):
        areas = means[y + 1 : y + 6 : 2, x + 1 : x + 6 : 2]
        areas = np.nan_to_num(areas - areas[1, 1])
        _, *sides = max(edges, key=lambda edge: abs((areas * edge[0]).sum()))
        window = padded[y : y + 7, x : x + 7][min(sides, key=lambda side: abs(areas[side[0]]))[1]]
        mean, variance = np.nanmean(window), np.nanvar(window)
        ground = max(variance - speckle * mean**2, 0) / (1 + speckle)
        out[y, x] = mean + ground / variance * (plane[y, x] - mean) if ground else mean
    return out


def blend(pixels):
    first, second = pixels[:2], pixels[2:]
    mixed = np.where(np.isnan(second), first, 0.7 * first + 0.3 * second)
    return np.where(np.isnan(first), second, mixed)


SHIPPED = [
    ("box_blur", {}, 2, box),
    ("box_blur", {"box_blur.radius": 11}, 1, lambda x: box(x, 11)),
    ("gaussian_blur", {}, 1, gaussian),
    ("gaussian_x,gaussian_y", {}, 2, two_passes),
    ("unsharp", {"unsharp.amount": 2}, 1, lambda x: 3 * x - 2 * gaussian(x, 1.5)),
    ("lee", {"lee.looks": 80}, 1, lambda x: lee(x, 1 / 80)),
    ("lee", {"lee.looks": 30, "lee.amplitude": "yes"}, 1, lambda x: lee(x, 0.2732 / 30)),
    ("blend", {"blend.alpha": 0.3}, 4, blend),
    ("ndvi", {}, 2, lambda x: (x[1:] - x[:1]) / (x[1:] + x[:1])),
    ("blend,box_blur", {"blend.alpha": 0.3}, 4, lambda x: box(blend(x))),
]


@pytest.mark.parametrize(("pipeline", "settings", "bands", "reference"), SHIPPED)
def test_shipped_kernel(tmp_path, pipeline, settings, bands, reference):
    pixels = holed(bands)
    bound = 1e-6 if pipeline == "ndvi" else 2e-3
    assert_close(apply(tmp_path, pixels, pipeline, settings), reference(pixels), bound)


@pytest.mark.parametrize("amplitude", [False, True])
def test_radar_kernels(tmp_path, amplitude):
    y, x = np.ogrid[:36, :48]
    power = np.where((x - 24) ** 2 + (y - 18) ** 2 < 150, 40, 8)
    power = (power * np.random.default_rng(4).gamma(4, 1 / 4, (1, 36, 48))).astype("float32")
    power[0, 20:24, 3:9] = power[0, 5, 30] = np.nan
    root = 0.5 if amplitude else 1
    wanted = {
        "gamma_map": gamma_map(power, 4) ** root,
        "refined_lee": refined_lee(power[0] ** root, (0.2732 if amplitude else 1) / 4)[None],
    }
    for name, want in wanted.items():
        settings = {f"{name}.looks": 4, f"{name}.amplitude": "yes" if amplitude else "no"}
        got = apply(tmp_path, power**root, name, settings)
        # Beside missing areas two gradients can be equal, and rounding then picks one.
        assert np.array_equal(np.isnan(got), np.isnan(want))
        assert_close(got[:, 2:-2, 12:-2], want[:, 2:-2, 12:-2])
        assert (np.abs(got - want) > 2e-3).sum() < 10


def test_unsharp_leaves_weak_detail_alone(tmp_path):
    pixels = holed(1)
    got = apply(tmp_path, pixels, "unsharp", {"unsharp.threshold": 4})
    detail = np.abs(pixels - gaussian(pixels, 1.5))
    assert np.array_equal(got[detail < 10.1], pixels[detail < 10.1])
    assert (got != pixels)[detail > 10.3].all() and (detail > 10.3).any()


def test_coordinates_and_ranges_are_the_scenes(tmp_path):
    body = (
        "return X + 1000.0f * Y + (WIDTH - HEIGHT) * BANDS + range_hi(BAND) - range_lo(0) + BAND;"
    )
    settings = {"input.range": "1 10, 2 20, 3 30, 4 40, 5 50"}
    got = apply_own(tmp_path, picture(531, 301, 5), body, "", settings)
    band, y, x = np.ogrid[:5, :301, :531]
    assert np.array_equal(got, x + 1000 * y + 230 * 5 + 10 * (band + 1) - 1 + band)


def test_abs_takes_whole_numbers_and_floats(tmp_path):
    got = apply_own(tmp_path, picture(9, 4), "return abs(X - 5) + abs(0.5f - Y);", "", {})
    y, x = np.ogrid[:4, :9]
    assert np.array_equal(got[0], abs(x - 5) + abs(0.5 - y))


@pytest.mark.parametrize("header", ["", "//! bands: n -> n"])
def test_survey_is_of_what_reaches_the_kernel(tmp_path, header):
    calls = [f"survey_{name}(BAND)" for name in ("min", "max", "mean", "stddev", "median")]
    body = f"float all[] = {{{', '.join(calls)}}};\n    return all[X % 5];"
    pixels, kernel = holed(5, 700, 401), write_kernel(tmp_path, body, header)
    got = apply(tmp_path, pixels, "box_blur,mine", {}, "--kernel", kernel)
    for band, lattice in enumerate(box(pixels)[:, ::2, ::2]):
        values = np.sort(lattice[np.isfinite(lattice)])
        want = [values[0], values[-1], values.mean(), values.std(), values[len(values) // 2]]
        assert_close(got[band, 400, 695:], want)


@pytest.mark.parametrize("header", ["", "//! bands: n -> n"])
def test_totals_are_of_every_counted_pixel(tmp_path, header):
    """The extremes lie off the survey's lattice, and a greater one under the mask."""
    body = (
        "double all[] = {band_min(BAND), band_max(BAND), band_mean(BAND), band_sum(BAND)};\n"
        "    return X % 8 < 4 ? all[X % 4] : all[X % 4] - (float)all[X % 4];"
    )
    pixels, cloud = holed(3, 704, 401), np.zeros((1, 401, 704), "uint8")
    pixels[:, 301, 333], pixels[:, 5, 601], pixels[:, 111, 411] = -7, 1e6, 1e7
    cloud[:, 100:120, 400:420] = 1
    mask = {
        "input.mask": write_tiff(tmp_path / "mask.tif", cloud),
        "input.mask_hides": "statistics",
    }
    got = apply_own(tmp_path, pixels, body, header, mask)[:, -1, -8:].astype(float)
    for band, plane in enumerate(np.where(cloud, np.nan, pixels).astype(float)):
        values = plane[np.isfinite(plane)]
        want = [-7, 1e6, math.fsum(values) / len(values), math.fsum(values)]
        np.testing.assert_allclose(got[band, :4] + got[band, 4:], want, rtol=1e-14)


def test_reads_beyond_the_reach_are_invalid(tmp_path):
    body = (
        "int far = X * 4000000;\n"
        "    return valid(1, 0) + 2 * valid(2, 0) + 4 * valid(0, 1) + 8 * valid_band(2, 0, 0)\n"
        "        + 16 * isnan(in_band(-1, 0, 0)) + 32 * isnan(in(far + 2, -far));"
    ).replace("isnan", "!!isnan")
    got = apply_own(tmp_path, picture(300, 40, 2), body, "//! reach: 1, 0\n//! bands: 2 -> 1")
    assert (got[..., :-1] == 49).all() and (got[..., -1] == 48).all()


def test_a_halo_too_large_for_shared_memory(tmp_path):
    pixels = holed(1, 700, 600)
    body = "return valid(-300, 290) ? in(-300, 290) : -1;"
    want = np.full_like(pixels, -1)
    want[:, :-290, 300:] = np.nan_to_num(pixels[:, 290:, :-300], nan=-1)
    got = apply_own(tmp_path, pixels, body, "//! reach: 300")
    assert_close(got, np.where(np.isnan(pixels), np.nan, want), 0)


def test_a_filter_keeps_the_footprint(tmp_path):
    pixels = holed(1)
    got = apply_own(tmp_path, pixels, "return X % 2 ? 7 : in(1, 0);", "//! reach: 1")
    right = np.roll(pixels, -1, 2)
    right[..., -1] = np.nan
    want = np.where(np.arange(531) % 2, 7, np.where(np.isnan(right), pixels, right))
    assert_close(got, np.where(np.isnan(pixels), np.nan, want), 0)


def test_new_bands_get_their_names_type_and_nodata(tmp_path):
    pixels = np.array([[[0, 5, 10, 7]], [[0, 5, 30, 9]]], "uint16")
    source = write_tiff(tmp_path / "in.tif", pixels, nodata=7)
    settings = {"engine.kernel_dir": EXAMPLES, "output.compress": "none"}
    helpers.run(source, tmp_path / "a.tif", "ndvi", settings)
    assert_close(read_tiff(tmp_path / "a.tif"), np.float32([[[np.nan, 0, 0.5, np.nan]]]), 0)
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        tags = file.pages[0].tags
        assert tags[helpers.NODATA_TAG].value == "nan"
        assert 'role="description">ndvi<' in tags[42112].value
    helpers.run(source, tmp_path / "b.tif", "ndvi", settings | {"output.type": "uint8"})
    assert read_tiff(tmp_path / "b.tif").tolist() == [[[0, 128, 191, 0]]]


def test_more_bands_than_the_input_has(tmp_path):
    kernel = write_kernel(tmp_path, "return in_band(0, 0, 0) * (BAND + 1);", "//! bands: 1 -> 6")
    pixels, log = holed(1), {"log.csv": tmp_path / "log.csv", "output.quicklook": "yes"}
    got = apply(tmp_path, pixels, "mine,box_blur", log, "--kernel", kernel)
    assert_close(got, box(pixels) * np.arange(1, 7)[:, None, None], 1e-2)
    rows = (tmp_path / "log.csv").read_text().splitlines()[1:]
    assert len(rows) == 5 and all(float(row.split(",")[-1]) > 0 for row in rows)


@native
@pytest.mark.parametrize(
    ("header", "body", "line", "cause"),
    [
        ("", "return nothing;", 5, "nothing"),
        ("", "return in(0, nothing);", 5, "nothing"),
        ("", "float a = 1\n    return a;", 6, "expected"),
        ("", "return in_band(1, 0, 0);", 5, "in_band"),
        ("//! reech: 1", "return 0;", 2, "did you mean reach"),
        ("//! reach: radius", "return 0;", 2, "radius"),
        ("//! param: int radius = 9 (1..5) help", "return 0;", 2, "1..5"),
    ],
)
def test_mistakes_name_the_file_and_line(tmp_path, scene, header, body, line, cause):
    kernel = write_kernel(tmp_path, body, header)
    target = tmp_path / "out.tif"
    error = fails(78, "run", scene, target, "-p", "mine", "-d", DEVICES, "--kernel", kernel)
    assert f"{kernel}:{line}: " in error and cause in error.replace(str(tmp_path), "")
    assert not target.exists()


def test_parameters_are_checked_and_explained(tmp_path, scene):
    options = ["-s", f"engine.kernel_dir={EXAMPLES}"]
    assert "the mean of a square" in succeeds("stages", *options).stdout
    assert "; allowed: 1..64\nradius = 2\n" in succeeds("stages", "box_blur", *options).stdout
    run = ["run", scene, tmp_path / "out.tif", "-d", DEVICES, *options]
    assert "1..64" in fails(78, *run, "-p", "box_blur", "-s", "box_blur.radius=65")
    assert "ndvi takes 2 bands but gets 1" in fails(78, *run, "-p", "ndvi")
    builtin = write_kernel(tmp_path, "return 0;", name="wallis")
    assert "built in" in fails(78, *run, "--kernel", builtin)


@native
def test_code_is_cached_by_source_and_shape(tmp_path, cache):
    header = "//! param: float gain = 1 (0..9) g\n//! param: int shift = 0 (0..9) s"
    pixels = picture(40, 30)

    def entries(body, gain, shift):
        got = apply_own(tmp_path, pixels, body, header, {"mine.gain": gain, "mine.shift": shift})
        sign = 1 if "+" in body else -1
        assert np.array_equal(got, pixels * float(gain) + sign * shift)
        return {path.name: path.stat().st_ino for path in cache.iterdir()}

    plus, minus = "return gain * in(0, 0) + shift;", "return gain * in(0, 0) - shift;"
    first = entries(plus, 2, 1)
    assert len(first) == 1 and entries(plus, 3, 1) == first
    damaged = cache / next(iter(first))
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[:-200] + bytes(byte ^ 1 for byte in whole[-200:]))
    assert entries(plus, 2, 1) != first
    assert len(entries(plus, 2, 5)) == 2 and len(entries(minus, 2, 5)) == 3


def test_the_daemon_runs_the_examples_and_tiles_do_not_show(spool, tmp_path):
    cases = [case for case in SHIPPED if not case[1] or "," not in case[0]]
    for i, (pipeline, settings, bands, _) in enumerate(cases):
        lines = [f"[{key.split('.')[0]}]" for key in list(settings)[:1]]
        lines += [f"{key.split('.')[1]} = {value}" for key, value in settings.items()]
        spool.drop(f"{i}.ini", "\n".join(["[job]", f"pipeline = {pipeline}", *lines]))
        spool.drop(f"{i}.tif", write_tiff(tmp_path / "made.tif", holed(bands)).read_bytes())
    spool.drain(settings=AS_FLOATS | {"engine.devices": WORKERS, "log.baseline": "sampled"})
    assert spool.errors() == []
    for i, (pipeline, _, bands, reference) in enumerate(cases):
        assert_close(read_tiff(spool.output / f"{i}.tif"), reference(holed(bands)))
        rows = {row["step"]: row for row in spool.rows() if row["scene"] == f"{i}.tif"}
        assert all(float(rows[step]["speedup"]) > 0 for step in pipeline.split(","))


def test_a_reload_picks_up_edits(spool, tmp_path):
    folder, scene = tmp_path / "kernels", write_tiff(tmp_path / "made.tif", picture(40, 30))
    folder.mkdir()
    write_kernel(folder, "return 1;")
    (folder / "broken.kernel").write_text("//! name: broken\n//! reach: far\n")
    (tmp_path / "job.ini").write_text("[job]\npipeline = mine\n")
    spool.start(settings={"engine.kernel_dir": folder})
    wait_until((spool.root / "status.json").exists)

    def result():
        job = ["submit", scene, "-c", tmp_path / "job.ini", "--spool", spool.root, "--wait"]
        return read_tiff(succeeds(*job).stdout.split()[-1]).max()

    assert result() == 1
    write_kernel(folder, "return 2;")
    assert result() == 1
    spool.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded" in spool.log())
    assert result() == 2
    assert "broken.kernel:2: " in spool.log()


@native
def test_nothing_in_the_spool_is_compiled(spool, tmp_path, cache):
    made = write_tiff(tmp_path / "made.tif", picture(40, 30)).read_bytes()
    write_kernel(spool.incoming, "return 1;")
    for name, more in (("a", ""), ("b", f"[engine]\nkernel_dir = {spool.incoming}\n")):
        spool.drop(f"{name}.ini", "[job]\npipeline = mine\n" + more)
        spool.drop(f"{name}.tif", made)
    spool.drain(incomplete_timeout=0)
    assert not list(spool.output.iterdir()) and not cache.exists()

    assert spool.once(settings={"engine.kernel_dir": spool.incoming}) == 78
    assert "lies in the spool" in spool.log()
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    assert spool.once(settings={"engine.kernel_dir": tmp_path / "open"}) == 78
    assert "anyone may write" in spool.log()


@pytest.mark.skipif(DEVICES != "cpu", reason="a GPU needs no C compiler")
def test_a_missing_compiler_is_named(tmp_path, scene, cache):
    job = ["run", scene, tmp_path / "out.tif", "-d", "cpu", "-p", "mine"]
    env = os.environ | {"GPUENH_CC": "no-such-compiler"}
    assert "C compiler" in fails(78, *job, "--kernel", write_kernel(tmp_path, "return 0;"), env=env)
