"""gpuenh batch: which scenes it takes, what it calls them, and what it skips."""

import os
import shutil

import pytest
from spooling import SERVERS_FOLDERS, TEMPORARY_ENDINGS

from batching import counts
from helpers import DEVICES, fails, on_terminal, read_tiff, sets, succeeds


def test_results_equal_those_of_run(archive, tmp_path):
    names = archive.fill(5)
    (tmp_path / "job.ini").write_text("[wallis]\nwindow = 15\n")
    options = ["-c", "job.ini", "-p", "nlm,wallis", "-d", DEVICES, "-s", "output.type=uint8"]
    assert counts(succeeds("batch", "in", "out", *options, cwd=tmp_path)) == (5, 0, 0)
    assert archive.results() == names
    for name in names:
        succeeds("run", f"in/{name}", "one.tif", "--force", *options, cwd=tmp_path)
        assert (read_tiff(archive.out / name) == read_tiff(tmp_path / "one.tif")).all()


def test_folder_is_mirrored_without_its_sidecars(archive, tmp_path):
    archive.add("a.TIF", "2024/a.tif", "2024/06/b.v2.tiff", ".hidden.tif", "c.tif.part")
    archive.add("a.TIF.ovr", "a.preview.png", *(f"{name}/a.tif" for name in SERVERS_FOLDERS))
    archive.add(*(f"c.tif{end}" for end in TEMPORARY_ENDINGS))
    (tmp_path / "in/a.tfw").write_text("30\n0\n0\n-30\n15\n15\n")
    for name in ("a.ini", "notes.txt", "a.json", "README.md"):
        (tmp_path / "in" / name).write_text("x")
    (tmp_path / "in/2024/loop").symlink_to("..")
    assert "passing over 2 files, such as in/a.json" in archive.batch().stderr
    assert archive.results() == ["2024/06/b.v2.tif", "2024/a.tif", "a.tif"]
    assert archive.is_right("2024/a.tif")
    assert archive.is_right("a.tif", "a.TIF")


def test_each_scene_gets_its_own_sidecars(archive, tmp_path):
    gis = pytest.importorskip("gis")
    names = archive.add("a.tif", "ab.tif", "b.tif", "x/a.tif", "x/b.tif")
    for number, name in enumerate(names):
        (tmp_path / "in" / name).with_suffix(".TFW").write_text(f"2\n0\n0\n-2\n{number + 1}\n9\n")
    archive.batch()
    assert [gis.load(archive.out / name).GetGeoTransform()[0] for name in names] == [0, 1, 2, 3, 4]


def test_envi_files_are_known_by_their_headers(archive, tmp_path):
    gis = pytest.importorskip("gis")
    archive.add("a.tif")
    gis.make(tmp_path / "in/cube.dat", archive.pixels["a.tif"], driver="ENVI")
    archive.batch()
    assert archive.results() == ["a.tif", "cube.tif"]
    assert archive.is_right("cube.tif", "a.tif")


def test_results_inside_the_archive_are_no_scenes(archive, tmp_path):
    archive.fill(2)
    for want in (2, 0, 0), (0, 2, 0):
        assert counts(succeeds("batch", "in", "in/out", "-d", DEVICES, cwd=tmp_path)) == want


def test_folders_of_bands(archive):
    archive.add("x.1/B1.tif", "x.1/B2.tif", "x.2/B1.tif", "x.2/B2.tif")
    archive.batch("-s", "input.files=B2.tif,B1.tif")
    assert archive.results() == ["x.1.tif", "x.2.tif"]
    assert (read_tiff(archive.out / "x.2.tif")[1] == archive.pixels["x.2/B1.tif"]).all()
    assert counts(archive.listed("in/x.1/\n", "-s", "input.files=B2.tif,B1.tif")) == (0, 1, 0)


def test_list_syntax(archive):
    archive.add("a b.tif", "x/c.tif", "y/c.tif")
    lines = [
        "\ufeffin/a b.tif",
        "# no scene",
        "",
        "in/x/c.tif",
        "./in/x/c.tif",
        "in/y/c.tif\ty/c.tif",
    ]
    assert counts(archive.listed("\r\n".join(lines))) == (3, 0, 0)
    assert archive.results() == ["a b.tif", "c.tif", "y/c.tif"]
    assert archive.is_right("y/c.tif")
    assert counts(archive.batch(scenes="-", input="in/a b.tif\n")) == (0, 1, 0)


@pytest.mark.parametrize(
    "text",
    [
        b" in/a b.tif \t\n\tin/c.tif\t\t d/e.tif \n  # no scene\n",
        b'" in/a b.tif "\r\'in/c.tif\' \t"d/e.tif"\r',
        "\u201cin/a b.tif\u201d \r\nin/c.tif\td/e.tif\r\n".encode("utf-16"),
    ],
)
def test_list_as_typed(archive, tmp_path, text):
    archive.add("a b.tif", "c.tif")
    (tmp_path / "list").write_bytes(text)
    archive.batch(scenes="list")
    assert archive.results() == ["a b.tif", "d/e.tif"]
    done = succeeds("survey", "--list", "list", "-p", "stretch", "-d", DEVICES, cwd=tmp_path)
    assert "over 2 scenes" in done.stdout


def test_blanks_and_quotes_that_belong_to_a_name_stay(archive):
    archive.add("a.tif", "a.tif ", 'b"c.tif')
    archive.listed('in/a.tif \tx.tif\n"in/a.tif "\t" y.tif"\n"in/b""c.tif"\n')
    assert archive.results() == [" y.tif", 'b"c.tif', "x.tif"]
    assert archive.is_right("x.tif", "a.tif ") and archive.is_right(" y.tif", "a.tif ")


def test_png_and_quicklooks(archive):
    archive.add("a.tif", dtype="uint8")
    archive.batch(*sets({"output.format": "png", "output.quicklook": "yes"}))
    assert archive.results() == ["a.png", "a.preview.png"]


def test_rerun_does_only_what_is_missing(archive):
    names = archive.fill(4)
    archive.batch("-s", "log.csv=log.csv")
    before = {name: (archive.out / name).stat().st_mtime_ns for name in names[1:]}
    (archive.out / names[0]).unlink()
    done = archive.batch("-s", "log.csv=log.csv")
    assert counts(done) == (1, 3, 0)
    assert "other settings" not in done.stderr
    assert before == {name: (archive.out / name).stat().st_mtime_ns for name in before}
    assert archive.logged() == dict.fromkeys(names, 3) | {names[0]: 6}


def test_bad_scenes_do_not_stop_the_rest(archive, tmp_path):
    names = archive.fill(4)
    whole = (tmp_path / "in/s1.tif").read_bytes()
    (tmp_path / "in/s1.tif").write_bytes(whole[:-100])
    done = archive.batch(code=65)
    assert counts(done) == (3, 0, 1)
    assert "in/s1.tif: the file is cut off" in done.stderr
    assert counts(archive.listed("in/gone.tif\nin/s0.tif\n", code=66)) == (0, 1, 1)
    assert counts(archive.listed("in/gone.tif\nin/s1.tif\n", code=65)) == (0, 0, 2)
    (tmp_path / "in/s1.tif").write_bytes(whole)
    assert counts(archive.batch()) == (1, 3, 0)
    assert archive.results() == names


def test_broken_file_is_neither_a_result_nor_replaced(archive):
    archive.fill(2)
    archive.batch()
    os.truncate(archive.out / "s0.tif", 900)
    done = archive.batch(code=73)
    assert counts(done) == (0, 1, 1)
    assert "out/s0.tif is in the way" in done.stderr
    assert (archive.out / "s0.tif").stat().st_size == 900


@pytest.mark.parametrize(
    ("lines", "options", "code", "words"),
    [
        (
            "in/a.tif\nin/x/a.tiff",
            [],
            73,
            "out/a.tif: would be made from both in/a.tif and in/x/a.tiff",
        ),
        ("in/a.tif\nin/x/a.tiff", ["--shard", "1/7"], 73, "from both"),
        ("in/a.tif\nin/b.tif\ta.png", ["-s", "output.quicklook=yes"], 73, "a.preview.png"),
        ("in/a.tif\nin/b.tif\t../b.tif", [], 64, "list:2:"),
        ("in/a.tif\t/tmp/b.tif", [], 64, "list:1:"),
        ("in/a.tif\tb.tif\u00a0", [], 64, "list:1: it holds U+00A0"),
        ("in/a.tif\n\ufeffin/b.tif", [], 64, "list:2: it holds U+FEFF"),
        ("II*\0", [], 64, "no list of scenes"),
        ("# nothing", [], 66, "has no scenes"),
        ("in/a.tif", ["-s", "wallis.window=4"], 78, "window"),
        ("in/a.tif", ["-s", "log.csv=list"], 73, "is the list"),
        ("in/a.tif", ["--shard", "2/2"], 64, "I from 0"),
        ("in/a.tif", ["--shard", "1"], 64, "I from 0"),
        ("in/a.tif", ["--tasks", "2"], 64, "add --slurm"),
        ("in/a.tif", ["more"], 64, "too many"),
        ("in/a.tif", ["--slurm", "--", "--array=1-3"], 64, "--array=1-3"),
        ("in/a.tif", ["--slurm", "--", "-p", "gpu"], 64, "one word"),
        ("in/a.tif", ["--slurm", "--gpus", "2", "--", "--gres=gpu:1"], 64, "only one"),
        ("in/a.tif", ["--slurm", "--", "-c4", "--cpus-per-gpu=4"], 64, "only one of -c4 and"),
    ],
)
def test_refused_before_any_work(archive, tmp_path, lines, options, code, words):
    archive.add("a.tif", "b.tif", "x/a.tiff")
    (tmp_path / "list").write_text(lines)
    arguments = archive.arguments(*options, scenes="list")
    assert words in fails(code, *arguments, cwd=tmp_path, env=os.environ | {"PATH": "/nowhere"})
    assert not archive.out.exists()


def test_scenes_never_pass_for_results(archive, tmp_path):
    archive.add("a.tif", "x/b.tif")
    assert "holds the scenes" in fails(73, "batch", "in", "in/", cwd=tmp_path)
    lines = "in/x/b.tif\ta.tif\nin/a.tif\tc.tif\n"
    assert "in/a.tif: is a scene" in fails(73, "batch", "-", "in", cwd=tmp_path, input=lines)
    archive.out.mkdir()
    (archive.out / "a.tif").symlink_to("../in/a.tif")
    assert "the scene itself" in archive.listed("in/a.tif", code=73).stderr


def shard_of(name, shards):
    """As docs/scaling.md gives it. Hosts with different versions rely on it."""
    x = 0xCBF29CE484222325
    for byte in name.encode():
        x = (x ^ byte) * 0x100000001B3 % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return (x ^ x >> 31) % shards


def test_shards_depend_on_names_alone(archive):
    names = archive.fill(16)
    for index in range(3):
        for listed in names[:9], names[::-1]:
            archive.listed("".join(f"in/{name}\n" for name in listed), "--shard", f"{index}/3")
            assert archive.results() == sorted(n for n in listed if shard_of(n, 3) == index) != []
            shutil.rmtree(archive.out)


def test_a_hundred_thousand_scenes_split_evenly(archive):
    archive.add("a.tif")
    done = archive.listed(
        "".join(f"in/gone{number}.tif\n" for number in range(100_000)), "--shard", "5/64", code=66
    )
    assert counts(done)[2] == pytest.approx(100_000 / 64, rel=0.1)


def test_progress_on_a_terminal(archive, tmp_path):
    archive.fill(3)
    (tmp_path / "in/s1.tif").write_text("no scene at all")
    code, shown = on_terminal(archive.command(), cwd=tmp_path)
    assert code == 65
    assert b" \rgpuenh: in/s1.tif: " in shown
    assert b"] 100%" in shown
    assert b" scenes/s " in shown
