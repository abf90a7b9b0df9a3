"""The tasks of a Dask array: each is one job on a region of the whole, or merges their parts."""

import ctypes
import dataclasses
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_void_p
from typing import Any, NamedTuple

import numpy as np

from . import _arrays
from ._errors import USAGE, Error
from ._job import Job
from ._library import declare, lib
from ._settings import Band
from ._workers import Parcel, relay_warnings

_Pair, _Quad = c_int64 * 2, c_int64 * 4
declare("gpuenh_job_region", c_int, c_void_p, _Pair, _Pair, _Quad)
declare("gpuenh_job_add_statistics", c_int, c_void_p, c_char_p, c_int64)
declare("gpuenh_job_statistics", c_int, c_void_p, POINTER(c_void_p), POINTER(c_int64))

Box = tuple[slice, slice, slice]  # bands, rows and columns


@dataclasses.dataclass(frozen=True)
class Whole:
    """What every task knows of the array and its job."""

    parcel: Parcel
    shape: tuple[int, int, int]
    dtype: Any
    masked: bool
    has_mask: bool = True  # False if every chunk's is `nomask`; jobs then get none, as the whole's

    def blank(self, rows: int = 1, columns: int = 1) -> Any:
        data = np.zeros((self.shape[0], rows, columns), self.dtype)
        if not self.masked:
            return data
        return np.ma.MaskedArray(
            data, np.zeros(data.shape, bool) if self.has_mask else np.ma.nomask
        )

    def with_nodata(self, nodata: float | None) -> "Whole":
        bands = (Band(nodata=nodata),) * self.shape[0]
        settings = dataclasses.replace(self.parcel.settings, bands=bands)
        return dataclasses.replace(self, parcel=dataclasses.replace(self.parcel, settings=settings))


class Statistics(NamedTuple):
    data: bytes
    report: dict[str, Any]  # only what is the same each time, as Dask expects of a key


class Reading(NamedTuple):
    """A region, the rectangle around it that its job reads, and where each piece lies in that."""

    region: tuple[int, int, int, int]  # row, column, rows, columns; within input.window
    held: tuple[int, int, int, int]  # the same, in the whole array
    places: tuple[Box, ...]


def _run(
    job: Job, whole: Whole, block: Any, reading: Reading | None, statistics: Sequence[bytes]
) -> Any:
    region, held, _ = reading or ((0, 0, 0, 0), (0, 0), ())
    job.call(lib.gpuenh_job_region, _Pair(*whole.shape[1:]), _Pair(*held[:2]), _Quad(*region))
    for data in statistics:
        job.held.append(data)
        job.call(lib.gpuenh_job_add_statistics, data, len(data))
    return _arrays.enhance(job, block, 0, None)


def _statistics_of(job: Job) -> bytes:
    data, size = c_void_p(), c_int64()
    job.call(lib.gpuenh_job_statistics, data, size)
    return bytes((ctypes.c_char * size.value).from_address(data.value or 0))


def _outcome_of(job: Job) -> Statistics:
    report = job.report()
    lasting = {key: report[key] for key in ("regions", "output")}
    return Statistics(
        _statistics_of(job), {**lasting, "settings": {"job": report["settings"]["job"]}}
    )


def plan(job: Job, whole: Whole) -> tuple[Statistics, Any]:
    """Also gives one pixel of the result's kind."""
    pixel = _run(job, whole, whole.blank(), None, ())
    return _outcome_of(job), pixel


def is_due(sweep: int, statistics: Statistics, _: Whole) -> bool:
    return bool(statistics.report["regions"]["next"] == sweep)


def cut(box: Box, chunk: Any) -> Any:
    """A copy, so that the chunk can go."""
    return None if chunk is None else chunk[box].copy()


def _assemble(whole: Whole, reading: Reading, pieces: Sequence[Any]) -> Any:
    block = whole.blank(*reading.held[2:])
    for place, piece in zip(reading.places, pieces, strict=True):
        alike = piece.dtype == whole.dtype and piece.shape == block[place].shape
        if not alike or (np.ma.isMaskedArray(piece) and not whole.masked):
            raise Error(
                f"a chunk is a {type(piece).__name__} of {piece.dtype}, which is not of the kind "
                "or size that its Dask array declares; give that the right meta= and chunks=",
                USAGE,
            )
        block[place] = piece
        if np.ma.isMaskedArray(piece):
            block.fill_value = piece.fill_value
    return block


def sweep(reading: Reading, whole: Whole, due: bool, latest: Statistics, *pieces: Any) -> bytes:
    if not due:
        return b""
    with whole.parcel.job() as job:
        _run(job, whole, _assemble(whole, reading, pieces), reading, [latest.data])
        return _statistics_of(job)


def merge(whole: Whole, due: bool, latest: Statistics, *parts: bytes) -> Statistics:
    if not due:
        return latest
    with whole.parcel.job() as job:
        _run(job, whole, whole.blank(), None, [latest.data, *parts])
        return _outcome_of(job)


def finish(reading: Reading, whole: Whole, latest: Statistics, *pieces: Any) -> Any:
    with whole.parcel.job() as job:
        result = _run(job, whole, _assemble(whole, reading, pieces), reading, [latest.data])
        relay_warnings(job)
    if whole.masked:  # under NumPy 2, a cluster cannot send uint8 with the default of 999999
        result.fill_value = np.array(result.fill_value).astype(result.dtype)
    return result


def fill_of(chunk: Any) -> tuple[float | None, bool]:
    """Its fill value, if that may count as nodata, and whether it has a mask."""
    chunk = np.ma.asanyarray(chunk)
    fill = _arrays._fill_as_nodata(chunk, np.ma.getmaskarray(chunk))
    return fill, chunk.mask is not np.ma.nomask


def agree_on_fill(whole: Whole, *chunks: tuple[float | None, bool]) -> Whole:
    fills, masks = zip(*chunks, strict=True)
    whole = dataclasses.replace(whole, has_mask=any(masks))
    agreed = len(set(map(repr, fills))) == 1  # as numbers, no two NaNs are equal
    return whole.with_nodata(fills[0] if agreed else None)
