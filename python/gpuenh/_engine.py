"""Engines, and the functions that share one."""

from __future__ import annotations  # so that help() shows the aliases

import json
import os
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, TypeVar, cast

from ._errors import USAGE, Error
from ._handle import Handle
from ._job import Progress, open_job
from ._library import lib
from ._settings import Path, Settings, check_target, encode_path, engine_ini, gather

Array = TypeVar("Array")

_ARRAY_KEYWORDS, _FILE_KEYWORDS = ("channel_axis", "progress"), ("overwrite", "progress")


class Engine:
    """Devices, threads and memory, kept ready for any number of jobs.

    The module's functions share an engine with the default keys. Make your own to choose others,
    or to say when its memory is given back. Threads may share an engine; processes may not.

        with gpuenh.Engine(devices=[0, 1], memory="8G") as engine:
            out = engine.enhance(array, "wallis")
    """

    __module__ = "gpuenh"

    def __init__(self, **keys: object) -> None:
        self._open(engine_ini(keys))

    def _open(self, ini: bytes) -> None:
        self._ini = ini
        self._handle = Handle(lib.gpuenh_engine_close)
        weakref.finalize(self, self._handle.close).atexit = False  # _handle.py does that
        self._handle.call(lib.gpuenh_engine_open, ini)

    @property
    def devices(self) -> tuple[str, ...]:
        """The name of each worker's device."""
        info = json.loads(self._handle.ask(lib.gpuenh_engine_info))
        return tuple(device["name"] for device in info["devices"])

    def enhance(
        self,
        array: Array,
        /,
        pipeline: str | Sequence[str] | None = None,
        *,
        preset: str | None = None,
        nodata: float | str | None = None,
        channel_axis: int | str | None = None,
        config: Path | None = None,
        kernels: Path | Iterable[Path] = (),
        progress: Progress | None = None,
        **sections: Any,
    ) -> Array:
        """Enhance an array on this engine. See `gpuenh.enhance`."""
        settings = gather(pipeline, preset, nodata, config, kernels, sections, _ARRAY_KEYWORDS)
        return cast(Array, _enhance(self, array, settings, channel_axis, progress))

    def run(
        self,
        source: Path,
        target: Path,
        /,
        pipeline: str | Sequence[str] | None = None,
        *,
        preset: str | None = None,
        nodata: float | str | None = None,
        overwrite: bool = False,
        config: Path | None = None,
        kernels: Path | Iterable[Path] = (),
        progress: Progress | None = None,
        **sections: Any,
    ) -> dict[str, Any]:
        """Enhance a file on this engine. See `gpuenh.run`."""
        settings = gather(pipeline, preset, nodata, config, kernels, sections, _FILE_KEYWORDS)
        return _run(self, source, target, settings, overwrite, progress)

    def close(self) -> None:
        """Give back the threads and the memory, once the calls in progress have ended."""
        self._handle.close()

    def __enter__(self) -> Engine:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "closed" if self._handle.closed else f"on {', '.join(self.devices)}"
        return f"<gpuenh.Engine {state}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Engine cannot be copied or pickled; make one in each process")


_shared: dict[bytes, Engine] = {}
_lent: weakref.WeakValueDictionary[bytes, Engine] = weakref.WeakValueDictionary()
_sharing = threading.Lock()


def shared(ini: bytes = b"") -> Engine:
    """This process's engine for those settings, made on first use."""
    with _sharing:
        engine = _shared.get(ini)
        if engine is None or engine._handle.closed:
            engine = Engine.__new__(Engine)
            engine._open(ini)
            _shared[ini] = engine
        return engine


def lent_or_shared(ini: bytes) -> Engine:
    """A Dask array's tasks run on the engine that made it, while that is open in this process."""
    engine = _lent.get(ini)
    return shared(ini) if engine is None or engine._handle.closed else engine


def _renew_lock() -> None:
    global _sharing
    _sharing = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)


def _check_progress(progress: object) -> None:
    if progress is not None and not callable(progress):
        raise Error("progress must be a function that takes a number from 0 to 1", USAGE)


def _run(
    engine: Engine | None,
    source: Path,
    target: Path,
    settings: Settings,
    overwrite: bool,
    progress: Progress | None,
) -> dict[str, Any]:
    source, target = encode_path(source, "the source"), encode_path(target, "the target")
    check_target(target, overwrite, settings)
    _check_progress(progress)
    with open_job((engine or shared())._handle, settings) as job:
        job.call(lib.gpuenh_job_input_file, source)
        job.call(lib.gpuenh_job_output_file, target, bool(overwrite))
        job.run(progress)
        job.warn()
        return job.report()


def _enhance(
    engine: Engine | None,
    array: Any,
    settings: Settings,
    channel_axis: Any,
    progress: Progress | None,
) -> Any:
    from ._dispatch import Call  # NumPy is slow to import and starts threads, and run() needs none

    _check_progress(progress)
    if engine:
        _lent[engine._ini] = engine
    call = Call((engine or shared())._handle, engine._ini if engine else b"", progress)
    return call.enhance(array, settings, channel_axis)


def enhance(
    array: Array,
    /,
    pipeline: str | Sequence[str] | None = None,
    *,
    preset: str | None = None,
    nodata: float | str | None = None,
    channel_axis: int | str | None = None,
    config: Path | None = None,
    kernels: Path | Iterable[Path] = (),
    progress: Progress | None = None,
    **sections: Any,
) -> Array:
    """Enhance an array, and return a new one of the same kind on the same device.

    Parameters
    ----------
    array : NumPy, masked, CuPy, PyTorch, xarray, Dask or other DLPack array, or Pillow image
        (rows, columns) or (bands, rows, columns), of any real type and layout. It is only read.
    pipeline : str or list of str, optional
        The stages in order, such as "denoise, tone". A stage that runs twice needs labels:
        "wallis:coarse, wallis:fine". By default that of `preset` or `config`, else "wallis".
    preset : str, optional
        A ready-made job to start from.
    nodata : number, "auto" or "none", optional
        The value of missing samples. By default it is what the array declares, and undeclared
        fill is searched for. NaN, infinity and masked samples are always missing.
    channel_axis : int or str, optional
        The axis of the bands, such as -1, or its name in a DataArray.
    config : path, optional
        A job file. The other arguments override it.
    kernels : path or list of paths, optional
        Your own kernel files, which `pipeline` can then name.
    progress : callable, optional
        Called on this thread with the share done, from 0 to 1. If it raises, the job is cancelled.
    **sections : dict
        The keys of a stage, or of `input` or `output`, as listed below: wallis={"window": 31}.
        For a label, write **{"wallis:fine": {...}}. A value is text as in a job file, a number,
        a bool, a path or a list. None leaves a key as it is.

    Returns
    -------
    array
        Of the type that output={"type": ...} gives. By default that is the input's, if it is
        uint8, uint16 or int16; int16 for int8; and float32 for the rest.

    Raises
    ------
    gpuenh.Error
    """
    settings = gather(pipeline, preset, nodata, config, kernels, sections, _ARRAY_KEYWORDS)
    return cast(Array, _enhance(None, array, settings, channel_axis, progress))


def run(
    source: Path,
    target: Path,
    /,
    pipeline: str | Sequence[str] | None = None,
    *,
    preset: str | None = None,
    nodata: float | str | None = None,
    overwrite: bool = False,
    config: Path | None = None,
    kernels: Path | Iterable[Path] = (),
    progress: Progress | None = None,
    **sections: Any,
) -> dict[str, Any]:
    """Enhance a file, as the command `gpuenh run` does.

    Parameters
    ----------
    source : path or URL
        A scene, or the folder or archive that holds input={"files": ...}.
    target : path or URL
        A Cloud Optimized GeoTIFF, or a PNG if it ends in .png. It appears whole or not at all.
    overwrite : bool
        Replace `target` if it exists. The job's own inputs are never replaced.
    pipeline, preset, nodata, config, kernels, progress, **sections
        As for `gpuenh.enhance`, whose help lists every key.

    Returns
    -------
    dict
        The job's report, as `gpuenh run --report` writes it.

    Raises
    ------
    gpuenh.Error
    """
    settings = gather(pipeline, preset, nodata, config, kernels, sections, _FILE_KEYWORDS)
    return _run(None, source, target, settings, overwrite, progress)
