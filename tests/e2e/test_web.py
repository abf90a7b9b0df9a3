"""What both servers refuse, and what the daemon tells programs."""

import contextlib
import errno
import json
import os
import socket
import subprocess
import urllib.parse

import pytest

from browsing import request, require
from helpers import wait_until


@pytest.fixture(params=["daemon", "tune"])
def site(request, spool, tune, scene):
    """A server's address, and the query that its pages need."""
    if request.param == "daemon":
        return spool.serve(), ""
    tuner = tune(scene)
    return tuner.url, f"?{tuner.token}"


def test_only_the_servers_own_names_and_paths_pass(site, scene):
    url, query = site
    for host in ("localhost", "LOCALHOST.:9000", "127.0.0.1:1", "[::1]:8470"):
        assert request(url, f"/{query}", headers={"Host": host}).code == 200, host
    for host in ("", "example.org", "localhost.example.org", "192.0.2.1", "localhost:x", "[::1"):
        assert request(url, f"/{query}", headers={"Host": host}).code == 403, host
    for path in (scene, "/../scene.tif", "/%2e%2e/scene.tif", "/speedup.csv", "/assets/dom.js"):
        assert request(url, f"{path}{query}").code == 404, path
    assert request(url, f"/{query}", method="DELETE").code == 405
    assert "default-src 'none'" in request(url, f"/{query}").headers["Content-Security-Policy"]


def test_size_of_requests_is_limited(tune, scene):
    tuner = tune(scene)
    path = f"/api/job?{tuner.token}"
    assert request(tuner.url, path, "\n" * 65536).code == 200
    for headers, code in [
        ({"Content-Length": "65537"}, 413),
        ({"Transfer-Encoding": "chunked"}, 411),
    ]:
        assert request(tuner.url, path, method="POST", headers=headers).code == code
    # Closing with bytes unread may reset the connection before the reply is seen.
    with contextlib.suppress(ConnectionError):
        assert request(tuner.url, path, "", headers={"Padding": "x" * 40000}).code == 431
    assert request(tuner.url, path, "").code == 200


@pytest.mark.parametrize(
    "sent", [b"", b"GET /healthz HT", b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"]
)
def test_slow_and_idle_clients_make_way_for_new_ones(spool, sent):
    url = spool.serve()

    def is_open(client):
        with contextlib.suppress(ConnectionError):
            try:
                while client.recv(4096, socket.MSG_DONTWAIT):
                    pass
            except BlockingIOError:
                return True

    with contextlib.ExitStack() as held:
        clients = []
        for _ in range(150):
            address = ("127.0.0.1", urllib.parse.urlsplit(url).port)
            clients.append(held.enter_context(socket.create_connection(address)))
            clients[-1].sendall(sent)
        assert request(url, "/healthz")[::2] == (200, b"ok\n")
        assert sum(bool(is_open(client)) for client in clients) == 63
    spool.stop()


def fetch_json(url, path):
    return json.loads(request(url, path).body)


@pytest.fixture
def busy(spool, tiff):
    """The address of a daemon that has finished one job and failed another."""
    spool.drop("coast/bay.tif", tiff)
    spool.drop("bad.ini", "[wallis]\nwindow = 4\n")
    spool.drop("bad.tif", tiff)
    url = spool.serve({"log.baseline": "sampled"})
    wait_until(lambda: all(fetch_json(url, "/status.json")[k]["count"] for k in ("done", "failed")))
    return url


def test_status_and_metrics_tell_of_the_jobs(spool, busy):
    status = fetch_json(busy, "/status.json")
    assert status.keys() == spool.status().keys()
    assert status["done"]["latest"][0]["result"] == "coast/bay.tif"
    assert "wallis.window" in status["failed"]["latest"][0]["cause"]
    assert request(busy, "/healthz")[::2] == (200, b"ok\n")
    lines = request(busy, "/metrics").body.decode().splitlines()
    metrics = dict(line.removeprefix("gpuenhd_").rsplit(" ", 1) for line in lines if line[0] != "#")
    expected = {
        'jobs{state="failed"}': "1",
        'jobs_finished_total{outcome="done"}': "1",
        "job_duration_seconds_count": "1",
        "pixels_total": str(96 * 64),
        "output_bytes_total": str((spool.output / "coast/bay.tif").stat().st_size),
        "healthy": "1",
    }
    assert {name: metrics[name] for name in expected} == expected
    (total,) = (row for row in spool.rows() if row["step"] == "total")
    assert float(metrics["last_speedup_ratio"]) == pytest.approx(float(total["speedup"]), rel=1e-3)


@pytest.mark.unsanitized
def test_metrics_pass_promtool(new_spool, busy):
    require("promtool")
    for url in (new_spool().serve(), busy):
        text = request(url, "/metrics").body
        assert b"gpuenhd_healthy" in text
        subprocess.run(["promtool", "check", "metrics"], input=text, check=True)


def test_quicklook_is_found_by_job_and_is_no_link(spool, busy):
    path = f"/quicklook?job={fetch_json(busy, '/history.json')[0]['job']}"
    png = spool.output / "coast/bay.preview.png"
    assert request(busy, path).body == png.read_bytes()
    for other in ("/quicklook", "/quicklook?job=coast/bay.tif", "/output/coast/bay.preview.png"):
        assert request(busy, other).code == 404
    png.symlink_to(png.rename(spool.root.parent / "private.png"))
    assert request(busy, path).code == 404
    png.unlink()
    png.write_text("<html>")
    assert request(busy, path).code == 404


@pytest.mark.unsanitized
def test_health_follows_a_full_disk(spool, tiff):
    spool.drop("bay.tif", tiff)
    url = spool.serve(env=spool.fault("write *.result.tmp", errno.ENOSPC, gated=True))
    cause = os.strerror(errno.ENOSPC).encode()
    wait_until(lambda: (reply := request(url, "/healthz")).code == 503 and cause in reply.body)
    spool.lift()
    wait_until(lambda: request(url, "/healthz").code == 200)


def test_port_that_is_taken_stops_the_daemon(new_spool):
    first, second = new_spool(), new_spool()
    assert second.once(settings={"http.listen": first.serve().split("/")[2]}) == 75
    assert "change http.listen" in second.log()
