"""Pictures with alpha, which a file would tag. It hides what is transparent, and is copied."""

import dataclasses
import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ._dlpack import is_instance
from ._settings import Band, Settings

Outcome = tuple[Any, dict[str, Any]]  # a result and its report

_OPAQUE = 255
_LATTICE_SIDE = 256
_PILLOW_BANDS = {"R": "red", "G": "green", "B": "blue"}
_rules_out_alpha = re.compile(rb"^\s*(input\.)?(alpha\W+none|bands\W+\d)", re.I | re.M).search


def is_allowed(settings: Settings) -> bool:
    """Bands that are chosen by number are taken as they are."""
    texts = *(text for _, text in settings.files), *map(b"=".join, settings.keys)
    return not any(map(_rules_out_alpha, texts))


def from_pillow(image: Any) -> tuple[Any, list[str]]:
    """Its samples as a file's are read, and its bands' names."""
    transparent = image.mode in ("LA", "La", "PA", "RGBA", "RGBa")
    if "transparency" in image.info and image.mode in ("L", "P", "RGB"):
        transparent = True
    if transparent:
        image = image.convert("LA" if image.mode[0] == "L" else "RGBA")
    elif image.mode in ("P", "YCbCr", "HSV", "RGBX"):
        image = image.convert("RGB")
    return np.asarray(image), [_PILLOW_BANDS.get(band, band) for band in image.getbands()]


def _fetch(part: Any) -> Any:
    """With 0 for NaN, which xarray puts for nodata."""
    return np.nan_to_num(np.asarray(part))


def is_last_band(array: Any, axis: int) -> bool:
    """For four bands of 8 bits. Infrared is not two-valued, and labels have a picture under 0."""
    bands = array.transpose(axis, *(other for other in range(3) if other != axis))
    _, rows, columns = bands.shape
    centre = _fetch(bands[3, rows // 2 : rows // 2 + 4, columns // 2 : columns // 2 + 4])
    if not np.isin(centre, (0, _OPAQUE)).any():
        return False  # spares reading all of a Dask array
    lattice = _fetch(bands[:, :: rows // _LATTICE_SIDE + 1, :: columns // _LATTICE_SIDE + 1])
    clear, opaque = lattice[3] == 0, lattice[3] == _OPAQUE
    blank = np.all(lattice[:3] == 0, 0) | np.all(lattice[:3] == _OPAQUE, 0)
    return bool(
        np.mean(clear | opaque) >= 0.98
        and np.sum(opaque & ~blank) > np.sum(~clear & ~opaque)  # a collar alone proves nothing
        and np.sum(clear & blank) >= 0.9 * np.sum(clear)
    )


def _add_to_report(output: dict[str, Any], band: int) -> dict[str, Any]:
    last = {"source_bands": band, "band_names": "alpha", "gain": "1", "offset": "0"}
    longer = {key: [*output[key], value] for key, value in last.items() if output[key]}
    return {**output, **longer, "bands": output["bands"] + 1}


def enhance(
    array: Any, axis: int, settings: Settings, enhance_bands: Callable[[Any, Settings], Outcome]
) -> Outcome:
    """`array` is NumPy's or Dask's, and its last band is alpha."""
    lazy = is_instance(array, "dask.array", "Array")
    space: Any = sys.modules["dask.array"] if lazy else np
    was_masked = np.ma.isMaskedArray(array._meta if lazy else array)
    count, before = array.shape[axis] - 1, (slice(None),) * axis
    colours, alpha = array[(*before, slice(count))], array[(*before, slice(count, None))]
    hidden = space.broadcast_to(~(space.ma.getdata(alpha) > 0), colours.shape)
    bands = settings.bands[:count] or (() if was_masked else (Band(),) * count)
    # Under NumPy 2, a cluster cannot send uint8 with the default fill value of 999999.
    masked = space.ma.masked_array(colours, hidden, fill_value=None if was_masked else 0)
    result, report = enhance_bands(masked, dataclasses.replace(settings, bands=bands))

    x, y, width, height = report["output"]["window"]
    window = [slice(y, y + height), slice(x, x + width)]
    window.insert(axis, slice(None))
    alpha = space.nan_to_num(space.ma.getdata(alpha[tuple(window)]))
    if result.dtype.kind != "f" and result.dtype != alpha.dtype:
        alpha = space.rint(alpha.astype(np.float32) * (np.iinfo(result.dtype).max / _OPAQUE))
    parts = [result if was_masked else space.ma.getdata(result), alpha.astype(result.dtype)]
    if was_masked and not lazy:
        joined: Any = np.ma.concatenate(parts, axis)  # type: ignore[no-untyped-call, unused-ignore]
        joined.fill_value = result.fill_value
    else:
        joined = space.concatenate(parts, axis)
    return joined, {**report, "output": _add_to_report(report["output"], count + 1)}
