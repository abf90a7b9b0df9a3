"""A Dask array gives the pixels of the whole, lazily and a few chunks at a time."""

import sys
import types
import warnings
import weakref
from collections import Counter

import numpy as np
import pytest

import gpuenh
import helpers
from gpuenh._engine import _shared, shared

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

pytestmark = pytest.mark.filterwarnings("ignore::gpuenh.Warning")

EXACT = {"type": "float32"}  # shows every rounding
PLACES = """//! name: places
//! help: depends on the pixel's place, its neighbours and the whole
//! reach: 3
float pixel(PIXEL)
{
    return in(0, 0) + (valid(3, -3) ? in(3, -3) : 0) + X * 2 - Y + WIDTH - survey_mean(0);
}
"""


@pytest.fixture(autouse=True)
def one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture
def tiled(monkeypatch):
    """An engine with the smallest tiles, each of which is a region."""
    monkeypatch.setattr("gpuenh._chunks._Graph._region_side", lambda *_: 256)
    return shared(f"[engine]\ndevices={helpers.DEVICES}\ntile=256\n[output]\nblock=256".encode())


def random_chunks(rng, shape):
    """Uneven, with some that are thinner than any halo."""
    chunks = []
    for size in shape:
        cuts = rng.integers(0, size, 2)
        edges = np.unique([0, *cuts, min(cuts[0] + 2, size), size])
        chunks.append(tuple(np.diff(edges).tolist()))
    return tuple(chunks)


def assert_same(got, want):
    assert (type(got), got.dtype, got.shape) == (type(want), want.dtype, want.shape)
    np.testing.assert_array_equal(np.asarray(got), np.asarray(want))
    np.testing.assert_array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(want))


def check(engine, pixels, chunks, *pipeline, **settings):
    want = engine.enhance(pixels, *pipeline, **settings)
    lazy = engine.enhance(da.from_array(pixels, chunks, asarray=False), *pipeline, **settings)
    assert (lazy.dtype, lazy.shape) == (want.dtype, want.shape)
    assert_same(lazy.compute(), want)
    return want


def with_collar(pixels, value=0):
    """A slanted footprint, with that value inside it too."""
    y, x = np.indices(pixels.shape[1:])
    pixels[:, (3 * y + x < 400) | (x - y // 2 > 0.85 * x.max())] = value
    pixels[:, -40:-35, 250:262] = value
    return pixels


def with_holes(rng, pixels, value):
    pixels[rng.random(pixels.shape) < 0.01] = value
    pixels[0, 240:270, 100:300] = value
    return pixels


def names(command):
    return [line.split()[0] for line in helpers.succeeds(command).stdout.splitlines()]


@pytest.mark.parametrize(("seed", "stage"), list(enumerate(names("stages"))))
def test_each_stage(tiled, seed, stage):
    rng = np.random.default_rng(seed)
    dtype = ("uint16", "float32", "int16", "uint8")[seed % 4]
    pixels = with_holes(rng, with_collar(helpers.picture(530, 270, 2, dtype, seed)), 0)
    nodata = (None, 0, None)[seed % 3]
    check(tiled, pixels, random_chunks(rng, pixels.shape), stage, nodata=nodata, output=EXACT)


@pytest.mark.parametrize(("seed", "preset"), list(enumerate(names("presets"))))
def test_each_preset_under_default_settings(engine, seed, preset):
    rng = np.random.default_rng(seed)
    pixels = with_collar(helpers.picture(1100, 100, 3, seed=seed) * 9)
    if seed % 2:
        pixels = pixels.transpose(0, 2, 1)
    check(engine, pixels, random_chunks(rng, pixels.shape), preset=preset)


@pytest.mark.parametrize("seed", range(6))
def test_chains(tiled, seed):
    """Later statistics see what earlier steps made, and stored steps need their neighbours."""
    rng = np.random.default_rng(seed)
    stages = ["highboost", *rng.choice(["wallis", "retinex", "msr", "tone", "stretch"], 2, False)]
    shape = (1300, 60) if seed % 2 else (60, 1300)
    pixels = with_holes(rng, helpers.picture(*shape, 3, "float32", seed), np.nan)
    chunks = random_chunks(rng, pixels.shape) if seed < 2 else (3, 200, 200)
    check(tiled, pixels, chunks, list(rng.permutation(stages)), output=EXACT)


def test_a_cube_in_little_memory():
    """All bands of a block do not fit, so tiles are low and their result is stored."""
    with gpuenh.Engine(devices=helpers.DEVICES, memory="64M") as small:
        check(small, helpers.picture(1100, 70, 20), (7, 70, 200), "denoise", output=EXACT)


def test_declared_nodata_needs_no_memory_for_collars():
    wide = da.zeros((8, 16, 1 << 20), dtype="uint8", chunks=-1)
    with gpuenh.Engine(devices=helpers.DEVICES, memory="64M") as small:
        assert small.enhance(wide, "highboost", nodata=0).shape == wide.shape
        with pytest.raises(gpuenh.Error, match="engine.memory"):
            small.enhance(wide, "highboost")


def test_a_census_with_several_signals_for_each_band():
    """Only the last band needs one, and the bands are surveyed in two runs."""
    pixels = np.full((24, 408, 534), np.nan, "float32")
    pixels[-1, 200:203] = helpers.picture(534, 3, 1, "float32")[0]
    settings = {"despeckle": {"result": "view", "units": "power"}}
    with gpuenh.Engine(devices=helpers.DEVICES, memory="64M") as small:
        pixels[:-1] = helpers.picture(534, 408, 1, "float32")
        want = check(small, pixels, (24, 408, 300), "despeckle", **settings)
        alone = small.enhance(pixels[-1], "despeckle", **settings)
    np.testing.assert_allclose(want[-1], alone, rtol=1e-5)


def off_the_lattice():
    """More valid samples than a census keeps, and none on the lattice."""
    pixels = helpers.picture(600, 520, 1, "float32") * np.linspace(1, 3, 600, dtype="float32")
    pixels[:, ::2] = np.nan
    return pixels


def small_feature():
    pixels = np.full((2, 520, 600), 500, "uint16")
    pixels[0, 301, 411], pixels[0, 3, 5], pixels[1, 400:404, 10:14] = 900, 100, 700
    return pixels


def sentinels():
    pixels = helpers.picture(600, 520, 2, "float32")
    pixels[0, 500, 590], pixels[1, 7, 300] = -9999, 3e38
    return pixels


def band_of_fill():
    pixels = with_collar(helpers.picture(600, 300, 2) + 2000)
    pixels[1] = 0
    return pixels


@pytest.mark.parametrize(
    "make",
    [
        off_the_lattice,
        small_feature,
        sentinels,
        band_of_fill,
        lambda: with_collar(helpers.picture(600, 300, 1, "uint8"), 255),
        lambda: np.full((1, 520, 600), np.nan, "float32"),
        lambda: helpers.picture(5, 3, 1, "int32"),
    ],
)
def test_what_needs_a_second_look(tiled, make):
    settings = {"input": {"range": "shared"}, "output": EXACT, "wallis": {"window": 9}}
    check(tiled, make(), (2, 256, 256), "stretch, wallis", **settings)


def test_layouts_windows_and_chosen_bands(tiled):
    pixels = with_collar(helpers.picture(600, 300, 3))
    output = {"type": "uint8"}
    check(tiled, np.moveaxis(pixels, 0, -1), (100, 333, 2), channel_axis=-1, output=output)
    check(tiled, pixels[0], ((150, 0, 150), (600,)), "none", output=output)
    cut = {"window": "37 21 540 270", "bands": [3, 1]}
    check(tiled, pixels, (1, 130, 170), input=cut, output=output)


@pytest.mark.parametrize("fill_value", [None, 0, 128])
def test_masked(tiled, fill_value):
    """A fill value counts as nodata unless a valid sample has it, here in one chunk alone."""
    pixels = helpers.picture(600, 100, 2) * 3 // 2 * 2 + 1
    pixels[1, 90, 590] = 128
    mask = np.random.default_rng(1).random(pixels.shape) < 0.02
    mask[:, :, 256:] = False
    masked = np.ma.MaskedArray(pixels, mask, fill_value=fill_value)
    settings = {"stretch": {"low": 20}, "input": {"range": [0, 999]}}
    want = check(tiled, masked, (1, 50, 200), "stretch", **settings)
    assert (want.min() == 0) == (fill_value != 0)


def test_masked_with_nan_for_fill(engine):
    """As rasterio reads a file of floats."""
    pixels = with_holes(np.random.default_rng(1), helpers.picture(90, 60, 1, "float32"), np.nan)
    masked = np.ma.MaskedArray(pixels, np.isnan(pixels), fill_value=np.nan)
    assert check(engine, masked, 50, "stretch", output={"type": "uint8"}).min() == 1


@pytest.mark.parametrize("mask", [np.ma.nomask, False])
def test_masked_with_nothing_hidden(engine, mask):
    """rasterio gives no mask for a file without nodata, whose collar must then be found."""
    pixels = with_collar(helpers.picture(400, 300, 1, "uint8"))
    want = check(engine, np.ma.MaskedArray(pixels, mask), 200, "stretch")
    assert want.mask.any() and np.array_equal(want.mask, pixels == 0)


def test_a_masked_chunks_fill_value_fits_its_type(engine):
    masked = da.ma.masked_greater(da.from_array(helpers.picture(90, 60, 1, "float32")), 200)
    chunk = engine.enhance(masked, "stretch", output={"type": "uint8"}).compute()
    assert chunk.mask.any() and 0 <= chunk.fill_value <= 255


def test_a_users_kernel_knows_its_place_and_travels(tiled, tmp_path):
    kernel = tmp_path / "places.kernel"
    kernel.write_text(PLACES)
    pixels = helpers.picture(300, 270)
    want = tiled.enhance(pixels, "places", kernels=kernel, output=EXACT)
    lazy = tiled.enhance(da.from_array(pixels, 100), "places", kernels=kernel, output=EXACT)
    kernel.unlink()
    assert_same(lazy.compute(), want)


class Watched:
    """A Dask array that counts how often each chunk is made, and how many exist at once."""

    def __init__(self, pixels, chunks):
        self.reads, self.alive, self.most = Counter(), 0, 0

        def read(block_info=None):
            (_, _), (top, bottom), (left, right) = block_info[None]["array-location"]
            chunk = pixels[:, top:bottom, left:right].copy()
            self.reads[top, left] += 1
            self.alive += 1
            self.most = max(self.most, self.alive)
            weakref.finalize(chunk, self.drop)
            return chunk

        chunks = da.core.normalize_chunks(chunks, pixels.shape)
        self.array = da.map_blocks(read, chunks=chunks, meta=pixels[:0, :0, :0], name="watched")

    def drop(self):
        self.alive -= 1


def test_it_is_lazy_and_never_holds_the_whole(tiled):
    pixels = helpers.picture(24 * 256, 40)
    watched = Watched(pixels, (1, 40, 256))
    lazy = tiled.enhance(watched.array, "stretch, highboost", output=EXACT)
    assert not watched.reads and lazy.chunks == watched.array.chunks
    assert_same(lazy.compute(), tiled.enhance(pixels, "stretch, highboost", output=EXACT))
    assert watched.most <= 8
    # For the range, the percentiles and the result; and for the corners.
    assert Counter(watched.reads.values()) == {3: 22, 4: 2}


def test_a_data_array_declares_what_the_whole_would(tiled):
    xarray = pytest.importorskip("xarray")
    pixels = with_collar(helpers.picture(600, 300, 2) + 2000)
    for attrs, settings, lazily in [
        ({"_FillValue": 0}, {}, True),
        ({}, {}, False),
        ({"_FillValue": 0, "scale_factor": 2.0}, {"output": {"type": "uint8"}}, False),
    ]:
        whole = xarray.DataArray(pixels, {"x": np.arange(600)}, ("band", "y", "x"), "it", attrs)
        watched = Watched(pixels, (2, 200, 200))
        lazy = tiled.enhance(whole.copy(data=watched.array), "highboost", **settings)
        assert bool(watched.reads) != lazily and lazy.attrs["_FillValue"] == 0
        xarray.testing.assert_identical(
            lazy.compute(), tiled.enhance(whole, "highboost", **settings)
        )


def test_what_the_call_computed_is_not_computed_again(tiled):
    rgba = helpers.picture(600, 200, 4, "uint8")
    rgba[3] = 255
    watched = Watched(rgba, (4, 200, 200))
    lazy = tiled.enhance(da.ma.masked_less(watched.array, 50), "highboost")
    watched.reads.clear()
    lazy.compute()
    assert set(watched.reads.values()) == {2}  # for the colours, and for alpha


def test_warnings_come_when_it_is_computed(engine):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        lazy = engine.enhance(da.from_array(with_collar(helpers.picture(400, 300)), 200))
    with pytest.warns(gpuenh.Warning, match="undeclared fill"):
        lazy.compute()


def test_what_cannot_be_done_is_refused_at_once(engine):
    array = Watched(helpers.picture(bands=2), 100).array
    with pytest.raises(gpuenh.Error, match="did you mean window"):
        engine.enhance(array, wallis={"windwo": 3})
    with pytest.raises(gpuenh.Error, match="compute_chunk_sizes"):
        engine.enhance(array[:, array[0, :, 0] > 9])
    with pytest.raises(gpuenh.Error, match="engine.tile.*powers of two"):
        gpuenh.Engine(devices="cpu", tile=1536).enhance(array)
    xarray = pytest.importorskip("xarray")
    with pytest.raises(gpuenh.Error, match="different nodata"):
        engine.enhance(xarray.DataArray(array, attrs={"nodatavals": (1, 2)}), "none")


def test_a_mask_that_the_array_does_not_declare_is_not_lost(engine):
    plain = da.from_array(helpers.picture(), 100)
    lying = plain.map_blocks(np.ma.masked_greater, 200, meta=plain._meta)
    with pytest.raises(gpuenh.Error, match="meta="):
        engine.enhance(lying).compute()


def test_your_own_engine_does_the_work_until_it_is_closed(pixels):
    before = set(_shared)
    with gpuenh.Engine(devices=helpers.DEVICES, threads=1) as own:
        want, lazy = own.enhance(pixels), own.enhance(da.from_array(pixels, 50))
        assert_same(lazy.compute(), want)
    assert set(_shared) == before
    assert_same(lazy.compute(), want)


def test_a_changed_kernel_job_file_or_key_is_another_array(pixels, tmp_path):
    # A plan's budget is part of the name, and `auto` follows what is free on the GPU.
    engine = gpuenh.Engine(devices=helpers.DEVICES, device_memory="1G")
    array, names = da.from_array(pixels, 50), []
    for reach, window, kind in (3, 9, None), (4, 9, None), (3, 11, None), (3, 9, "int16"):
        (tmp_path / "places.kernel").write_text(PLACES.replace("reach: 3", f"reach: {reach}"))
        (tmp_path / "job.ini").write_text(f"[wallis]\nwindow = {window}\n")
        job = {"kernels": tmp_path / "places.kernel", "config": tmp_path / "job.ini"}
        for _ in range(2):
            names.append(engine.enhance(array, "places, wallis", output={"type": kind}, **job).name)
    assert names[::2] == names[1::2] and len(set(names)) == 4


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_chunks_of_cupy(engine, pixels, monkeypatch, real):
    if real:
        cupy = pytest.importorskip("cupy")
    else:
        kind = type("OnGpu", (np.ndarray,), {})
        cupy = types.SimpleNamespace(
            ndarray=kind, asnumpy=np.asarray, asarray=lambda array: array.view(kind)
        )
        monkeypatch.setitem(sys.modules, "cupy", cupy)
    lazy = engine.enhance(da.from_array(pixels, 50).map_blocks(cupy.asarray))
    assert type(lazy._meta) is type(lazy.blocks[0, 1, 1].compute()) is cupy.ndarray
    assert_same(cupy.asnumpy(lazy.compute()), engine.enhance(pixels))
