"""Many scenes across a Dask cluster. For a Dask array, use `gpuenh.enhance`.

tasks = [gpuenh.dask.run(scene, f"out/{scene.name}", preset="basemap") for scene in scenes]
reports = client.gather(client.compute(tasks), errors="skip")
"""

import os
import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from dask.delayed import Delayed

from ._errors import USAGE, Error
from ._library import lib
from ._settings import Path, check_target, encode_path, engine_ini, gather
from ._workers import Parcel, relay_warnings

__all__ = ["run"]

_RESUME = 2


def _anchor(path: bytes) -> bytes:
    """A worker has its own current folder."""
    is_url = re.match(rb"\w+://", path)
    return path if is_url or not path else os.path.join(os.getcwdb(), path)


def _run(parcel: Parcel, source: bytes, target: bytes, overwrite: bool) -> dict[str, Any]:
    with parcel.job() as job:
        job.call(lib.gpuenh_job_input_file, source)
        job.call(lib.gpuenh_job_output_file, target, 1 if overwrite else _RESUME)
        job.run(None)
        relay_warnings(job)
        return job.report()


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
    engine: Mapping[str, object] | None = None,
    **sections: Any,
) -> Delayed:
    """Make a task that enhances a file, as `gpuenh.run` does, on its worker's engine.

    The task may be repeated, as after its worker has died. A `target` that was made from the same
    scene with the same settings is kept, and the report then says {"kept": True}. Any other file
    there is an error, unless `overwrite` is set.

    Parameters
    ----------
    source, target : path or URL
        The workers must see both.
    config, kernels : path
        They are read now, and travel with the task.
    engine : dict, optional
        Keys of `gpuenh.Engine`, in place of the worker's share of its machine.
    pipeline, preset, nodata, overwrite, **sections
        As for `gpuenh.run`.

    Returns
    -------
    dask.delayed.Delayed
        It gives the job's report, or raises `gpuenh.Error`.
    """
    if not isinstance(engine, Mapping | None):
        raise Error('engine= takes a dict of an Engine\'s keys, such as {"memory": "8G"}', USAGE)
    settings = gather(pipeline, preset, nodata, config, kernels, sections, ("overwrite", "engine"))
    parcel = Parcel.pack(settings, engine_ini(engine) if engine else b"")
    paths = _anchor(encode_path(source, "the source")), _anchor(encode_path(target, "the target"))
    check_target(paths[1], overwrite, settings)
    key = f"gpuenh-run-{uuid.uuid4().hex}"  # files change, so no two tasks are the same
    return Delayed(key, {key: (partial(_run, parcel, *paths, overwrite),)})
