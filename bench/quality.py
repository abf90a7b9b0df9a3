#!/usr/bin/python3
"""Scores the filters, mostly with `gpuenh compare`, and prints the tables as Markdown.

The images are two views of the Landsat 7 scene of Olinda in Debian's r-cran-stars package, which
is downloaded but not installed, and three scenes from `gpuenh generate`. Needs NumPy and tifffile.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import numpy.typing as npt
import tifffile

Image: TypeAlias = npt.NDArray[np.float64]  # bands, rows, columns; 0 is black and 1 white
Noise: TypeAlias = Callable[[np.random.Generator, Image], Image]

SIDE = 256
LANDSAT_IN_PACKAGE = "usr/lib/R/site-library/stars/tif/L7_ETMs.tif"


@dataclass
class Degradation:
    noise: Noise
    response: Callable[[Image], Image]  # of (frequency / cutoff) squared
    cutoff: int  # cycles across the image


def impulses(random: np.random.Generator, image: Image) -> Image:
    draw = random.random(image.shape)
    return np.where(draw < 0.2, draw < 0.1, image)


# Satapathy and Livingston's five. Their amounts of noise are read as shares of white.
DEGRADATIONS = [
    Degradation(lambda r, x: np.asarray(r.poisson(255 * x) / 255), lambda q: (q <= 1) * 1.0, 90),
    Degradation(lambda r, x: x + 0.1 * r.gamma(2, 1 / 5, x.shape), lambda q: np.exp(-q / 2), 70),
    Degradation(lambda r, x: x + 0.2 * r.exponential(1, x.shape), lambda q: np.exp(-q / 2), 70),
    Degradation(lambda r, x: x + 0.3 * r.random(x.shape), lambda q: 1 / (1 + q), 50),
    Degradation(impulses, lambda q: 1 / (1 + q**2), 90),
]
BUTTERWORTH_ORDERS = {30: 1, 40: 1, 50: 2}  # by cutoff
PUBLISHED_PSNR = {
    "ideal": "16.12, 16.30, 16.42",
    "gaussian": "16.34, 16.54, 16.64",
    "butterworth": "16.33, 16.48, 16.56",
    "log": "15.65, 15.85, 16.04",
}
# From the bm3d package 4.0.3 (bm3d and bm3d_rgb), which is for non-commercial use and is not run.
BM3D_PSNR = {
    ("Olinda, red", 5): 35.35,
    ("Olinda, red", 15): 28.13,
    ("Olinda, true colour", 5): 36.15,
    ("Olinda, true colour", 15): 29.81,
}


def call(*command: object, folder: Path | None = None) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    except OSError as error:
        sys.exit(f"{words[0]}: {error.strerror}; see --help")
    if done.returncode:
        sys.exit(done.stderr.strip())
    return done.stdout


@dataclass
class Lab:
    """Runs gpuenh on files in a scratch folder."""

    program: Path
    folder: Path

    def enhance(self, source: Path, pipeline: str, *settings: str) -> Path:
        target = self.folder / "out.tif"
        options = [f"--set={setting}" for setting in (*settings, "output.compress=none")]
        call(self.program, "run", source, target, "--force", "-p", pipeline, *options)
        return target

    def score(self, reference: Path, test: Path) -> dict[str, float]:
        return dict(json.loads(call(self.program, "compare", reference, test, "--json"))["overall"])

    def save(self, name: str, image: Image) -> Path:
        path = self.folder / f"{name}.tif"
        pixels = np.rint(255 * image.clip(0, 1)).astype(np.uint8)
        tifffile.imwrite(path, pixels, photometric="rgb", planarconfig="separate")
        return path

    def view(self, source: Path, bands: str) -> Image:
        """Three bands at full contrast, cut to the paper's size."""
        settings = [f"input.bands={bands}", "stretch.low=0.5", "stretch.high=99.5"]
        settings += ["output.type=float32", "output.rescale=yes", "output.interleave=band"]
        pixels = tifffile.imread(self.enhance(source, "stretch", *settings), key=0)
        return np.asarray(pixels[:, -SIDE:, -SIDE:], np.float64)

    def read(self, source: Path) -> Image:
        floats = self.enhance(source, "none", "output.type=float32", "output.interleave=band")
        return np.array(tifffile.imread(floats, key=0), np.float64, ndmin=3)

    def fetch_landsat(self) -> Path:
        call("apt-get", "download", "r-cran-stars", folder=self.folder)
        call("dpkg-deb", "--extract", next(self.folder.glob("*.deb")), self.folder)
        return self.folder / LANDSAT_IN_PACKAGE

    def generate(self, seed: int) -> Path:
        path = self.folder / f"made-{seed}.tif"
        call(self.program, "generate", path, "--size", SIDE, "--collar", 0, "--seed", seed)
        return path


def degrade(image: Image, how: Degradation, random: np.random.Generator) -> Image:
    cycles = np.fft.fftfreq(SIDE, 1 / SIDE)
    response = how.response((cycles[:, None] ** 2 + cycles**2) / how.cutoff**2)
    return np.fft.ifft2(np.fft.fft2(how.noise(random, image).clip(0, 1)) * response).real


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |")


def print_header(*names: str) -> None:
    print_row(*names)
    print("|---" * len(names) + "|")


def averages(trials: list[list[dict[str, float]]], metric: str, digits: int) -> str:
    return ", ".join(f"{np.mean([s[metric] for s in scores]):.{digits}f}" for scores in trials)


def high_boost(lab: Lab, images: list[Image]) -> None:
    """Degrades each image in its own way, sharpens it, and scores it against the original."""
    random = np.random.default_rng(1)
    pairs = [
        (lab.save(f"clean-{i}", image), lab.save(f"degraded-{i}", degrade(image, how, random)))
        for i, (image, how) in enumerate(zip(images, DEGRADATIONS, strict=True))
    ]

    def trial(name: str, cutoff: int, order: int) -> list[dict[str, float]]:
        keys = [f"filter={name}", f"cutoff={cutoff / SIDE}", f"order={order}"]
        settings = [f"highboost.{key}" for key in keys]
        return [lab.score(a, lab.enhance(b, "highboost", *settings)) for a, b in pairs]

    rows = {"(degraded)": [[lab.score(*pair) for pair in pairs]]}
    for name in PUBLISHED_PSNR:
        rows[name] = [trial(name, *choice) for choice in BUTTERWORTH_ORDERS.items()]
    print("High-boost: means over five images, at 30, 40 and 50 cycles across.\n")
    print_header("Filter", "PSNR", "SSIM", "Standard deviation", "Published PSNR")
    for name, trials in rows.items():
        cells = averages(trials, "psnr", 2), averages(trials, "ssim", 3), averages(trials, "sd", 1)
        print_row(name, *cells, PUBLISHED_PSNR.get(name, ""))


def denoising(lab: Lab, images: list[Image]) -> None:
    random = np.random.default_rng(2)
    clean = [lab.save(f"clean-{i}", image) for i, image in enumerate(images)]
    print("\nNLM: PSNR / SSIM on the two Landsat views, with Gaussian noise in grey levels.\n")
    print_header("Noise", "Noisy", "h = auto", "h = adaptive")
    for sigma in (10, 20, 30, 50):
        scores: dict[str, list[dict[str, float]]] = {"noisy": [], "auto": [], "adaptive": []}
        for reference, image in zip(clean, images, strict=True):
            noisy = lab.save("noisy", image + random.normal(0, sigma / 255, image.shape))
            for h, found in scores.items():
                test = noisy if h == "noisy" else lab.enhance(noisy, "nlm", f"nlm.h={h}")
                found.append(lab.score(reference, test))
        cells = [
            f"{averages([s], 'psnr', 2)} / {averages([s], 'ssim', 3)}" for s in scores.values()
        ]
        print_row(sigma, *cells)


def beside_bm3d(lab: Lab, scenes: dict[str, Image]) -> None:
    """The noise is neither rounded nor clipped, as in the literature."""
    print("\nPSNR in dB, with Gaussian noise in grey levels that neither stage is told.\n")
    print_header("Scene", "Noise", "nlm", "denoise", "BM3D, told the noise")
    source = lab.folder / "noisy.tif"
    for name, clean in scenes.items():
        for sigma in (5, 15):
            noisy = clean + np.random.default_rng(1).normal(0, sigma, clean.shape)
            planes = {"planarconfig": "separate"} if len(clean) > 1 else {}
            tifffile.imwrite(source, noisy.astype(np.float32), photometric="minisblack", **planes)
            cells = []
            for stage in ("nlm", "denoise"):
                got = tifffile.imread(lab.enhance(source, stage, "output.interleave=band"), key=0)
                cells.append(f"{10 * np.log10(255**2 / np.mean((got - clean) ** 2)):.2f}")
            print_row(name, sigma, *cells, BM3D_PSNR.get((name, sigma), ""))


def speckled(truth: Image, looks: int, blur: float) -> Image:
    """Each look is the power of a complex Gaussian field, which a blur correlates."""
    field = np.random.default_rng(3).normal(size=(2 * looks, *truth.shape))
    rows, columns = (np.fft.fftfreq(side) for side in truth.shape)
    response = np.exp(-2 * (np.pi * blur) ** 2 * (rows[:, None] ** 2 + columns**2))
    field = np.fft.ifft2(np.fft.fft2(field) * response).real
    return np.asarray(truth * (field**2).mean(0) / field.var())


def despeckling(lab: Lab, image: Image) -> None:
    """Three panels: ground that spans 20 dB, a flat field, and a flat field with point targets."""
    ground, flat = np.s_[:, :SIDE], np.s_[16:-16, SIDE + 16 : 2 * SIDE - 16]
    targets = np.s_[16::32, 2 * SIDE + 16 :: 32]
    truth = np.hstack([(0.3 + 2.7 * image[0]) ** 2, np.ones((SIDE, 2 * SIDE))])
    source, examples = lab.folder / "radar.tif", Path(__file__).parents[1] / "kernels/examples"
    print("\nSpeckle, in dB: at 1 look, 4 looks, and both again with a correlation of 0.46.\n")
    print_header("Filter", "RMS error", "Bias", "Looks on the flat field", "Loss of targets")
    for name in ("lee", "refined_lee", "gamma_map", "despeckle"):
        trials = []
        for looks, blur in ((1, 0), (4, 0), (1, 0.8), (4, 0.8)):
            power = speckled(truth, looks, blur)
            power[targets] = 10 ** np.linspace(1.5, 8, SIDE // 32)
            tifffile.imwrite(source, power.astype(np.float32))
            told = [f"{name}.looks={looks}"] * (name != "despeckle")
            result = lab.enhance(source, name, f"engine.kernel_dir={examples}", *told)
            got = tifffile.imread(result, key=0).astype(np.float64)
            scores = {
                "error": np.sqrt(np.mean((10 * np.log10(got / truth)[ground]) ** 2)),
                "bias": 10 * np.log10(got[ground].mean() / power[ground].mean()),
                "looks": got[flat].mean() ** 2 / got[flat].var(),
                "targets": np.mean(10 * np.log10(power / got)[targets]),
            }
            trials.append([scores])
        digits = {"error": 2, "bias": 2, "looks": 0, "targets": 1}
        print_row(name, *(averages(trials, *metric) for metric in digits.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    built = Path(__file__).resolve().parents[1] / "build/bin/gpuenh"
    parser.add_argument("--gpuenh", type=Path, default=built, help="the program (%(default)s)")
    parser.add_argument("--landsat", type=Path, help="L7_ETMs.tif, instead of downloading it")
    parser.add_argument(
        "--clean", type=Path, nargs="*", default=[], help="more scenes in 0..255 to denoise"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(arguments.gpuenh, Path(folder))
        landsat = arguments.landsat or lab.fetch_landsat()
        real = [lab.view(landsat, bands) for bands in ("3,2,1", "5,4,3")]
        made = [lab.view(lab.generate(seed), "1-3") for seed in (1, 2, 3)]
        high_boost(lab, real + made)
        denoising(lab, real)
        scenes = {"Olinda, red": 255 * real[0][:1], "Olinda, true colour": 255 * real[0]}
        beside_bm3d(lab, scenes | {path.stem: lab.read(path) for path in arguments.clean})
        despeckling(lab, real[1])


if __name__ == "__main__":
    main()
