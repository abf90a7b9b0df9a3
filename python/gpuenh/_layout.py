"""Where an array's samples lie, and which of its axes holds the bands."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._errors import SCENE, USAGE, Error
from ._library import Triple


class View(NamedTuple):
    data: int  # the address of the first sample
    type: bytes  # NumPy's name
    shape: Sequence[int]
    strides: Sequence[int]  # in bytes
    device: int  # a CUDA ordinal, or HOST


def band_axis(shape: Sequence[int], channel_axis: Any) -> int:
    """0, 1 or 2. For an array of two dimensions, that is where several new bands would go."""
    if len(shape) not in (2, 3):
        raise Error(
            f"an array must be (rows, columns) or (bands, rows, columns), not {tuple(shape)}"
            + ("; enhance each scene by itself" if len(shape) > 3 else ""),
            SCENE,
        )
    if 0 in shape:
        raise Error(f"the array is empty: its shape is {tuple(shape)}", SCENE)
    if channel_axis is None:
        # Up to 16 bands may be a multispectral scene's last, narrow block.
        tall = shape[0] > 16 and 2 * shape[-1] <= min(shape[:2])
        square_chip = 4 < shape[0] == shape[1] != shape[-1]
        if len(shape) == 3 and (tall or square_chip):
            raise Error(
                f"an array of shape {tuple(shape)} seems to have its bands last; pass "
                f"channel_axis=-1, or channel_axis=0 if it does have {shape[0]} bands",
                USAGE,
            )
        return 0
    axis = operator.index(channel_axis) if hasattr(channel_axis, "__index__") else 3
    if isinstance(channel_axis, bool) or not -3 <= axis < 3:
        raise Error(f"channel_axis must be from -3 to 2, not {channel_axis!r}", USAGE)
    return axis % 3


def bands_first(values: Sequence[int], axis: int, one_band: int) -> Any:
    """A shape or strides, as the library takes them."""
    if len(values) == 2:
        return Triple(one_band, *values)
    return Triple(values[axis], *values[:axis], *values[axis + 1 :])


def result_shape(shape: Sequence[int], dimensions: int, axis: int) -> tuple[int, ...]:
    """From the library's (bands, rows, columns), for an input of so many dimensions."""
    bands, *plane = shape
    if dimensions == 3 or bands > 1:
        plane.insert(axis, bands)
    return tuple(plane)
