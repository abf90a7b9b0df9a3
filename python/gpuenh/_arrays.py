"""Takes an array that is in memory through a job, and gives one of the same kind."""

import os
from ctypes import c_char_p, c_double
from typing import Any

import numpy as np

from . import _dlpack
from ._errors import SCENE, USAGE, Error
from ._job import Job, Progress
from ._layout import View, band_axis, bands_first, result_shape
from ._library import HOST, Triple, lib
from ._settings import Band

ma: Any = np.ma  # which older NumPy leaves untyped

# Only in the machine's byte order.
_TYPES = {np.dtype(code): np.dtype(code).name.encode() for code in "?bBhHiIqQefdg"}


def _view(array: Any) -> View:
    return View(array.ctypes.data, _TYPES[array.dtype], array.shape, array.strides, HOST)


def _readable(array: Any) -> Any:
    """The array itself, unless the library cannot read it where it lies."""
    if array.dtype in _TYPES and array.flags.aligned:
        return array
    native = array.dtype.newbyteorder("=") if array.dtype.kind in "iuf" else array.dtype
    if native in _TYPES:
        return array.astype(native)
    if native.name == "bfloat16":  # of the package ml_dtypes
        return array.astype(np.float32)
    raise _dlpack.refuse_type(array.dtype)


def _set_input(job: Job, source: View, axis: int, bands: tuple[Band, ...]) -> None:
    shape, strides = bands_first(source.shape, axis, 1), bands_first(source.strides, axis, 0)
    job.call(lib.gpuenh_job_input_array, source.data, source.type, shape, strides, source.device)
    for number, band in enumerate(bands):
        name = None if band.name is None else band.name.encode(errors="replace")
        nodata = None if band.nodata is None else c_double(band.nodata)
        job.call(lib.gpuenh_job_input_band, number, name, nodata, band.scale, band.offset)


def _plan_output(job: Job, source: View, axis: int) -> tuple[tuple[int, ...], str]:
    sample_type, shape = c_char_p(), Triple()
    job.call(lib.gpuenh_job_output_shape, sample_type, shape)
    return result_shape(shape[:], len(source.shape), axis), (sample_type.value or b"").decode()


def _set_output(job: Job, target: View, axis: int) -> None:
    strides = bands_first(target.strides, axis, 0)
    job.call(lib.gpuenh_job_output_array, target.data, strides, target.device)


def _enhance_numpy(job: Job, array: Any, channel_axis: Any, progress: Progress | None) -> Any:
    axis = band_axis(array.shape, channel_axis)
    array = _readable(array)
    source = _view(array)
    _set_input(job, source, axis, job.settings.bands)
    result = np.empty(*_plan_output(job, source, axis))
    job.held += array, result
    _set_output(job, _view(result), axis)
    job.run(progress)
    return result


def _own_fill(array: Any) -> Any:
    """None for NumPy's default, which some of its calls wrap around: 999999 is 63 in uint8."""
    default = np.array(ma.default_fill_value(array))
    with np.errstate(over="ignore"):
        return (
            None if array.fill_value in (default, default.astype(array.dtype)) else array.fill_value
        )


def _fill_as_nodata(array: Any, mask: Any) -> float | None:
    """rasterio makes a file's nodata the fill value. Unless it is also data, no valid sample of
    the result may take it either, or filled() would lose that sample."""
    fill = _own_fill(array)
    if fill is None or array.dtype == bool:
        return None
    step = max(1, (1 << 22) // (array.size // len(array)))  # keeps the temporaries small
    for start in range(0, len(array), step):
        if np.any((array.data[start : start + step] == fill) > mask[start : start + step]):
            return None
    return float(fill)


def _enhance_masked(job: Job, array: Any, channel_axis: Any, progress: Progress | None) -> Any:
    axis = band_axis(array.shape, channel_axis)
    data = _readable(np.asarray(array.data))
    mask = np.broadcast_to(array.mask, array.shape)
    source = _view(data)
    count = array.shape[axis] if array.ndim == 3 else 1
    bands = job.settings.bands or (Band(nodata=_fill_as_nodata(array, mask)),) * count
    _set_input(job, source, axis, bands)
    if array.mask is not ma.nomask:
        job.call(lib.gpuenh_job_input_mask, mask.ctypes.data, bands_first(mask.strides, axis, 0))
    result = np.empty(*_plan_output(job, source, axis))
    invalid = np.empty(result.shape, bool)
    job.held += data, mask, result, invalid
    _set_output(job, _view(result), axis)
    job.call(lib.gpuenh_job_output_mask, invalid.ctypes.data, bands_first(invalid.strides, axis, 0))
    job.run(progress)

    nodata = job.report()["output"]["nodata"]
    fill = _own_fill(array) if data.dtype == result.dtype else None
    if nodata is not None and (fill is None or nodata != "nan"):
        fill = result.dtype.type(float(nodata))
    return ma.MaskedArray(result, invalid, fill_value=fill, hard_mask=array.hardmask)


def _enhance_dlpack(job: Job, array: Any, channel_axis: Any, progress: Progress | None) -> Any:
    producer = _dlpack.producer_of(array)
    with producer.device():
        source = producer.view(producer.array, job.held)
        if source.type == b"bfloat16":
            source = producer.view(producer.as_float32(), job.held)
        axis = band_axis(source.shape, channel_axis)
        _set_input(job, source, axis, job.settings.bands)
        result = producer.empty(*_plan_output(job, source, axis))
        _set_output(job, producer.view(result, job.held, write=True), axis)
        job.run(progress, producer.stream)
    return producer.finish(result)


def _as_numpy(value: Any) -> Any:
    if isinstance(value, str | bytes | os.PathLike):
        raise Error("enhance() takes an array; for files, use run()", USAGE)
    if hasattr(value, "__cuda_array_interface__"):  # NumPy would fetch it to the host
        raise Error(f"a {type(value).__name__} has no DLPack; pass cupy.asarray(array)", USAGE)
    try:
        if isinstance(value, list | tuple) and any(map(ma.isMaskedArray, value)):
            return ma.stack(value)
        array = np.asanyarray(value)
    except (TypeError, ValueError) as error:
        raise Error(
            f"cannot make an array of this {type(value).__name__}: {error}", SCENE
        ) from error
    if array.dtype == object and not array.ndim:
        raise Error(f"enhance() takes an array, not {type(value).__name__}", USAGE)
    return array


def enhance(job: Job, array: Any, channel_axis: Any, progress: Progress | None) -> Any:
    if not isinstance(array, np.ndarray):
        if hasattr(array, "__dlpack__"):
            return _enhance_dlpack(job, array, channel_axis, progress)
        array = _as_numpy(array)
    if isinstance(array, ma.MaskedArray):
        return _enhance_masked(job, array, channel_axis, progress)
    return _enhance_numpy(job, array, channel_axis, progress)
