"""Which bands are enhanced together, and how results are tagged for viewers."""

import numpy as np
import pytest
import tifffile

from helpers import picture, read_tiff, run, sets, succeeds, write_tiff

FLOATS = {"output.type": "float32", "output.compress": "none"}
GREY, RGB = tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB


def described(path, pixels, name, values, role=""):
    """Writes a scene whose bands each have an item of GDAL's metadata."""
    items = "".join(
        f'<Item name="{name}" sample="{band}" role="{role}">{value}</Item>'.replace(' role=""', "")
        for band, value in enumerate(values)
        if value
    )
    xml = f"<GDALMetadata>{items}</GDALMetadata>"
    return write_tiff(path, pixels, extratags=[(42112, "s", 0, xml, True)])


def tagged(path, pixels, colors):
    return described(path, pixels, "COLORINTERP", colors, "colorinterp")


def tags(path):
    with tifffile.TiffFile(path) as file:
        page = file.pages[0]
        return page.photometric, page.tags[42112].value.count("COLORINTERP")


def test_wallis_scales_colour_with_brightness(tmp_path):
    """A flat scene goes to the target mean, and its colour grows by (50 / 10)^0.7."""
    flat = np.array([8, 10, 12], "f4")[:, None, None] * np.ones((40, 40), "f4")
    settings = FLOATS | {"input.range": "0 100", "wallis.brightness": 1}
    got = read_tiff(
        run(write_tiff(tmp_path / "in.tif", flat), tmp_path / "o.tif", "wallis", settings)
    )
    assert np.allclose(got[:, 20, 20], 50 + np.array([-2, 0, 2]) * 5**0.7, atol=1e-3)


@pytest.mark.parametrize("stage", ["wallis", "retinex", "msr"])
def test_other_bands_leave_no_tint(tmp_path, stage):
    pixels = picture(120, 90, 5)
    scene = tagged(tmp_path / "in.tif", pixels, ["", "Blue", "Green", "", "Red"])

    def result(name, **settings):
        return read_tiff(run(scene, tmp_path / name, stage, FLOATS | settings))

    got = result("all.tif")
    color = result("color.tif", **{"input.bands": "2,3,5", f"{stage}.color": "preserve"})
    assert np.allclose(got[[1, 2, 4]], color, atol=0.02)
    assert np.allclose(got[[0, 3]], result("rest.tif", **{"input.bands": "1,4"}), atol=0.02)
    assert np.array_equal(result("three.tif", **{"input.bands": "2,3,5"}), color)

    frozen = succeeds("survey", scene, "-p", stage, "-d", "cpu", *sets(FLOATS)).stdout
    (tmp_path / "job.ini").write_text(frozen)
    succeeds("run", scene, tmp_path / "again.tif", "-c", tmp_path / "job.ini", "-d", "cpu")
    assert np.allclose(read_tiff(tmp_path / "again.tif"), got, atol=0.5)


@pytest.mark.parametrize(
    ("dtype", "colors", "settings", "wanted"),
    [
        ("uint8", ["", "", ""], {}, (RGB, 0)),
        ("uint8", ["", "", ""], {"output.color": "keep"}, (GREY, 0)),
        ("uint8", ["Red", "Green", "Blue"], {"input.bands": "3,2,1"}, (RGB, 0)),
        (
            "uint8",
            ["Red", "Green", "Blue"],
            {"input.bands": "3-1", "output.color": "keep"},
            (GREY, 3),
        ),
        ("uint8", ["Blue", "Green", "Red"], {}, (GREY, 3)),
        ("uint8", ["", "", "", ""], {}, (GREY, 0)),
        ("uint16", ["", "", ""], {}, (GREY, 0)),
        ("uint16", ["", "", "", ""], {"input.bands": "4,3,2", "output.type": "uint8"}, (RGB, 0)),
        ("uint16", ["", "Blue", "Green", "Red"], {"output.color": "rgb"}, (RGB, 0)),
        ("uint16", ["", ""], {"output.color": "rgb"}, (GREY, 0)),
    ],
)
def test_output_is_tagged(tmp_path, dtype, colors, settings, wanted):
    scene = tagged(tmp_path / "in.tif", picture(40, 30, len(colors), dtype), colors)
    assert tags(run(scene, tmp_path / "out.tif", settings=settings)) == wanted


def test_reversed_bands_with_alpha_are_rgba(tmp_path):
    pixels = picture(40, 30, 4, "uint8")
    scene = write_tiff(tmp_path / "in.tif", pixels, photometric="rgb", extrasamples=["unassalpha"])
    out = run(scene, tmp_path / "out.tif", settings={"input.bands": "3,2,1,4"})
    with tifffile.TiffFile(out) as file:
        assert (file.pages[0].photometric, file.pages[0].extrasamples) == (RGB, (2,))
    assert np.array_equal(read_tiff(out), pixels[[2, 1, 0, 3]])


@pytest.mark.parametrize(
    ("dtype", "item", "values", "wanted"),
    [
        ("uint16", ("COLORINTERP", "colorinterp"), ["", "Red", "Blue", "Green"], [2, 4, 3]),
        ("uint16", ("DESCRIPTION", "description"), ["nir", "RED", "green", "blue"], [2, 3, 4]),
        ("uint16", ("wavelength", ""), [443, 490, 531, 565, 610, 665, 705, 865], [6, 4, 2]),
        ("uint16", ("wavelength", ""), [0.83, 0.66, 0.56, 0.485], [2, 3, 4]),
        ("uint16", None, 1, [1]),
        ("uint16", None, 2, [1]),
        ("uint16", None, 3, [1, 2, 3]),
        ("uint8", None, 4, [1, 2, 3]),
        ("uint16", None, 4, [3, 2, 1]),
        ("uint16", None, 8, [5, 3, 2]),
        ("uint16", None, 13, [4, 3, 2]),
        ("uint16", None, 224, [27, 17, 9]),
    ],
)
def test_rgb_bands_are_found(tmp_path, dtype, item, values, wanted):
    pixels, scene = picture(20, 10, len(values) if item else values, dtype), tmp_path / "in.tif"
    if item:
        described(scene, pixels, item[0], values, item[1])
    else:
        write_tiff(scene, pixels)
    done = succeeds(
        "run", scene, tmp_path / "o.tif", "-p", "none", "-d", "cpu", "-s", "input.bands=rgb"
    )
    assert np.array_equal(read_tiff(tmp_path / "o.tif"), pixels[np.array(wanted) - 1])
    assert tags(tmp_path / "o.tif")[0] == (RGB if len(wanted) == 3 else GREY)
    guess = "taking " + ", ".join(map(str, wanted))
    assert (guess in done.stderr) == (not item and values > 3)


def test_a_composite_opens_in_colour_in_pillow(tmp_path):
    image = pytest.importorskip("PIL.Image")
    pixels = picture(60, 40, 5, "uint8")
    scene = write_tiff(tmp_path / "in.tif", pixels)
    with image.open(run(scene, tmp_path / "out.tif", "none", {"input.bands": "4, 3, 1"})) as opened:
        assert opened.mode == "RGB"
        assert np.array_equal(np.moveaxis(np.asarray(opened), 2, 0), pixels[[3, 2, 0]])
