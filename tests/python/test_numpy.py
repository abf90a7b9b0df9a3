"""NumPy's arrays give what their files would."""

import tracemalloc

import numpy as np
import pytest

import gpuenh
import helpers
from calls import NDVI, THREE_BANDS, refused


@pytest.mark.parametrize("pipeline", ["wallis", "denoise, tone"])
def test_an_array_gives_its_files_pixels(engine, scene, pixels, pipeline):
    want = helpers.read_tiff(helpers.run(scene, scene.with_name("out.tif"), pipeline))
    before = pixels.copy()
    got = engine.enhance(pixels, pipeline)
    assert type(got) is np.ndarray and got.dtype == want.dtype
    assert np.array_equal(got, want) and np.array_equal(pixels, before)


def unaligned(pixels):
    records = np.zeros(pixels.shape, [("flag", "u1"), ("value", pixels.dtype)])
    records["value"] = pixels
    return records["value"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda pixels: pixels[::-1, ::-1, ::-1],
    "sparse": lambda pixels: pixels[::2, 3::2, 1::3],
    "broadcast": lambda pixels: np.broadcast_to(pixels[0], pixels.shape),
    "swapped": lambda pixels: pixels.astype(pixels.dtype.newbyteorder()),
    "unaligned": unaligned,
    "one plane": lambda pixels: pixels[1].T,
    "one row": lambda pixels: pixels[:, 5:6],
    "one column": lambda pixels: pixels[0, :, 5:6],
    "a list of bands": list,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout(engine, pixels, layout):
    array = layout(pixels)
    plain = np.array(array, np.uint16, order="C")
    assert np.array_equal(engine.enhance(array, "none"), plain)
    assert np.array_equal(engine.enhance(array), engine.enhance(plain))


@pytest.mark.parametrize("axis", [0, 1, 2, -1, np.int64(-3)])
def test_channel_axis(engine, pixels, axis):
    got = engine.enhance(np.moveaxis(pixels, 0, axis).copy(), channel_axis=axis)
    assert got.flags.c_contiguous
    assert np.array_equal(got, np.moveaxis(engine.enhance(pixels), 0, axis))


@pytest.mark.parametrize("code", ["?", "b", "B", "h", "H", "i", "I", "l", "Q", "e", "f", ">d", "g"])
def test_any_real_type(engine, pixels, code):
    array = (pixels // 2).astype(code)
    kept = {"?": "B", "b": "h", "B": "B", "h": "h", "H": "H"}.get(code, "f")
    got = engine.enhance(array, "highboost", nodata="none")
    assert got.dtype == kept
    assert np.array_equal(got, engine.enhance(array.astype(kept), "highboost", nodata="none"))


@pytest.mark.parametrize("code", ["u2", "f8"])
def test_a_mapped_file_is_not_copied(engine, tmp_path, code):
    np.save(tmp_path / "scene.npy", helpers.picture(1024, 512).astype(code))
    array = np.load(tmp_path / "scene.npy", mmap_mode="r")[0, ::-1]
    engine.enhance(array[:8])
    tracemalloc.start()
    got = engine.enhance(array, "none", output={"type": "uint16", "rescale": False})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert type(got) is np.ndarray and np.array_equal(got, array)
    assert got.nbytes <= peak < 1.5 * got.nbytes


def test_bands_come_and_go(engine, pixels, tmp_path):
    (tmp_path / "three.kernel").write_text(THREE_BANDS)
    three = {"pipeline": "three", "kernels": tmp_path / "three.kernel"}
    want = pixels[0] + np.arange(3)[:, None, None]
    assert np.array_equal(engine.enhance(pixels[0], **three), want)
    last = engine.enhance(pixels[0], channel_axis=-1, **three)
    assert np.array_equal(last, np.moveaxis(want, 0, -1))
    assert engine.enhance(pixels[:2], "ndvi", kernels=NDVI).shape == (1, 80, 96)
    cut = engine.enhance(pixels, "none", input={"bands": [3], "window": (5, 6, 20, 10)})
    assert np.array_equal(cut, pixels[2:, 6:16, 5:25])


def test_bands_that_seem_to_be_last_must_be_named(engine):
    for shape in (4000, 4000, 3), (80, 96, 1), (512, 614, 224), (16, 16, 3), (100, 100, 198):
        with refused(64, "channel_axis=-1"):
            engine.enhance(np.broadcast_to(np.uint8(1), shape))
    assert engine.enhance(np.ones((40, 30, 3), "u1"), "none", channel_axis=0).shape == (40, 30, 3)
    for shape in (224, 16, 12), (13, 64, 2), (64, 8, 8), (3, 3, 9):
        assert engine.enhance(np.ones(shape, "u1"), "none").shape == shape


@pytest.mark.parametrize(
    ("array", "code", "message"),
    [
        (np.float32(1), 65, r"not \(\)"),
        (np.ones(9), 65, r"not \(9,\)"),
        (np.ones((2, 2, 2, 2)), 65, "each scene by itself"),
        (np.ones((3, 0, 5)), 65, "empty"),
        (np.ones((4, 4), complex), 65, "amplitude"),
        (np.ones((4, 4), object), 65, "object"),
        (np.ones((4, 4), "M8[s]"), 65, "datetime64"),
        (np.ones((4, 4), "U1"), 65, "U1"),
        (np.ones((4, 4), "u1,u1"), 65, "not supported"),
        (np.ma.ones((4, 4), complex), 65, "amplitude"),
        ([[1, 2], [3]], 65, "cannot make an array"),
        (np.broadcast_to(np.uint8(1), (2, 1 << 33)), 65, "limit|more than|at most"),
        ("scene.tif", 64, r"run\(\)"),
        (None, 64, "not NoneType"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_scene(engine, array, code, message):
    with refused(code, message):
        engine.enhance(array)


@pytest.mark.parametrize("axis", [3, -4, "band", 1.0, True])
def test_what_is_no_axis(engine, pixels, axis):
    with refused(64, "channel_axis"):
        engine.enhance(pixels, channel_axis=axis)


def test_masked_samples_stay_masked_and_reach_no_other(engine, pixels):
    mask = np.zeros(pixels.shape, bool)
    mask[0, 10:30, 20:50] = mask[2, :, -9:] = True
    array = np.ma.array(pixels, mask=mask, hard_mask=True)
    got = engine.enhance(array)
    assert np.array_equal(got.mask, mask) and got.hardmask and not np.shares_memory(got.mask, mask)
    assert got.fill_value == array.fill_value

    other = np.ma.array(np.where(mask, 60000, pixels).astype("u2"), mask=mask)
    assert np.array_equal(engine.enhance(other).compressed(), got.compressed())
    assert np.array_equal(engine.enhance(list(other)).compressed(), got.compressed())
    last = engine.enhance(other.transpose(1, 2, 0), channel_axis=-1).transpose(2, 0, 1)
    assert np.array_equal(last.mask, mask) and np.array_equal(last.compressed(), got.compressed())


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_a_collar_is_found_beside_a_mask(engine, dtype):
    y, x = np.ogrid[:300, :400]
    collar, cloud = x + y < 150, np.hypot(x - 250, y - 150) < 20
    pixels = np.where(collar, 0, helpers.picture(400, 300, 1, "uint8")[0]).astype(dtype)
    with pytest.warns(gpuenh.Warning, match="undeclared fill"):
        got = engine.enhance(np.ma.array(pixels, mask=cloud), "stretch")
    assert np.array_equal(got.mask, collar | cloud)


def test_a_fill_value_that_is_nodata_stays_free_of_valid_samples(engine, pixels):
    pixels[:, 20:30, 20:30] = 0
    array = np.ma.masked_equal(pixels, 0)  # as rasterio reads a file
    dark = {"wallis": {"mean": 0, "brightness": 1}}
    got = engine.enhance(array, **dark)
    assert got.fill_value == 0 and got.min() == 1
    assert np.array_equal(got.filled(), engine.enhance(pixels, nodata=0, **dark))

    array.mask[0, 20, 20] = False  # now zero is data
    assert np.array_equal(engine.enhance(array).mask, array.mask)


@pytest.mark.parametrize("fill", [None, 63])  # what some of NumPy's calls make of the default
def test_the_default_fill_value_is_not_nodata(engine, fill):
    array = np.ma.array(np.full((9, 9), 100, "u1"), mask=np.eye(9), fill_value=fill)
    got = engine.enhance(array, wallis={"mean": 63, "brightness": 1})
    assert set(got.compressed()) == {63}


def test_all_that_is_invalid_comes_back_masked(engine, pixels):
    array = np.ma.array(pixels.astype("f4"))
    array[1, 4, 4], array[2, 7, 7] = np.nan, -5
    got = engine.enhance(array, nodata=-5, output={"type": "uint8"})
    assert np.argwhere(got.mask).tolist() == [[1, 4, 4], [2, 7, 7]]
    assert engine.enhance(np.ma.masked_all((9, 9), "u2")).mask.all()


def test_warnings_name_the_callers_line(engine, pixels):
    array = pixels.astype("f4")
    array[:, 3, 3] = -9999
    with pytest.warns(gpuenh.Warning, match="-9999") as caught:
        engine.enhance(array)
    assert [warning.filename for warning in caught] == [__file__]
