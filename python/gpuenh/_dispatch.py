"""Takes each kind of array that enhance() accepts to the module that handles it."""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import _alpha, _arrays
from ._alpha import Outcome
from ._dlpack import is_instance
from ._errors import USAGE, Error
from ._handle import Handle
from ._job import Progress, open_job
from ._layout import band_axis
from ._settings import Band, Settings
from ._xarray import Labelled, single_dimensions


def _refuse_loose_labels(array: Any) -> None:
    """NumPy would take these, and drop their nodata."""
    if is_instance(array, "xarray", "Dataset"):
        raise Error('pass one variable of the Dataset, or dataset.to_array("band")', USAGE)
    if is_instance(array, "xarray", "Variable"):
        raise Error("pass a DataArray, and not its variable", USAGE)
    if isinstance(array, list | tuple) and array and is_instance(array[0], "xarray", "DataArray"):
        raise Error('join the DataArrays first, with xarray.concat(bands, "band")', USAGE)


def _may_have_alpha(array: Any, stored_as: object) -> bool:
    chunk = array._meta if is_instance(array, "dask.array", "Array") else array
    if not isinstance(chunk, np.ndarray) or array.ndim != 3 or 4 not in array.shape:
        return False
    known = not np.isnan(array.shape).any()
    return known and "uint8" in (array.dtype.name, str(stored_as))


class Call(NamedTuple):
    engine: Handle
    engine_ini: bytes
    progress: Progress | None

    def enhance(self, array: Any, settings: Settings, channel_axis: Any) -> Any:
        if is_instance(array, "xarray", "DataArray"):
            return self._data_array(array, settings, channel_axis)
        if is_instance(array, "PIL.Image", "Image"):
            array, names = _alpha.from_pillow(array)
            settings = dataclasses.replace(settings, bands=tuple(map(Band, names)))
            if names[-1] == "A" and _alpha.is_allowed(settings):
                return self._with_alpha(array, settings, 2)[0]
            return self._bands(array, settings, 2, False)[0]
        _refuse_loose_labels(array)
        return self._samples(array, settings, channel_axis, False)[0]

    def _data_array(self, array: Any, settings: Settings, channel_axis: Any) -> Any:
        if single := single_dimensions(array, channel_axis):
            result = self._data_array(array.squeeze(single), settings, channel_axis)
            return result.expand_dims(single).transpose(*array.dims)
        labelled = Labelled(array, channel_axis)
        settings = dataclasses.replace(settings, bands=labelled.bands())
        stored_as = array.encoding.get("rasterio_dtype")
        return labelled.wrap(
            *self._samples(labelled.data, settings, labelled.axis, True, stored_as)
        )

    def _samples(
        self, array: Any, settings: Settings, axis: Any, reports: bool, stored_as: object = None
    ) -> Outcome:
        if _may_have_alpha(array, stored_as) and _alpha.is_allowed(settings):
            axis = band_axis(array.shape, axis)
            if array.shape[axis] == 4 and _alpha.is_last_band(array, axis):
                return self._with_alpha(array, settings, axis)
        return self._bands(array, settings, axis, reports)

    def _with_alpha(self, array: Any, settings: Settings, axis: int) -> Outcome:
        return _alpha.enhance(array, axis, settings, partial(self._bands, axis=axis, reports=True))

    def _bands(self, array: Any, settings: Settings, axis: Any, reports: bool) -> Outcome:
        if is_instance(array, "dask.array", "Array"):
            return self._chunks(array, settings, band_axis(array.shape, axis), reports)
        with open_job(self.engine, settings) as job:
            result = _arrays.enhance(job, array, axis, self.progress)
            job.warn()
            return result, job.report() if reports else {}

    def _chunks(self, array: Any, settings: Settings, axis: int, reports: bool) -> Outcome:
        from . import _chunks

        if self.progress is not None:
            raise Error("a Dask array is computed later; use Dask's own progress bars", USAGE)
        cube = array[None] if array.ndim == 2 else np.moveaxis(array, axis, 0)
        result, report = _chunks.enhance(cube, settings, self.engine, self.engine_ini, reports)
        flat = array.ndim == 2 and len(result) == 1
        return result[0] if flat else np.moveaxis(result, 0, axis), report
