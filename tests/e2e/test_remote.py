"""Scenes behind URLs, and results in object storage. Every server here is on loopback."""

import gzip
import itertools
import json
import os
import re
import shutil
import signal
import ssl
import subprocess
import threading
import urllib.parse

import numpy as np
import pytest

import serving
from gis import TRANSFORM, gdal, load, make, samples, valid
from helpers import BIN, DEVICES, ROOT, fails, gpuenh, picture, run, sets, succeeds, wait_until
from serving import Reply

TILED = "TILED=YES BLOCKXSIZE=64 BLOCKYSIZE=64 COMPRESS=DEFLATE ZLEVEL=1"
SIGNED = "?X-Amz-Credential=SECRET%2Fs3&X-Amz-Signature=SECRET"


def noise(side, bands=1, seed=1):
    return np.random.default_rng(seed).integers(1, 65535, (bands, side, side), "uint16")


@pytest.fixture
def web(tmp_path):
    (tmp_path / "www").mkdir()
    with serving.WebServer(tmp_path / "www") as server:
        yield server


@pytest.fixture(scope="session")
def moto():
    with serving.start_moto() as port:
        yield port


@pytest.fixture
def store(moto):
    with serving.ObjectStore(moto) as server:
        yield server


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out/out.tif"


@pytest.fixture
def served(web):
    """The URL of a scene of 2 MB in 256 tiles."""
    make(web.root / "a.tif", noise(1024), TILED)
    return f"{web.url}/a.tif"


def job(source, target, settings=None, pipeline="none"):
    return ["run", source, target, "-p", pipeline, "-d", DEVICES, *sets(settings)]


def fetch(server, *args, **options):
    succeeds(*job(*args, **options), env=server.env)
    return args[1]


def refused(code, server, source, out, settings=None, **env):
    error = fails(code, *job(source, out, settings), env=server.env | env)
    assert not list(out.parent.iterdir())
    return error


def is_late(request):
    """Whether it asks for more than the start of a file."""
    return request.span and request.span[0] > 500_000


def interrupt(server, args, when):
    # Tests that run in the background hand on an ignored SIGINT.
    command = ["env", "--default-signal=INT", BIN / "gpuenh", *map(str, args)]
    with subprocess.Popen(command, env=server.env) as process:
        try:
            wait_until(when)
            process.send_signal(signal.SIGINT)
            assert process.wait(15) == -signal.SIGINT  # sooner than any timeout
        finally:
            process.kill()


def test_a_whole_scene_comes_once_in_joined_parallel_requests(web, served, out):
    together = threading.Barrier(3, timeout=30)
    arrivals = itertools.count()

    def hold_three(request):
        if is_late(request) and next(arrivals) < 3:
            together.wait()

    web.hook = hold_three
    local = run(web.root / "a.tif", out.with_name("local.tif"), "wallis")
    assert fetch(web, served, out, pipeline="wallis").read_bytes() == local.read_bytes()
    assert not together.broken
    assert web.sent < 1.01 * (web.root / "a.tif").stat().st_size
    assert len(web.requests) <= 18


@pytest.mark.unsanitized
def test_a_scene_past_the_budget_comes_once_for_all_passes(web, out):
    pixels = np.tile(picture(500, 500, dtype="float32"), (1, 7, 7))
    scene = make(web.root / "a.tif", pixels, "TILED=YES COMPRESS=ZSTD ZSTD_LEVEL=1")
    settings = {"engine.memory": "64M", "output.compress": "none", "output.type": "uint8"}
    plan = ["check", os.devnull, f"{web.url}/a.tif", "-p", "stretch", "-d", DEVICES]
    assert "streamed" in succeeds(*plan, *sets(settings), env=web.env).stdout
    assert web.sent < 100_000
    fetch(web, f"{web.url}/a.tif", out, settings, "stretch")
    assert web.sent < 1.05 * scene.stat().st_size


@pytest.mark.parametrize("layout", [TILED, "BLOCKYSIZE=1024"])
def test_a_window_fetches_only_what_it_needs(web, out, layout):
    scene = make(web.root / "a.tif", noise(1024), layout)
    fetch(web, f"{web.url}/a.tif", out, {"input.window": "130 600 200 100"})
    assert np.array_equal(samples(out), noise(1024)[:, 600:700, 130:330])
    assert web.sent < 0.14 * scene.stat().st_size


def test_bands_that_are_left_out_are_not_fetched(web, out):
    scene = make(web.root / "a.tif", noise(512, 4), f"{TILED} INTERLEAVE=BAND")
    fetch(web, f"{web.url}/a.tif", out, {"input.bands": "3"})
    assert np.array_equal(samples(out), noise(512, 4)[2:3])
    assert web.sent < 0.3 * scene.stat().st_size


@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("a.png", "PNG", ""),
        ("a.jp2", "JP2OpenJPEG", "REVERSIBLE=YES QUALITY=100 BLOCKXSIZE=128 BLOCKYSIZE=128"),
        ("a.img", "ENVI", ""),
        ("a.img", "HFA", ""),
        ("a.nc", "netCDF", "FORMAT=NC4"),
    ],
)
def test_other_formats(web, out, name, driver, options):
    make(web.root / name, noise(300), options, driver=driver)
    fetch(web, f"{web.url}/{name}{SIGNED}", out)
    assert np.array_equal(samples(out), noise(300))
    assert load(out).GetGeoTransform() == TRANSFORM
    assert web.sent < 1.01 * sum(path.stat().st_size for path in web.root.iterdir())
    assert len(web.requests) < 35
    assert os.listdir(out.parent) == [out.name]


def test_the_tiles_of_jpeg_2000_take_no_request_each(web, out):
    options = "REVERSIBLE=YES QUALITY=100 BLOCKXSIZE=160 BLOCKYSIZE=160"
    make(web.root / "a.jp2", noise(960), options, driver="JP2OpenJPEG")
    assert np.array_equal(samples(fetch(web, f"{web.url}/a.jp2", out)), noise(960))
    assert len(web.requests) < 20


def test_a_vrt_finds_its_files_beside_it(web, served, out):
    gdal.BuildVRT(str(web.root / "a.vrt"), [str(web.root / "a.tif")])
    assert np.array_equal(samples(fetch(web, f"{web.url}/a.vrt", out)), noise(1024))
    assert web.sent < 1.01 * (web.root / "a.tif").stat().st_size


@pytest.mark.parametrize("kind", ["tar", "gztar", "zip"])
def test_archives(web, out, tmp_path, kind):
    (tmp_path / "in").mkdir()
    for band, plane in enumerate(noise(300, 2), 1):
        make(tmp_path / f"in/B{band}.TIF", plane[None])
    name = os.path.basename(shutil.make_archive(web.root / "product", kind, tmp_path / "in"))
    fetch(web, f"{web.url}/{name}{SIGNED}", out, {"input.files": "*2.TIF, *1.TIF"})
    assert np.array_equal(samples(out), noise(300, 2)[::-1])
    assert web.sent < 1.01 * (web.root / name).stat().st_size


def test_a_mask_beside_the_scene(web, out):
    make(web.root / "a.tif", noise(64))
    make(web.root / "qa.tif", np.tri(64, dtype="uint8")[None])
    fetch(web, f"{web.url}/a.tif{SIGNED}", out, {"input.mask": "qa.tif"})
    assert np.array_equal(valid(out), ~np.tri(64, dtype=bool))


def test_other_paths_of_gdal(web, out, tmp_path):
    make(tmp_path / "a.tif", noise(100))
    shutil.make_archive(web.root / "a", "zip", tmp_path, "a.tif")
    fetch(web, f"/vsizip//vsicurl/{web.url}/a.zip/a.tif", out)
    assert np.array_equal(samples(out), noise(100))


@pytest.mark.parametrize("index", [False, True])
def test_sidecars(web, out, index):
    def hide_corner(dataset):
        dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
        dataset.GetRasterBand(1).GetMaskBand().WriteArray(np.tri(64, dtype="uint8") * 255)

    gdal.SetConfigOption("GDAL_TIFF_INTERNAL_MASK", "NO")
    make(web.root / "my scene.tif", noise(64), "PROFILE=BASELINE", edit=hide_corner)
    gdal.SetConfigOption("GDAL_TIFF_INTERNAL_MASK", None)
    web.index = index
    fetch(web, f"{web.url}/my%20scene.tif", out)
    assert load(out).GetGeoTransform() == TRANSFORM
    assert np.array_equal(valid(out), np.tri(64, dtype=bool))
    assert len(web.requests) <= (7 if index else 14)


def test_a_sidecar_that_fails_to_come_is_not_taken_for_absent(web, served, out):
    web.hook = lambda request: request.path.endswith(".msk") and Reply(503)
    assert "a.tif.msk: the transfer failed (HTTP 503)" in refused(75, web, served, out)


def test_a_folder_has_globs_only_where_it_has_an_index(web, out):
    (web.root / "d/v1.0").mkdir(parents=True)
    for band, plane in enumerate(noise(64, 2), 1):
        make(web.root / f"d/v1.0/B{band}.tif", plane[None])
    folder, globs = f"{web.url}/d", {"input.files": "**/B*.tif"}
    assert "cannot be listed" in refused(66, web, folder, out, globs)
    assert "cannot be listed" in refused(66, web, folder, out, globs | {"input.mask": "*_qa.tif"})
    fetch(web, folder + SIGNED, out, {"input.files": "v1.0/B2.tif, v1.0/B1.tif"})
    assert np.array_equal(samples(out), noise(64, 2)[::-1])
    web.index = True
    assert np.array_equal(samples(fetch(web, folder, out.with_name("b.tif"), globs)), noise(64, 2))


def test_a_server_that_ignores_ranges(web, served, out):
    web.ranges = False
    assert np.array_equal(samples(fetch(web, served, out)), noise(1024))


def wrong_range(web, request):
    request.headers.replace_header("Range", f"bytes=0-{request.span[1] - request.span[0]}")


def no_range(web, request):
    del request.headers["Range"]


def cut_off(web, request):
    reply = web.reply(request)
    reply.cut = True
    return reply


def busy(web, request):
    return Reply(503)


@pytest.mark.parametrize("fault", [wrong_range, no_range, cut_off, busy])
def test_a_failed_transfer_is_temporary_and_leaves_nothing(web, served, out, fault):
    web.hook = lambda request: is_late(request) and fault(web, request)
    assert "try again" in refused(75, web, served, out)


def test_a_failed_transfer_is_not_taken_for_damage(web, out):
    make(web.root / "a.img", noise(600), driver="HFA")
    web.hook = lambda request: is_late(request) and Reply(503)
    assert "the transfer failed" in refused(75, web, f"{web.url}/a.img", out)


def test_a_transfer_is_tried_again(web, served, out):
    faults = [cut_off, busy]
    web.hook = lambda request: is_late(request) and faults and faults.pop()(web, request)
    assert np.array_equal(samples(fetch(web, served, out)), noise(1024))
    assert not faults


@pytest.mark.parametrize("version", ["ETag", "Last-Modified"])
def test_a_scene_that_changes_gives_no_result(web, out, tmp_path, version):
    scene, newer = make(web.root / "a.tif", noise(600)), make(tmp_path / "b", noise(600, seed=2))
    os.utime(scene, (1e9, 1e9))
    web.versions = [version]
    web.hook = lambda request: is_late(request) and newer.exists() and os.replace(newer, scene)
    assert "changed while it was read" in refused(75, web, f"{web.url}/a.tif", out)


@pytest.mark.parametrize(("code", "words"), [(404, "not found"), (403, "forbidden")])
def test_refusals_are_permanent(web, served, out, code, words):
    web.hook = lambda request: Reply(code)
    assert words in refused(66, web, served, out)
    assert len(web.requests) == 1


@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("openssl"), reason="no openssl")
def test_https_needs_a_trusted_certificate(scene, out, tmp_path):
    both = tmp_path / "certificate.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", both]
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", "req", "-x509", *key, *names, "-out", both], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(both)
    server = serving.WebServer(tmp_path)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    url = f"https://127.0.0.1:{server.server_port}/{scene.name}"
    with server:
        assert "not trusted" in refused(66, server, url, out)
        server.env["SSL_CERT_FILE"] = str(both)
        assert np.array_equal(samples(fetch(server, url, out)), picture())


def test_no_server(web, out):
    assert "cannot connect" in refused(75, web, f"http://127.0.0.1:{serving.free_port()}/a", out)


@pytest.mark.unsanitized
def test_a_stalled_server_times_out(web, served, out):
    web.hook = lambda request: is_late(request) and web.stall()
    limits = {"GDAL_HTTP_LOW_SPEED_TIME": "1", "GDAL_HTTP_MAX_RETRY": "0"}
    assert "stalled" in refused(75, web, served, out, **limits)


@pytest.mark.parametrize("command", ["run", "batch"])
def test_an_interrupt_ends_a_stalled_job(web, served, out, tmp_path, command):
    web.hook = lambda request: is_late(request) and web.stall()
    (tmp_path / "list").write_text(served)
    args = job(served, out) if command == "run" else ["batch", tmp_path / "list", out.parent]
    interrupt(web, args, lambda: any(map(is_late, web.requests)))
    assert not list(out.parent.iterdir())


def with_secrets(web, name):
    url = f"{web.url}/{name}".replace("//", "//SECRET:SECRET@") + SIGNED
    return [url, f"/vsicurl?cookie=SECRET.1&url={urllib.parse.quote(url, safe='')}"]


def assert_no_secrets(folder, *finished):
    for done in finished:
        assert "SECRET" not in done.stdout + done.stderr
    for path in filter(os.path.isfile, folder.rglob("*")):
        attributes = b"".join(os.getxattr(path, name) for name in os.listxattr(path))
        assert b"SECRET" not in bytes(path) + attributes + path.read_bytes()


@pytest.mark.parametrize("form", [0, 1])
def test_secrets_reach_only_the_server(web, out, form):
    make(web.root / "a b.tif", picture())
    good, absent = with_secrets(web, "a%20b.tif")[form], with_secrets(web, "b.tif")[form]
    env = web.env | {"CPL_DEBUG": "ON", "CPL_CURL_VERBOSE": "YES"}
    log = {"log.csv": out.parent / "log.csv", "log.baseline": "off"}
    report = out.with_suffix(".json")
    finished = [
        succeeds(*job(good, out, log, "stretch"), "--report", report, env=env),
        succeeds("info", good, env=env),
        gpuenh("batch", "-", out.parent, *sets(log), input=f"{good}\n{absent}", env=env),
        gpuenh("survey", good, absent, env=env),
        gpuenh("batch", "-", out.parent / "new", "--slurm", input=good, env=env),
        gpuenh(*job(out, good), env=env),
        gpuenh("info", good, good, env=env),
    ]
    assert [done.returncode for done in finished[2:]] == [66, 66, 64, 73, 64]
    assert json.loads(report.read_text())["scene"]["name"] == "a b.tif"
    assert (out.parent / "a b.tif").exists()
    assert_no_secrets(out.parent, *finished)
    for request in web.requests:
        assert request.query == SIGNED[1:]
        assert request.headers["Authorization"].startswith("Basic")


def test_secrets_stay_out_of_gdals_messages(web, served, out, tmp_path):
    gdal.BuildVRT(str(tmp_path / "a.vrt"), [str(web.root / "a.tif")])
    source = "/vsicurl/" + with_secrets(web, "b.tif")[0].split("&")[0]
    text = (tmp_path / "a.vrt").read_text().replace('"1">www/a.tif', f'"0">{source}')
    (tmp_path / "a.vrt").write_text(text)
    error = refused(65, web, tmp_path / "a.vrt", out, CPL_VSIL_CURL_ALLOWED_EXTENSIONS=".none")
    assert "b.tif" in error
    assert "SECRET" not in error


def test_other_commands(web, tune):
    scene = make(web.root / "a.tif", picture())
    url = with_secrets(web, "a.tif")[0]
    for command in (["survey"], ["compare", scene]):
        there, here = (succeeds(*command, name, env=web.env).stdout for name in (url, scene))
        assert there == here
    tuner = tune(url, env=web.env)
    shown = tuner.values(b"[job]\npipeline = none", 0, 0, 300, 200, grey=0)
    assert np.array_equal(shown, picture())
    assert b"SECRET" not in tuner.get("scene")


@pytest.mark.parametrize("versions", [["ETag"], []])
def test_batch_knows_a_finished_scene_from_a_new_one(web, out, versions):
    def batch(query):
        options = {"input": f"{web.url}/a.tif?sig={query}", "env": web.env}
        return gpuenh("batch", "-", out.parent, "-p", "none", "-d", DEVICES, **options)

    web.versions = versions
    make(web.root / "a.tif", noise(64))
    assert "1 enhanced" in batch(1).stdout
    assert "1 skipped" in batch(2).stdout
    make(web.root / "a.tif", noise(64, seed=2))
    assert "was made from an earlier" in batch(3).stderr


def test_what_needs_a_local_path_says_so(web, served, out, spool):
    scene = web.root / "a.tif"
    for code, args in [
        (64, ["batch", web.root, "s3://bucket/out", "--slurm"]),
        (73, ["batch", web.root, f"{web.url}/out"]),
        (64, ["submit", served, "--spool", spool.root]),
        (73, job(scene, f"{web.url}/out.tif")),
        (78, job(scene, out, {"log.csv": "s3://bucket/log.csv"})),
        (78, job(web.root, out, {"input.files": served})),
    ]:
        assert "local" in fails(code, *args, env=web.env, cwd=out.parent)
    assert not web.requests
    assert not list(out.parent.iterdir())


def test_the_spool_opens_no_url(web, served, spool, tiff):
    urls = [served, f"/vsicurl/{served}", "s3://bucket/a.tif", "/vsis3/bucket/a.tif"]
    cases = list(itertools.product(["files", "mask"], urls))
    for number, (key, url) in enumerate(cases):
        spool.drop(f"{number}.job/a.tif", tiff)
        spool.drop(f"{number}.job/job.ini", f"[input]\n{key} = {url}\n".encode())
        spool.drop(f"{number}.job/ready", b"")
    spool.drain(env=web.env)
    assert len(spool.errors()) == len(cases)
    assert not web.requests


@pytest.mark.unsanitized
def test_the_manuals_example(store, tmp_path):
    for band, plane in zip("234", picture(bands=3), strict=True):
        store.put(f"2024/LC09/x_B{band}.TIF", make(tmp_path / "a.tif", plane[None]).read_bytes())
    page = (ROOT / "docs/deliveries.md").read_text().split("## URLs")[1]
    command = re.sub("s3://(scenes|maps)", store.s3, page.split("```")[1].removeprefix("bash"))
    subprocess.run(["sh", "-ec", command], env=store.env | {"PATH": f"{BIN}:/bin"}, check=True)
    assert "map.tif" in store.names()


@pytest.mark.unsanitized
def test_a_prefix_with_globs(store, out, tmp_path):
    pixels = noise(600, 2)
    for band, plane in enumerate(pixels, 1):
        scene = make(tmp_path / "a.tif", plane[None], f"{TILED} PROFILE=BASELINE")
        store.put(f"p/10 m/x_B{band}.TIF", scene.read_bytes())
        store.put(f"p/10 m/x_B{band}.TIF.aux.xml", (tmp_path / "a.tif.aux.xml").read_bytes())
    fetch(store, f"{store.s3}/p", out, {"input.files": "**/*_B?.TIF"})
    assert np.array_equal(samples(out), pixels)
    assert load(out).GetGeoTransform() == TRANSFORM
    assert store.sent < 1.05 * 2 * scene.stat().st_size
    assert len(store.requests) < 25
    assert "not found" in fails(66, "info", f"{store.s3}/p/a.tif", env=store.env)


@pytest.mark.unsanitized
def test_a_listing_that_breaks_off_loses_no_band(store, out, scene):
    for band in "123":
        store.put(f"B{band}.tif", scene.read_bytes())
    store.hook = lambda request: re.search("marker=|token=", request.query) and Reply(503)
    refused(75, store, store.s3, out, {"input.files": "*.tif"}, AWS_MAX_KEYS="2")


@pytest.mark.parametrize("scheme", ["s3", pytest.param("gs", marks=pytest.mark.unsanitized)])
def test_results_go_to_a_bucket(store, scene, out, scheme):
    source = store.put("in.tif", scene.read_bytes()).replace("s3", scheme, 1)
    target = source.replace("in.tif", "out.tif")
    settings = {"output.quicklook": "yes"}
    fetch(store, source, target, settings)
    assert store.names() == ["in.tif", "out.preview.png", "out.tif"]
    assert store.get("out.tif") == run(scene, out, settings=settings).read_bytes()
    assert store.get("out.preview.png") == out.with_suffix(".preview.png").read_bytes()


@pytest.mark.unsanitized
def test_only_force_replaces_an_object(store, scene):
    target = store.put("out.tif", b"theirs")
    store.put("out.tif.ovr", b"stale")
    assert "--force" in fails(73, *job(scene, target), env=store.env)
    assert store.get("out.tif") == b"theirs"
    succeeds(*job(scene, target), "--force", env=store.env)
    assert store.names() == ["out.tif"]
    assert "is an input" in fails(73, *job(target, target), "--force", env=store.env)
    assert "bucket was not found" in fails(73, *job(scene, "s3://none/a.tif"), env=store.env)


@pytest.mark.unsanitized
def test_an_object_that_appears_meanwhile_stays(store, scene):
    def appear(request):
        reply = store.reply(request)
        store.put("out.tif", b"theirs")
        return reply

    store.hook = appear
    fails(73, *job(scene, f"{store.s3}/out.tif"), env=store.env)
    assert store.get("out.tif") == b"theirs"


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("failing", "answer", "code"),
    [("never", 0, 0), ("partNumber=2", 503, 75), ("POST uploadId", 500, 75), ("POST", 403, 73)],
)
def test_an_upload_in_parts_is_whole_or_gone(store, out, tmp_path, failing, answer, code):
    scene = make(tmp_path / "a.tif", np.ones((1, 1500, 1500), "float32"))
    settings = {"output.compress": "none"}
    store.hook = lambda request: failing in f"{request.method} {request.query}" and Reply(answer)
    done = gpuenh(*job(scene, f"{store.s3}/out.tif", settings), env=store.env)
    assert done.returncode == code, done.stderr
    assert not store.unfinished_uploads()
    if code:
        assert not store.names()
    else:
        assert store.get("out.tif") == run(scene, out, settings=settings).read_bytes()


@pytest.mark.unsanitized
def test_a_blob_appears_only_once_its_blocks_are_there(web, tmp_path):
    scene = make(tmp_path / "a.tif", np.ones((1, 1024, 1024), "float32"))
    web.hook = lambda request: request.method == "PUT" and Reply(201)
    fetch(web, scene, "az://box/out.tif", {"output.compress": "none"})
    puts = [urllib.parse.parse_qs(sent.query) for sent in web.requests if sent.method == "PUT"]
    assert [query["comp"] for query in puts] == [["block"], ["block"], ["blocklist"]]


@pytest.mark.unsanitized
def test_an_interrupted_upload_is_aborted(store, tmp_path):
    scene = make(tmp_path / "a.tif", np.ones((1, 3000, 3000), "float32"))
    store.hook = lambda request: "partNumber" in request.query and store.ended.wait(0.7)
    args = job(scene, f"{store.s3}/out.tif", {"output.compress": "none"})
    interrupt(store, args, lambda: any("partNumber" in sent.query for sent in store.requests))
    assert not store.names()
    assert not store.unfinished_uploads()


@pytest.mark.unsanitized
def test_batch_resumes_from_a_bucket(store, scene, tmp_path):
    def batch(*more, pipeline="none"):
        options = ["-p", pipeline, "-d", DEVICES, *sets({"log.csv": tmp_path / "log.csv"})]
        scenes = "\n".join(map(str, [local, remote, *more]))
        return gpuenh("batch", "-", f"{store.s3}/out/", *options, input=scenes, env=store.env)

    local, remote = make(tmp_path / "a.tif", noise(800)), store.put("in/b.tif", scene.read_bytes())
    assert "2 enhanced" in batch().stdout
    assert store.names() == ["in/b.tif", "out/a.tif", "out/b.tif"]
    (tmp_path / "got.tif").write_bytes(first := store.get("out/a.tif"))
    assert np.array_equal(samples(tmp_path / "got.tif"), noise(800))
    assert "a.tif" in (tmp_path / "log.csv").read_text()
    assert "1 enhanced, 2 skipped" in batch(shutil.copy(scene, tmp_path / "c.tif")).stdout
    assert batch(pipeline="stretch").stderr.count("made with other settings") == 2
    make(local, noise(800, seed=2))
    assert "made from another scene" in batch().stderr
    assert store.get("out/a.tif") == first


def test_a_url_leads_into_an_archive(web, out, tmp_path):
    (tmp_path / "in/10 m").mkdir(parents=True)
    for seed in 1, 2:
        make(tmp_path / f"in/10 m/B{seed}.tif", noise(64, seed=seed))
    archive = shutil.make_archive(web.root / "a", "zip", tmp_path / "in")
    shutil.copytree(tmp_path / "in", web.root / "folder.zip")
    for source, settings in [
        (f"{web.url}/a.zip/10%20m/B2.tif{SIGNED}", None),
        (f"{web.url}/a.zip/10%20m/", {"input.files": "*2.tif"}),
        (f"{web.url}/folder.zip/10%20m/B2.tif", None),
        (f"/vsizip/{archive}", {"input.files": "**/B2.tif"}),
    ]:
        assert np.array_equal(samples(fetch(web, source, out, settings)), noise(64, seed=2))
        out.unlink()
    assert f"{web.url}/a.zip/B3.tif: " in refused(66, web, f"{web.url}/a.zip/B3.tif{SIGNED}", out)


@pytest.mark.unsanitized
def test_the_query_of_a_nested_url_is_no_name(web, out, scene):
    (web.root / "a.tif.gz").write_bytes(gzip.compress(scene.read_bytes()))
    (web.root / "bad.tif.gz").write_bytes(gzip.compress(b"nonsense" * 99))
    nested = f"/vsigzip//vsicurl/{web.url}/{{}}.tif.gz?sig=SECRET/SECRET"
    assert np.array_equal(samples(fetch(web, nested.format("a"), out)), samples(scene))
    out.unlink()
    for code, name in (65, "bad"), (66, "absent"):
        assert "SECRET" not in refused(code, web, nested.format(name), out)


@pytest.mark.unsanitized
def test_a_proxys_answer_is_not_the_servers(web, out, monkeypatch):
    """The tunnel opens and breaks. Taken for a refusal, that would make a sidecar seem absent."""

    def open_and_hang_up(handler):
        handler.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        handler.close_connection = True

    monkeypatch.setattr(serving.Handler, "do_CONNECT", open_and_hang_up, raising=False)
    refused(75, web, web.url.replace("http", "https") + "/a.tif", out, GDAL_HTTP_PROXY=web.url)


@pytest.mark.unsanitized
def test_a_glob_does_not_trust_a_failed_search_for_sidecars(web, out):
    for seed, name in enumerate("ab", 1):
        (web.root / name).mkdir()
        make(web.root / name / "B.tif", noise(64, seed=seed))
    make(web.root / "a/qa.tif", np.zeros((1, 64, 64), "uint8"))
    web.index, asked = True, itertools.count()
    web.hook = lambda request: request.path == "/a/" and not next(asked) and Reply(503)
    fetch(web, f"{web.url}/", out, {"input.files": "*/B.tif", "input.mask": "a/qa.tif"})
    assert len(samples(out)) == 2


def test_survey_fetches_a_scene_once(web, served):
    options = ["-p", "highboost, stretch", "-d", DEVICES]
    there = succeeds("survey", served, *options, env=web.env).stdout
    assert there == succeeds("survey", web.root / "a.tif", *options).stdout
    assert web.sent < 1.1 * (web.root / "a.tif").stat().st_size


@pytest.mark.unsanitized
def test_batch_from_one_prefix_to_another_within_it(store, scene):
    for key in "a.tif", "2024/b c.tif", "2024/b c.tif.ovr", "notes.txt":
        store.put(f"in/{key}", scene.read_bytes())
    command = ["batch", f"{store.s3}/in", f"{store.s3}/in/out", "-p", "none", "-d", DEVICES]
    assert "2 scenes: 2 enhanced" in succeeds(*command, env=store.env).stdout
    assert {"in/out/a.tif", "in/out/2024/b c.tif"} < set(store.names())
    assert "2 scenes: 0 enhanced, 2 skipped" in succeeds(*command, env=store.env).stdout


def test_batch_finds_deliveries_in_an_index(web, out):
    (web.root / "a #1").mkdir()
    make(web.root / "a #1/B1.tif", noise(64))
    shutil.make_archive(web.root / "b", "tar", web.root / "a #1")
    web.index = True
    options = ["-p", "none", "-d", DEVICES, *sets({"input.files": "B1.tif"})]
    succeeds("batch", f"{web.url}/", out.parent, *options, env=web.env)
    assert sorted(os.listdir(out.parent)) == ["a #1.tif", "b.tif"]
    assert "must be local" in fails(64, "batch", f"{web.url}/b.tar", out.parent, env=web.env)
