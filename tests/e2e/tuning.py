"""A running gpuenh tune, asked as its page asks it."""

import json
import os
import subprocess
from urllib.parse import urlencode, urlsplit

import numpy as np

import helpers
from browsing import request

RGB = {"red": 0, "green": 1, "blue": 2}


def write_kernel(path, body, header=""):
    """Saves it in one step, as editors do. The body is on line 4."""
    draft = path.with_name(".draft")
    draft.write_text(f"//! name: {path.stem}\n{header}\nfloat pixel(PIXEL) {{\n{body}\n}}\n")
    return draft.rename(path)


def collared(path, width=300, height=200):
    """Three bands of uint16, with a corner of nodata."""
    pixels = helpers.picture(width, height, 3)
    y, x = np.ogrid[:height, :width]
    return helpers.write_tiff(path, np.where(x + y < 60, 0, 16 * pixels), nodata=0)


class Tuner:
    def __init__(self, folder, *args, devices=helpers.DEVICES, env=None):
        command = [helpers.BIN / "gpuenh", "tune", *args, "-d", devices]
        env = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")} | (env or {})
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env)
        self.url = self.process.stdout.readline().strip()
        assert self.url, "gpuenh tune did not start"
        self.token = urlsplit(self.url).query

    def stop(self):
        self.process.terminate()
        try:
            assert self.process.wait(60) == 0
        finally:
            self.process.kill()
            self.process.stdout.close()

    def ask(self, name, job=None, **query):
        return request(self.url, f"/api/{name}?{self.token}&{urlencode(query)}", job)

    def get(self, name, job=None, **query):
        """The body of a reply that must be good."""
        reply = self.ask(name, job, **query)
        assert reply.code == 200, reply.body
        return reply.body

    def values(self, job, x, y, w, h, **query):
        """The result as (bands, rows, columns), with NaN for nodata."""
        line, floats = self.get("values", job, x=x, y=y, w=w, h=h, **query).split(b"\n", 1)
        heading = json.loads(line)
        return np.frombuffer(floats, "float32").reshape(-1, heading["height"], heading["width"])
