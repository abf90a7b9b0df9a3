"""An archive of tiny scenes, and gpuenh batch on it."""

import collections
import csv
import os
import re

from spooling import tree

from helpers import BIN, DEVICES, gpuenh, picture, read_tiff, write_tiff


class Archive:
    """Scenes in root/in, results in root/out. Commands run in root."""

    def __init__(self, root, shim, out="out"):
        self.root, self.shim, self.out = root, shim, root / out
        self.gate, self.trace = root / "gate", root / "trace"
        self.pixels = {}

    def add(self, *names, **shape):
        for name in names:
            path = self.root / "in" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            self.pixels[name] = picture(48, 32, seed=len(self.pixels), **shape)
            write_tiff(path, self.pixels[name])
        return sorted(names)

    def fill(self, count):
        return self.add(*(f"s{number}.tif" for number in range(count)))

    def arguments(self, *args, scenes="in"):
        """With no stage, so that a result equals its scene."""
        return ["batch", scenes, self.out.name, "-p", "none", "-d", DEVICES, *args]

    def command(self, *args):
        return [BIN / "gpuenh", *self.arguments(*args)]

    def batch(self, *args, scenes="in", code=0, **options):
        done = gpuenh(*self.arguments(*args, scenes=scenes), cwd=self.root, **options)
        assert done.returncode == code, done.stderr
        return done

    def listed(self, text, *args, **options):
        (self.root / "list").write_bytes(text.encode())
        return self.batch(*args, scenes="list", **options)

    def fault(self, on, do, at=""):
        """The environment for a fault of tests/faults/shim.c, which lasts until lift()."""
        self.gate.touch()
        self.trace.write_text("")
        fault = {"ON": on, "DO": do, "AT": at, "WHILE": self.gate, "TRACE": self.trace}
        fault = {f"FAULT_{key}": str(value) for key, value in fault.items()}
        return os.environ | fault | {"LD_PRELOAD": str(self.shim())}

    def struck(self):
        return len(re.findall("^!", self.trace.read_text(), re.MULTILINE))

    def lift(self):
        self.gate.unlink()

    def results(self):
        return [name for name in tree(self.out) if not name.startswith("slurm-")]

    def is_right(self, name, scene=None):
        return (read_tiff(self.out / name) == self.pixels[scene or name]).all()

    def logged(self, name="log.csv"):
        """How many rows each result has. A torn row or a second header fails."""
        with open(self.root / name, newline="") as file:
            rows = list(csv.DictReader(file))
        assert all(None not in row and None not in row.values() for row in rows)
        return collections.Counter(row["job"] for row in rows)


def counts(done):
    """(enhanced, skipped, failed), from the summary."""
    found = re.match(r"\d+ scenes?: (\d+) enhanced, (\d+) skipped, (\d+) failed", done.stdout)
    return tuple(map(int, found.groups()))
