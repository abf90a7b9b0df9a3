"""What a DataArray says of its samples, and what of that stays true of a result."""

import json
import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from ._errors import SCENE, USAGE, Error
from ._layout import band_axis
from ._settings import Band

_BAND_DIMENSIONS = {"band", "bands", "channel", "channels", "variable", "wavelength"}
_ROW_DIMENSIONS = {"y", "lat", "latitude", "row", "rows", "line", "northing"}
_COLUMN_DIMENSIONS = {"x", "lon", "longitude", "col", "column", "columns", "sample", "easting"}

# Attributes, and keys of the encoding, by what they describe.
_NODATA = ("_FillValue", "missing_value", "fill_value", "nodata", "nodatavals")
_SCALING = ("scale_factor", "add_offset", "scales", "offsets")
_UNITS = ("units", "standard_name")
_VALUES = ("valid_range", "valid_min", "valid_max", "flag_values", "flag_meanings")
_BANDS = ("long_name", "descriptions", "band_names", "wavelength", "fwhm", "bbl")
_PACKING = (
    "dtype",
    "rasterio_dtype",
    "_Unsigned",
    "scale_factor",
    "add_offset",
    "scales",
    "offsets",
)
_STORAGE = ("original_shape", "chunks", "chunksizes", "preferred_chunks", "shards")


def _drop(items: dict[Hashable, Any], names: tuple[str, ...]) -> None:
    for name in names:
        items.pop(name, None)


def _is_list(value: object, length: int) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and np.shape(value) == (length,)


def _find(array: Any, names: set[str], cf_axis: str | None = None) -> Hashable | None:
    for dimension in array.dims:
        attrs = array.coords[dimension].attrs if dimension in array.coords else {}
        if str(dimension).lower() in names or (cf_axis and attrs.get("axis") == cf_axis):
            return dimension  # type: ignore[no-any-return]
    return None


def _shift_grid_mapping(attrs: dict[Hashable, Any], x: int, y: int) -> None:
    """Moves what locates pixels by their numbers to a window that starts at (x, y)."""
    if "GeoTransform" in attrs:
        left, a, b, top, d, e = map(float, attrs["GeoTransform"].split())
        moved = left + a * x + b * y, a, b, top + d * x + e * y, d, e
        attrs["GeoTransform"] = " ".join(map(repr, moved))
    if "gcps" in attrs:
        as_text = isinstance(attrs["gcps"], str)
        points = json.loads(attrs["gcps"] if as_text else json.dumps(attrs["gcps"]))
        for point in points["features"]:
            point["properties"]["col"] -= x
            point["properties"]["row"] -= y
        attrs["gcps"] = json.dumps(points) if as_text else points
    if "rpcs" in attrs:
        model = json.loads(attrs["rpcs"])
        model["samp_off"] -= x
        model["line_off"] -= y
        attrs["rpcs"] = json.dumps(model)


def single_dimensions(array: Any, channel_axis: Any) -> list[Hashable]:
    """What a stack of one scene has beyond a scene's dimensions, as in groupby("time")."""
    if array.ndim <= 3:
        return []
    own: set[Hashable] = {channel_axis} if isinstance(channel_axis, str) else set()
    own |= {
        _find(array, names) for names in (_BAND_DIMENSIONS, _ROW_DIMENSIONS, _COLUMN_DIMENSIONS)
    }
    others = [name for name in array.dims if name not in own]
    single = [name for name in others if array.sizes[name] == 1][: array.ndim - 3]
    if len(single) < array.ndim - 3 or not isinstance(channel_axis, str | None):
        remedy = f"array.groupby({others[0]!r}).map(gpuenh.enhance)"
        raise Error(f"{array.dims} are too many dimensions for one scene; use {remedy}", SCENE)
    return single


def _decode(array: Any) -> Any:
    """Applies the netCDF conventions that a band's one type and one nodata value cannot express."""
    attrs = dict(array.attrs)
    if array.dtype.kind == "i" and str(attrs.pop("_Unsigned", "")).lower() == "true":
        unsigned = np.dtype(f"u{array.dtype.itemsize}")
        for name in {*_NODATA, *_VALUES} & attrs.keys():
            attrs[name] = np.asarray(attrs[name]).astype(unsigned)[()]
        array = array.copy(deep=False, data=array.data.astype(unsigned))
        array.attrs = attrs
    if "missing_value" in attrs:
        values = np.ravel(attrs["missing_value"]).tolist()
        first = attrs.get("_FillValue", values[0])
        for other in values:
            if isinstance(other, int | float) and other != first and not math.isnan(other):
                data = np.where(array.data == other, array.dtype.type(first), array.data)
                array = array.copy(deep=False, data=data).assign_attrs(missing_value=first)
    return array


class Labelled:
    """A DataArray, as `data` with its bands on `axis`, and the way back from a result."""

    def __init__(self, array: Any, channel_axis: Any) -> None:
        self.array = array = _decode(array)
        rows, columns = _find(array, _ROW_DIMENSIONS, "Y"), _find(array, _COLUMN_DIMENSIONS, "X")
        self.axis = band_axis(array.shape, self._named_axis(channel_axis, rows, columns))
        self.band = array.dims[self.axis] if array.ndim == 3 else "band"
        self.count = array.sizes[self.band] if array.ndim == 3 else 1
        self.plane = [name for name in array.dims if array.ndim == 2 or name != self.band]
        self.transposed = self.plane == [columns, rows]
        if self.transposed:
            self.plane.reverse()
        self.data = array.transpose(*self._dimensions(array.ndim)).data

    def _named_axis(self, channel_axis: Any, rows: Hashable, columns: Hashable) -> Any:
        array = self.array
        if isinstance(channel_axis, str):
            if channel_axis not in array.dims or array.ndim == 2:
                raise Error(f"{channel_axis!r} is no band dimension of {array.dims}", USAGE)
            return array.dims.index(channel_axis)
        if channel_axis is not None or array.ndim != 3:
            return channel_axis
        named = _find(array, _BAND_DIMENSIONS)
        others = [name for name in array.dims if name not in (rows, columns)]
        if named is None and len(others) != 1:
            return None
        return array.dims.index(others[0] if named is None else named)

    def _dimensions(self, count: int) -> list[Hashable]:
        before, after = self.plane[: self.axis], self.plane[self.axis :]
        return [*before, self.band, *after] if count == 3 else self.plane

    def _per_band(self, *names: str, default: float | None = None) -> list[Any]:
        """The first of these attributes that gives one number, or one for each band."""
        for name in names:
            try:
                values = np.broadcast_to(np.asarray(self.array.attrs[name], float), self.count)
            except (KeyError, TypeError, ValueError):
                continue
            if self.array.attrs[name] is not None:
                return [float(value) for value in values]
        return [default] * self.count

    def _scaling(self) -> tuple[list[float], list[float]]:
        return (
            self._per_band("scales", "scale_factor", default=1),
            self._per_band("offsets", "add_offset", default=0),
        )

    def bands(self) -> tuple[Band, ...]:
        # xarray moves the value to the encoding once it has put NaN in its place.
        encoded = self.array.encoding.get("_FillValue")
        if encoded is not None:
            encoded = math.nan if self.array.dtype.kind == "f" else float(encoded)
        nodata = self._per_band(*_NODATA, default=encoded)
        return tuple(map(Band, self._band_names(), nodata, *self._scaling()))

    def _band_names(self) -> list[Any]:
        labels = self.array.coords[self.band].values if self.band in self.array.coords else ()
        for names in labels, self.array.attrs.get("long_name", ()):
            if _is_list(names, self.count) and all(isinstance(name, str) for name in names):
                return list(names)
        return [None] * self.count

    def wrap(self, data: Any, report: dict[str, Any]) -> Any:
        output = report["output"]
        changed = (
            report["settings"]["job"]["pipeline"] != "none"
            or not output["keeps_units"]
            or output["gain"] is not None
        )
        attrs, encoding = dict(self.array.attrs), dict(self.array.encoding)
        self._mend_bands(attrs, output)
        self._mend_units(attrs, output)
        same = not changed and data.dtype == self.array.dtype
        same_bands = output["source_bands"] == list(range(1, self.count + 1))
        if not (same and same_bands and data.shape == self.data.shape):
            statistics = (key for key in attrs if str(key).startswith("STATISTICS_"))
            _drop(attrs, ("actual_range", *statistics))
        if not same:
            _drop(attrs, _VALUES)
        if not (same and same_bands):
            # The file's packing need not hold the new values: they would wrap around in it.
            _drop(encoding, _PACKING)
        _mend_nodata(attrs, encoding, data, output, changed)

        dimensions = self._dimensions(data.ndim)
        coordinates = self._coordinates(attrs, output, data.ndim)
        result = type(self.array)(data, coordinates, dimensions, self.array.name, attrs)
        result.name = self.array.name  # or a Dask array would lend its own
        if self.transposed:
            rows, columns = self.plane
            swap = {rows: columns, columns: rows}
            result = result.transpose(*(swap.get(name, name) for name in dimensions))
        _drop(encoding, ("source", *(() if result.shape == self.array.shape else _STORAGE)))
        result.encoding = encoding
        return result

    def _coordinates(self, attrs: dict[Hashable, Any], output: dict[str, Any], ndim: int) -> Any:
        x, y, width, height = output["window"]
        rows, columns = self.plane
        cut = {rows: slice(y, y + height), columns: slice(x, x + width)}
        kept = self.array.coords.to_dataset().isel(cut, missing_dims="ignore").copy()
        sources = output["source_bands"]
        if sources is None:
            stale = [name for name in kept.coords if self.band in (name, *kept[name].dims)]
            kept = kept.drop_vars([*stale, *_BANDS], errors="ignore")
            if ndim == 3:
                kept.coords[self.band] = output["band_names"] or np.arange(1, output["bands"] + 1)
        elif self.array.ndim == 3:
            kept = kept.isel({self.band: [band - 1 for band in sources]}, missing_dims="ignore")
        elif ndim == 3 and self.band in kept.coords:  # one band, repeated
            kept.coords[self.band] = np.repeat(kept[self.band].values, len(sources))
        if x or y:
            for coordinate in kept.variables.values():
                _shift_grid_mapping(coordinate.attrs, x, y)
            if "transform" in attrs:
                a, b, left, d, e, top = attrs["transform"][:6]
                moved = a, b, left + a * x + b * y, d, e, top + d * x + e * y
                kind = type(attrs["transform"])
                attrs["transform"] = kind(*moved) if kind.__name__ == "Affine" else moved
        return kept.coords

    def _mend_bands(self, attrs: dict[Hashable, Any], output: dict[str, Any]) -> None:
        sources, names = output["source_bands"], output["band_names"]
        if sources is None:
            _drop(attrs, _BANDS)
            if names:
                attrs["long_name"] = names[0] if len(names) == 1 else tuple(names)
        elif sources != list(range(1, self.count + 1)):
            for name in (*_BANDS, *_UNITS, *_SCALING):
                if _is_list(attrs.get(name), self.count):
                    attrs[name] = tuple(attrs[name][band - 1] for band in sources)

    def _mend_units(self, attrs: dict[Hashable, Any], output: dict[str, Any]) -> None:
        scales, offsets = map(np.array, self._scaling())
        if not output["keeps_units"] or output["source_bands"] is None:
            _drop(attrs, _UNITS)
            if np.any(scales != 1) or np.any(offsets != 0):
                _drop(attrs, _SCALING)
        elif output["gain"] is not None and any(name in attrs for name in (*_SCALING, "units")):
            # The result is gain * sample + offset, which the new scaling undoes.
            sources = np.array(output["source_bands"]) - 1
            scales = scales[sources] / np.array(output["gain"], float)
            offsets = offsets[sources] - scales * np.array(output["offset"], float)
            _drop(attrs, _SCALING)
            if len(set(zip(scales, offsets, strict=True))) == 1:
                attrs.update(scale_factor=float(scales[0]), add_offset=float(offsets[0]))
            else:
                attrs.update(scales=tuple(scales.tolist()), offsets=tuple(offsets.tolist()))


def _holds(data: Any, values: Any) -> bool:
    """CuPy's isin() takes only its own arrays."""
    return any((data == value).any() for value in np.ravel(values).tolist())


def _mend_nodata(
    attrs: dict[Hashable, Any],
    encoding: dict[Hashable, Any],
    data: Any,
    output: dict[str, Any],
    changed: bool,
) -> None:
    nodata = None if output["nodata"] is None else float(output["nodata"])
    names = [name for name in _NODATA if name in attrs]
    encoded = [name for name in _NODATA if encoding.get(name) is not None]
    _drop(attrs, _NODATA)
    if data.dtype.kind == "f" and (nodata is None or math.isnan(nodata)):
        for name in encoded:
            # NaN is written as that value, which a valid sample may now have.
            if changed and (hasattr(data, "dask") or _holds(data, encoding[name])):
                encoding[name] = math.nan
        if encoded or not names:
            return
        nodata = math.nan
    _drop(encoding, _NODATA)
    if nodata is not None:
        value = data.dtype.type(nodata)
        for name in names or ["_FillValue"]:
            attrs[name] = (value,) * output["bands"] if name == "nodatavals" else value
