"""A DataArray's labels stay, as far as they are true of the result."""

import numpy as np
import pytest

import gpuenh
from calls import NDVI, THREE_BANDS, refused

xarray = pytest.importorskip("xarray")


@pytest.fixture
def array(pixels):
    pixels[:, 30:40, 30:40] = 300
    coordinates = {
        "band": ["B4", "B8", "B11"],
        "wavelength": ("band", [665, 842, 1610]),
        "y": ("y", 5000 - 10.0 * np.arange(80), {"units": "m"}),
        "x": 100 + 10.0 * np.arange(96),
        "height": (("y", "x"), pixels[0] * 2),
        "time": np.datetime64("2020-01-01", "ns"),
    }
    attrs = {"nodata": 300, "sensor": "MSI", "long_name": ("red", "nir", "swir")}
    return xarray.DataArray(pixels, coordinates, ("band", "y", "x"), "scene", attrs)


@pytest.mark.parametrize("order", ["band y x", "y x band", "y band x", "x y band", "band x y"])
def test_labels_and_nodata_stay_wherever_the_bands_are(engine, array, order):
    window = {"window": (3, 5, 60, 50)}
    want = array[:, 5:55, 3:63].copy(data=engine.enhance(array.values, nodata=300, input=window))
    turned = array.transpose(*order.split())
    before = turned.copy(deep=True)
    got = engine.enhance(turned, input=window)
    xarray.testing.assert_identical(got, want.transpose(*order.split()))
    xarray.testing.assert_identical(turned, before)


def test_other_dimensions(engine, pixels):
    last, want = np.moveaxis(pixels, 0, -1), np.moveaxis(engine.enhance(pixels), 0, -1)
    got = engine.enhance(xarray.DataArray(last, dims=("lat", "lon", "time")))
    xarray.testing.assert_identical(got, xarray.DataArray(want, dims=("lat", "lon", "time")))
    unnamed = xarray.DataArray(last)
    assert np.array_equal(engine.enhance(unnamed, channel_axis="dim_2"), want)
    with refused(64, "channel_axis"):
        engine.enhance(unnamed)
    with refused(64, "no band dimension"):
        engine.enhance(unnamed, channel_axis="band")
    with refused(64, "Dataset"):
        engine.enhance(unnamed.to_dataset(name="a"))


def test_chosen_bands_take_their_labels_along(engine, array):
    got = engine.enhance(array, "none", input={"bands": [3, 1]})
    xarray.testing.assert_identical(got, array[[2, 0]].assign_attrs(long_name=("swir", "red")))


def test_rgb_is_found_by_name(engine, array):
    named = array.assign_coords(band=["blue", "green", "red"])
    got = engine.enhance(named, "none", input={"bands": "rgb"})
    assert list(got.band) == ["red", "green", "blue"] and np.array_equal(got, named[::-1])


def test_new_bands_get_new_labels(engine, array, tmp_path):
    got = engine.enhance(array[:2].assign_attrs(units="W"), "ndvi", kernels=NDVI)
    assert list(got.band) == ["ndvi"] and "wavelength" not in got.coords
    np.testing.assert_equal(got.attrs, {"nodata": np.nan, "sensor": "MSI", "long_name": "ndvi"})
    assert np.array_equal(got[0].isnull(), array[0] == 300)

    (tmp_path / "three.kernel").write_text(THREE_BANDS)
    got = engine.enhance(array[0], "three", kernels=tmp_path / "three.kernel")
    assert got.dims == array.dims and list(got.band) == [1, 2, 3]
    assert "wavelength" not in got.coords and got.height.shape == (80, 96)


def test_units_stay_while_they_are_true(engine, array):
    units = {"units": "K", "scale_factor": 0.5, "add_offset": 200.0}
    array = array.assign_attrs(units, valid_range=(1, 255), STATISTICS_MEAN=128)
    assert engine.enhance(array, "none").attrs == array.attrs
    plain = {name: array.attrs[name] for name in ("nodata", "sensor", "long_name")}
    assert engine.enhance(array, "highboost").attrs == plain | units
    assert engine.enhance(array, "wallis").attrs == plain

    kelvin = (array * 0.5 + 200).where(array != 300).values
    for ranges in (0, 400), [(0, 300), (0, 400), (-50, 350)]:
        got = engine.enhance(array, "none", input={"range": ranges}, output={"type": "uint8"})
        scale = np.reshape(got.attrs.get("scales") or got.attrs["scale_factor"], (-1, 1, 1))
        offset = np.reshape(got.attrs.get("offsets") or got.attrs["add_offset"], (-1, 1, 1))
        decoded = got.where(got != got.attrs["nodata"]).values * scale + offset
        np.testing.assert_allclose(decoded, kelvin, atol=0.4)
        assert got.attrs["units"] == "K"


def test_nodata_is_the_results(engine, array):
    assert "nodata" not in engine.enhance(array, nodata="none").attrs
    assert engine.enhance(array, nodata=7).attrs["nodata"] == 7
    undeclared = array.astype("f4").where(array != 300, -9999)
    undeclared.attrs = {}
    with pytest.warns(gpuenh.Warning, match="-9999"):
        got = engine.enhance(undeclared)
    assert got.attrs == {"_FillValue": -9999} and np.array_equal(got == -9999, array == 300)


@pytest.fixture
def located(array, tmp_path):
    """A GeoTIFF on a rotated grid, with nodata, a scale and an offset."""
    pytest.importorskip("rioxarray")
    import rasterio

    grid = rasterio.Affine(10, 1, 500000, 2, -10, 4000000)
    profile = {"crs": "EPSG:32633", "transform": grid, "nodata": 300, "dtype": "uint16"}
    with rasterio.open(tmp_path / "in.tif", "w", "GTiff", 96, 80, 3, **profile) as file:
        file.write(array.values)
        file.scales, file.offsets = [0.5] * 3, [-20] * 3
    return tmp_path / "in.tif"


@pytest.mark.parametrize(
    "job",
    [
        {"pipeline": "highboost", "input": {"window": (7, 9, 50, 40), "bands": [3, 2]}},
        {"preset": "basemap"},
    ],
    ids=["window", "basemap"],
)
def test_rioxarray_writes_what_run_does(engine, located, tmp_path, job):
    import rasterio
    import rioxarray

    engine.run(located, tmp_path / "want.tif", **job)
    array = rioxarray.open_rasterio(located)
    grid = array.rio.transform()
    engine.enhance(array, **job).rio.to_raster(tmp_path / "got.tif")
    assert array.rio.transform() == grid
    with rasterio.open(tmp_path / "got.tif") as got, rasterio.open(tmp_path / "want.tif") as want:
        for name in "crs", "transform", "nodata", "dtypes", "scales", "offsets":
            assert getattr(got, name) == getattr(want, name), name
        assert np.array_equal(got.read(), want.read())


@pytest.mark.parametrize(
    ("job", "written"),
    [
        ({"pipeline": "none"}, 300),
        ({"wallis": {"mean": -100, "brightness": 1}}, 300),
        ({"pipeline": "stretch", "input": {"range": (0, 300)}}, np.nan),
    ],
    ids=["unchanged", "beyond the packing", "on the fill value"],
)
def test_masked_and_scaled_samples_can_be_written(engine, located, tmp_path, job, written):
    import rioxarray

    array = rioxarray.open_rasterio(located, mask_and_scale=True)
    got = engine.enhance(array, **job)
    assert np.array_equal(got.isnull(), array.isnull()) and got.isnull().any()
    assert np.isnan(got.rio.nodata) and got.rio.crs == array.rio.crs
    np.testing.assert_equal(got.rio.encoded_nodata, written)
    got.rio.to_raster(tmp_path / "out.tif")
    again = rioxarray.open_rasterio(tmp_path / "out.tif", mask_and_scale=True)
    np.testing.assert_array_equal(again, got)


def test_control_points_move_with_a_window(engine, array):
    pytest.importorskip("rioxarray")
    from rasterio.control import GroundControlPoint

    array = array.rio.write_gcps([GroundControlPoint(20, 30, 15.0, 45.0)], "EPSG:4326")
    point = engine.enhance(array, input={"window": (7, 9, 50, 40)}).rio.get_gcps()[0]
    assert (point.row, point.col, point.x, point.y) == (11, 23, 15, 45)


def test_a_stack_is_enhanced_scene_by_scene(engine, array):
    later = array.copy(data=array.values[::-1]).assign_coords(time=np.datetime64("2021", "ns"))
    stack = xarray.concat([array, later], "time")
    with refused(65, r"groupby\('time'\)"):
        engine.enhance(stack)
    want = xarray.concat([engine.enhance(array), engine.enhance(later)], "time")
    xarray.testing.assert_identical(stack.groupby("time").map(engine.enhance), want)
    one_band = stack[:1, :1].transpose("band", "y", "x", "time")
    xarray.testing.assert_equal(engine.enhance(one_band, "none"), one_band)


def test_what_would_lose_its_nodata_is_refused(engine, array):
    with refused(64, "concat"):
        engine.enhance(list(array))
    with refused(64, "DataArray"):
        engine.enhance(array.variable)


def test_every_missing_value_is_missing(engine, array):
    array.attrs = {"_FillValue": 300}
    other = array.copy(deep=True).assign_attrs(missing_value=[900, 901])
    other[0, 31, 31], other[1, 32, 32] = 900, 901
    want = engine.enhance(array).assign_attrs(missing_value=300)
    xarray.testing.assert_identical(engine.enhance(other), want)
    assert other[0, 31, 31] == 900


def test_unsigned_samples_in_a_signed_type(engine, array):
    array = array.copy(data=array.values * 200).assign_attrs(nodata=60000)
    stored = array.astype("i2").assign_attrs(_Unsigned="true", nodata=np.int16(60000 - 65536))
    xarray.testing.assert_identical(engine.enhance(stored), engine.enhance(array))


@pytest.mark.parametrize("cut", [{"bands": [3, 2, 1]}, {"window": (0, 0, 9, 9)}])
def test_statistics_are_not_true_of_a_part(engine, array, cut):
    array = array.assign_attrs(STATISTICS_MEAN=128, actual_range=(1, 300), valid_min=1)
    attrs = engine.enhance(array, "none", input=cut).attrs
    assert attrs.keys() == {"nodata", "sensor", "long_name", "valid_min"}
