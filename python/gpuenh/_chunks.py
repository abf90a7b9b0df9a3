"""The graph that enhances a Dask array: sweeps for the whole's statistics, and then the result.

Each sweep reads the input afresh once the last has ended, so that no chunk is kept meanwhile. A
sweep that the statistics turn out not to need reads nothing."""

import itertools
import math
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import dask.array
import numpy as np
from dask.base import tokenize
from dask.blockwise import optimize_blockwise
from dask.core import flatten, get, get_dependencies, istask
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

from . import _regions
from ._dlpack import is_instance
from ._errors import USAGE, Error
from ._handle import Handle
from ._job import open_job
from ._regions import Reading, Statistics, Whole
from ._settings import Settings
from ._workers import Parcel

Key = Any
Span = tuple[int, int]


def _repeatable_tasks(array: Any) -> dict[Key, tuple[Any, list[Key]]]:
    """Each with the keys that it needs. None at all if the scheduler treats some specially, as it
    would not treat their copies."""
    keys = list(flatten(array.__dask_keys__()))
    graph = dict(optimize_blockwise(array.dask, keys=keys).cull(set(keys)))
    made = {key: task for key, task in graph.items() if not isinstance(task, TaskRef)}  # no futures
    annotated = any(layer.annotations for layer in array.dask.layers.values())
    if annotated or any(type(task).__module__.startswith("distributed.") for task in made.values()):
        return {}
    tasks = {key: (task, list(get_dependencies(graph, key))) for key, task in made.items()}
    return {key: (task, needs) for key, (task, needs) in tasks.items() if needs or istask(task)}


def _repeat(key: Key, task: Any, names: list[Key], due: bool, *values: Any) -> Any:
    return get({key: task}, [key], dict(zip(names, values, strict=True)))[0] if due else None


def _both(whole: Whole, latest: Statistics) -> tuple[Whole, Statistics]:
    return whole, latest


def _overlaps(edges: list[int], start: int, end: int) -> Iterator[tuple[int, slice, slice]]:
    """Each chunk along an axis that has a share of start..end, and where that lies in both."""
    for index in range(bisect_right(edges, start) - 1, bisect_left(edges, end)):
        first = edges[index]
        low, high = max(start, first), min(end, edges[index + 1])
        if low < high:
            yield index, slice(low - first, high - first), slice(low - start, high - start)


def _split(size: int, side: int) -> list[Span]:
    return [(start, min(start + side, size)) for start in range(0, size, side)]


class _Graph:
    def __init__(self, array: Any, whole: Whole, first: Statistics) -> None:
        self.array = array
        self.token = tokenize(array.name, whole.parcel, first.data)
        self.edges = [[0, *itertools.accumulate(sizes)] for sizes in array.chunks]
        self.repeatable = _repeatable_tasks(array)
        self.tasks: dict[Key, Any] = {}
        self.whole = self.hold("settings", whole)
        self.latest = self.hold("plan", first)
        self.plan = first.report["regions"]
        x, y, width, height = first.report["output"]["window"]
        self.origin, self.size = (y, x), (height, width)
        self.spans = [_split(self.size[axis], self._region_side(axis)) for axis in (0, 1)]

    def _region_side(self, axis: int) -> int:
        """Whole tiles, with about as many samples as a chunk, unless halos would outweigh them."""
        bands, *sides = self.array.chunksize
        side: float = sides[axis] * math.sqrt(bands / len(self.array))
        halo: int = max(sweep["halo"][axis] for sweep in self.plan["sweeps"])
        tile: int = self.plan["tile"][axis]
        return tile * math.ceil(max(side, 2 * halo) / tile)

    def name(self, role: str) -> str:
        return f"gpuenh-{role}-{self.token}"

    def hold(self, role: str, value: object) -> Key:
        key = self.name(role)
        self.tasks[key] = DataNode(key, value)
        return key

    def add(self, key: Key, function: Callable[..., Any], *needs: Key) -> Key:
        self.tasks[key] = Task(key, function, *map(TaskRef, needs))
        return key

    def chunk(self, index: tuple[int, ...], gate: Key) -> Key:
        """A chunk of the input that is made anew once `gate` is there, and only if that is true."""
        token = gate.removeprefix("gpuenh-").replace("-", "")

        def copy_of(key: Key) -> Key:
            if key not in self.repeatable:
                return key
            name, *rest = key if isinstance(key, tuple) else (key,)
            return (f"{name}-{token}", *rest) if rest else f"{name}-{token}"

        wanted = (self.array.name, *index)
        stack = [wanted]
        while stack:
            key = stack.pop()
            if key in self.repeatable and copy_of(key) not in self.tasks:
                task, names = self.repeatable[key]
                repeat = partial(_repeat, key, task, names)
                self.add(copy_of(key), repeat, gate, *map(copy_of, names))
                stack += names
        return copy_of(wanted)

    def read(
        self, role: str, gate: Key, region: tuple[Span, Span], halo: list[int]
    ) -> tuple[Reading, list[Key]]:
        (top, bottom), (left, right) = region
        held = [
            (origin + max(start - by, 0), origin + min(end + by, size))
            for (start, end), by, origin, size in zip(
                region, halo, self.origin, self.size, strict=True
            )
        ]
        spans = zip(self.edges, [(0, len(self.array)), *held], strict=True)
        places, pieces = [], []
        for shares in itertools.product(*(_overlaps(edges, *span) for edges, span in spans)):
            index, box, place = zip(*shares, strict=True)
            piece = self.chunk(index, gate)
            sizes = zip(box, self.array.chunks, index, strict=True)
            if any(part.stop - part.start < chunks[i] for part, chunks, i in sizes):
                key = self.name(f"{role}-piece"), top, left, *index
                piece = self.add(key, partial(_regions.cut, box), piece)
            places.append(place)
            pieces.append(piece)
        (y, y_end), (x, x_end) = held
        where = (top, left, bottom - top, right - left), (y, x, y_end - y, x_end - x)
        return Reading(*where, tuple(places)), pieces

    def find_fill_value(self) -> None:
        gate = self.hold("start", True)
        fills = [
            self.add((self.name("fill"), *index), _regions.fill_of, self.chunk(index, gate))
            for index in np.ndindex(self.array.numblocks)
            if all(sizes[i] for sizes, i in zip(self.array.chunks, index, strict=True))
        ]
        self.whole = self.add(self.name("nodata"), _regions.agree_on_fill, self.whole, *fills)

    def _gate(self, sweep: int) -> Key:
        key = self.name(f"due{sweep}")
        return self.add(key, partial(_regions.is_due, sweep), self.latest, self.whole)

    def sweep(self, number: int) -> None:
        role, need, spans = f"sweep{number}", self.plan["sweeps"][number], self.spans
        if need["corners"]:
            tiles = map(_split, self.size, self.plan["tile"])
            spans = [sorted({along[0], along[-1]}) for along in tiles]
        gate, parts = self._gate(number), []
        for i, region in enumerate(itertools.product(spans[0], spans[1])):
            reading, pieces = self.read(role, gate, region, need["halo"])
            job = partial(_regions.sweep, reading)
            parts.append(
                self.add((self.name(role), i), job, self.whole, gate, self.latest, *pieces)
            )
        key = self.name(f"statistics{number}")
        self.latest = self.add(key, _regions.merge, self.whole, gate, self.latest, *parts)

    def _layers(self, name: str) -> HighLevelGraph:
        return HighLevelGraph.from_collections(name, self.tasks, dependencies=[self.array])

    def compute_so_far(self) -> Statistics:
        key = self.add(self.name("so-far"), _both, self.whole, self.latest)
        both: tuple[Whole, Statistics] = Delayed(key, self._layers(key)).compute()
        whole, latest = both
        self.whole, self.latest = self.hold("known", whole), self.hold("computed", latest)
        return latest

    def result(self, pixel: Any) -> Any:
        name, last = self.name("enhance"), len(self.plan["sweeps"]) - 1
        gate, halo = self._gate(last), self.plan["sweeps"][last]["halo"]
        for (i, rows), (j, columns) in itertools.product(*map(enumerate, self.spans)):
            reading, pieces = self.read("enhance", gate, (rows, columns), halo)
            job = partial(_regions.finish, reading)
            self.add((name, 0, i, j), job, self.whole, self.latest, *pieces)
        sizes = [tuple(end - start for start, end in spans) for spans in self.spans]
        regions = dask.array.Array(self._layers(name), name, ((len(pixel),), *sizes), meta=pixel)
        chunks = [self.array.chunks[0] if len(pixel) == len(self.array) else (len(pixel),)]
        for edges, origin, size in zip(self.edges[1:], self.origin, self.size, strict=True):
            shares = _overlaps(edges, origin, origin + size)
            chunks.append(tuple(part.stop - part.start for _, part, _ in shares))
        return regions.rechunk(tuple(chunks), method="tasks")


def enhance(
    array: Any, settings: Settings, engine: Handle, engine_ini: bytes, needs_nodata: bool
) -> tuple[Any, dict[str, Any]]:
    """`array` is (bands, rows, columns). With `needs_nodata`, the sweeps on which the report's
    "output" depends are computed now."""
    if any(math.isnan(size) for size in array.shape):
        raise Error("the array's size is unknown; call its compute_chunk_sizes() first", USAGE)
    if is_instance(array._meta, "cupy", "ndarray"):  # regions are assembled on the host
        cupy = sys.modules["cupy"]
        array = array.map_blocks(cupy.asnumpy, meta=np.empty((0, 0, 0), array.dtype))
        result, report = enhance(array, settings, engine, engine_ini, needs_nodata)
        return result.map_blocks(cupy.asarray, meta=cupy.asarray(result._meta)), report
    if not isinstance(array._meta, np.ndarray):
        raise Error(
            f"chunks of {type(array._meta).__module__} cannot be enhanced; make them NumPy's, as "
            'with array.to_backend("numpy")',
            USAGE,
        )
    parcel = Parcel.pack(settings, engine_ini)
    whole = Whole(parcel, array.shape, array.dtype, np.ma.isMaskedArray(array._meta))
    with open_job(engine, settings) as job:
        latest, pixel = _regions.plan(job, whole)

    graph = _Graph(array, whole, latest)
    if whole.masked and not settings.bands:
        graph.find_fill_value()
    for number in range(graph.plan["next"], len(graph.plan["sweeps"]) - 1):
        graph.sweep(number)
        if needs_nodata and number + 1 == graph.plan["output_after"]:
            latest = graph.compute_so_far()
    return graph.result(pixel), latest.report
