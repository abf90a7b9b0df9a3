"""tar, tar.gz and zip as folders, and ** in globs."""

import gzip
import io
import os
import shutil
import struct
import subprocess
import tarfile
import warnings
import zipfile

import numpy as np
import pytest
from spooling import products, tree

from batching import counts
from gis import TRANSFORM, assert_reads_as, convert, load, make, refused, valid
from helpers import BIN, DEVICES, fails, picture, read_tiff, sets, succeeds, wait_until, write_tiff
from tuning import Tuner

PIXELS = picture(64, 48, bands=3)
RED_BLUE = {"input.files": "*_B4.TIF, *_B2.TIF"}
JOB = "[job]\npipeline = none\n[input]\nfiles = *_B4.TIF, *_B2.TIF\n"


def tiff_of(pixels):
    return write_tiff(io.BytesIO(), pixels).getvalue()


def bands(prefix=""):
    return [(f"{prefix}LC09_B{band + 2}.TIF", tiff_of(PIXELS[band, None])) for band in range(3)]


def tar(members, form=tarfile.GNU_FORMAT):
    """A member is (name, bytes), or a TarInfo with no data."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=form) as file:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                file.addfile(member)
                continue
            info = tarfile.TarInfo(member[0])
            info.size = len(member[1])
            file.addfile(info, io.BytesIO(member[1]))
    return out.getvalue()


def tgz(members):
    return gzip.compress(tar(members), 1)


class Pipe(io.BytesIO):
    """Cannot seek, so that a zip gets data descriptors."""

    def seek(self, *_):
        raise OSError


def zipped(members, method=zipfile.ZIP_DEFLATED, sink=io.BytesIO, zip64=False):
    out = sink()
    with warnings.catch_warnings(), pytest.MonkeyPatch.context() as patch:
        warnings.simplefilter("ignore")  # of duplicates
        if zip64:
            patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        with zipfile.ZipFile(out, "w", method) as file:
            for name, data in members:
                file.writestr(name, data)
    return out.getvalue()


def stored(members, **options):
    return zipped(members, zipfile.ZIP_STORED, **options)


def in_pieces(data):
    """As bgzip writes it, with an empty gzip member last."""
    return b"".join(gzip.compress(data[at : at + 3001]) for at in range(0, len(data) + 3001, 3001))


def saved(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def patched(data, signature, offset, value):
    """With these bytes at an offset in each header of that signature."""
    parts = data.split(signature)
    at = offset - len(signature)
    return signature.join([parts[0], *(p[:at] + value + p[at + len(value) :] for p in parts[1:])])


KINDS = {"a.tar": tar, "a.tar.gz": tgz, "a.zip": zipped, "stored.zip": stored}
each_kind = pytest.mark.parametrize(("name", "pack"), KINDS.items(), ids=list(KINDS))
LONG = "Lándsat " + "x" * 130 + "/"
APPLE = [("__MACOSX/top/._LC09_B4.TIF", b"fork"), ("top/._LC09_B2.TIF", b"fork"), ("._top", b"")]
DIALECTS = {
    "dot.tar": lambda: tar(bands("./")),
    "gnu.TAR": lambda: tar(bands(LONG)),
    "pax.tar": lambda: tar(bands(LONG), tarfile.PAX_FORMAT),
    "ustar.tar": lambda: tar(bands(LONG), tarfile.USTAR_FORMAT),
    "big_records.tar": lambda: tar(bands()).ljust(1 << 20, b"\0"),
    "tape.tar": lambda: tar(bands()).ljust(126 * 512, b"\0"),
    "deep.TGZ": lambda: tgz(bands("home/me/LC09/")),
    "pieces.tar.gz": lambda: in_pieces(tar(bands())),
    "joined.tar.gz": lambda: tgz(bands()[:1]) + tgz(bands()[1:]) + bytes(100),
    "gunzipped_by_a_browser.tar.gz": lambda: tar(bands()),
    "lower[1].zip": lambda: zipped((name.lower(), data) for name, data in bands()),
    "mac.zip": lambda: zipped([("top/", b""), *APPLE, *bands("top/")], sink=Pipe),
    "streamed.zip": lambda: stored(bands(LONG), sink=Pipe),
    "windows.ZIP": lambda: zipped([("top\\", b""), *bands("top\\")]),
    "zip64.zip": lambda: zipped(bands(), zip64=True),
    "stored64.zip": lambda: stored(bands(), zip64=True),
    "bzip2.zip": lambda: zipped(bands(), zipfile.ZIP_BZIP2),
    "download": lambda: zipped(bands()),
}


@pytest.mark.parametrize("name", DIALECTS)
def test_archive_is_a_folder(tmp_path, name):
    target, said = convert(saved(tmp_path / name, DIALECTS[name]()), RED_BLUE)
    assert np.array_equal(read_tiff(target), PIXELS[[2, 0]])
    assert "ignored" not in said


def test_sparse_member_of_gnu_tar(tmp_path):
    pixels = np.zeros((1, 256, 256), "uint16")
    pixels[0, :3], pixels[0, -3:] = 7, 9
    write_tiff(tmp_path / "a.tif", pixels)
    subprocess.run(["cp", "--sparse=always", "a.tif", "b.tif"], cwd=tmp_path, check=True)
    subprocess.run(["tar", "-cSf", "a.tar", "b.tif"], cwd=tmp_path, check=True)
    assert_reads_as(tmp_path / "a.tar", pixels)


@each_kind
def test_ways_to_name_members(tmp_path, name, pack):
    source = saved(tmp_path / "in" / name, pack(bands("top/")))
    for scene, files in [
        (source, "LC09_B4.TIF"),
        (source, "top/LC09_B4.TIF"),
        (source, "./*/*4.TIF"),
        (source / "top", "*4.TIF"),
        (source / "top/LC09_B4.TIF", None),
        (source.parent, "LC09_B4.TIF"),
        (source.parent, f"*{''.join(source.suffixes)}/**/*4.TIF"),
    ]:
        options = sets({"input.files": files} if files else {})
        succeeds("run", scene, tmp_path / "o.tif", "-fp", "none", "-d", DEVICES, *options)
        assert np.array_equal(read_tiff(tmp_path / "o.tif"), PIXELS[[2]]), (scene, files)
    assert "holds 3 scenes (top/LC09_B2.TIF, top/LC09_B3.TIF, ...)" in refused(source, code=78)
    assert "no file matches" in refused(source, {"input.files": "*_B9.TIF"}, code=66)
    assert "has no such file" in refused(source, {"input.files": "B9.TIF"}, code=66)


@each_kind
def test_only_scene_with_its_sidecars(tmp_path, name, pack):
    mask = np.where(PIXELS[:1] > 128, 255, 0).astype("uint8")
    flags = lambda file: file.SetMetadata({"INTERNAL_MASK_FLAGS_1": "2"})  # noqa: E731
    members = [
        ("p/browse.jpg", b"no picture"),
        ("p/masks/clouds.tif", tiff_of(mask)),
        ("p/A.TFW", b"10\n0\n0\n-10\n105\n195\n"),
        ("p/a.tif", tiff_of(PIXELS[:1])),
        ("p/a.tif.msk", make(tmp_path / "m", mask, located=False, edit=flags).read_bytes()),
        ("README", b"Enjoy."),
    ]
    target, _ = convert(saved(tmp_path / name, pack(members)))
    assert load(target).GetGeoTransform() == (100, 10, 0, 200, 0, -10)
    assert np.array_equal(valid(target), mask[0] > 0)


@pytest.mark.parametrize("pack", [stored, tgz])
def test_safe_product_of_jpeg_2000(tmp_path, pack):
    members = [("S2.SAFE/manifest.safe", b"<xml/>")]
    for band, plane in zip("234", PIXELS, strict=True):
        lossless = "REVERSIBLE=YES QUALITY=100"
        file = make(tmp_path / "b.jp2", plane[None], lossless, driver="JP2OpenJPEG")
        members.append((f"S2.SAFE/GRANULE/L2A/IMG_DATA/R10m/T_B0{band}_10m.jp2", file.read_bytes()))
    files = {"input.files": "**/*_B04_10m.jp2, GRANULE/*/IMG_DATA/R10m/*_B02_10m.jp2"}
    target = assert_reads_as(saved(tmp_path / "S2.SAFE.zip", pack(members)), PIXELS[[2, 0]], files)
    assert load(target).GetGeoTransform() == TRANSFORM


def test_two_stars_recurse_in_plain_folders(tmp_path):
    top = tmp_path / "in"
    for name, plane in zip(["a/b/B2.tif", "a/b10/c/B1.tif", "top.tif"], PIXELS, strict=True):
        saved(top / name, tiff_of(plane[None]))
    saved(top / ".hidden/x.tif", b"")
    saved(top / "a/old.zip", zipped(bands()))
    (top / "a/loop").symlink_to(top)
    for files, want in [("**/*.tif", [0, 1, 2]), ("**/a/**/**/B?.tif", [0, 1]), ("a/b10/**", [1])]:
        assert_reads_as(top, PIXELS[want], {"input.files": files})
    assert "no file matches" in refused(top, {"input.files": "*/*/LC09*"}, code=66)


def link(name, kind, target):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, str(target)
    return info


def test_members_cannot_reach_outside(tmp_path):
    secret = saved(tmp_path / "secret.tif", tiff_of(PIXELS[:1]))
    vrt = make(tmp_path / "v.vrt", PIXELS[:1], driver="VRT").read_bytes()
    members = [
        *[link("soft.tif", tarfile.SYMTYPE, secret), link("hard.tif", tarfile.LNKTYPE, secret)],
        *[link("up", tarfile.SYMTYPE, tmp_path), ("v.vrt", vrt), *bands()],
        *[("../made.tif", secret.read_bytes()), (f"{tmp_path}/made.tif", secret.read_bytes())],
    ]
    source = saved(tmp_path / "a.tar", tar(members))
    for files, code, cause in [
        ("soft.tif", 65, "is a link"),
        ("hard.tif", 65, "is a link"),
        ("up/secret.tif", 66, "no such file"),
        ("../secret.tif", 65, "leaves the archive"),
        ("../*.tif", 66, "no file matches"),
        ("**/made.tif", 66, "no file matches"),
        ("v.vrt", 65, "not in a format that is read from archives"),
    ]:
        assert cause in refused(source, {"input.files": files}, code)
    assert "such as ../made.tif, are ignored" in convert(source, RED_BLUE)[1]
    assert not list(tmp_path.rglob("made.tif"))


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def in_both_headers(data, offset, value):
    return patched(patched(data, b"PK\3\4", offset, value), b"PK\1\2", offset + 2, value)


def huge_header():
    info = tarfile.TarInfo("LC09_B4.TIF")
    info.size = 257 << 30
    return gzip.compress(info.tobuf() + bytes(1 << 20))


def huge_zip():
    members = [(f"{number}.tif", b"x") for number in range(70)]
    return in_both_headers(zipped(members), 22, struct.pack("<I", 0xF0000000))


BAD = {
    "twice.tar": (lambda: tar(bands() + bands("./")), "this name twice"),
    "twice.zip": (lambda: zipped(bands() * 2), "this name twice"),
    "locked.zip": (lambda: in_both_headers(stored(bands()), 6, b"\1"), "is encrypted"),
    "method.zip": (lambda: in_both_headers(zipped(bands()), 8, b"\x13"), "compression method"),
    "crc.zip": (lambda: in_both_headers(zipped(bands()), 14, b"1234"), "damaged"),
    "lying.zip": (lambda: in_both_headers(zipped(bands()), 22, b"\x10\0"), "damaged"),
    "crc.tgz": (lambda: flipped(tgz(bands()), -6), "wrong checksum"),
    "header.tar": (lambda: flipped(tar(bands()), tar(bands()).index(b"LC09_B3")), "damaged"),
    "page.zip": (lambda: b"<html>Please log in</html>", "is not a tar, tar.gz or zip"),
    "scene.tgz": (lambda: gzip.compress(tiff_of(PIXELS)), "holds no tar"),
    "absolute.tar": (lambda: tar(bands("/data/")), "lead outside it"),
    "huge.tgz": (huge_header, "limit of 256 GiB"),
    "huge.zip": (huge_zip, "limit of 256 GiB"),
    "many.tgz": (
        lambda: gzip.compress(tarfile.TarInfo("a").tobuf() * 1000) * 101,
        "100000 members",
    ),
    "names.tgz": (lambda: tgz([("n" * 500_000, b"")]) * 40, "limit of 16 MiB"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_archive_is_refused_with_its_cause(tmp_path, name):
    content, cause = BAD[name]
    assert cause in refused(saved(tmp_path / name, content()), RED_BLUE)


@each_kind
def test_cut_off_archive(tmp_path, name, pack):
    members = [*bands()[::-1], ("z.txt", os.urandom(30000))]
    whole = pack(members)
    between = tar(members).index(b"z.txt")
    cuts = [whole[:size] for size in (0, 3, 300, 600, len(whole) // 2)]
    cuts += [whole[:between]] if pack is tar else [whole[:-1]]
    cuts += [gzip.compress(tar(members)[:between])] if pack is tgz else []
    cuts += [whole[:size].ljust(len(whole), b"\0") for size in (0, 50, 700, between)]
    for cut in cuts:
        assert "incomplete" in refused(saved(tmp_path / name, cut), RED_BLUE), len(cut)


@pytest.mark.unsanitized
@each_kind
def test_spool_expands_only_what_it_needs_and_once(spool, name, pack):
    stem = name.split(".")[0]
    spool.drop(f"{stem}.ini", JOB)
    spool.drop(name, pack(bands()))
    spool.drain(env=spool.fault("truncate */work/#*"))
    assert tree(spool.output) == products(stem) and not tree(spool.work)
    assert np.array_equal(read_tiff(spool.output / f"{stem}.tif"), PIXELS[[2, 0]])
    assert set(spool.originals(spool.done)) == {name, f"{stem}.ini"}
    assert len(spool.trace()) == (0 if pack in (tar, stored) else 2)


def test_spool_takes_archives_in_every_position(spool, tmp_path):
    one = [("x/scene.tif", tiff_of(PIXELS[[2, 0]]))]
    spool.drop("usgs/default.ini", JOB)
    spool.drop("usgs/L.1.TAR.GZ", tgz(bands()))
    spool.drop("usgs/L.1.TAR.GZ.md5", "0")
    spool.drop("one.zip", zipped(one))
    spool.drop("S2.SAFE.zip", zipped(bands())), spool.drop("S2.SAFE.ini", JOB)
    (spool.incoming / "S2.SAFE").mkdir()
    folders = {
        "bands": {"job.ini": JOB, "a.tgz": tgz(bands("top/")), "ready": ""},
        "only": {"job.ini": "", "a.tar": tar(one), "notes.pdf": "%PDF"},
        "beside": {"job.ini": "", "scene.tif": one[0][1], "papers.zip": zipped([("a.pdf", "")])},
    }
    for job, files in folders.items():
        for name, data in files.items():
            spool.drop(f"{job}.job/{name}", data)
    saved(tmp_path / "sent.ini", JOB.encode())
    spool.succeeds("submit", saved(tmp_path / "sent.tar.gz", tgz(bands())))
    assert "cut off" in spool.fails(65, "submit", saved(tmp_path / "cut.zip", zipped(one)[:-9]))
    spool.drain(settings={"job.pipeline": "none"})
    stems = ["usgs/L.1", "one", "S2.SAFE", "sent", *folders]
    assert tree(spool.output) == products(*stems), spool.errors()
    assert tree(spool.incoming) == ["usgs/default.ini"]
    for stem in stems:
        assert np.array_equal(read_tiff(spool.output / f"{stem}.tif"), PIXELS[[2, 0]])


def test_spool_waits_for_the_rest(spool):
    whole = {"between.tar": tar(bands()), "half.tgz": tgz(bands()), "hole.tar": tar(bands())}
    spool.drop("default.ini", JOB)
    spool.drop("between.tar", whole["between.tar"][: whole["between.tar"].index(b"LC09_B4")])
    spool.drop("half.tgz", whole["half.tgz"][:-4])
    sized = spool.drop("hole.tar", whole["hole.tar"][:16000])  # within the last member
    os.truncate(sized, len(whole["hole.tar"]))
    spool.start()
    wait_until(lambda: all(f"{name}: waiting" in spool.log() for name in whole))
    for name, data in whole.items():
        spool.drop(name, data)
    spool.await_ended(3)
    assert tree(spool.output) == products("between", "half", "hole")


@pytest.mark.unsanitized
@pytest.mark.parametrize("event", ["cancel", "stop", "full"])
def test_expansion_is_interrupted(spool, event):
    pixels = np.tile(PIXELS[:1], (1, 30, 30))
    spool.drop("a.tgz", tgz([("a.tif", tiff_of(pixels))]))
    options = {"settings": {"job.pipeline": "none"}}
    fault = spool.fault("write */work/#*", "ENOSPC" if event == "full" else "hold", gated=True)
    spool.start(env=fault, **options)
    wait_until(spool.struck)
    if event == "cancel":
        asking = subprocess.Popen([BIN / "gpuenh", "cancel", "a.tgz", "--spool", spool.root])
        wait_until(lambda: "cancel" in spool.log())
    elif event == "stop":
        spool.process.terminate()
        wait_until(lambda: "stop" in spool.log())
    spool.lift()
    if event == "stop":
        assert spool.process.wait(60) == 0 and len(spool.trace()) < 3
        spool.start(**options)
    spool.await_ended(1)
    if event == "cancel":
        assert asking.wait(60) == 0 and "cancelled" in spool.errors()[0] and len(spool.trace()) < 3
    else:
        assert np.array_equal(read_tiff(spool.output / "a.tif"), pixels)


def test_scratch_folder(tmp_path):
    nowhere = RED_BLUE | {"engine.scratch_dir": tmp_path / "nowhere"}
    error = refused(saved(tmp_path / "a.zip", zipped(bands())), nowhere, 73)
    assert "its scratch file in /nowhere cannot be made" in error


def test_batch_of_archives(archive):
    options = sets(RED_BLUE)
    for name, pack in {"a.1.tar.gz": tgz, "b.zip": zipped, "c.tar": tar}.items():
        saved(archive.root / "in" / name, pack(bands()))
    for name, data in bands("in/c/"):  # unpacked beside its archive
        saved(archive.root / name, data)
    assert counts(archive.batch(*options)) == (3, 0, 0)
    assert archive.results() == ["a.1.tif", "b.tif", "c.tif"]
    assert np.array_equal(read_tiff(archive.out / "a.1.tif"), PIXELS[[2, 0]])
    assert counts(archive.listed("in/b.zip\nin/a.1.tar.gz\n", *options)) == (0, 2, 0)
    saved(archive.root / "in/b.zip", zipped((name, bands()[0][1]) for name, _ in bands()))
    assert "was made from an earlier" in archive.batch(*options, code=73).stderr


def test_batch_passes_over_an_archive_beside_its_scene_in_any_format(archive):
    (archive.root / "in").mkdir(exist_ok=True)
    for name, driver in {"a.ntf": "NITF", "b.TIFF": "GTiff", "c.dat": "ENVI"}.items():
        scene = make(archive.root / "in" / name, PIXELS[:1], driver=driver, located=False)
        saved(scene.with_suffix(".zip"), zipped([(name, scene.read_bytes())]))
    saved(archive.root / "in/d.zip", zipped(bands()[:1]))
    saved(archive.root / "in/d.1.tif", bands()[0][1])
    saved(archive.root / "in/d.txt", b"notes")
    assert counts(archive.batch()) == (5, 0, 0)
    assert archive.results() == ["a.tif", "b.tif", "c.tif", "d.1.tif", "d.tif"]


def test_batch_mixes_archives_with_formats_that_they_exclude(archive):
    scene = make(archive.root / "s.jp2", PIXELS[:1], driver="JP2OpenJPEG")
    saved(archive.root / "a.zip", stored([("s.jp2", scene.read_bytes())]))
    make(archive.root / "b.bmp", PIXELS[:1].astype("uint8"), driver="BMP", located=False)
    saved(archive.root / "c.tar", tar(bands()))
    listed = "a.zip\nb.bmp\nc.tar/LC09_B2.TIF\nc.tar/LC09_B3.TIF\n"
    assert counts(archive.listed(listed)) == (4, 0, 0)
    assert counts(archive.listed(listed)) == (0, 4, 0)
    saved(archive.root / "c.tar", tar((name, bands()[2][1]) for name, _ in bands()))
    assert counts(archive.listed(listed, code=73)) == (0, 2, 2)


def test_commands_that_only_read(tmp_path):
    source, job = saved(tmp_path / "a.tgz", tgz(bands())), saved(tmp_path / "j.ini", JOB.encode())
    assert "LC09_B4" in succeeds("info", source, "-c", job).stdout
    assert "pass" in succeeds("check", job, source, "-d", DEVICES).stdout
    assert "range" in succeeds("survey", source, "-c", job, "-p", "wallis", "-d", DEVICES).stdout
    tuner = Tuner(tmp_path, source, "-c", job)
    try:
        shown = tuner.values("[job]\npipeline = none\n", 0, 0, 64, 48, red=0, green=1, blue=1)
    finally:
        tuner.stop()
    assert np.array_equal(shown[:2], PIXELS[[2, 0]])


@pytest.mark.parametrize("kind", ["bztar", "xztar"])
@pytest.mark.unsanitized
def test_other_kinds_of_archive_are_named(tmp_path, scene, kind):
    archive = shutil.make_archive(tmp_path / "product", kind, scene.parent, scene.name)
    for keys in {}, {"input.files": "*.tif"}:
        error = fails(65, "run", archive, tmp_path / "out.tif", *sets(keys))
        assert "kind of archive that is not read" in error
