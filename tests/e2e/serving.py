"""Servers on loopback that count what they send: one for files, and one in front of moto's S3."""

import contextlib
import dataclasses
import email.utils
import http.client
import http.server
import mmap
import os
import re
import shutil
import socket
import subprocess
import threading
import urllib.parse

import pytest

from helpers import wait_until


def environment(port):
    """Dummy credentials, and every address that GDAL or boto might try, on one loopback port."""
    here = f"127.0.0.1:{port}"
    theirs = re.compile(r"AWS_|GS_|GOOGLE_|AZURE_|CPL_|GDAL_HTTP|VSI|.*(_proxy|_BUNDLE)$", re.I)
    return {name: value for name, value in os.environ.items() if not theirs.match(name)} | {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_REGION": "us-east-1",
        "AWS_S3_ENDPOINT": here,
        "AWS_HTTPS": "NO",
        "AWS_VIRTUAL_HOSTING": "FALSE",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "CPL_AWS_AUTODETECT_EC2": "YES",  # NO would have GDAL take any machine for EC2
        "CPL_AWS_CREDENTIALS_FILE": os.devnull,
        "CPL_AWS_EC2_API_ROOT_URL": f"http://{here}",
        "GS_ACCESS_KEY_ID": "dummy",
        "GS_SECRET_ACCESS_KEY": "dummy",
        "CPL_GS_ENDPOINT": f"http://{here}/",
        "CPL_GCE_SKIP": "YES",
        "CPL_GCE_CREDENTIALS_URL": f"http://{here}",
        "AZURE_STORAGE_CONNECTION_STRING": "DefaultEndpointsProtocol=http;AccountName=dummy;"
        f"AccountKey=ZHVtbXk=;BlobEndpoint=http://{here}/dummy",
        "CPL_AZURE_VM_API_ROOT_URL": "disabled",
        "GDAL_HTTP_RETRY_DELAY": "0.01",
    }


@dataclasses.dataclass
class Request:
    method: str
    path: str  # decoded
    query: str
    headers: dict
    body: bytes
    sent: int = 0

    @property
    def span(self):
        """The first and last byte asked for, or None."""
        found = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        return found and (int(found[1]), int(found[2]))


@dataclasses.dataclass
class Reply:
    code: int
    body: bytes = b""
    headers: dict = dataclasses.field(default_factory=dict)
    cut: bool = False  # the connection breaks in the middle of the body


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, urllib.parse.unquote(path), query, self.headers, body)
        self.server.requests.append(request)
        reply = self.server.hook(request) or self.server.reply(request)
        self.send_response(reply.code)
        for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = reply.cut
        if self.command != "HEAD":
            request.sent = len(reply.body) // (1 + reply.cut)
            self.wfile.write(reply.body[: request.sent])

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    """`hook` sees each request first, and may give a Reply in the server's place."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = environment(self.server_port)
        self.requests = []
        self.hook = lambda request: None
        self.ended = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.ended.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients may hang up."""

    def stall(self, _request=None):
        self.ended.wait()

    @property
    def sent(self):
        return sum(request.sent for request in self.requests)


class WebServer(Server):
    def __init__(self, root):
        super().__init__()
        self.root = root
        self.ranges, self.index, self.versions = True, False, ("ETag", "Last-Modified")

    def reply(self, request):
        path = self.root / request.path.lstrip("/")
        if path.is_dir() and self.index:
            names = [urllib.parse.quote(p.name) + "/" * p.is_dir() for p in path.iterdir()]
            lines = [f"<title>Index of {request.path}</title>"]
            lines += [f'<a href="{name}">{name}</a>' for name in names]
            return Reply(200, "\n".join([*lines, ""]).encode(), {"Content-Type": "text/html"})
        if not path.is_file():
            return Reply(404)
        with path.open("rb") as file:
            info = os.fstat(file.fileno())
            data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) if info.st_size else b""
        headers = {
            "ETag": f'"{info.st_ino:x}-{info.st_mtime_ns:x}"',
            "Last-Modified": email.utils.formatdate(info.st_mtime, usegmt=True),
        }
        headers = {name: headers[name] for name in self.versions}
        if not request.span or not self.ranges:
            return Reply(200, data, headers)
        first, last = request.span[0], min(request.span[1], len(data) - 1)
        if first > last:
            return Reply(416)
        headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
        return Reply(206, data[first : last + 1], headers)


class ObjectStore(Server):
    """Passes requests on to moto, which has a new bucket for it."""

    def __init__(self, moto_port):
        super().__init__()
        self.moto_port = moto_port
        self.bucket = f"bucket-{os.urandom(4).hex()}"
        self.s3 = f"s3://{self.bucket}"
        assert self.call("PUT", "").code == 200

    def forward(self, method, target, body, headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.moto_port)) as moto:
            moto.request(method, target, body, headers)
            answer = moto.getresponse()
            return Reply(answer.status, answer.read(), dict(answer.getheaders()))

    def reply(self, request):
        target = f"{urllib.parse.quote(request.path)}?{request.query}"
        headers = {name: value for name, value in request.headers.items() if name != "Expect"}
        return self.forward(request.method, target, request.body, headers)

    def call(self, method, key, body=b""):
        headers = {"Authorization": "AWS dummy:dummy", "Content-Type": "application/octet-stream"}
        return self.forward(method, f"/{self.bucket}/{key}", body, headers)

    def put(self, key, data):
        assert self.call("PUT", urllib.parse.quote(key), data).code == 200
        return f"{self.s3}/{key}"

    def get(self, key):
        return self.call("GET", urllib.parse.quote(key)).body

    def names(self):
        return sorted(re.findall(r"<Key>(.*?)</Key>", self.call("GET", "").body.decode()))

    def unfinished_uploads(self):
        return re.findall(r"<UploadId>(.*?)</UploadId>", self.call("GET", "?uploads").body.decode())


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def start_moto():
    """Gives its port. GPUENH_MOTO names the program, and makes it required."""
    program = os.environ.get("GPUENH_MOTO") or shutil.which("moto_server")
    if not program:
        pytest.skip("no moto_server; pip install 'moto[s3]' flask flask-cors")
    port = free_port()
    command = [program, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, env=environment(port), stderr=subprocess.DEVNULL) as moto:
        try:
            wait_until(lambda: moto.poll() is not None or is_listening(port))
            assert moto.poll() is None
            yield port
        finally:
            moto.kill()
