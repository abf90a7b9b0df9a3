"""Arrays of other libraries: reads them through DLPack, and has their library make the result."""

import contextlib
import ctypes
import sys
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

from ._errors import DEVICE, SCENE, USAGE, Error
from ._layout import View
from ._library import HOST

_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13
_UNORDERED, _LEGACY_STREAM = -1, 1  # values of __dlpack__'s `stream`
_READ_ONLY_OR_COPIED = 3

# By DLPack's code, bits and lanes.
_TYPES = {
    **{(0, bits, 1): b"int%d" % bits for bits in (8, 16, 32, 64)},
    **{(1, bits, 1): b"uint%d" % bits for bits in (8, 16, 32, 64)},
    **{(2, bits, 1): b"float%d" % bits for bits in (16, 32, 64)},
    (4, 16, 1): b"bfloat16",
    (6, 8, 1): b"bool",
}


class _Tensor(ctypes.Structure):
    """DLTensor, which is also how a capsule without a version starts."""

    _fields_ = (
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", c_int32),
        ("minor", c_int32),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


# Prototypes of our own, since the attributes of ctypes.pythonapi are shared with other packages.
_capsule_name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _export(array: Any, stream: int | None) -> Any:
    try:
        try:
            return array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # a producer from before DLPack 1
            return array.__dlpack__(stream=stream)
    except BufferError as error:
        raise Error(f"cannot read this {type(array).__name__}: {error}", SCENE) from error


def _borrow(array: Any, stream: int | None, held: list[object], write: bool) -> View:
    """The view lasts as long as `held`.

    The capsule is not renamed as used. So it goes on owning the tensor, and calls the deleter
    when it is dropped, however the job ends.
    """
    capsule = _export(array, stream)
    held.append(capsule)
    if _capsule_name(capsule) == b"dltensor_versioned":
        managed = _Versioned.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        if managed.major != 1:
            raise Error(f"DLPack {managed.major} is not supported; upgrade gpuenh", SCENE)
        if write and managed.flags & _READ_ONLY_OR_COPIED:
            raise _no_allocator(array)
        tensor = managed.tensor
    else:
        tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))

    sample_type = _TYPES.get((tensor.code, tensor.bits, tensor.lanes))
    if sample_type is None:
        raise refuse_type(getattr(array, "dtype", "this type"))
    shape, size = tensor.shape[: tensor.ndim], tensor.bits // 8
    if tensor.strides:
        # CuPy divides negative strides as unsigned. They come right as ctypes wraps the product.
        strides = [step * size for step in tensor.strides[: tensor.ndim]]
    else:
        strides = []
        for length in reversed(shape):
            strides.insert(0, size)
            size *= length
    device = tensor.device_id if tensor.device_type in (_CUDA, _MANAGED) else HOST
    return View(tensor.data + tensor.byte_offset, sample_type, shape, strides, device)


def refuse_type(dtype: object) -> Error:
    remedy = "take the amplitude, with abs()" if "complex" in str(dtype) else "convert to float32"
    return Error(f"samples of {dtype} are not supported; {remedy}", SCENE)


def _no_allocator(array: object) -> Error:
    return Error(
        f"cannot make a result of type {type(array).__name__} on the GPU; pass "
        "cupy.from_dlpack(array) or torch.from_dlpack(array)",
        USAGE,
    )


class Producer:
    """A library that follows the array API, which has no notion of a current stream."""

    def __init__(self, array: Any) -> None:
        self.array = array
        try:
            kind, self.ordinal = array.__dlpack_device__()
        except (ValueError, BufferError) as error:
            raise Error(f"cannot read this {type(array).__name__}: {error}", DEVICE) from error
        if kind not in (_CPU, _CUDA, _PINNED, _MANAGED):
            place = getattr(array, "device", f"DLPack's device type {kind}")
            raise Error(f"the array is on {place}; move it to the CPU or a CUDA device", DEVICE)
        self.on_gpu = kind in (_CUDA, _MANAGED)
        self.stream = 0  # the job starts after its work; to CUDA, 0 is the legacy stream
        self.order = _LEGACY_STREAM if self.on_gpu else None  # what the producer is asked for

    def device(self) -> contextlib.AbstractContextManager[object]:
        """Makes the array's device the current one."""
        return contextlib.nullcontext()

    def view(self, array: Any, held: list[object], write: bool = False) -> View:
        return _borrow(array, self.order, held, write)

    def as_float32(self) -> Any:
        if not hasattr(self.array, "__array_namespace__"):
            raise refuse_type("bfloat16")
        space = self.array.__array_namespace__()
        return space.astype(self.array, space.float32)

    def empty(self, shape: tuple[int, ...], sample_type: str) -> Any:
        if not hasattr(self.array, "__array_namespace__"):
            raise _no_allocator(self.array)
        space = self.array.__array_namespace__()
        return space.empty(shape, dtype=getattr(space, sample_type), device=self.array.device)

    def finish(self, result: Any) -> Any:
        return result


class HostProducer(Producer):
    """Its arrays may be immutable, so NumPy makes the result and hands it over."""

    def empty(self, shape: tuple[int, ...], sample_type: str) -> Any:
        import numpy

        return numpy.empty(shape, sample_type)

    def finish(self, result: Any) -> Any:
        if hasattr(self.array, "__array_namespace__"):
            return self.array.__array_namespace__().from_dlpack(result)
        return result


class CuPy(Producer):
    """The job follows the current stream, so the producer need order nothing."""

    def __init__(self, array: Any) -> None:
        super().__init__(array)
        self.cupy = sys.modules["cupy"]
        with self.device():
            self.stream, self.order = self.cupy.cuda.get_current_stream().ptr, _UNORDERED

    def device(self) -> Any:
        return self.cupy.cuda.Device(self.ordinal)

    def as_float32(self) -> Any:
        return self.array.astype("float32")

    def empty(self, shape: tuple[int, ...], sample_type: str) -> Any:
        return self.cupy.empty(shape, sample_type)


class Torch(Producer):
    def __init__(self, array: Any) -> None:
        # DLPack carries neither gradients nor a pending negation.
        super().__init__(array.detach().resolve_neg())
        self.torch = sys.modules["torch"]
        if self.on_gpu:
            self.stream = self.torch.cuda.current_stream(self.ordinal).cuda_stream
            self.order = _UNORDERED

    def device(self) -> Any:
        return self.torch.cuda.device(self.ordinal) if self.on_gpu else super().device()

    def as_float32(self) -> Any:
        return self.array.float()

    def empty(self, shape: tuple[int, ...], sample_type: str) -> Any:
        dtype = getattr(self.torch, sample_type, None)
        if dtype is None:
            raise Error(f"this PyTorch has no {sample_type}; choose another output.type", USAGE)
        return self.torch.empty(shape, dtype=dtype, device=self.array.device)


def is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: there can be no instance unless the module is loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def producer_of(array: Any) -> Producer:
    if is_instance(array, "cupy", "ndarray"):
        return CuPy(array)
    if is_instance(array, "torch", "Tensor"):
        return Torch(array)
    producer = Producer(array)
    return producer if producer.on_gpu else HostProducer(array)
