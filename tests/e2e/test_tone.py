"""What tone and the presets for pictures make of scenes of several kinds."""

import functools
import itertools

import numpy as np
import pytest
import tifffile

from helpers import DEVICES, as_ini, fails, read_tiff, sets, succeeds, write_tiff

SIDE = 256
CLOUD, SHADOW = np.s_[:, 20:80, 150:230], np.s_[:, 200:230, 30:70]


def rgb(*values):
    return np.array(values, float)[:, None, None]


@functools.cache
def texture(seed, size=SIDE):
    """Detail at all scales, with a deviation of 1."""
    f = np.fft.fftfreq(size)
    noise = np.fft.fft2(np.random.default_rng(seed).normal(size=(size, size)))
    field = np.fft.ifft2(noise / (np.hypot(f[:, None], f) + 0.03)).real
    return (field - field.mean()) / field.std()


def land(size=SIDE):
    """Reflectances of woods and soil, with a patch of deep shadow."""
    soil = 1 / (1 + np.exp(-2 * texture(1, size)))
    ground = rgb(0.03, 0.06, 0.025) * (1 - soil) + rgb(0.12, 0.1, 0.07) * soil
    ground *= np.exp(0.3 * texture(2, size))
    ground[SHADOW] *= 0.03
    return ground


def cloudy(cloud=CLOUD):
    ground = land()
    ground[cloud] = (0.62 + 0.08 * texture(3))[None][cloud]
    return ground


def sensed(reflectance, gains=(1, 1, 1)):
    """As a sensor counts it, through blue haze."""
    return ((5000 + 40000 * (reflectance + rgb(0.02, 0.04, 0.07))) * rgb(*gains)).astype("u2")


@pytest.fixture
def shown(tmp_path):
    def show(pixels, *words, preset="basemap", **tone):
        settings = sets({f"tone.{key}": value for key, value in tone.items()})
        scene, out = write_tiff(tmp_path / "in.tif", pixels), tmp_path / "out.tif"
        succeeds("run", scene, out, "-f", "--preset", preset, "-d", DEVICES, *settings, *words)
        return read_tiff(out).astype(float)

    return show


def tint(pixels):
    return np.ptp(pixels, axis=0).mean()


@pytest.mark.parametrize("gains", [(1, 1, 1), (1.2, 1, 0.7)], ids=["calibrated", "raw"])
def test_haze_goes_and_cloud_stays_white_with_its_shape(shown, gains):
    got = shown(sensed(cloudy(), gains))
    assert 85 < np.median(got.mean(0)) < 130 and 20 < tint(got) < 60
    assert got[SHADOW].mean() < 25 and tint(got[SHADOW]) < 8
    assert got[CLOUD].mean() > 215 and tint(got[CLOUD]) < 4
    assert got[CLOUD].std() > 5 and (got[CLOUD] == 255).mean() < 0.03


def test_ground_shows_between_much_cloud(shown):
    got = shown(sensed(cloudy(np.s_[:, :190])))
    assert got[:, :190].mean() > 195 and got[:, :190].std() > 8
    assert got[:, 190:, 80:].mean() > 60


def test_snow_stays_white(shown):
    got = shown((rgb(8200, 8300, 8400) + 350 * texture(1)).astype("u2"))
    assert np.median(got) > 185 and tint(got) < 15 and got.std() > 15


def test_sand_stays_sand(shown):
    got = shown((rgb(3600, 2600, 1700) * (1 + 0.08 * texture(1))).astype("u2"))
    red, green, blue = got.mean((1, 2))
    assert red > green + 15 > blue + 30 and 100 < green < 170 and tint(got) < 80


def test_sea_stays_blue_and_calm(shown):
    got = shown(sensed(rgb(0.005, 0.015, 0.025) + 0.001 * texture(1)))
    red, green, blue = got.mean((1, 2))
    assert blue > green + 20 > red + 30 and green < 130 and got.std((1, 2)).max() < 10


def test_a_finished_picture_changes_little(shown):
    once = shown(sensed(cloudy()))
    assert np.abs(shown(once.astype("u1")) - once).mean() < 7


@pytest.mark.parametrize("value", [0, 90, 255])
def test_a_flat_picture_is_left_alone(shown, value):
    assert (shown(np.full((3, 40, 40), value, "u1"), "-s", "input.nodata=none") == value).all()


def test_each_key_moves_its_own_way(shown):
    scene = sensed(cloudy())
    plain = shown(scene)
    assert np.median(shown(scene, brightness=2)) > np.median(plain) + 20
    assert shown(scene, contrast=1.5).std() > 1.1 * plain.std()
    assert tint(shown(scene, saturation=1.5)) == pytest.approx(1.5 * tint(plain), rel=0.05)
    assert tint(shown(scene, saturation=0)) < 0.01
    assert shown(scene, haze=0)[SHADOW].mean() > plain[SHADOW].mean() + 40


def test_bands_that_an_earlier_stage_balanced_stay_so(shown):
    grey = rgb(3000, 2000, 1000) * (1 + 0.1 * texture(1))
    assert tint(shown(grey.astype("u2"), "-p", "stretch,tone")) < 1


def test_sharpening_first_brings_no_fog(shown):
    ground = land()
    ground[:, 4:190:8, ::8] = 0.6
    got = shown(sensed(ground), "-p", "highboost,tone")
    assert got[SHADOW].mean() < 30 and tint(got) > 20


def test_basemap_takes_any_number_of_bands(shown, tmp_path):
    scene = sensed(cloudy())
    three, infrared = shown(scene), (scene[:1] // 2 + 9000)[:, ::-1]
    assert np.array_equal(shown(np.concatenate([scene[::-1], infrared])), three)
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert file.pages[0].photometric == tifffile.PHOTOMETRIC.RGB
    one = shown(scene[1:2])
    assert len(one) == 1 and 85 < np.median(one) < 130


def test_basemap_has_no_coloured_rim_and_no_holes_in_shadow(shown):
    raw = sensed(cloudy())
    picture = shown(raw).clip(1).astype("u1")
    raw[0, :, :9] = picture[0, :, :9] = 0
    got = shown(raw, "-s", "input.nodata=0")
    assert (got[:, :, :9] == 0).all() and (got[:, :, 9:] > 0).all()
    assert (shown(picture, "-s", "input.nodata=0")[1:] > 0).all()


def test_shadows_are_lifted_further_than_in_a_basemap(shown):
    scene = land()
    scene[:, :128] *= 0.25
    plain, lifted = shown(sensed(scene)), shown(sensed(scene), preset="shadows")
    assert lifted[:, :100].mean() > plain[:, :100].mean() + 25
    assert lifted[:, :100].std() > plain[:, :100].std() and (lifted == 255).mean() < 0.01


def test_survey_gives_neighbours_one_mapping(shown, tmp_path):
    scene = sensed(cloudy())
    halves = scene[:, :140], scene[:, 116:]
    files = [write_tiff(tmp_path / f"{i}.tif", half) for i, half in enumerate(halves)]
    job = tmp_path / "job.ini"
    job.write_text(succeeds("survey", *files, "--preset", "basemap", "-d", DEVICES).stdout)
    top, bottom = (shown(half) for half in halves)
    assert np.abs(top[:, 116:] - bottom[:, :24]).mean() > 3
    top, bottom = (shown(half, "-c", job) for half in halves)
    assert np.array_equal(top[:, 116:], bottom[:, :24])
    assert np.abs(top - shown(scene)[:, :140]).mean() < 2


def test_recorded_percentiles_repeat_the_result(shown, tmp_path):
    scene = sensed(cloudy()).astype("f4")
    scene[2] = np.nan
    measured = shown(scene)
    job = as_ini(succeeds("survey", tmp_path / "in.tif", "-p", "tone", "-d", DEVICES).stdout)
    given = job["tone"]["percentiles"]
    places = np.round(np.array([0.2, 10, 50, 90, 99.8, 99.99]) / 100 * (SIDE**2 - 1) + 1e-9)
    assert np.array_equal(
        np.fromstring(given.split(",")[0], sep=" "), np.sort(scene[0], None)[places.astype(int)]
    )
    assert np.array_equal(shown(scene, percentiles=given), measured)


@pytest.mark.parametrize("text", ["1 2 3", "1 2 3 4 5 6 7", "1 2 4 3 5 6", "1% 2 3 4 5 6"])
def test_bad_percentiles_are_refused(scene, tmp_path, text):
    words = "-p", "tone", "-s", f"tone.percentiles={text}"
    assert "tone.percentiles" in fails(78, "run", scene, tmp_path / "out.tif", *words)


def test_mosaic_evens_out_frames_and_one_mapping_does_not(shown, tmp_path):
    ground, size, apart = 330 * np.sqrt(land(768)), 512, 256
    corners = list(itertools.product((0, apart), repeat=2))
    exposures = rgb(1, 1, 1), rgb(1.5, 1.4, 1.2), rgb(0.6, 0.7, 0.8), rgb(1.3, 1, 1)
    frames = [
        np.clip(ground[:, y : y + size, x : x + size] * exposure, 1, 255).astype("u1")
        for (y, x), exposure in zip(corners, exposures, strict=True)
    ]

    def step(results):
        """The mean difference between frames where they overlap."""
        placed = np.full((4, *ground.shape), np.nan)
        for canvas, (y, x), result in zip(placed, corners, results, strict=True):
            canvas[:, y : y + size, x : x + size] = result
        return np.mean([np.nanmean(np.abs(a - b)) for a, b in itertools.combinations(placed, 2)])

    files = [write_tiff(tmp_path / f"{i}.tif", frame) for i, frame in enumerate(frames)]
    job = tmp_path / "job.ini"
    job.write_text(succeeds("survey", *files, "-p", "stretch", "-d", DEVICES).stdout)
    assert step(frames) > 25
    assert step(shown(frame, "-c", job, preset="none") for frame in frames) > step(frames)
    evened = [shown(frame, preset="mosaic") for frame in frames]
    assert step(evened) < 5 and min(frame.std() for frame in evened) > 25
