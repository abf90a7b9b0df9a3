"""Arrays of other libraries."""

import contextlib
import ctypes
import gc
import math
import struct
import sys
import types
import weakref
from ctypes import c_int, c_size_t, c_void_p

import numpy as np
import pytest

import gpuenh
from calls import refused
from gpuenh._library import declare, lib

capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
VERSIONED = b"dltensor_versioned"


def empty(shape, dtype, device):
    """An array in an emulated GPU's memory, which the host can reach."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = (ctypes.c_char * size).from_address(lib.gpuenh_emulated_alloc(device[1], size))
    return np.ndarray(shape, dtype, memory)


class Foreign:
    """A producer around a NumPy array. It alters NumPy's capsules, and notes their streams."""

    def __init__(self, values, device=(1, 0), version=None, flags=0):
        self.values, self.device, self.version, self.flags = values, device, version, flags
        self.streams = []

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, **newer):
        if newer and not self.version:
            raise TypeError("max_version")
        self.streams.append(stream)
        capsule = self.values.__dlpack__()
        tensor = (ctypes.c_char * 48).from_address(capsule_pointer(capsule, b"dltensor"))
        struct.pack_into("Qii", tensor, 0, self.values.ctypes.data - 24, *self.device)
        struct.pack_into("Q", tensor, 40, 24)  # byte_offset
        if self.values.flags.c_contiguous:
            struct.pack_into("Q", tensor, 32, 0)  # no strides
        elif self.values.strides[0] < 0:  # as CuPy gives it
            first = ctypes.c_uint64.from_address(struct.unpack_from("Q", tensor, 32)[0])
            first.value = self.values.strides[0] % 2**64 // self.values.itemsize
        if not self.version:
            return capsule
        header = struct.pack("IIQQQ", *self.version, 0, 0, self.flags)
        self.kept = capsule, ctypes.create_string_buffer(header + tensor.raw)
        return new_capsule(ctypes.addressof(self.kept[1]), VERSIONED, None)


class Standard(Foreign):
    """The same with the array API's namespace."""

    def __array_namespace__(self):
        def make(shape, *, dtype, device):
            return Standard(empty(shape, dtype, device), device, self.version, self.flags)

        return types.SimpleNamespace(from_dlpack=Standard, empty=make, uint16="u2")


@pytest.mark.parametrize("version", [None, (1, 0), (1, 7)])
@pytest.mark.parametrize("step", [1, -2])
def test_a_producer_on_the_host(engine, pixels, version, step):
    array = Standard(pixels[::step, ::step], version=version, flags=1)
    got = engine.enhance(array)
    assert type(got) is Standard and np.array_equal(got.values, engine.enhance(array.values))
    assert array.streams == [None]
    assert np.array_equal(engine.enhance(Foreign(array.values, version=version)), got.values)


@pytest.mark.parametrize("pipeline", ["wallis", "no_such_stage"])
def test_the_tensor_is_given_back(engine, pixels, pipeline):
    values = pixels.copy()
    alive = weakref.ref(values)
    with contextlib.suppress(gpuenh.Error):
        engine.enhance(Foreign(values), pipeline)
    del values
    gc.collect()
    assert alive() is None


def test_what_cannot_be_read(engine, pixels):
    with refused(65, "DLPack 2"):
        engine.enhance(Foreign(pixels, version=(2, 0)))
    with refused(69, "CPU or a CUDA device"):
        engine.enhance(Foreign(pixels, (10, 0)))
    with refused(65, "not supported"):
        engine.enhance(Foreign(pixels.astype("c8")))
    with gpuenh.Engine(devices="cpu") as cpu, refused(69, "GPU|CUDA"):
        cpu.enhance(Standard(pixels, (2, 0)))


@pytest.fixture(scope="module")
def emulated():
    """An engine on two emulated GPUs, of which the tests use the second."""
    if not hasattr(lib, "gpuenh_emulated_alloc"):
        pytest.skip("needs the package of `make python CUDA=emulate`")
    declare("gpuenh_emulated_alloc", c_void_p, c_int, c_size_t)
    declare("gpuenh_emulated_copy", c_void_p, c_int, c_void_p, c_void_p, c_size_t)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPUENH_EMULATE_DEVICES", "2")
        with gpuenh.Engine() as engine:
            yield engine


@pytest.mark.parametrize("kind", [2, 13], ids=["device", "managed"])
def test_a_producer_on_a_gpu(emulated, pixels, kind):
    values = empty(pixels.shape, pixels.dtype, (kind, 1))
    values[...] = pixels
    part = np.s_[1:, :20, 40::-1]
    array = Standard(values[part].transpose(1, 2, 0), (kind, 1), (1, 0))
    got = emulated.enhance(array, channel_axis=-1)
    assert type(got) is Standard and got.device == array.device
    assert array.streams == got.streams == [1]
    assert np.array_equal(got.values.transpose(2, 0, 1), emulated.enhance(pixels[part]))
    for array in Foreign(values, (kind, 1)), Standard(values, (kind, 1), (1, 0), flags=1):
        with refused(64, "from_dlpack"):
            emulated.enhance(array)


def test_cupys_current_stream_on_the_arrays_device_is_followed(emulated, pixels, monkeypatch):
    pixels = pixels[0, :20].copy()
    late = empty(pixels.shape, pixels.dtype, (2, 1))
    streams = {1: lib.gpuenh_emulated_copy(1, late.ctypes.data, pixels.ctypes.data, late.nbytes)}
    assert not np.array_equal(late, pixels)
    current = [0]

    @contextlib.contextmanager
    def device(ordinal):
        current.append(ordinal)
        yield
        current.pop()

    cupy = types.SimpleNamespace(
        ndarray=Foreign,
        empty=lambda *kind: Foreign(empty(*kind, (2, current[-1])), (2, current[-1])),
        cuda=types.SimpleNamespace(
            Device=device,
            get_current_stream=lambda: types.SimpleNamespace(ptr=streams[current[-1]]),
        ),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    got = emulated.enhance(Foreign(late, (2, 1)))
    assert (got.device, got.streams, current) == ((2, 1), [-1], [0])
    assert np.array_equal(got.values, emulated.enhance(pixels))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def tensors(request, engine, pixels):
    """PyTorch, an engine for a device, and the pixels on it as floats."""
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(pixels.astype("f4"), device=request.param)
    return torch, gpuenh if tensor.is_cuda else engine, tensor


@pytest.mark.parametrize("name", ["float32", "float64", "float16", "bfloat16", "uint16", "uint8"])
def test_torch_types(tensors, pixels, name):
    torch, engine, tensor = tensors
    got = engine.enhance(tensor.to(getattr(torch, name)).permute(1, 2, 0), channel_axis=-1)
    want = engine.enhance(pixels.astype("f4" if "float" in name else name))
    assert type(got) is torch.Tensor and got.device == tensor.device
    np.testing.assert_allclose(got.cpu().numpy(), np.moveaxis(want, 0, -1), atol=1e-3)
    assert got.cpu().numpy().dtype == want.dtype


def test_torch_gradients_and_lazy_views(tensors):
    torch, engine, tensor = tensors
    got = engine.enhance(torch.nn.Parameter(tensor), "none")
    assert not got.requires_grad and torch.equal(got, tensor)
    negated = torch.complex(tensor, tensor).conj().imag
    assert torch.equal(engine.enhance(negated, "none"), -tensor)
    with refused(65, "layout"):
        engine.enhance(tensor.to_sparse())
    with refused(69, "meta"):
        engine.enhance(tensor.to("meta"))
    with refused(65, "empty"):
        engine.enhance(tensor[:0])


@pytest.mark.gpu
def test_torch_in_stream_order(pixels):
    torch = pytest.importorskip("torch")
    want = gpuenh.enhance(pixels.astype("f4"))
    for ordinal in range(torch.cuda.device_count()):
        values = torch.tensor(pixels.astype("f4"), device=ordinal)
        late = torch.zeros_like(values)
        torch.cuda.synchronize(ordinal)
        with torch.cuda.stream(torch.cuda.Stream(ordinal)):
            torch.cuda._sleep(200_000_000)
            late.copy_(values)
            got = gpuenh.enhance(late)
        assert got.device == values.device and torch.cuda.current_device() == 0
        np.testing.assert_allclose(got.cpu().numpy(), want, atol=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("stream", ["own", "null", "ptds"])
def test_cupy_in_stream_order(pixels, stream):
    cupy = pytest.importorskip("cupy")
    source = """extern "C" __global__ void delay()
    { for (long long start = clock64(); clock64() - start < 200000000;) ; }"""
    want = gpuenh.enhance(pixels)
    for ordinal in range(cupy.cuda.runtime.getDeviceCount()):
        with cupy.cuda.Device(ordinal) as device:
            values, late = cupy.asarray(pixels), cupy.zeros(pixels.shape, "u2")
            delay = cupy.RawKernel(source, "delay")
            late[...] = values * 0
            device.synchronize()
            own = cupy.cuda.Stream(non_blocking=True)
            with getattr(cupy.cuda.Stream, stream, own):
                delay((1,), (1,), ())
                late[...] = values
                got = gpuenh.enhance(late)
        assert got.device.id == ordinal and np.array_equal(got.get(), want)
        assert np.array_equal(gpuenh.enhance(values).get(), want)  # with device 0 current


@pytest.mark.gpu
@pytest.mark.parametrize("code", ["u1", "u2", "i4", "f2", "f4", "f8"])
def test_cupy_layouts_and_types(pixels, code):
    cupy = pytest.importorskip("cupy")
    pixels = np.moveaxis(pixels, 0, -1).astype(code, order="C")
    pool = cupy.cuda.MemoryPool()
    array = cupy.asarray(pixels)[::-1, 1::2]
    with cupy.cuda.using_allocator(pool.malloc):
        got = gpuenh.enhance(array, channel_axis=-1)
    assert type(got) is cupy.ndarray and got.nbytes <= pool.used_bytes() < 2 * got.nbytes
    want = gpuenh.enhance(pixels[::-1, 1::2], channel_axis=-1)
    np.testing.assert_allclose(got.get(), want, atol=1e-3)


@pytest.mark.gpu
def test_a_data_array_of_cupy(pixels):
    cupy, xarray = pytest.importorskip("cupy"), pytest.importorskip("xarray")
    got = gpuenh.enhance(xarray.DataArray(cupy.asarray(pixels), dims=("band", "y", "x")))
    assert np.array_equal(got.data.get(), gpuenh.enhance(pixels))
