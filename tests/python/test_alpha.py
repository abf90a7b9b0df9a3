"""A picture's alpha hides what is transparent and is copied, as in a file that tags it."""

import numpy as np
import pytest

import helpers

Image = pytest.importorskip("PIL.Image")
pytestmark = pytest.mark.filterwarnings("ignore:.*red, green and blue:gpuenh.Warning")

MEAN = """//! name: mean
//! bands: 3 -> 1
float pixel(PIXEL) { return (in_band(0, 0, 0) + in_band(1, 0, 0) + in_band(2, 0, 0)) / 3; }
"""


@pytest.fixture
def rgba():
    pixels = helpers.picture(96, 80, 4, "uint8")
    pixels[3] = 255
    pixels[:, 20:40, 30:60] = 0
    pixels[3, 40, 30:60] = 100
    return pixels


def image_of(pixels):
    return Image.fromarray(np.moveaxis(pixels, 0, -1))


@pytest.mark.parametrize(
    "job",
    [
        {"pipeline": "wallis"},
        {"preset": "basemap"},
        {"pipeline": "stretch", "input": {"window": (9, 7, 60, 50)}, "output": {"type": "uint16"}},
    ],
    ids=["wallis", "basemap", "window and type"],
)
def test_an_array_gives_its_tagged_files_pixels(engine, rgba, tmp_path, job):
    image_of(rgba).save(tmp_path / "in.png")
    engine.run(tmp_path / "in.png", tmp_path / "out.tif", **job)
    want = helpers.read_tiff(tmp_path / "out.tif")
    got = engine.enhance(rgba, **job)
    assert type(got) is np.ndarray and got.dtype == want.dtype and np.array_equal(got, want)
    last = np.moveaxis(want, 0, -1)
    assert np.array_equal(engine.enhance(np.moveaxis(rgba, 0, -1), channel_axis=-1, **job), last)
    assert np.array_equal(engine.enhance(image_of(rgba), **job), last)


def test_a_masked_read_keeps_its_mask(engine, rgba):
    mask = np.zeros(rgba.shape, bool)
    mask[:3] = rgba[3] == 0
    mask[1, 5, 5] = True
    array = np.ma.array(rgba, mask=mask.copy())
    got = engine.enhance(array)
    assert np.array_equal(got.mask, mask) and np.array_equal(array.mask, mask)
    assert np.array_equal(got[3], rgba[3])


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_chunks_and_labels(engine, rgba, tmp_path, dtype):
    kernel = tmp_path / "mean.kernel"
    kernel.write_text(MEAN)
    xarray = pytest.importorskip("xarray")
    pytest.importorskip("dask.array")
    array = xarray.DataArray(rgba.astype(dtype), {"band": [1, 2, 3, 4]}, ("band", "y", "x"))
    array.encoding["rasterio_dtype"] = "uint8"
    for job in {}, {"preset": "basemap"}, {"pipeline": "mean", "kernels": kernel}:
        got = engine.enhance(array, **job)
        assert np.array_equal(got[-1], rgba[3])
        lazy = engine.enhance(array.chunk(band=1, x=50), **job)
        xarray.testing.assert_identical(lazy.compute(scheduler="synchronous"), got)


def test_chunks_that_alpha_masks_can_be_sent(engine, rgba):
    """NumPy 2 refuses to rebuild uint8 with the default fill value of 999999."""
    da, callbacks = map(pytest.importorskip, ("dask.array", "dask.callbacks"))
    fills = set()

    def note(key, result, *_):
        if np.ma.isMaskedArray(result):
            fills.add(int(result.fill_value))

    with callbacks.Callback(posttask=note):
        engine.enhance(da.from_array(rgba, 50)).compute(scheduler="synchronous")
    assert fills and max(fills) <= 255


@pytest.mark.filterwarnings("ignore::gpuenh.Warning")
def test_what_is_not_alpha(engine, rgba, tmp_path):
    def is_enhanced(pixels, **job):
        return not np.array_equal(engine.enhance(pixels, **job)[3], pixels[3])

    labelled, infrared = helpers.picture(96, 80, 4, "uint8"), helpers.picture(96, 80, 4, "uint8")
    labelled[3], infrared[3, 10:] = rgba[3], 255
    assert is_enhanced(labelled) and is_enhanced(infrared) and not is_enhanced(rgba)
    (tmp_path / "job.ini").write_text("[input]\nalpha = none\n")
    assert is_enhanced(rgba, config=tmp_path / "job.ini")
    assert is_enhanced(rgba, input={"alpha": "none"})
    assert is_enhanced(rgba, input={"bands": [1, 2, 3, 4]})


@pytest.mark.filterwarnings("ignore::gpuenh.Warning")
def test_a_sliver_in_a_collar(engine):
    """A chip at a scene's edge is nearly all 0, whatever its fourth band is."""
    pixels = helpers.picture(96, 80, 4, "uint8")
    pixels[:, 1:] = 0
    pixels[3, 0, :3] = 255  # saturated infrared
    as_bands = engine.enhance(pixels, "stretch", input={"alpha": "none"})
    assert np.array_equal(engine.enhance(pixels, "stretch"), as_bands)
    assert not np.array_equal(as_bands[3], pixels[3])
    pixels[3, 0, :-3] = 255
    assert np.array_equal(engine.enhance(pixels, "stretch")[3], pixels[3])


def test_pillows_modes(engine, rgba):
    rgba[3] //= 2  # only the mode says that this is alpha
    image = image_of(rgba)
    for mode in "RGBA", "LA":
        assert np.array_equal(engine.enhance(image.convert(mode))[..., -1], rgba[3])
    palette = image.convert("RGB").quantize()
    assert np.array_equal(engine.enhance(palette, "none"), np.asarray(palette.convert("RGB")))
    assert np.array_equal(engine.enhance(image.getchannel(0), "none"), rgba[0])
