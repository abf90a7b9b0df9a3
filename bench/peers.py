"""What a user would write in place of each stage, with NumPy, OpenCV, scikit-image or CuPy.

A peer does the stage's work and takes the stage's shortcuts, by library calls and elementwise
kernels. It gets a square float32 plane in 0..2047, and knows nothing of nodata. A maker does the
one-off work, such as building a filter's response, and returns the call to time.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Array = Any  # NumPy's or CuPy's
Call = Callable[[], Array]

WHITE = 2047.0
WINDOW, GRID, CONTRAST, BRIGHTNESS, MEAN, STDDEV = 63, 16, 0.85, 0.8, 0.5 * WHITE, 0.3 * WHITE
NOISE = 100.0

# For every CuPy kernel: a sample as the retinexes see it, and bilinear interpolation.
HELPERS = f"""
__device__ float light(float x) {{ return 1 + 255 * __saturatef(x * {1 / WHITE}f); }}
__device__ float mix(const float *plane, int side, float x, float y) {{
    x = fminf(fmaxf(x, 0), side - 1), y = fminf(fmaxf(y, 0), side - 1);
    int column = min((int)x, side - 2), row = min((int)y, side - 2);
    const float *p = plane + row * side + column;
    float top = p[0] + (x - column) * (p[1] - p[0]);
    return top + (y - row) * (p[side] + (x - column) * (p[side + 1] - p[side]) - top);
}}"""


def numpy_wallis(plane: Array) -> Call:
    """On a side that is a multiple of the grid. A window is four cells less their first row."""
    side = len(plane)
    nodes = np.arange(0, side + 1, GRID)
    first, last = np.maximum(nodes - WINDOW // 2, 0), np.minimum(nodes + WINDOW // 2 + 1, side)
    counts = np.outer(last - first, last - first).astype("f4")
    ramp = np.arange(GRID, dtype="f4")[:, None] / GRID
    weights = np.hstack([1 - ramp, ramp])
    cells = plane.reshape(-1, GRID, side)
    out, offsets = np.empty_like(cells), np.empty_like(cells)

    def windows(sums: Array, first_rows: Array) -> Array:
        padded = np.pad(sums, ((2, 2), (0, 0)))
        total = padded[:-3] + padded[1:-2] + padded[2:-1] + padded[3:]
        total[2:] -= first_rows[:-1]
        return total

    def across(columns: Array) -> Array:
        turned = columns.T.copy().reshape(-1, GRID, len(columns))
        return windows(turned.sum(1), turned[:, 0]) / counts

    def enlarge(values: Array, to: Array = None) -> Array:
        return np.matmul(weights, np.stack([values[:-1], values[1:]], 1), to).reshape(side, -1)

    def call() -> Array:
        mean = across(windows(cells.sum(1), cells[:, 0]))
        squares = across(windows(np.einsum("ijk,ijk->ik", cells, cells), cells[:, 0] ** 2))
        gain = 1 / (np.sqrt(abs(squares - mean**2)) / STDDEV + (1 - CONTRAST) / CONTRAST)
        offset = BRIGHTNESS * MEAN + (1 - BRIGHTNESS - gain) * mean
        result = enlarge(enlarge(gain).T.copy(), out)
        result *= plane
        result += enlarge(enlarge(offset).T.copy(), offsets)
        return result

    return call


def cv2_wallis(plane: Array) -> Call:
    """A window at every pixel, as with `grid = 1`."""
    import cv2

    mean, spread, out = (plane.copy() for _ in range(3))
    window = (WINDOW, WINDOW)

    def call() -> Array:
        cv2.boxFilter(plane, -1, window, mean)
        cv2.sqrBoxFilter(plane, cv2.CV_32F, window, spread)
        cv2.sqrt(cv2.absdiff(spread, cv2.multiply(mean, mean, out), spread), spread)
        cv2.addWeighted(spread, 1 / STDDEV, spread, 0, (1 - CONTRAST) / CONTRAST, spread)
        cv2.divide(cv2.subtract(plane, mean, out), spread, out)
        return cv2.addWeighted(out, 1, mean, 1 - BRIGHTNESS, BRIGHTNESS * MEAN, out)

    return call


def cv2_nlm(plane: Array) -> Call:
    """On 8 bits, its fastest type."""
    import cv2

    narrow = (plane / 8).round().clip(0, 255).astype("uint8")
    return lambda: cv2.fastNlMeansDenoising(narrow, None, NOISE / 8, 5, 17)


def skimage_nlm(plane: Array) -> Call:
    """Its fast mode compares 4 x 4 pixels of each patch, in a time that no patch size changes."""
    from skimage.restoration import denoise_nl_means

    return lambda: denoise_nl_means(plane, patch_size=5, patch_distance=8, h=NOISE * 4 / 5)


def kernel(inputs: str, outputs: str, side: int, code: str) -> Callable[..., Array]:
    """Runs `code` for each `row` and `column` of outputs whose rows have `side` samples."""
    import cupy

    place = f"const int row = (unsigned)i / {side}, column = (unsigned)i % {side};"
    made: Callable[..., Array] = cupy.ElementwiseKernel(
        inputs, outputs, place + code, preamble=HELPERS
    )
    return made


def cupy_wallis(plane: Array) -> Call:
    """Sums down the columns at each row of nodes, then along those rows, then the lines."""
    import cupy

    side, half = len(plane), WINDOW // 2
    nodes = (side - 1) // GRID + 2
    down = kernel(
        "raw float32 x",
        "float32 sum, float32 squares",
        side,
        f"""float a = 0, b = 0;
        for (int y = max(row * {GRID} - {half}, 0); y < min(row * {GRID} + {half + 1}, {side}); y++)
            a += x[y * {side} + column], b += x[y * {side} + column] * x[y * {side} + column];
        sum = a, squares = b;""",
    )
    along = kernel(
        "raw float32 sums, raw float32 squares",
        "float32 gain, float32 offset",
        nodes,
        f"""int left = max(column * {GRID} - {half}, 0), top = max(row * {GRID} - {half}, 0);
        int right = min(column * {GRID} + {half + 1}, {side});
        float a = 0, b = 0, count = (right - left) * (min(row * {GRID} + {half + 1}, {side}) - top);
        for (int x = left; x < right; x++)
            a += sums[row * {side} + x], b += squares[row * {side} + x];
        a /= count, b /= count;
        gain = 1 / (sqrtf(fabsf(b - a * a)) / {STDDEV}f + {(1 - CONTRAST) / CONTRAST}f);
        offset = {BRIGHTNESS * MEAN}f + ({1 - BRIGHTNESS}f - gain) * a;""",
    )
    apply = kernel(
        "float32 x, raw float32 gain, raw float32 offset",
        "float32 out",
        side,
        f"""float u = column * {1 / GRID}f, v = row * {1 / GRID}f;
        out = mix(&gain[0], {nodes}, u, v) * x + mix(&offset[0], {nodes}, u, v);""",
    )
    sums, lines = cupy.empty((2, nodes, side), "f4"), cupy.empty((2, nodes, nodes), "f4")
    return lambda: apply(plane, *along(*down(plane, *sums), *lines))


def cupy_nlm(plane: Array) -> Call:
    """A thread for each pixel. It is told the noise, and leaves the border as it is."""
    import cupy

    side, out = len(plane), cupy.empty_like(plane)
    means = kernel(
        "raw float32 x",
        "float32 out",
        side,
        f"""const float *p = &x[i];
        out = *p;
        if (min(row, column) < 10 || max(row, column) >= {side - 10}) continue;
        float total = 0, weights = 0;
        for (int v = -8; v <= 8; v++)
            #pragma unroll
            for (int u = -8; u <= 8; u++) {{
                const float *q = p + v * {side} + u;
                float distance = 0;
                for (int b = -2; b <= 2; b++) for (int a = -2; a <= 2; a++) {{
                    float difference = p[b * {side} + a] - q[b * {side} + a];
                    distance += difference * difference;
                }}
                float weight = __expf(distance * {-1 / (25 * NOISE**2)}f);
                total += weight * *q, weights += weight;
            }}
        out = total / weights;""",
    )
    return lambda: means(plane, out)


def cupy_highboost(plane: Array) -> Call:
    """One periodic transform of the whole plane. The response holds the transform's scale."""
    import cupy
    from cupyx.scipy import fft

    squares = np.fft.fftfreq(len(plane))[:, None] ** 2 + np.fft.rfftfreq(len(plane)) ** 2
    response = cupy.asarray((2 - 1 / (1 + squares / 0.15**2)) / plane.size, "f4")

    def call() -> Array:
        spectrum = fft.rfft2(plane)
        spectrum *= response
        return fft.irfft2(spectrum, plane.shape, norm="forward", overwrite_x=True)

    return call


def stretched(side: int, inputs: str, value: str, clip: float) -> Callable[..., Array]:
    """Spreads `value` over the range, between percentiles of the survey's lattice."""
    import cupy

    step = math.ceil(side / 512)
    points = math.ceil(side / step)
    low, high = (round(share * (points**2 - 1)) for share in (clip / 100, 1 - clip / 100))
    pick = kernel(
        inputs, "float32 out", points, f"int x = column * {step}, y = row * {step}; out = {value};"
    )
    spread = kernel(
        f"{inputs}, raw float32 sorted",
        "float32 out",
        side,
        f"""int x = column, y = row;
        float black = sorted[{low}], white = sorted[{high}];
        out = {WHITE}f * __saturatef(__fdividef({value} - black, white - black));""",
    )
    lattice, out = cupy.empty(points**2, "f4"), cupy.empty((side, side), "f4")

    def call(*arrays: Array) -> Array:
        pick(*arrays, lattice).sort()
        return spread(*arrays, lattice, out)

    return call


def cupy_stretch(plane: Array) -> Call:
    stretch = stretched(len(plane), "raw float32 plane", f"plane[y * {len(plane)} + x]", 2)
    return lambda: stretch(plane)


def reducer(side: int, factor: int, function: str = "") -> Callable[..., Array]:
    """Means of `function` over cells of `factor` pixels a side."""
    return kernel(
        "raw float32 x",
        "float32 mean",
        side // factor,
        f"""float sum = 0;
        for (int v = 0; v < {factor}; v++) for (int u = 0; u < {factor}; u++)
            sum += {function}(x[(row * {factor} + v) * {side} + column * {factor} + u]);
        mean = sum / {factor**2};""",
    )


def cupy_msr(plane: Array) -> Call:
    """The surrounds are blurred on planes reduced 4, 8 and 32 times, as in the stage."""
    import cupy
    from cupyx.scipy.ndimage import correlate1d

    side, levels = len(plane), []

    def blur(cells: Array, taps: Array) -> Array:
        return correlate1d(correlate1d(cells, taps, 0, mode="constant"), taps, 1, mode="constant")

    for scale, before, cell in ((15, 1, 4), (80, 4, 8), (250, 8, 32)):
        # Reducing and enlarging add a quarter of a cell squared to the variance.
        offsets = np.arange(-(3 * scale // cell), 3 * scale // cell + 1)
        taps = cupy.asarray(np.exp(-(offsets**2) / ((scale / cell) ** 2 - 0.5)), "f4")
        cells = cupy.ones((side // cell, side // cell), "f4")
        reduce = reducer(side // before, cell // before, "light" if before == 1 else "")
        levels.append((reduce, cells, taps, blur(cells, taps)))

    def enlarged(name: str, cell: int, factor: int) -> str:
        place = f"(x + 0.5f) / {factor} - 0.5f, (y + 0.5f) / {factor} - 0.5f"
        return f"mix(&{name}[0], {side // cell}, {place})"

    join = kernel(
        "float32 a, raw float32 b, raw float32 c",
        "float32 out",
        side // 4,
        f"""int x = column, y = row;
        out = __logf(a * {enlarged("b", 8, 2)} * {enlarged("c", 32, 8)}) / 3;""",
    )
    reflectance = f"__logf(light(plane[y * {side} + x])) - {enlarged('surround', 4, 4)}"
    stretch = stretched(side, "raw float32 plane, raw float32 surround", reflectance, 1)

    def call() -> Array:
        reduced, surrounds = plane, []
        for reduce, cells, taps, weights in levels:
            reduced = reduce(reduced, cells)
            surrounds.append(blur(reduced, taps) / weights)
        return stretch(plane, join(*surrounds))

    return call


def cupy_retinex(plane: Array) -> Call:
    """A kernel for each visit, replayed as a CUDA graph, on a side that is a power of two."""
    import cupy

    sides = [len(plane) >> level for level in range(len(plane).bit_length())]
    levels = [cupy.ones((3, side, side), "f4") for side in sides]  # R, P, and a spare P
    logarithm = kernel("float32 x", "float32 r", 1, "r = __log2f(light(x)) / 8;")
    finish = kernel("float32 p", "float32 out", 1, f"out = (exp2f(8 * p) - 1) * {WHITE / 255}f;")
    halve = cupy.ElementwiseKernel(
        "float32 a, float32 b, float32 c, float32 d", "float32 mean", "mean = (a + b + c + d) / 4;"
    )
    visit = cupy.ElementwiseKernel(
        "raw float32 p, raw float32 r, int32 bits, int32 dx, int32 dy",
        "float32 out",
        """int at = i, x = (at & ((1 << bits) - 1)) + dx, y = (at >> bits) + dy;
        int next = (y << bits) + x;
        out = (x | y) >> bits ? p[at] : (p[at] + fminf(1, p[next] + r[at] - r[next])) / 2;""",
    )
    compass = [(0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)]

    def enhance() -> None:
        r = logarithm(plane, levels[0][0])
        for level in levels[1:]:
            r = halve(r[::2, ::2], r[::2, 1::2], r[1::2, ::2], r[1::2, 1::2], level[0])
        coarse = levels[-1][1]
        for bits, (r, product, spare) in enumerate(levels[-2::-1], 1):
            product.reshape(len(coarse), 2, -1, 2)[...] = coarse[:, None, :, None]
            for dx, dy in compass * 4:
                product, spare = visit(product, r, bits, dx, dy, spare), product
            coarse = product
        finish(coarse, levels[0][2])

    enhance()  # compiles the kernels
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        enhance()
        graph = stream.end_capture()

    def call() -> Array:
        graph.launch()
        return levels[0][2]

    return call


def cupy_box_blur(plane: Array) -> Call:
    from cupyx.scipy.ndimage import uniform_filter

    return lambda: uniform_filter(plane, 5)


def cupy_gaussian_blur(plane: Array) -> Call:
    from cupyx.scipy.ndimage import gaussian_filter

    return lambda: gaussian_filter(plane, 2, truncate=3)


class Peer(NamedTuple):
    library: str
    maker: Callable[[Array], Call]
    stage: str
    settings: str = ""  # of the row of `gpuenh bench` that does the same work
    side: int = 2048  # of each CPU thread's plane, as in `gpuenh bench`, or less for a slow peer


PEERS = [
    Peer("CuPy", cupy_nlm, "nlm"),
    Peer("CuPy", cupy_wallis, "wallis"),
    Peer("CuPy", cupy_retinex, "retinex"),
    Peer("CuPy", cupy_msr, "msr"),
    Peer("CuPy", cupy_highboost, "highboost"),
    Peer("CuPy", cupy_stretch, "stretch"),
    Peer("CuPy", cupy_box_blur, "box_blur"),
    Peer("CuPy", cupy_gaussian_blur, "gaussian_x+gaussian_y"),
    Peer("NumPy", numpy_wallis, "wallis"),
    Peer("OpenCV", cv2_wallis, "wallis", "grid=1"),
    Peer("OpenCV", cv2_nlm, "nlm", side=512),
    Peer("scikit-image", skimage_nlm, "nlm", side=512),
]
