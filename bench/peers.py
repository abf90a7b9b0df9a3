"""What a user would write in place of each stage, with OpenCV, scikit-image or CuPy.

Each takes one float32 plane in 0..2047 and uses the stage's default parameters. None handles
nodata, and each takes whatever shortcut its library offers, so these times flatter the peers.
A maker does the one-off work, such as building a filter's response, and returns the call to time.
"""

import math
from collections.abc import Callable
from typing import Any

Array = Any  # NumPy's or CuPy's
Call = Callable[[], Array]

WHITE = 2047.0
WINDOW, CONTRAST, BRIGHTNESS, MEAN, STDDEV = 63, 0.85, 0.8, 0.5 * WHITE, 0.3 * WHITE
NOISE = 20.0


def opencv_threads(count: int) -> None:
    import cv2

    cv2.setNumThreads(count)


def opencv_wallis(plane: Array) -> Call:
    """All in OpenCV, in place, with a window at every pixel."""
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


def opencv_nlm(plane: Array) -> Call:
    """On 8 bits, its fastest type."""
    import cv2

    narrow = (plane / 8).astype("uint8")
    return lambda: cv2.fastNlMeansDenoising(narrow, None, NOISE / 8, 5, 17)


def skimage_nlm(plane: Array) -> Call:
    from skimage.restoration import denoise_nl_means

    return lambda: denoise_nl_means(plane, patch_size=5, patch_distance=8, h=NOISE, fast_mode=True)


def cupy_wallis(plane: Array) -> Call:
    import cupy
    from cupyx.scipy.ndimage import uniform_filter

    finish = cupy.ElementwiseKernel(
        "float32 x, float32 mean, float32 squares",
        "float32 out",
        f"""float spread = sqrtf(fabsf(squares - mean * mean));
        out = (x - mean) / (spread / {STDDEV}f + {(1 - CONTRAST) / CONTRAST}f)
              + {1 - BRIGHTNESS}f * mean + {BRIGHTNESS * MEAN}f;""",
    )
    return lambda: finish(
        plane, uniform_filter(plane, WINDOW), uniform_filter(plane * plane, WINDOW)
    )


def cupy_nlm(plane: Array) -> Call:
    """A thread for each pixel. The border is left as it is."""
    import cupy

    kernel = cupy.ElementwiseKernel(
        "raw float32 x, int32 side",
        "float32 out",
        f"""const float *p = &x[i];
        int row = i / side, column = i % side;
        out = *p;
        if (min(row, column) < 10 || max(row, column) >= side - 10) continue;
        float total = 0, weights = 0;
        for (int v = -8; v <= 8; v++) for (int u = -8; u <= 8; u++) {{
            const float *q = p + v * side + u;
            float distance = 0;
            for (int b = -2; b <= 2; b++) for (int a = -2; a <= 2; a++) {{
                float difference = p[b * side + a] - q[b * side + a];
                distance += difference * difference;
            }}
            float weight = __expf(distance * {-1 / (25 * NOISE**2)}f);
            total += weight * *q, weights += weight;
        }}
        out = total / weights;""",
    )
    out = cupy.empty_like(plane)
    return lambda: kernel(plane, len(plane), out)


def squared_frequencies(side: int) -> Array:
    """Of a real transform, on the host: a response is made once, and is not timed."""
    import numpy as np

    down, across = np.fft.fftfreq(side).astype("f4"), np.fft.rfftfreq(side).astype("f4")
    return down[:, None] ** 2 + across**2


def cupy_highboost(plane: Array) -> Call:
    """One periodic transform of the whole plane."""
    import cupy

    response = cupy.asarray(2 - 1 / (1 + squared_frequencies(len(plane)) / 0.15**2))

    def call() -> Array:
        spectrum = cupy.fft.rfft2(plane)
        spectrum *= response
        return cupy.fft.irfft2(spectrum, plane.shape)

    return call


def survey(plane: Array, low: float, high: float) -> tuple[Array, Array]:
    step = math.ceil(len(plane) / 512)
    values = plane[::step, ::step].flatten()
    values.sort()
    return values[round(low / 100 * (len(values) - 1))], values[
        round(high / 100 * (len(values) - 1))
    ]


def cupy_spread() -> Callable[..., Array]:
    import cupy

    kernel: Callable[..., Array] = cupy.ElementwiseKernel(
        "float32 x, float32 a, float32 b",
        "float32 out",
        f"out = {WHITE}f * __saturatef((x - a) / (b - a));",
    )
    return kernel


def cupy_stretch(plane: Array) -> Call:
    spread = cupy_spread()
    return lambda: spread(plane, *survey(plane, 2, 98))


def cupy_msr(plane: Array) -> Call:
    """The three surrounds by periodic transforms."""
    import cupy
    import numpy as np

    squares = squared_frequencies(len(plane))
    responses = [cupy.asarray(np.exp(-((math.pi * c) ** 2) * squares)) for c in (15, 80, 250)]
    spread = cupy_spread()
    light = cupy.ElementwiseKernel("float32 x", "float32 u", f"u = 1 + x * {255 / WHITE}f;")
    reflectance = cupy.ElementwiseKernel(
        "float32 u, float32 a, float32 b, float32 c",
        "float32 out",
        "out = __logf(u) - __logf(a * b * c) / 3;",
    )

    def call() -> Array:
        u = light(plane)
        spectrum = cupy.fft.rfft2(u)
        s = reflectance(u, *(cupy.fft.irfft2(spectrum * r, plane.shape) for r in responses))
        return spread(s, *survey(s, 1, 99))

    return call


def cupy_retinex(plane: Array) -> Call:
    """McCann99 with a fused kernel for each visit, on a side that is a power of two."""
    import cupy

    logarithm = cupy.ElementwiseKernel(
        "float32 x", "float32 r", f"r = __log2f(1 + x * {255 / WHITE}f) / 8;"
    )
    halve = cupy.ElementwiseKernel(
        "float32 a, float32 b, float32 c, float32 d", "float32 mean", "mean = (a + b + c + d) / 4;"
    )
    visit = cupy.ElementwiseKernel(
        "raw float32 p, raw float32 r, int32 side, int32 dx, int32 dy",
        "float32 out",
        """int at = i, x = at % side + dx, y = at / side + dy, n = y * side + x;
        bool inside = min(x, y) >= 0 && max(x, y) < side;
        out = inside ? (p[at] + fminf(1, p[n] + r[at] - r[n])) / 2 : p[at];""",
    )
    finish = cupy.ElementwiseKernel(
        "float32 p", "float32 out", f"out = (exp2f(8 * p) - 1) * {WHITE / 255}f;"
    )
    compass = [(0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)]

    def call() -> Array:
        pyramid = [logarithm(plane)]
        while len(r := pyramid[-1]) > 1:
            pyramid.append(halve(r[::2, ::2], r[::2, 1::2], r[1::2, ::2], r[1::2, 1::2]))
        product = cupy.ones_like(pyramid.pop())
        for r in reversed(pyramid):
            product, spare = product.repeat(2, 0).repeat(2, 1), cupy.empty_like(r)
            for dx, dy in compass * 4:
                product, spare = visit(product, r, len(r), dx, dy, spare), product
        return finish(product)

    return call


def cupy_box_blur(plane: Array) -> Call:
    from cupyx.scipy.ndimage import uniform_filter

    return lambda: uniform_filter(plane, 5)


def cupy_gaussian_blur(plane: Array) -> Call:
    from cupyx.scipy.ndimage import gaussian_filter

    return lambda: gaussian_filter(plane, 2, truncate=3)


Maker = Callable[[Array], Call]

# Stage, library, maker, and the largest side to time it on.
CPU_PEERS: list[tuple[str, str, Maker, int]] = [
    ("wallis", "OpenCV", opencv_wallis, 4096),
    ("nlm", "OpenCV", opencv_nlm, 1024),
    ("denoise", "OpenCV", opencv_nlm, 1024),
    ("nlm", "scikit-image", skimage_nlm, 256),
]
GPU_PEERS: dict[str, Maker] = {
    "nlm": cupy_nlm,
    "wallis": cupy_wallis,
    "retinex": cupy_retinex,
    "msr": cupy_msr,
    "highboost": cupy_highboost,
    "stretch": cupy_stretch,
    "box_blur": cupy_box_blur,
    "gaussian_blur": cupy_gaussian_blur,
    "gaussian_x+gaussian_y": cupy_gaussian_blur,
}
