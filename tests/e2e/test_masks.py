"""input.mask: which pixels it takes, on any grid, and where its file is found."""

import os
import shutil

import numpy as np
import pytest
from spooling import products, tree

from batching import counts
from gis import TRANSFORM, convert, crs, load, make, refused, samples, valid
from helpers import (
    DEVICES,
    ROOT,
    picture,
    read_tiff,
    recorded_settings,
    sets,
    succeeds,
    wait_until,
    write_tiff,
)

MASK = {"input.mask": "qa.tif"}


def classes(width=300, height=200, dtype="uint16", most=32):
    return np.random.default_rng(2).integers(0, most, (1, height, width)).astype(dtype)


def at(*transform):
    return lambda dataset: dataset.SetGeoTransform(transform)


@pytest.mark.parametrize(
    ("dtype", "keys", "masked"),
    [
        ("uint8", {}, lambda qa: qa != 0),
        ("uint16", {"mask_bits": "0,3-4"}, lambda qa: qa & 0b11001 != 0),
        ("int16", {"mask_values": "-3--2, 7"}, lambda qa: np.isin(qa, [-3, -2, 7])),
        ("uint32", {"mask_bits": 1, "mask_values": 4}, lambda qa: (qa & 2 != 0) | (qa == 4)),
        ("float32", {"mask_values": "8-10"}, lambda qa: np.isin(qa, [8, 9, 10])),
    ],
)
def test_values_and_bits(tmp_path, dtype, keys, masked):
    qa = (classes(dtype="int64") - (4 if dtype == "int16" else 0)).astype(dtype)
    if dtype == "uint32":
        qa[qa > 16] += 1 << 31  # no float holds the low bits beside this one
    make(tmp_path / "qa.tif", qa, nodata=1)
    scene = make(tmp_path / "a.tif", picture(bands=2))
    target, _ = convert(scene, MASK | {f"input.{key}": value for key, value in keys.items()})
    keep = ~masked(qa[0])
    assert np.array_equal(valid(target, 2), keep)
    assert np.array_equal(samples(target)[:, keep], picture(bands=2)[:, keep])
    assert "mask = qa.tif" in recorded_settings(target)


@pytest.mark.parametrize(
    ("transform", "size", "options"),
    [
        ((500000, 60, 0, 4100000, 0, -60), (350, 300), "TILED=YES BLOCKXSIZE=32 BLOCKYSIZE=48"),
        ((499911, 97, 0, 4100045, 0, -83), (230, 230), "COMPRESS=LZW BLOCKYSIZE=7"),
        ((500000, 20, 0, 4082000, 0, 20), (1050, 900), "TILED=YES"),
        ((497003, 70, 11, 4100107, 13, -70), (400, 400), "TILED=YES"),
        ((503000, 30, 0, 4097000, 0, -30), (300, 200), ""),
    ],
    ids=["coarser", "offset", "finer and upside down", "turned", "in part"],
)
def test_any_grid_is_taken_by_nearest(tmp_path, transform, size, options):
    qa = classes(*size, "uint8", 2)
    make(tmp_path / "qa.tif", qa, options, edit=at(*transform))
    scene = make(tmp_path / "a.tif", picture(700, 600), "TILED=YES")
    target, warnings = convert(scene, MASK | {"output.block": 256})
    y, x = np.mgrid[:600, :700] + 0.5
    ground = np.stack([TRANSFORM[0] + 30 * x - transform[0], TRANSFORM[3] - 30 * y - transform[3]])
    inverse = np.linalg.inv([transform[1:3], transform[4:6]])
    column, row = np.floor(np.tensordot(inverse, ground, 1) + 1e-7).astype(int)
    inside = (column >= 0) & (column < size[0]) & (row >= 0) & (row < size[1])
    assert np.array_equal(~valid(target), inside & (qa[0, row % size[1], column % size[0]] > 0))
    assert ("covers only part" in warnings) == (inside.mean() < 0.5)


def test_picture_with_no_grid_is_laid_over_the_whole_scene(tmp_path):
    qa = classes(101, 67, "uint8", 2)
    make(tmp_path / "qa.png", qa, driver="PNG", located=False)
    target, _ = convert(make(tmp_path / "a.tif", picture(301, 200)), {"input.mask": "qa.png"})
    assert np.array_equal(valid(target), qa[0].repeat(3, 0).repeat(3, 1)[:200, :301] == 0)


def test_conversion_changes_no_valid_sample(tmp_path):
    pixels = picture(dtype="uint8")
    pixels[0, 0, :100] = 0
    make(tmp_path / "qa.tif", classes(most=2))
    target, _ = convert(make(tmp_path / "a.tif", pixels), MASK)
    keep = classes(most=2)[0] == 0
    assert np.array_equal(valid(target), keep)
    assert np.array_equal(samples(target)[0, keep], pixels[0, keep])


@pytest.mark.parametrize("hides", ["pixels", "statistics"])
@pytest.mark.parametrize("collar", ["nodata", "undeclared", "mask"])
def test_collar_stays_invalid(tmp_path, collar, hides):
    footprint = np.add(*np.ogrid[:600, :700]) > 300
    qa = np.zeros((1, 600, 700), "uint8")
    qa[0, 400:, 500:] = qa[0, :200, :200] = 1
    make(tmp_path / "qa.tif", qa)

    def add_mask(dataset):
        dataset.CreateMaskBand(2)
        dataset.GetRasterBand(1).GetMaskBand().WriteArray(footprint * 255)

    options = {"nodata": {"nodata": 0}, "undeclared": {}, "mask": {"edit": add_mask}}[collar]
    scene = make(tmp_path / "a.tif", (1000 + picture(700, 600)) * footprint, **options)
    keys = {"input.mask_hides": hides, "output.block": 256, "engine.tile": 256}
    target, _ = convert(scene, MASK | keys, "stretch")
    assert np.array_equal(valid(target), footprint & ((qa[0] == 0) | (hides == "statistics")))


@pytest.mark.parametrize("files", ["fine.tif, coarse.tif", "coarse.tif, fine.tif"])
@pytest.mark.parametrize("hides", ["pixels", "statistics"])
def test_window_of_bands_on_several_grids(tmp_path, files, hides):
    (folder := tmp_path / "in").mkdir()
    qa = classes(200, 100, "uint8", 2)
    cloud = qa.repeat(3, 1).repeat(3, 2)
    make(folder / "qa.tif", qa, edit=at(500000, 90, 0, 4100000, 0, -90))
    make(folder / "fine.tif", picture(600, 300) + np.uint16(5000) * cloud)
    make(folder / "coarse.tif", picture(300, 150), edit=at(500000, 60, 0, 4100000, 0, -60))
    keys = {"input.files": files, "input.window": "31 20 540 270", "input.mask_hides": hides}
    keys |= {"output.block": 256, "engine.tile": 256}
    target, _ = convert(folder, MASK | keys, "wallis")
    clear = cloud[0, 20:290, 31:571] == 0
    assert np.array_equal(valid(target), clear | (hides == "statistics"))
    assert samples(target)[:, clear].max() < 500


def test_one_band_of_several(tmp_path):
    qa = np.concatenate([classes(most=2), 1 - classes(most=2)])
    make(tmp_path / "qa.tif", qa)
    scene = make(tmp_path / "a.tif", picture())
    assert "has 2 bands; choose one in input.mask_band" in refused(scene, MASK, 78)
    assert np.array_equal(valid(convert(scene, MASK | {"input.mask_band": 2})[0]), qa[1] == 0)


def test_glob_of_the_bands_leaves_out_the_mask(tmp_path):
    (tmp_path / "in").mkdir()
    make(tmp_path / "in/x_B1.tif", picture())
    make(tmp_path / "in/x_QA.tif", classes(most=2))
    target, _ = convert(tmp_path / "in", {"input.files": "*.tif", "input.mask": "*_qa.tif"})
    assert load(target).RasterCount == 1 and np.array_equal(valid(target), classes(most=2)[0] == 0)


@pytest.mark.parametrize(
    ("options", "keys", "code", "cause"),
    [
        ({"edit": at(0, 30, 0, 0, 0, -30)}, {}, 65, "qa.tif: does not overlap a.tif"),
        ({"edit": lambda d: d.SetSpatialRef(crs("EPSG:32634"))}, {}, 65, "system differs"),
        ({"located": False}, {}, 65, "not in proportion"),
        ({}, {"mask_bits": 16}, 78, "bits 0 to 15"),
        ({}, {"mask_bits": 64}, 78, "mask_bits"),
        ({}, {"mask_values": "4-2"}, 78, "mask_values"),
        ({}, {"mask": "cloud.tif"}, 66, "input.mask"),
        ({}, {"mask": "cloud*"}, 66, "no file matches; check input.mask"),
        ({}, {"mask": "q?.tif"}, 78, "2 files match (qa.tif, qb.tif)"),
    ],
)
def test_refusals(tmp_path, options, keys, code, cause):
    shutil.copy(make(tmp_path / "qa.tif", classes(100, 100), **options), tmp_path / "qb.tif")
    settings = MASK | {f"input.{key}": value for key, value in keys.items()}
    assert cause in refused(make(tmp_path / "a.tif", picture()), settings, code)


def half_mask(path, side):
    """For the scenes of Archive and the spool, whatever their size."""
    return write_tiff(path, np.repeat([[[side, 1 - side]]], 4, 1).repeat(3, 2).astype("uint8"))


def masked_side(path):
    left, right = (part.all() for part in np.split(read_tiff(path), 2, axis=2))
    return {(False, True): 1, (True, False): 0}[left, right]


def test_batch_gives_each_scene_its_own_mask_and_notices_a_change(archive, tmp_path):
    archive.add("a.tif", "a_2.tif", "b.tif")
    half_mask(tmp_path / "in/a_qa.tif", 0), half_mask(tmp_path / "in/a_2_qa.tif", 1)
    options = sets({"input.mask": "*_qa.tif"})
    done = archive.batch(*options, code=66)
    assert counts(done) == (2, 0, 1) and "b.tif: no one file" in done.stderr
    assert [masked_side(archive.out / name) for name in archive.results()] == [0, 1]
    half_mask(tmp_path / "in/b_qa.tif", 0)
    assert counts(archive.batch(*options)) == (1, 2, 0)
    before = os.stat(tmp_path / "in/a_qa.tif")
    os.utime(half_mask(tmp_path / "in/a_qa.tif", 1), ns=(before.st_atime_ns, before.st_mtime_ns))
    done = archive.batch(*options, code=73)
    assert counts(done) == (0, 2, 1) and "or with another mask" in done.stderr


JOB = "[job]\npipeline = none\n[input]\nmask = {}\n"


def test_spool_waits_for_each_scenes_own_mask(spool, tiff, tmp_path):
    masks = [half_mask(tmp_path / "m.tif", side).read_bytes() for side in (0, 1)]
    spool.drop("default.ini", JOB.format("*_qa.tif"))
    spool.drop("a.tif", tiff), spool.drop("b_qa.tif", masks[1])
    spool.start()
    spool.await_status("waiting", "its mask")
    spool.drop("a_qa.tif", masks[0][:-9])
    spool.await_status("waiting", "cut off")
    spool.drop("a_qa.tif", masks[0]), spool.drop("b.tif", tiff)
    spool.await_ended(2)
    assert tree(spool.output) == products("a", "b") and tree(spool.incoming) == ["default.ini"]
    assert [masked_side(spool.output / name) for name in ("a.tif", "b.tif")] == [0, 1]
    assert spool.originals(spool.done).keys() == {"a.tif", "a_qa.tif", "b.tif", "b_qa.tif"}


def test_spool_takes_masks_by_name(spool, tiff, tmp_path):
    mask = half_mask(tmp_path / "m.tif", 1).read_bytes()
    for name in ("a.ini", "b.ini", "c.job/job.ini", "early/d.ini"):
        spool.drop(name, JOB.format("qa.tif"))
    for name in ("a.tif", "b.tif", "c.job/x.tif"):
        spool.drop(name, tiff)
    for name in ("qa.tif", "c.job/qa.tif", "early/qa.tif"):
        spool.drop(name, mask)
    spool.drop("qa.tif.md5", "0")
    spool.drain()
    assert tree(spool.output) == products("a", "b", "c")
    assert all(masked_side(spool.output / f"{name}.tif") for name in "abc")
    assert tree(spool.incoming) == ["early/d.ini", "early/qa.tif"]


@pytest.mark.unsanitized
def test_next_scene_cannot_take_a_shared_mask_away(spool, tiff, tmp_path):
    spool.drop("default.ini", JOB.format("qa.tif"))
    spool.drop("qa.tif", half_mask(tmp_path / "m.tif", 1).read_bytes())
    spool.drop("a.tif", tiff), spool.drop("b.tif", tiff)
    spool.start_held("create */.claimed/*", 1, jobs=2)
    wait_until((spool.output / "b.json").exists)
    spool.lift()
    spool.await_ended(2)
    assert tree(spool.output) == products("a", "b")


def test_spool_keeps_a_mask_within_its_delivery(spool, tiff, tmp_path):
    outside = half_mask(spool.root / "qa.tif", 1)
    for number, name in enumerate([outside, "../qa.tif", "link.tif", "absent.tif"]):
        spool.drop(f"s{number}.ini", JOB.format(name)), spool.drop(f"s{number}.tif", tiff)
    (spool.incoming / "link.tif").symlink_to(outside)
    spool.drop("j.job/job.ini", JOB.format(outside)), spool.drop("j.job/x.tif", tiff)
    spool.once(incomplete_timeout=0)
    errors = "".join(spool.errors())
    assert len(spool.errors()) == 5 and not tree(spool.output) and outside.exists()
    assert errors.count("must lie beside") == 2 and "leaves the delivery" in errors
    assert "link.tif: links" in errors and "absent.tif, is missing" in errors


def test_spool_finds_the_mask_in_an_archive(spool, tiff, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/x.tif").write_bytes(tiff), half_mask(tmp_path / "in/clouds.tif", 1)
    spool.drop("a.ini", JOB.format("cloud*"))
    shutil.make_archive(spool.incoming / "a", "gztar", tmp_path / "in")
    spool.drain()
    assert masked_side(spool.output / "a.tif") == 1 and not tree(spool.incoming)


def test_submit_sends_the_mask_along(spool, tiff, tmp_path):
    (tmp_path / "a.tif").write_bytes(tiff)
    (tmp_path / "a.ini").write_text(JOB.format("*_qa.tif"))
    assert "is not beside it" in spool.fails(66, "submit", tmp_path / "a.tif")
    half_mask(tmp_path / "a_qa.tif", 1), half_mask(tmp_path / "b_qa.tif", 0)
    spool.succeeds("submit", tmp_path / "a.tif")
    spool.drain()
    assert masked_side(spool.output / "a.tif") == 1


def test_submit_knows_the_mask_of_default_ini(spool, tiff, tmp_path):
    spool.drop("default.ini", JOB.format("*_qa.tif"))
    (sent := tmp_path / "sent").mkdir()
    for side, name in enumerate("abc"):
        (sent / f"{name}.tif").write_bytes(tiff), half_mask(sent / f"{name}_qa.tif", side % 2)
    (sent / "b.ini").write_text("[output]\nquicklook = yes\n")
    (sent / "c.ini").write_text("[input]\nmask = b_qa.tif\n")
    spool.succeeds("submit", *sorted(sent.glob("*.tif")))
    spool.drain()
    assert tree(spool.output) == products(*"abc") and not spool.errors()
    assert [masked_side(spool.output / f"{name}.tif") for name in "abc"] == [0, 1, 1]


def test_survey_leaves_out_masked_pixels(tmp_path):
    cloud = classes(most=2)
    write_tiff(tmp_path / "a.tif", picture() + 9000 * cloud), write_tiff(tmp_path / "qa.tif", cloud)
    found = [
        succeeds("survey", tmp_path, "-p", "stretch", "-d", DEVICES, *sets(MASK | keys)).stdout
        for keys in ({}, {"input.mask_hides": "statistics"})
    ]
    ranges = [text.split("range = ")[1].split()[:2] for text in found]
    assert ranges[0] == ranges[1] and float(ranges[0][1]) < 255


@pytest.mark.unsanitized
def test_submit_knows_the_mask_and_kernels_of_a_daemon_that_is_starting(spool, tiff, tmp_path):
    (tmp_path / "daemon.ini").write_text(JOB.format("*_qa.tif"))
    (tmp_path / "a.tif").write_bytes(tiff), half_mask(tmp_path / "a_qa.tif", 1)
    (tmp_path / "job.ini").write_text("[job]\npipeline = box_blur\n")
    kernels = {"engine.kernel_dir": ROOT / "kernels/examples"}
    spool.work.rmdir()
    held = spool.fault("mkdir */work", "hold", gated=True)
    spool.start("-c", tmp_path / "daemon.ini", env=held, settings=kernels)
    wait_until(spool.struck)  # as while a GPU starts
    spool.succeeds("submit", tmp_path / "a.tif", "-c", tmp_path / "job.ini")
    spool.lift()
    spool.await_ended(1)
    assert masked_side(spool.output / "a.tif") == 1


@pytest.mark.parametrize("window, warns", [("0 0 50 50", False), ("150 0 50 50", True)])
@pytest.mark.unsanitized
def test_only_valid_pixels_can_all_be_masked(tmp_path, window, warns):
    pixels = picture()
    pixels[..., :100] = 0
    write_tiff(tmp_path / "qa.tif", np.ones_like(pixels, "uint8"))
    keys = {"input.mask_hides": "statistics", "input.window": window, "input.nodata": 0}
    job = [write_tiff(tmp_path / "a.tif", pixels), tmp_path / "out.tif", "-p", "stretch"]
    assert (
        "covers all" in succeeds("run", *job, "-d", DEVICES, *sets(MASK | keys)).stderr
    ) == warns
